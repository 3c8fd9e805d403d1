// What cuSPARSE's generic API is told about its matrices and vectors.
#pragma once

#include <array>

#include "preload/libraries/routines/job.h"
#include "support/function_ref.h"

namespace wg::preload::libraries::cusparse {

struct Handle : LibraryHandle {
  static constexpr std::string_view kNoun = "cuSPARSE handle";
};

struct Descriptor : device::Object {
  static constexpr Status kBadHandle = Status::kInvalidValue;

  Pointer values;
  int batches = 1;
  int64_t stride = 0;  // between the values of two members
};

struct DenseMatrix : Descriptor {
  static constexpr std::string_view kNoun = "dense matrix descriptor";

  Array array(const char* name, Access access, Transform transform = Transform::kNone) const;

  int64_t rows = 0, columns = 0, leading = 0;
  bool by_rows = false;
};

struct DenseVector : Descriptor {
  static constexpr std::string_view kNoun = "dense vector descriptor";

  Array array(const char* name, Access access) const { return vector(name, access, values, size, 1); }

  int64_t size = 0;
};

/// The numbers of cusparseFormat_t.
enum class Format : int { kCsr = 1, kCsc = 2, kCoo = 3 };

/// Where a sparse matrix has elements, given its two arrays of integers. The first has the offsets at which the rows
/// (in CSC, the columns) start, or in COO each element's row. The second has each element's other index.
struct Pattern {
  Format format = Format::kCsr;
  int64_t rows = 0, columns = 0, count = 0;
  int64_t base = 0;  // the number of the first row, column and element

  int64_t lines() const { return format == Format::kCsc ? columns : rows; }
  /// The two arrays, under the manual's names.
  Array first_array(Access access, Pointer pointer) const;
  Array second_array(Access access, Pointer pointer) const;

  /// Gives the place of each element among the values, and its row and column from 0. Throws BadIndex. If `second` has
  /// no rows, the other index is 0.
  void for_each(const View& first, const View& second, FunctionRef<void(int64_t, int64_t, int64_t)> visit) const;
  /// Marks the rows, or the columns, that have an element. Gives nothing if the arrays are at fault.
  std::vector<bool> lines_used(const View& first, const View& second, bool of_columns) const;
};

struct SparseMatrix : Descriptor {
  static constexpr std::string_view kNoun = "sparse matrix descriptor";

  /// The two arrays of the pattern, and the values.
  std::array<Array, 3> arrays(Access access) const;

  Pattern pattern;
  Pointer first, second;
  int64_t offsets_stride = 0;
  std::array<int, 2> attributes{};  // the fill mode and the type of the diagonal, which only solvers heed
};

struct SparseVector : Descriptor {
  static constexpr std::string_view kNoun = "sparse vector descriptor";

  Pattern pattern;  // COO, of one column
  Pointer indices;
};

/// The number that a cusparseIndexBase_t gives the first element.
int64_t index_base(int base);

Table& table();

// Each is defined in the file of its name.
void add_descriptors(Table& table);
void add_products(Table& table);
void add_conversions(Table& table);

/// Answers a query for the size of a buffer, which comes after `skipped` arguments beside the handle. None is needed.
void add_buffer_query(Table& table, const std::string& name, int skipped);

}  // namespace wg::preload::libraries::cusparse

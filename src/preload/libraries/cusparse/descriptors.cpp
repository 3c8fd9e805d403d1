#include "preload/libraries/cusparse/descriptors.h"

#include <fmt/core.h>

#include <algorithm>

namespace wg::preload::libraries::cusparse {
namespace {

using memory::Address;

/// By Format: the manual's names for the two arrays of integers and the values.
std::array<const char*, 3> names_of(Format format) {
  if (format == Format::kCoo) return {"cooRowInd", "cooColInd", "cooValues"};
  if (format == Format::kCsc) return {"cscColOffsets", "cscRowInd", "cscValues"};
  return {"csrRowOffsets", "csrColInd", "csrValues"};
}

DataType index_type(int type) {
  enum IndexType : int { CUSPARSE_INDEX_32I = 2, CUSPARSE_INDEX_64I = 3 };
  require(type == CUSPARSE_INDEX_32I || type == CUSPARSE_INDEX_64I, "an index is neither CUSPARSE_INDEX_32I nor _64I",
          Status::kNotSupported);
  return type == CUSPARSE_INDEX_32I ? DataType::CUDA_R_32I : DataType::CUDA_R_64I;
}

Pointer values_at(Address address, DataType type) {
  require(bytes_of(type) != 0, "it takes no values of this cudaDataType", Status::kNotSupported);
  return {address, type};
}

/// Makes a descriptor only once its arguments have proved valid.
template <class T>
void create(Call& call, void** variable, T filled) {
  deref(variable) = call.handles.make<T>(std::move(filled)).handle();
}

void add_creation(Table& table, std::string_view kind) {
  for (const auto& [name, format] : {std::pair("Csr", Format::kCsr), {"Csc", Format::kCsc}, {"Coo", Format::kCoo}}) {
    table.add(fmt::format("cusparseCreate{}{}", kind, name),
              [format](Call& call, void** variable, int64_t rows, int64_t columns, int64_t count, Address first,
                       Address second, Address values, Arguments& rest) {
                require_not_negative({{"rows", rows}, {"cols", columns}, {"nnz", count}});
                SparseMatrix made;
                made.first = {first, index_type(rest.take<int>())};
                made.second = {second, format == Format::kCoo ? made.first.type : index_type(rest.take<int>())};
                made.pattern = {format, rows, columns, count, index_base(rest.take<int>())};
                made.values = values_at(values, rest.take<DataType>());
                create(call, variable, made);
              });
  }
  table.add(fmt::format("cusparseCreate{}SpVec", kind),
            [](Call& call, void** variable, int64_t size, int64_t count, Address indices, Address values, int index,
               int base, DataType type) {
              require_not_negative({{"size", size}, {"nnz", count}});
              SparseVector made;
              made.pattern = {Format::kCoo, size, 1, count, index_base(base)};
              made.indices = {indices, index_type(index)};
              made.values = values_at(values, type);
              create(call, variable, made);
            });
  table.add(fmt::format("cusparseCreate{}DnVec", kind),
            [](Call& call, void** variable, int64_t size, Address values, DataType type) {
              require_not_negative({{"size", size}});
              DenseVector made;
              made.size = size;
              made.values = values_at(values, type);
              create(call, variable, made);
            });
  table.add(fmt::format("cusparseCreate{}DnMat", kind), [](Call& call, void** variable, int64_t rows, int64_t columns,
                                                           int64_t leading, Address values, DataType type, int order) {
    enum Order : int { CUSPARSE_ORDER_COL = 1, CUSPARSE_ORDER_ROW = 2 };
    require(order == CUSPARSE_ORDER_COL || order == CUSPARSE_ORDER_ROW, "the order is no cusparseOrder_t");
    require_not_negative({{"rows", rows}, {"cols", columns}});
    DenseMatrix made;
    made.by_rows = order == CUSPARSE_ORDER_ROW;
    require(leading >= (made.by_rows ? columns : rows), "`ld` is less than the length of a stored row or column");
    made.rows = rows;
    made.columns = columns;
    made.leading = std::max<int64_t>(leading, 1);
    made.values = values_at(values, type);
    create(call, variable, made);
  });
}

template <class T>
void add_common(Table& table, std::string_view name) {
  table.add(fmt::format("cusparseDestroy{}", name), [](Call& call, const void* descriptor) {
    if (descriptor != nullptr) call.handles.remove(call.handles.get<T>(descriptor));
  });
  table.add(fmt::format("cusparse{}SetValues", name), [](Call& call, const void* descriptor, Address values) {
    call.handles.get<T>(descriptor).values.address = values;
  });
  for (const char* kind : {"", "Const"}) {
    table.add(fmt::format("cusparse{}{}GetValues", kind, name),
              [](Call& call, const void* descriptor, Address* values) {
                deref(values) = call.handles.get<T>(descriptor).values.address;
              });
  }
}

template <class T>
T& set_batch(Call& call, const void* descriptor, int batches, int64_t stride) {
  T& found = call.handles.get<T>(descriptor);
  require(batches > 0 && stride >= 0, "`batchCount` is not positive, or a stride is negative");
  found.batches = batches;
  found.stride = stride;
  return found;
}

void add_sparse_settings(Table& table) {
  for (const char* format : {"Csr", "Csc", "Coo"}) {
    table.add(fmt::format("cusparse{}SetPointers", format), [](Call& call, const void* descriptor, Address first,
                                                               Address second, Address values) {
      auto& matrix = call.handles.get<SparseMatrix>(descriptor);
      std::tie(matrix.first.address, matrix.second.address, matrix.values.address) = std::tie(first, second, values);
    });
  }
  table.add("cusparseCsrSetStridedBatch",
            [](Call& call, const void* matrix, int batches, int64_t offsets, int64_t rest) {
              set_batch<SparseMatrix>(call, matrix, batches, rest).offsets_stride = offsets;
            });
  table.add("cusparseCooSetStridedBatch", [](Call& call, const void* matrix, int batches, int64_t stride) {
    set_batch<SparseMatrix>(call, matrix, batches, stride).offsets_stride = stride;
  });
  table.add("cusparseSpMatGetStridedBatch", [](Call& call, const void* matrix, int* batches) {
    deref(batches) = call.handles.get<SparseMatrix>(matrix).batches;
  });
  table.add(
      "cusparseSpMatGetSize", [](Call& call, const void* matrix, int64_t* rows, int64_t* columns, int64_t* count) {
        const Pattern& pattern = call.handles.get<SparseMatrix>(matrix).pattern;
        std::tie(deref(rows), deref(columns), deref(count)) = std::tie(pattern.rows, pattern.columns, pattern.count);
      });
  table.add("cusparseSpMatGetFormat", [](Call& call, const void* matrix, Format* format) {
    deref(format) = call.handles.get<SparseMatrix>(matrix).pattern.format;
  });
  table.add("cusparseSpMatGetIndexBase", [](Call& call, const void* matrix, int* base) {
    deref(base) = static_cast<int>(call.handles.get<SparseMatrix>(matrix).pattern.base);
  });
  static constexpr auto kAttribute = [](Call& call, const void* matrix, unsigned which) -> int& {
    require(which < 2, "the attribute is no cusparseSpMatAttribute_t");
    return call.handles.get<SparseMatrix>(matrix).attributes[which];
  };
  table.add("cusparseSpMatSetAttribute", [](Call& call, const void* matrix, unsigned which, const int* value) {
    kAttribute(call, matrix, which) = deref(value);
  });
  table.add("cusparseSpMatGetAttribute", [](Call& call, const void* matrix, unsigned which, int* value) {
    deref(value) = kAttribute(call, matrix, which);
  });
}

}  // namespace

int64_t index_base(int base) {
  require(base == 0 || base == 1, "the base is no cusparseIndexBase_t");
  return base;
}

Array DenseMatrix::array(const char* name, Access access, Transform transform) const {
  Array made = matrix(name, access, values, rows, columns, leading, by_rows ? Transform::kTranspose : Transform::kNone);
  made.shape = transformed(made.shape, transform);
  return strided(made, batches > 1 ? stride : 0);
}

Array Pattern::first_array(Access access, Pointer pointer) const {
  return vector(names_of(format)[0], access, pointer, format == Format::kCoo ? count : lines() + 1, 1);
}

Array Pattern::second_array(Access access, Pointer pointer) const {
  return vector(names_of(format)[1], access, pointer, count, 1);
}

void Pattern::for_each(const View& first, const View& second,
                       FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
  const auto checked = [&](size_t which, int64_t place, int64_t least, int64_t most) {
    const int64_t value = (which == 0 ? first : second).integer(place) - base;
    if (value >= least && value <= most) return value;
    throw BadIndex(fmt::format("`{}[{}]` is {}, but must be from {} to {}", names_of(format)[which], place,
                               value + base, least + base, most + base));
  };
  const auto visit_in = [&](int64_t line, int64_t place) {
    const int64_t other = second.rows() == 0 ? 0 : checked(1, place, 0, (format == Format::kCsc ? rows : columns) - 1);
    format == Format::kCsc ? visit(place, other, line) : visit(place, line, other);
  };
  if (format == Format::kCoo) {
    for (int64_t place = 0; place < count; ++place) visit_in(checked(0, place, 0, rows - 1), place);
  } else if (count != 0) {
    int64_t place = checked(0, 0, 0, count);
    for (int64_t line = 0; line < lines(); ++line) {
      for (const int64_t end = checked(0, line + 1, place, count); place < end; ++place) visit_in(line, place);
    }
  }
}

std::vector<bool> Pattern::lines_used(const View& first, const View& second, bool of_columns) const try {
  if (first.bytes == nullptr || (second.rows() != 0 && second.bytes == nullptr)) return {};
  std::vector<bool> used(of_columns ? columns : rows);
  for_each(first, second, [&](int64_t, int64_t row, int64_t column) { used[of_columns ? column : row] = true; });
  return used;
} catch (const BadIndex&) {
  return {};  // the routine reports it
}

std::array<Array, 3> SparseMatrix::arrays(Access access) const {
  const int64_t step = batches > 1 ? stride : 0;
  std::array all = {strided(pattern.first_array(access, first), batches > 1 ? offsets_stride : 0),
                    strided(pattern.second_array(access, second), step),
                    strided(vector(names_of(pattern.format)[2], access, values, pattern.count, 1), step)};
  if (pattern.count == 0) all[0] = unless_null(all[0]);
  return all;
}

void add_descriptors(Table& table) {
  add_creation(table, "");
  add_creation(table, "Const");
  add_common<SparseMatrix>(table, "SpMat");
  add_common<SparseVector>(table, "SpVec");
  add_common<DenseMatrix>(table, "DnMat");
  add_common<DenseVector>(table, "DnVec");
  add_sparse_settings(table);
  table.add("cusparseDnMatSetStridedBatch", [](Call& call, const void* matrix, int batches, int64_t stride) {
    set_batch<DenseMatrix>(call, matrix, batches, stride);
  });
  table.add("cusparseDnMatGetStridedBatch", [](Call& call, const void* matrix, int* batches, int64_t* stride) {
    const auto& found = call.handles.get<DenseMatrix>(matrix);
    std::tie(deref(batches), deref(stride)) = std::tie(found.batches, found.stride);
  });
}

void add_buffer_query(Table& table, const std::string& name, int skipped) {
  table.add(name, [skipped](Call& call, const void* handle, Arguments& arguments) {
    call.handles.get<Handle>(handle);
    arguments.skip(skipped);
    deref(arguments.take<size_t*>()) = 0;
  });
}

}  // namespace wg::preload::libraries::cusparse

// A routine of cuSOLVER has up to two forms. In cusolverDnSgetrf, a letter names the type and sizes are ints. In
// cusolverDnXgetrf, a type comes before each array, sizes have 64 bits, and the workspace is counted in bytes. A
// SolverReader takes the arguments of either.
#pragma once

#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cusolver {

/// What every `_bufferSize` answers: elements for a lettered form, and bytes for an X form.
constexpr int kWorkspace = 256;

class SolverReader {
 public:
  SolverReader(Call& call, Arguments& arguments, NamedType named, bool by_pointers)
      : call_(call), arguments_(arguments), named_(named), by_pointers_(by_pointers) {}

  template <class T>
  T take() {
    return arguments_.take<T>();
  }
  bool is_lettered() const { return named_.has_value(); }
  /// Throws if it is negative.
  int64_t size(const char* name);
  /// A cusolverEigMode_t.
  bool wants_vectors();
  /// The cusolverDnParams_t with which most X forms start. It may be null.
  void skip_params();
  /// A syevjInfo_t or a gesvdjInfo_t.
  void skip_jacobi_settings();

  /// With its leading dimension. One that is not `wanted` has no elements, whatever the arguments are.
  Array matrix(const char* name, Access access, int64_t rows, int64_t columns, bool wanted = true);
  Array vector(const char* name, Access access, int64_t count);
  Array real_vector(const char* name, int64_t count);
  Array pivots(Access access, int64_t count);
  /// A pointer and a length. An X form has a type to compute in before them, and a buffer on the host after.
  Array workspace(bool has_compute_type = true);
  /// For a form that is not told the length.
  Array workspace_of(int64_t count);
  Array info();

 private:
  Pointer pointer(bool is_real = false);

  Call& call_;
  Arguments& arguments_;
  const NamedType named_;
  const bool by_pointers_;
};

/// The tolerance and sweeps of a Jacobi solver. They change nothing here: results converge fully, and are sorted.
struct JacobiSettings : device::Object {
  static constexpr std::string_view kNoun = "syevjInfo_t or gesvdjInfo_t";
  static constexpr Status kBadHandle = Status::kInvalidValue;
};

struct Routine {
  const char* name;          // after the letter
  const char* complex_name;  // if it differs
  Job (*read)(SolverReader&);
  // How many arguments come between the handle and the first result of `_bufferSize`, if there is such a function.
  static constexpr int kNoForm = -1, kNoQuery = 0;
  int lettered_query = kNoForm, x_query = kNoForm;
  bool by_pointers = false;
};

std::span<const Routine> factorisations();
std::span<const Routine> spectra();

}  // namespace wg::preload::libraries::cusolver

#include "preload/libraries/cusolver/reader.h"

#include <algorithm>

namespace wg::preload::libraries::cusolver {

int64_t SolverReader::size(const char* name) {
  const int64_t value = named_ ? take<int>() : take<int64_t>();
  require_not_negative({{name, value}});
  return value;
}

bool SolverReader::wants_vectors() {
  enum EigMode : int { CUSOLVER_EIG_MODE_NOVECTOR = 0, CUSOLVER_EIG_MODE_VECTOR = 1 };
  const int mode = take<int>();
  require(mode == CUSOLVER_EIG_MODE_NOVECTOR || mode == CUSOLVER_EIG_MODE_VECTOR, "the job is no cusolverEigMode_t");
  return mode == CUSOLVER_EIG_MODE_VECTOR;
}

void SolverReader::skip_params() {
  if (!named_) take<const void*>();
}

void SolverReader::skip_jacobi_settings() { call_.handles.get<JacobiSettings>(take<const void*>()); }

Pointer SolverReader::pointer(bool is_real) {
  const DataType type = !named_ ? take<DataType>() : is_real ? real_of(*named_) : *named_;
  require(std::ranges::count(kPrecisions, type, &Precision::type) != 0,
          "a type is none of CUDA_R_32F, CUDA_R_64F, CUDA_C_32F and CUDA_C_64F");
  return {take<memory::Address>(), type};
}

Array SolverReader::matrix(const char* name, Access access, int64_t rows, int64_t columns, bool wanted) {
  const Pointer first = pointer();
  const int64_t leading = named_ ? take<int>() : take<int64_t>();
  if (!wanted) return libraries::vector(name, access, first, 0, 1);
  Array array = libraries::matrix(name, access, first, rows, columns, leading);
  array.by_pointers = by_pointers_;
  return by_pointers_ ? array : strided(array, leading * columns);
}

Array SolverReader::vector(const char* name, Access access, int64_t count) {
  return strided(libraries::vector(name, access, pointer(), count, 1), count);
}

Array SolverReader::real_vector(const char* name, int64_t count) {
  return strided(libraries::vector(name, Access::kWrite, pointer(true), count, 1), count);
}

Array SolverReader::pivots(Access access, int64_t count) {
  const Pointer first{take<memory::Address>(), named_ ? DataType::CUDA_R_32I : DataType::CUDA_R_64I};
  return unless_null(libraries::vector("ipiv", access, first, count, 1));
}

Array SolverReader::workspace(bool has_compute_type) {
  if (!named_ && has_compute_type) take<DataType>();
  Array array = workspace_of(kWorkspace);
  array.shape.rows = std::min(array.shape.rows, size("lwork"));
  if (!named_) arguments_.skip(2);
  return array;
}

Array SolverReader::workspace_of(int64_t count) {
  const Pointer first{take<memory::Address>(), named_.value_or(DataType::CUDA_R_8U)};
  Array array = libraries::vector("work", Access::kWrite, first, std::min<int64_t>(count, kWorkspace), 1);
  array.clobbered = true;
  return array;
}

Array SolverReader::info() {
  return strided(libraries::vector("info", Access::kWrite, {take<memory::Address>(), DataType::CUDA_R_32I}, 1, 1), 1);
}

}  // namespace wg::preload::libraries::cusolver

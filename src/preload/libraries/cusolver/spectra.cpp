// Eigenvalues and singular values. The last array of each job is its `info`.
#include "preload/libraries/cusolver/reader.h"
#include "preload/libraries/maths/factors.h"

namespace wg::preload::libraries::cusolver {
namespace {

/// An input that the routine works in.
Array destroyed(Array array) {
  array.access = Access::kUpdate;
  array.clobbered = true;
  return array;
}

Job syevd(SolverReader& in) {
  in.skip_params();
  const bool wanted = in.wants_vectors();
  const auto half = in.take<Half>();
  const int64_t n = in.size("n");
  Array vectors = in.matrix("A", Access::kWrite, n, n), a = half_of(vectors, half, Structure::kHermitian);
  a.access = Access::kRead;
  if (!wanted) vectors.shape.rows = 0;
  return {{wanted ? a : destroyed(a), in.real_vector("W", n), vectors, in.workspace(), in.info()},
          [](Views v) { v.back().set_integer(0, hermitian_eigen(v[0], v[1], v[2])); }};
}

Job geev(SolverReader& in) {
  in.skip_params();
  const bool wants_left = in.wants_vectors(), wanted = in.wants_vectors();
  require(!wants_left, "it computes no left eigenvectors", Status::kNotSupported);
  const int64_t n = in.size("n");
  const Array a = destroyed(in.matrix("A", Access::kUpdate, n, n));
  Array values = in.vector("W", Access::kWrite, n);
  if (!is_complex(values.shape.type)) values.shape.rows *= 2;
  in.matrix("VL", Access::kWrite, n, n, false);
  return {{a, values, in.matrix("VR", Access::kWrite, n, n, wanted), in.workspace(), in.info()},
          [](Views v) { v.back().set_integer(0, general_eigen(v[0], v[1], v[2])); }};
}

void compute_svd(Views v) { v.back().set_integer(0, singular_values(v[0], v[1], v[2], v[3])); }

/// A job is 'A' for all vectors, 'S' for some, 'O' for some in the place of A, or 'N' for none.
Job gesvd(SolverReader& in) {
  in.skip_params();
  const char job_u = in.take<char>(), job_v = in.take<char>();
  const auto is_job = [](char job) { return std::string_view("ASON").find(job) != std::string_view::npos; };
  require(is_job(job_u) && is_job(job_v), "`jobu` or `jobvt` is none of 'A', 'S', 'O' and 'N'");
  require(job_u != 'O' || job_v != 'O', "`jobu` and `jobvt` are both 'O'");
  const int64_t m = in.size("m"), n = in.size("n");
  require(m >= n, "it needs m >= n; give it the transposed matrix");
  Array a = in.matrix("A", Access::kWrite, m, n);
  const Array values = in.real_vector("S", n);
  Array u = in.matrix("U", Access::kWrite, m, job_u == 'A' ? m : n, job_u == 'A' || job_u == 'S');
  Array v = in.matrix("VT", Access::kWrite, n, n, job_v == 'A' || job_v == 'S');
  if (job_u == 'O') u = a;
  if (job_v == 'O') (v = a).shape.rows = n;
  if (job_v != 'N') v.shape = transformed(v.shape, Transform::kAdjoint);
  const Array work = in.workspace();
  if (in.is_lettered()) in.take<const void*>();  // `rwork`, which is written only if the values do not converge
  a.access = Access::kRead;
  return {{job_u == 'O' || job_v == 'O' ? a : destroyed(a), values, u, v, work, in.info()}, compute_svd};
}

/// The forms that give V, and not its adjoint.
Job svd_with_v(SolverReader& in, bool has_economy) {
  in.skip_params();
  const bool wanted = in.wants_vectors(), is_thin = has_economy && in.take<int>() != 0;
  const int64_t m = in.size("m"), n = in.size("n"), least = std::min(m, n);
  return {{destroyed(in.matrix("A", Access::kUpdate, m, n)), in.real_vector("S", least),
           in.matrix("U", Access::kWrite, m, is_thin ? least : m, wanted),
           in.matrix("V", Access::kWrite, n, is_thin ? least : n, wanted), in.workspace(), in.info()},
          compute_svd};
}

Job gesvdj(SolverReader& in) { return svd_with_v(in, true); }

Job small_gesvdj(SolverReader& in) {
  Job job = svd_with_v(in, false);
  require(job.arrays[0].shape.rows <= 32 && job.arrays[0].shape.columns <= 32, "`m` or `n` is more than 32");
  return job;
}

Job gesvdp(SolverReader& in) {
  Job job = gesvdj(in);
  deref(in.take<double*>()) = 0;  // how far it had to perturb the matrix
  return job;
}

template <Job (*kRead)(SolverReader&)>
Job jacobi(SolverReader& in) {
  Job job = kRead(in);
  in.skip_jacobi_settings();
  return job;
}

template <Job (*kRead)(SolverReader&)>
Job batched(SolverReader& in) {
  Job job = kRead(in);
  job.batches = in.size("batchSize");
  return job;
}

}  // namespace

std::span<const Routine> spectra() {
  constexpr int kNone = Routine::kNoForm;
  static constexpr Routine kRoutines[] = {
      {"syevd", "heevd", syevd, 6, 10},
      {"syevBatched", nullptr, batched<syevd>, kNone, 10},
      {"syevj", "heevj", jacobi<syevd>, 6},
      {"syevjBatched", "heevjBatched", batched<jacobi<syevd>>, 6},
      {"geev", nullptr, geev, kNone, 16},
      {"gesvd", nullptr, gesvd, 2, 17},
      {"gesvdp", nullptr, gesvdp, kNone, 17},
      {"gesvdj", nullptr, jacobi<gesvdj>, 11},
      {"gesvdjBatched", nullptr, batched<jacobi<small_gesvdj>>, 10},
  };
  return kRoutines;
}

}  // namespace wg::preload::libraries::cusolver

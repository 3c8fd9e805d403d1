// Cholesky, LU and QR, and what uses their results. The last array of each job is its `info`.
#include "preload/libraries/cusolver/reader.h"
#include "preload/libraries/maths/factors.h"

namespace wg::preload::libraries::cusolver {
namespace {

/// The `uplo`, `n` and `A` with which several routines start.
Array hermitian_half(SolverReader& in, Access access) {
  in.skip_params();
  const auto half = in.take<Half>();
  const int64_t n = in.size("n");
  return half_of(in.matrix("A", access, n, n), half, Structure::kHermitian);
}

void compute_cholesky(Views v) { v.back().set_integer(0, factor_cholesky(v[0])); }

Job potrf(SolverReader& in) {
  return {{hermitian_half(in, Access::kUpdate), in.workspace(), in.info()}, compute_cholesky};
}

/// The manual says that the other half is its workspace. Programs copy whole matrices back, so that half is not made
/// undefined. It gets the factor's adjoint, which shows any reliance on its old elements.
Job potrf_batched(SolverReader& in) {
  const Array a = hermitian_half(in, Access::kRead);
  Array whole = a;
  whole.access = Access::kWrite;
  whole.shape.half = Half::kBoth;
  const auto compute = [](Views v) {
    compute_cholesky(v);
    v[1].copy(v[0]);
  };
  return {{a, whole, in.info()}, compute, in.size("batchSize")};
}

Job potrs(SolverReader& in) {
  in.skip_params();
  const auto half = in.take<Half>();
  const int64_t n = in.size("n"), nrhs = in.size("nrhs");
  return {{half_of(in.matrix("A", Access::kRead, n, n), half, Structure::kTriangular),
           in.matrix("B", Access::kUpdate, n, nrhs), in.info()},
          [](Views v) {
            solve_cholesky(v[0], v[1]);
            v.back().set_integer(0, 0);
          }};
}

Job potrs_batched(SolverReader& in) {
  Job job = potrs(in);
  require(job.arrays[1].shape.columns == 1, "`nrhs` must be 1");
  job.arrays.back().batch_step = 0;
  job.batches = in.size("batchSize");
  return job;
}

Job potri(SolverReader& in) {
  return {{hermitian_half(in, Access::kUpdate), in.workspace(), in.info()}, [](Views v) {
            const int info = singular_place(v[0]);
            v.back().set_integer(0, info);
            if (info != 0) return;
            const Scratch inverse(v[0].rows(), v[0].rows(), is_complex(v[0].shape.type));
            inverse->fill(identity);
            solve_cholesky(v[0], *inverse);
            v[0].copy(*inverse);
          }};
}

Job trtri(SolverReader& in) {
  const auto half = in.take<Half>();
  const Structure structure = structure_of_diagonal(in.take<int>());
  const int64_t n = in.size("n");
  return {{half_of(in.matrix("A", Access::kUpdate, n, n), half, structure), in.workspace(false), in.info()},
          [](Views v) { v.back().set_integer(0, invert_triangular(v[0])); }};
}

Job getrf(SolverReader& in) {
  in.skip_params();
  const int64_t m = in.size("m"), n = in.size("n");
  Job job{{in.matrix("A", Access::kUpdate, m, n)}, [](Views v) { v.back().set_integer(0, factor_lu(v[0], v[1])); }};
  const Array work = in.is_lettered() ? in.workspace_of(m * n) : Array();
  job.arrays.insert(job.arrays.end(),
                    {in.pivots(Access::kWrite, std::min(m, n)), in.is_lettered() ? work : in.workspace(), in.info()});
  return job;
}

Job getrs(SolverReader& in) {
  in.skip_params();
  const auto transform = in.take<Transform>();
  transformed({}, transform);
  const int64_t n = in.size("n"), nrhs = in.size("nrhs");
  return {{in.matrix("A", Access::kRead, n, n), in.pivots(Access::kRead, n), in.matrix("B", Access::kUpdate, n, nrhs),
           in.info()},
          [transform](Views v) {
            v.back().set_integer(0, 0);
            solve_lu(v[0], v[1], transform, v[2]);
          }};
}

Job geqrf(SolverReader& in) {
  in.skip_params();
  const int64_t m = in.size("m"), n = in.size("n");
  return {{in.matrix("A", Access::kUpdate, m, n), in.vector("tau", Access::kWrite, std::min(m, n)), in.workspace(),
           in.info()},
          [](Views v) {
            factor_qr(v[0], v[1]);
            v.back().set_integer(0, 0);
          }};
}

/// What `geqrf` left below the diagonal of the first `count` columns.
Array reflections_in(Array a, int64_t count) {
  a.access = Access::kRead;
  a.shape.columns = count;
  return half_of(a, Half::kLower, Structure::kUnitTriangular);
}

Job orgqr(SolverReader& in) {
  const int64_t m = in.size("m"), n = in.size("n"), k = in.size("k");
  require(k <= n && n <= m, "it needs k <= n <= m");
  const Array a = in.matrix("A", Access::kWrite, m, n);
  return {{reflections_in(a, k), in.vector("tau", Access::kRead, k), a, in.workspace(), in.info()}, [](Views v) {
            apply_q(v[0], v[1], true, Transform::kNone, v[2], /*from_identity=*/true);
            v.back().set_integer(0, 0);
          }};
}

Job ormqr(SolverReader& in) {
  const bool on_left = is_left_side(in.take<int>());
  const auto transform = in.take<Transform>();
  const int64_t m = in.size("m"), n = in.size("n"), k = in.size("k"), order = on_left ? m : n;
  require(k <= order, "`k` is more than the order of Q");
  const Array a = reflections_in(in.matrix("A", Access::kRead, order, k), k);
  transformed({}, transform);
  return {{a, in.vector("tau", Access::kRead, k), in.matrix("C", Access::kUpdate, m, n), in.workspace(), in.info()},
          [on_left, transform](Views v) {
            apply_q(v[0], v[1], on_left, transform, v[2]);
            v.back().set_integer(0, 0);
          }};
}

Job sytrd(SolverReader& in) {
  const Array a = hermitian_half(in, Access::kUpdate);
  const int64_t n = a.shape.rows;
  return {{a, in.real_vector("d", n), in.real_vector("e", n - 1), in.vector("tau", Access::kWrite, n - 1),
           in.workspace(), in.info()},
          [](Views v) {
            tridiagonalise(v[0], v[1], v[2], v[3]);
            v.back().set_integer(0, 0);
          }};
}

}  // namespace

std::span<const Routine> factorisations() {
  constexpr int kNone = Routine::kNoForm, kNoQuery = Routine::kNoQuery;
  static constexpr Routine kRoutines[] = {
      {"potrf", nullptr, potrf, 4, 7},
      {"potrfBatched", nullptr, potrf_batched, kNoQuery, kNone, true},
      {"potrs", nullptr, potrs, kNoQuery, kNoQuery},
      {"potrsBatched", nullptr, potrs_batched, kNoQuery, kNone, true},
      {"potri", nullptr, potri, 4},
      {"trtri", nullptr, trtri, kNone, 6},
      {"getrf", nullptr, getrf, 4, 7},
      {"getrs", nullptr, getrs, kNoQuery, kNoQuery},
      {"geqrf", nullptr, geqrf, 4, 9},
      {"orgqr", "ungqr", orgqr, 6},
      {"ormqr", "unmqr", ormqr, 10},
      {"sytrd", "hetrd", sytrd, 7},
  };
  return kRoutines;
}

}  // namespace wg::preload::libraries::cusolver

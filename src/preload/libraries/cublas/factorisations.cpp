// LU, QR, inverses and least squares, each for a batch of pointers.
#include <fmt/core.h>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/maths/factors.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

/// `count` ints for each member of the batch, one after the other.
Array batch_of_ints(Reader& reader, const char* name, Access access, int64_t count) {
  return strided(vector(name, access, reader.pointer(DataType::CUDA_R_32I), count, 1), count);
}

int64_t order_of(Reader& reader, const char* name) {
  const int64_t size = reader.size();
  require_not_negative({{name, size}});
  return size;
}

/// Some routines have an `info` on the host, which only says whether the arguments were valid.
void accept_arguments(Call& call, Reader& reader) {
  call.afterwards([&info = deref(reader.take<int*>())] { info = 0; });
}

void invert_from_lu(const View& lu, const View& pivots, const View& inverse, const View& info) {
  info.set_integer(0, singular_place(lu));
  inverse.fill(identity);
  solve_lu(lu, pivots, Transform::kNone, inverse);
}

Job getrf(Call& /*call*/, Reader& reader, DataType type) {
  const int64_t n = order_of(reader, "n");
  return {{reader.matrix("A", Access::kUpdate, type, n, n),
           unless_null(batch_of_ints(reader, "PivotArray", Access::kWrite, n)),
           unless_null(batch_of_ints(reader, "infoArray", Access::kWrite, 1))},
          [](Views v) {
            const int info = factor_lu(v[0], v[1]);
            if (v[2].rows() != 0) v[2].set_integer(0, info);
          }};
}

Job getrs(Call& call, Reader& reader, DataType type) {
  const auto transform = reader.take<Transform>();
  transformed({}, transform);
  const int64_t n = order_of(reader, "n"), nrhs = order_of(reader, "nrhs");
  Job job{
      {reader.matrix("A", Access::kRead, type, n, n), unless_null(batch_of_ints(reader, "devIpiv", Access::kRead, n)),
       reader.matrix("B", Access::kUpdate, type, n, nrhs)},
      [transform](Views v) { solve_lu(v[0], v[1], transform, v[2]); }};
  accept_arguments(call, reader);
  return job;
}

Job getri(Call& /*call*/, Reader& reader, DataType type) {
  const int64_t n = order_of(reader, "n");
  return {{reader.matrix("A", Access::kRead, type, n, n),
           unless_null(batch_of_ints(reader, "PivotArray", Access::kRead, n)),
           reader.matrix("C", Access::kWrite, type, n, n), batch_of_ints(reader, "infoArray", Access::kWrite, 1)},
          [](Views v) { invert_from_lu(v[0], v[1], v[2], v[3]); }};
}

Job matinv(Call& /*call*/, Reader& reader, DataType type) {
  const int64_t n = order_of(reader, "n");
  require(n <= 32, "`n` is more than 32");
  return {{reader.matrix("A", Access::kRead, type, n, n), reader.matrix("Ainv", Access::kWrite, type, n, n),
           batch_of_ints(reader, "info", Access::kWrite, 1)},
          [n, type](Views v) {
            const Scratch lu(n, n, is_complex(type)), pivots(n, 1, false);
            lu->copy(v[0]);
            factor_lu(*lu, *pivots);
            invert_from_lu(*lu, *pivots, v[1], v[2]);
          }};
}

Job geqrf(Call& call, Reader& reader, DataType type) {
  const int64_t m = order_of(reader, "m"), n = order_of(reader, "n");
  const Array a = reader.matrix("A", Access::kUpdate, type, m, n);
  Array tau = vector("Tau", Access::kWrite, reader.pointer(type), std::min(m, n), 1);
  tau.by_pointers = true;
  accept_arguments(call, reader);
  return {{a, tau}, [](Views v) { factor_qr(v[0], v[1]); }};
}

Job gels(Call& call, Reader& reader, DataType type) {
  const auto transform = reader.take<Transform>();
  const int64_t m = order_of(reader, "m"), n = order_of(reader, "n"), nrhs = order_of(reader, "nrhs");
  require(transform == Transform::kNone && m >= n, "it needs CUBLAS_OP_N, and no more columns than rows",
          Status::kNotSupported);
  Job job{{reader.matrix("A", Access::kUpdate, type, m, n), reader.matrix("C", Access::kUpdate, type, m, nrhs)}};
  accept_arguments(call, reader);
  job.arrays.push_back(unless_null(batch_of_ints(reader, "devInfoArray", Access::kWrite, 1)));
  job.compute = [n, type](Views v) {
    const Scratch tau(n, 1, is_complex(type));
    factor_qr(v[0], *tau);
    apply_q(v[0], *tau, true, Transform::kAdjoint, v[1]);
    View r = v[0], x = v[1];
    r.shape.rows = x.shape.rows = n;
    r.shape.half = Half::kUpper;
    if (v[2].rows() != 0) v[2].set_integer(0, singular_place(r));
    solve_triangular(1, r, true, x);
  };
  return job;
}

}  // namespace

void add_factorisations(Table& table) {
  constexpr std::pair<const char*, decltype(&getrf)> kRoutines[] = {
      {"getrf", getrf}, {"getrs", getrs}, {"getri", getri}, {"matinv", matinv}, {"geqrf", geqrf}, {"gels", gels}};
  for (const auto [letter, type] : kPrecisions) {
    for (const auto& [name, routine] : kRoutines) {
      table.add(fmt::format("cublas{}{}Batched", letter, name), [type, routine](Call& call, Arguments& arguments) {
        Reader reader(take_handle(call, arguments), arguments, Batching::kPointers);
        Job job = routine(call, reader, type);
        job.batches = reader.batches();
        if (job.arrays[0].shape.rows != 0 && job.batches != 0) run(call, reader.handle, std::move(job));
      });
    }
  }
}

}  // namespace wg::preload::libraries::cublas

// The routines that make each element of a matrix from one or two others: GER, GEAM and DGMM.
#include <fmt/core.h>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

void ger(Call& call, Arguments& arguments, DataType type, bool conjugate) {
  Reader reader(take_handle(call, arguments), arguments);
  const int64_t m = reader.size(), n = reader.size();
  require_not_negative({{"m", m}, {"n", n}});
  const Array alpha = scalar("alpha", Access::kRead, reader.pointer(type));
  Array x = reader.vector("x", Access::kRead, type, m), y = reader.vector("y", Access::kRead, type, n);
  const Array a = reader.matrix("A", Access::kUpdate, type, m, n);
  require(x.shape.row_step != 0 && y.shape.row_step != 0, "`incx` or `incy` is 0");
  if (m == 0 || n == 0) return;
  x.factor = y.factor = 0;
  y.shape.conjugate = conjugate;
  run(call, reader.handle, {{alpha, x, y, a}, [](Views v) {
                              const Number factor = v[0].get();
                              v[3].fill([&](int64_t i, int64_t j) {
                                return v[3].get(i, j) + times(factor, times(v[1].get(i), v[2].get(j)));
                              });
                            }});
}

void geam(Call& call, Arguments& arguments, DataType type) {
  Reader reader(take_handle(call, arguments), arguments);
  const auto on_a = reader.take<Transform>(), on_b = reader.take<Transform>();
  const int64_t m = reader.size(), n = reader.size();
  require_not_negative({{"m", m}, {"n", n}});
  const Array alpha = scalar("alpha", Access::kRead, reader.pointer(type));
  Array a = reader.matrix("A", Access::kRead, type, m, n, on_a);
  const Array beta = scalar("beta", Access::kRead, reader.pointer(type));
  Array b = reader.matrix("B", Access::kRead, type, m, n, on_b);
  const Array c = reader.matrix("C", Access::kWrite, type, m, n);
  if (m == 0 || n == 0) return;
  for (const auto& [input, transform] : {std::pair(&a, on_a), std::pair(&b, on_b)}) {
    require(input->base != c.base || (transform == Transform::kNone && input->shape.column_step == c.shape.column_step),
            "an input that is also `C` needs CUBLAS_OP_N and the leading dimension of `C`");
  }
  a.factor = 0;
  b.factor = 1;
  const auto compute = [](Views v) {
    const Number of_a = v[0].get(), of_b = v[1].get();
    v[4].fill([&](int64_t i, int64_t j) { return times(of_a, v[2].get(i, j)) + times(of_b, v[3].get(i, j)); });
  };
  run(call, reader.handle, {{alpha, beta, a, b, c}, compute});
}

void dgmm(Call& call, Arguments& arguments, DataType type) {
  Reader reader(take_handle(call, arguments), arguments);
  const bool left = is_left_side(reader.take<int>());
  const int64_t m = reader.size(), n = reader.size();
  require_not_negative({{"m", m}, {"n", n}});
  const Array a = reader.matrix("A", Access::kRead, type, m, n);
  const Array x = reader.vector("x", Access::kRead, type, left ? m : n);
  const Array c = reader.matrix("C", Access::kWrite, type, m, n);
  if (m == 0 || n == 0) return;
  const auto compute = [left](Views v) {
    v[2].fill([&](int64_t i, int64_t j) { return times(v[0].get(i, j), v[1].get(left ? i : j)); });
  };
  run(call, reader.handle, {{a, x, c}, compute});
}

}  // namespace

void add_matrices(Table& table) {
  for (const Precision& precision : kPrecisions) {
    const DataType type = precision.type;
    const auto name = [&](const char* routine) { return fmt::format("cublas{}{}", precision.letter, routine); };
    table.add_both(name("geam"), [type](Call& call, Arguments& arguments) { geam(call, arguments, type); });
    table.add_both(name("dgmm"), [type](Call& call, Arguments& arguments) { dgmm(call, arguments, type); });
    table.add_both(name(is_complex(type) ? "geru_v2" : "ger_v2"),
                   [type](Call& call, Arguments& arguments) { ger(call, arguments, type, false); });
    if (!is_complex(type)) continue;
    table.add_both(name("gerc_v2"), [type](Call& call, Arguments& arguments) { ger(call, arguments, type, true); });
  }
}

}  // namespace wg::preload::libraries::cublas

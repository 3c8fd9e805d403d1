// Level 1's Givens rotations, plain and modified.
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

/// Replaces each pair (x, y) with its product by the matrix {{h[0], h[2]}, {h[1], h[3]}}.
void rotate(const View& x, const View& y, const std::array<Number, 4>& h) {
  for (int64_t i = 0; i < x.rows(); ++i) {
    const Number first = x.get(i), second = y.get(i);
    x.set(i, times(h[0], first) + times(h[2], second));
    y.set(i, times(h[1], first) + times(h[3], second));
  }
}

template <bool RealSine>
void rot(Call& call, Reader& reader, NamedType type) {
  const int64_t n = reader.size();
  const Array x = reader.vector("x", Access::kUpdate, type, n), y = reader.vector("y", Access::kUpdate, type, n);
  const auto cosine = reader.take<memory::Address>();
  const Pointer sine = reader.pointer(RealSine ? real_of(*type) : type);
  require_types(x.shape.type == y.shape.type && is_floating(x.shape.type));
  if (n <= 0) return;
  const auto compute = [](Views v) { rotate(v[2], v[3], {v[0].get(), -conj(v[1].get()), v[1].get(), v[0].get()}); };
  run(call, reader.handle,
      {{scalar("c", Access::kRead, {cosine, real_of(sine.type)}), scalar("s", Access::kRead, sine), x, y}, compute});
}

void rotm(Call& call, Reader& reader, NamedType type) {
  const int64_t n = reader.size();
  const Array x = reader.vector("x", Access::kUpdate, type, n), y = reader.vector("y", Access::kUpdate, type, n);
  // The flag, which comes first, says which of the other four have been set.
  const Array parameters = scalar("param", Access::kMove, reader.pointer(type), 5);
  require_types(x.shape.type == y.shape.type && is_floating(x.shape.type) && !is_complex(x.shape.type));
  if (n <= 0) return;
  const auto compute = [](Views v) {
    const double flag = v[0].get().real();
    if (flag == -2) return;
    std::array<Number, 4> h = {v[0].get(1), v[0].get(2), v[0].get(3), v[0].get(4)};
    if (flag == 0) h = {1, h[1], h[2], 1};
    if (flag > 0) h = {h[0], -1, 1, h[3]};
    rotate(v[1], v[2], h);
  };
  run(call, reader.handle, {{parameters, x, y}, compute});
}

/// Of a, b, c and s. `a` becomes the length r, and `b` one number from which the rotation can be had again.
void make_real_rotation(Views v) {
  const double a = v[0].get().real(), b = v[1].get().real();
  const bool a_leads = std::abs(a) > std::abs(b);
  const double r = std::copysign(std::hypot(a, b), a_leads ? a : b);
  const double c = r != 0 ? a / r : 1, s = r != 0 ? b / r : 0;
  v[0].set(0, r);
  v[1].set(0, a_leads || r == 0 ? s : c != 0 ? 1 / c : 1);
  v[2].set(0, c);
  v[3].set(0, s);
}

void make_complex_rotation(Views v) {
  const Number a = v[0].get(), b = v[1].get();
  const double length = std::hypot(abs(a), abs(b));
  const Number phase = a / abs(a);
  v[0].set(0, a != 0.0 ? phase * length : b);
  v[2].set(0, a != 0.0 ? abs(a) / length : 0);
  v[3].set(0, a != 0.0 ? phase * conj(b) / length : 1);
}

void rotg(Call& call, Reader& reader, NamedType type) {
  const auto a = reader.take<memory::Address>();
  const Pointer b = reader.pointer(type);
  const auto c = reader.take<memory::Address>();
  const Pointer s = reader.pointer(type);
  require_types(is_floating(b.type) && is_floating(s.type));
  run(call, reader.handle,
      {{scalar("a", Access::kUpdate, {a, b.type}), scalar("b", is_complex(b.type) ? Access::kRead : Access::kUpdate, b),
        scalar("c", Access::kWrite, {c, real_of(s.type)}), scalar("s", Access::kWrite, s)},
       is_complex(b.type) ? make_complex_rotation : make_real_rotation});
}

/// A vector (x, y) with the weights `d`, and the matrix `h`, by columns, that makes its y zero. The flag is that of
/// `param`. Lawson, Hanson, Kincaid and Krogh, "Basic Linear Algebra Subprograms for Fortran Usage", has the method.
struct ModifiedRotation {
  std::array<double, 2> d{};
  double x = 0, flag = -1;
  std::array<double, 4> h{};

  /// All zeros if the weights allow no rotation.
  static ModifiedRotation of(double d1, double d2, double x, double y) {
    if (d1 < 0) return {};
    if (d2 * y == 0) return {{d1, d2}, x, -2, {1, 0, 0, 1}};
    if (std::abs(d1 * x * x) > std::abs(d2 * y * y)) {
      const double below = -y / x, above = d2 * y / (d1 * x), growth = 1 - above * below;
      if (growth <= 0) return {};
      return ModifiedRotation{{d1 / growth, d2 / growth}, x * growth, 0, {1, below, above, 1}}.rescaled();
    }
    if (d2 < 0) return {};
    const double first = d1 * x / (d2 * y), last = x / y, growth = 1 + first * last;
    return ModifiedRotation{{d2 / growth, d1 / growth}, y * growth, 1, {first, -1, 1, last}}.rescaled();
  }

  /// Keeps each weight within a factor of 4096 squared of 1, by scaling its row.
  ModifiedRotation rescaled() {
    constexpr double kStep = 4096, kLimit = kStep * kStep;
    for (const int row : {0, 1}) {
      while (d[row] != 0 && std::isfinite(d[row]) && (std::abs(d[row]) <= 1 / kLimit || std::abs(d[row]) >= kLimit)) {
        const double factor = std::abs(d[row]) < 1 ? 1 / kStep : kStep;
        flag = -1;
        d[row] /= factor * factor;
        h[row] *= factor;
        h[row + 2] *= factor;
        if (row == 0) x *= factor;
      }
    }
    return *this;
  }
};

void rotmg(Call& call, Reader& reader, NamedType type) {
  const auto compute = [](Views v) {
    const auto made = ModifiedRotation::of(v[0].get().real(), v[1].get().real(), v[2].get().real(), v[3].get().real());
    v[0].set(0, made.d[0]);
    v[1].set(0, made.d[1]);
    v[2].set(0, made.x);
    v[4].set(0, made.flag);
    for (int index = 0; index < 4; ++index) v[4].set(index + 1, made.h[index]);
  };
  run(call, reader.handle,
      {{scalar("d1", Access::kUpdate, reader.pointer(type)), scalar("d2", Access::kUpdate, reader.pointer(type)),
        scalar("x1", Access::kUpdate, reader.pointer(type)), scalar("y1", Access::kRead, reader.pointer(type)),
        scalar("param", Access::kWrite, reader.pointer(type), 5)},
       compute});
}

/// Forms that have no _64 twin get an entry for one, which no library has a function for.
void add(Table& table, const std::string& name, decltype(&rotg) routine, NamedType type) {
  table.add_both("cublas" + name + (type ? "_v2" : "Ex"), [=](Call& call, Arguments& arguments) {
    Reader reader(take_handle(call, arguments), arguments);
    routine(call, reader, type);
  });
}

}  // namespace

void add_rotations(Table& table) {
  for (const auto [letter, type] : kPrecisions) {
    const std::string prefix(1, letter);
    add(table, prefix + "rot", rot<false>, type);
    add(table, prefix + "rotg", rotg, type);
    if (is_complex(type)) {
      add(table, prefix + (type == DataType::CUDA_C_32F ? "srot" : "drot"), rot<true>, type);
    } else {
      add(table, prefix + "rotm", rotm, type);
      add(table, prefix + "rotmg", rotmg, type);
    }
  }
  add(table, "Rot", rot<false>, {});
  add(table, "Rotg", rotg, {});
  add(table, "Rotm", rotm, {});
  add(table, "Rotmg", rotmg, {});
}

}  // namespace wg::preload::libraries::cublas

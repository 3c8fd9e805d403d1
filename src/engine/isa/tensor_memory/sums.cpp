#include "engine/isa/tensor_memory/sums.h"

#include <cmath>
#include <cstring>

#include "engine/isa/matrix/planes.h"

namespace wg::engine::tensor_memory {
namespace {

using matrix::Vectors;

struct Widen {
  template <Simd Level>
  static void run(Type type, bool is_dense, const Strip* words, uint32_t count, float* planes, size_t plane_size) {
    for (const Strip& strip : std::span(words, count))
      planes += plane_size * matrix::widen<Level>(type, !is_dense, false, strip.data(), planes, plane_size);
  }
};

using Totals = std::array<float, kWarpSize>;

void finish_integers(const Sums& sums, const Totals& totals, Strip& cells) {
  Strip results;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const int64_t sum =
        int64_t{sums.accumulates ? static_cast<int32_t>(cells[lane]) : 0} + static_cast<int32_t>(totals[lane]);
    results[lane] = static_cast<uint32_t>(sums.saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
  }
  write_row(cells.data(), results.data(), sums.lanes);
}

template <bool Halves>
void finish_floats(const Sums& sums, const Totals& totals, uint32_t column) {
  const auto narrow = [](float value) { return Halves ? float_to_half(value) : float_bits(canonical(value)); };
  constexpr uint32_t kInfinity = Halves ? Half::kInfinity : kFloatInfinity;
  Strip& cells = sums.d[column];
  Totals old;
  Strip results;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const float held = (Halves ? half_to_float(cells[lane]) : bits_float(cells[lane])) * sums.kept;
    old[lane] = sums.accumulates ? held : 0;
    results[lane] = narrow(old[lane] + totals[lane]);
  }
  const LaneMask doubtful = sums.lanes & lanes_where([&](unsigned lane) {
                              return ((results[lane] & kInfinity) == kInfinity) & !std::isnan(old[lane]);
                            });
  for (const unsigned lane : lanes_of(doubtful)) results[lane] = narrow(sums.recompute(lane, column, old[lane]));
  write_row(cells.data(), results.data(), sums.lanes);
}

struct WidenScales {
  template <Simd>
  static void run(Type type, const Strip& cells, uint32_t shift, float* __restrict scales) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      scales[lane] = type == Type::kUe8m0 ? ue8m0_to_float(cells[lane] >> shift) : ue4m3_to_float(cells[lane] >> shift);
  }
};

struct ScalePlanes {
  template <Simd>
  static void run(const float* __restrict planes, const float* __restrict scales, uint32_t count, uint32_t width,
                  size_t plane_size, float* __restrict to) {
    for (size_t start = 0; start < count * plane_size; start += plane_size) {
      for (size_t at = 0; at < width; ++at) to[start + at] = planes[start + at] * scales[at];
    }
  }
};

/// The sums of as many columns as the level has registers for, in so many lanes from `lane` on.
template <Simd Level, size_t Lanes>
struct Tile {
  using Floats = typename Vectors<Level>::Floats;
  static constexpr size_t kWidth = sizeof(Floats) / sizeof(float), kInStrip = kWarpSize / kWidth;
  static constexpr size_t kColumns = Level == Simd::kAvx512 ? 8 : Level == Simd::kAvx2 ? 2 : 1;
  static constexpr size_t kInColumn = Lanes / kWidth, kVectors = kColumns * kInColumn;

  static constexpr size_t place(size_t vector) { return vector / kInColumn * kInStrip + vector % kInColumn; }

  Tile(const Sums& sums, uint32_t first, unsigned lane) {
    const auto* const a = reinterpret_cast<const Floats*>(sums.a + lane);
#pragma GCC unroll 2
    for (size_t step = 0; step < sums.depth; ++step) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kVectors; ++i) {
        Floats b;
        Vectors<Level>::repeat(b, sums.b[step * kColumnsInPlane + first + i / kInColumn]);
        Vectors<Level>::add_product(totals[i], a[step * kInStrip + i % kInColumn], b);
      }
    }
  }

  /// For cells of f32. Returns false, having stored nothing, if some result may not be finite.
  bool try_to_add(const Sums& sums, uint32_t first, unsigned lane) {
    auto* const cells = reinterpret_cast<Floats*>(&sums.d[first][lane]);
    Floats kept;
    Vectors<Level>::repeat(kept, sums.kept);
    Floats all[2] = {};
#pragma GCC unroll 16
    for (size_t i = 0; i < kVectors; ++i) {
      if (sums.accumulates) Vectors<Level>::add_product(totals[i], cells[place(i)], kept);
      all[i % 2] += totals[i];
    }
    const Floats nans = (all[0] + all[1]) * 0;
    if (Vectors<Level>::has_nan(nans)) return false;
    store(cells);
    return true;
  }

  void store(Floats* to) const {
#pragma GCC unroll 16
    for (size_t i = 0; i < kVectors; ++i) to[place(i)] = totals[i];
  }

  Floats totals[kVectors] = {};
};

struct AddProducts {
  template <Simd Level>
  static void run(const Sums& given) {
    constexpr unsigned kHalf = kWarpSize / 2;
    using Whole = Tile<Level, kWarpSize>;
    const Sums sums = given;  // which no store to tensor memory can change
    const bool is_whole = sums.type == Type::kF32 && sums.lanes == kAllLanes;
    const bool is_half =
        sums.type == Type::kF32 && (sums.lanes == kAllLanes >> kHalf || sums.lanes == kAllLanes << kHalf);
    const unsigned lane = is_half ? first_lane(sums.lanes) : 0;
    for (uint32_t first = 0; first < sums.columns; first += Whole::kColumns) {
      if (is_whole && Whole(sums, first, 0).try_to_add(sums, first, 0)) continue;
      if (is_half && Tile<Level, kHalf>(sums, first, lane).try_to_add(sums, first, lane)) continue;
      alignas(64) std::array<Totals, Whole::kColumns> totals;
      Whole(sums, first, 0).store(reinterpret_cast<typename Whole::Floats*>(totals.data()));
      for (uint32_t column = 0; column < Whole::kColumns; ++column) {
        if (sums.type == Type::kS32) {
          finish_integers(given, totals[column], sums.d[first + column]);
        } else {
          sums.type == Type::kF16 ? finish_floats<true>(given, totals[column], first + column)
                                  : finish_floats<false>(given, totals[column], first + column);
        }
      }
    }
  }
};

}  // namespace

void widen(const ProductForm& form, Type type, const Strip* words, uint32_t count, float* planes, size_t plane_size) {
  static const auto best = SimdVariants<Widen, void, Type, bool, const Strip*, uint32_t, float*, size_t>::best();
  best(type, form.is_dense_4_bit(), words, count, planes, plane_size);
}

void widen_scales(Type type, const Strip& cells, uint32_t shift, float* scales) {
  static const auto best = SimdVariants<WidenScales, void, Type, const Strip&, uint32_t, float*>::best();
  best(type, cells, shift, scales);
}

void scale_planes(const float* planes, const float* scales, uint32_t count, uint32_t width, size_t plane_size,
                  float* to) {
  static const auto best =
      SimdVariants<ScalePlanes, void, const float*, const float*, uint32_t, uint32_t, size_t, float*>::best();
  best(planes, scales, count, width, plane_size, to);
}

void add_products(const Sums& sums) {
  static const auto best = SimdVariants<AddProducts, void, const Sums&>::best();
  best(sums);
}

}  // namespace wg::engine::tensor_memory

#include "engine/isa/matrix/product.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/isa/matrix/planes.h"

namespace wg::engine::matrix {
namespace {

using ptx::Type;

// The planes of A hold 16 rows; those of B have their
// columns innermost.
constexpr size_t kAPlane = size_t{2} * kWarpSize, kBPlane = kWarpSize;
constexpr size_t kMostPlanes = 64;  // two chunks of single bits

unsigned widen_shadow(const Product& product, Type type, const uint32_t* __restrict words, float* __restrict planes,
                      size_t plane_size) {
  // The shadows of f64 come folded into words.
  const unsigned bits = std::min(product.bits_of(type), 32U);
  uint32_t used = type == Type::kTf32 ? kTf32Bits : ~0U >> (32 - std::min(ptx::bits_of(type), 32U));
  if (type == Type::kE2m1 && product.padded) used <<= kPaddedE2m1Shift;
  for (unsigned element = 0; element < 32 / bits; ++element, used <<= bits % 32) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      planes[element * plane_size + lane] = shadow_value(words[lane] & used);
  }
  return 32 / bits;
}

/// The sums of 16 rows by 8 columns: the even columns as two accumulator registers, then the odd ones.
using Sums = std::array<float, 2 * kAPlane>;

/// Eight rows at a time, each a vector of all its columns. A's elements then come straight from memory, where the
/// shuffles of the general form would take the FMA units' turns.
[[WG_AVX2]] inline void sum_dense_by_rows(const float* a, const float* b, unsigned planes, Sums& sums) {
  constexpr size_t kRows = 8;
  for (size_t first = 0; first < kAPlane; first += 4 * kRows) {
    __m256 rows[kRows] = {};
#pragma GCC unroll 1
    for (size_t plane = 0; plane < planes; ++plane) {
#pragma GCC unroll 4
      for (size_t word = 0; word < 4; ++word) {
        const __m256 columns = _mm256_load_ps(b + plane * kBPlane + 8 * word);
        const float* elements = a + plane * kAPlane + first + word;
#pragma GCC unroll 8
        for (size_t i = 0; i < kRows; ++i)
          rows[i] = _mm256_fmadd_ps(_mm256_broadcast_ss(elements + 4 * i), columns, rows[i]);
      }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kRows; i += 2) {
      _mm256_store_ps(&sums[first + 4 * i], _mm256_permute2f128_ps(rows[i], rows[i + 1], 0x20));
      _mm256_store_ps(&sums[kAPlane + first + 4 * i], _mm256_permute2f128_ps(rows[i], rows[i + 1], 0x31));
    }
  }
}

template <Simd Level>
void sum_dense(const float* a, const float* b, unsigned planes, Sums& sums) {
  if constexpr (Level == Simd::kAvx2) return sum_dense_by_rows(a, b, planes, sums);
  using V = Vectors<Level>;
  using Floats = typename V::Floats;
  // Eight sums are enough to hide the latency of the additions, and leave registers to spare at every level.
  constexpr size_t kWidth = sizeof(Floats) / sizeof(float), kHeld = 4;
  for (size_t first = 0; first < kAPlane; first += kHeld * kWidth) {
    Floats even[kHeld] = {}, odd[kHeld] = {};
    for (unsigned plane = 0; plane < planes; ++plane) {
      const auto* rows = reinterpret_cast<const Floats*>(a + plane * kAPlane + first);
      const auto step = [&]<int Word>() {
        Floats b_even, b_odd, a_word;
        V::repeat_quad(b_even, b + plane * kBPlane + 8 * Word);
        V::repeat_quad(b_odd, b + plane * kBPlane + 8 * Word + 4);
#pragma GCC unroll 4
        for (size_t i = 0; i < kHeld; ++i) {
          V::template shuffle<Word * 0x55>(a_word, rows[i]);
          V::add_product(even[i], a_word, b_even);
          V::add_product(odd[i], a_word, b_odd);
        }
      };
      step.template operator()<0>();
      step.template operator()<1>();
      step.template operator()<2>();
      step.template operator()<3>();
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kHeld; ++i) {
      reinterpret_cast<Floats*>(sums.data() + first)[i] = even[i];
      reinterpret_cast<Floats*>(sums.data() + kAPlane + first)[i] = odd[i];
    }
  }
}

/// For each stored element of a sparse A, at its place in the planes: which eight columns in B's planes it meets.
using Places = std::array<uint32_t, 16 * kAPlane>;

// PTX ISA, "Sparse matrix storage". The metadata has two bits for each stored *unit*, which say where among four
// units it belongs. A unit is 16 bits of the wider types, and a byte of the narrower ones.
unsigned unit_bits_of(Type type) { return ptx::bits_of(type) >= 16 ? 16 : 8; }

uint32_t row_metadata(const Product& product, unsigned unit_bits, const uint32_t* words, unsigned chunk, size_t row) {
  const unsigned source = product.selector * product.chunks + chunk;
  const uint32_t* quad = words + row % 8 * 4;
  return unit_bits == 16 ? quad[source % 4] >> (row / 8 * 16) & 0xffff : quad[(2 * source + row / 8) % 4];
}

/// Marks the rows of A whose metadata is undefined.
void spoil_by_metadata(const Product& product, const uint32_t* undefined, float* a) {
  for (unsigned chunk = 0; chunk < product.chunks; ++chunk) {
    for (size_t row = 0; row < 16; ++row) {
      a[4 * row] += shadow_value(row_metadata(product, unit_bits_of(product.a), undefined, chunk, row));
    }
  }
}

void find_places(const Product& product, const uint32_t* metadata, Places& places) {
  const unsigned bits = product.bits_of(product.a), per_word = 32 / bits;
  const unsigned unit_bits = unit_bits_of(product.a);
  const auto log_bits = static_cast<unsigned>(std::countr_zero(bits));
  for (unsigned chunk = 0; chunk < product.chunks; ++chunk) {
    alignas(64) std::array<uint32_t, kAPlane> indices;
    for (size_t row = 0; row < 16; ++row) {
      const uint32_t own = row_metadata(product, unit_bits, metadata, chunk, row);
      for (unsigned word = 0; word < 4; ++word) indices[4 * row + word] = own >> (word * (unit_bits == 16 ? 4 : 8));
    }
    for (unsigned element = 0; element < per_word; ++element) {
      const unsigned unit = element * bits / unit_bits, within_unit = element * bits % unit_bits;
      uint32_t* plane = &places[(chunk * per_word + element) * kAPlane];
      for (unsigned at = 0; at < kAPlane; ++at) {
        // The element's distance along K, in bits.
        const uint32_t k =
            256 * chunk + 64 * (at % 4) + (unit / 2 * 4 + (indices[at] >> (2 * unit) & 3)) * unit_bits + within_unit;
        plane[at] = (k / 128 * per_word + (k % 32 >> log_bits)) * 4 + k / 32 % 4;
      }
    }
  }
}

/// Only the stored elements take part: a zero in their place would turn an infinity in B into NaN.
void sum_sparse(const float* a, const float* b, const Places& places, unsigned planes, Sums& sums) {
  using Columns [[gnu::vector_size(32)]] = float;
  for (size_t row = 0; row < kAPlane; row += 4) {
    Columns sum = {};
    for (size_t at = row; at < planes * kAPlane; at += kAPlane) {
      const auto* columns = reinterpret_cast<const Columns*>(b);
      sum += (a[at] * columns[places[at]] + a[at + 1] * columns[places[at + 1]]) +
             (a[at + 2] * columns[places[at + 2]] + a[at + 3] * columns[places[at + 3]]);
    }
    std::memcpy(&sums[row], &sum, sizeof(sum) / 2);
    std::memcpy(&sums[kAPlane + row], reinterpret_cast<const float*>(&sum) + 4, sizeof(sum) / 2);
  }
}

/// `value` may read the row, but only its own lane of it.
template <class Value>
void write_lanes(uint32_t* row, Value value) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (unsigned lane = 0; lane < kWarpSize; ++lane) row[lane] = value(lane);
}

void accumulate_integers(const Product& product, const float* sums, unsigned depth, const uint32_t* c, uint32_t* d) {
  const float scale = product.differences ? -0.5F : 1,
              offset = product.differences ? 0.5F * static_cast<float>(depth) : 0;
  const uint32_t saturating = product.saturates ? ~0U : 0;
  write_lanes(d, [&](unsigned lane) {
    const auto term = static_cast<uint32_t>(static_cast<int32_t>(sums[lane] * scale + offset));
    const uint32_t sum = c[lane] + term;
    const bool clamps = static_cast<int32_t>((sum ^ term) & (sum ^ c[lane]) & saturating) < 0;
    return clamps ? INT32_MAX + (term >> 31) : sum;
  });
}

/// Finishes 8 x 8 tile number `tile` of the accumulator, whose sums are at `even`.
template <Simd Level>
void accumulate(const Product& product, const Operands& operands, size_t tile, const float* even, unsigned depth) {
  if (product.d == Type::kS32) {
    for (size_t odd = 0; odd < 2; ++odd) {
      accumulate_integers(product, even + odd * kAPlane, depth, operands.c[2 * tile + odd], operands.d[2 * tile + odd]);
    }
    return;
  }
  alignas(64) std::array<float, 2 * kBPlane> widened;
  std::array<const float*, 2> c = {widened.data(), &widened[kBPlane]};
  if (product.c == Type::kF16) {
    Vectors<Level>::widen_halves(operands.c[tile], widened.data(), &widened[kBPlane]);
  } else {
    for (size_t odd = 0; odd < 2; ++odd) c[odd] = reinterpret_cast<const float*>(operands.c[2 * tile + odd]);
  }
  const float sign = product.negates ? -1 : 1;
  // Tensor cores never give -0.
  const auto total = [&](size_t odd, unsigned lane) { return c[odd][lane] + (0 + sign * even[odd * kAPlane + lane]); };
  if (product.d == Type::kF16) {
    write_lanes(operands.d[tile],
                [&](unsigned lane) { return float_to_half(total(0, lane)) | float_to_half(total(1, lane)) << 16; });
    return;
  }
  for (size_t odd = 0; odd < 2; ++odd) {
    write_lanes(operands.d[2 * tile + odd], [&](unsigned lane) { return float_bits(canonical(total(odd, lane))); });
  }
}

void accumulate_shadows(const Product& product, const Operands& operands, size_t tile, const float* even) {
  const bool packed = product.c == Type::kF16;
  alignas(64) std::array<Fragment, 2> undefined;
  for (size_t odd = 0; odd < 2; ++odd) {
    const uint32_t* c = operands.c[packed ? tile : 2 * tile + odd];
    const uint32_t own = packed ? 0xffffU << (16 * odd) : ~0U;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      undefined[odd][lane] = shadow_bits(shadow_value(c[lane] & own) + even[odd * kAPlane + lane]);
    }
  }
  if (product.d == Type::kF16) {
    write_lanes(operands.d[tile], [&](unsigned lane) { return undefined[0][lane] >> 16 | undefined[1][lane] << 16; });
    return;
  }
  for (size_t odd = 0; odd < 2; ++odd) {
    write_lanes(operands.d[2 * tile + odd], [&](unsigned lane) { return undefined[odd][lane]; });
  }
}

/// Scales the `count` planes of A or B, and gives BlockScales::excess.
template <size_t Lines, bool Shadows>
float scale_planes(const Product& product, const Scales& given, unsigned chunks, float* planes, size_t count) {
  const BlockScales<Lines, Shadows> scales(given, product.scales, product.ue4m3_scales, chunks);
  const size_t each = count / chunks;
  for (unsigned chunk = 0; chunk < chunks; ++chunk) scales.apply(chunk, planes + chunk * each * 4 * Lines, each);
  return scales.excess();
}

template <Simd Level, bool Shadows>
void run_product(const Product& product, const Operands& operands) {
  alignas(64) std::array<float, kMostPlanes * kAPlane> a;
  alignas(64) std::array<float, kMostPlanes * kBPlane> b;
  alignas(64) Fragment reordered;
  alignas(64) Sums sums;
  Places places;
  const auto to_planes = [&](Type type, const uint32_t* words, float* planes, size_t plane_size) {
    return Shadows ? widen_shadow(product, type, words, planes, plane_size)
                   : widen<Level>(type, product.padded, product.differences, words, planes, plane_size);
  };
  for (size_t block = 0; block < product.blocks; ++block) {
    unsigned planes = 0;
    for (size_t i = 0; i < size_t{2} * product.chunks; ++i) {
      float* to = &a[planes * kAPlane + i % 2 * kWarpSize];
      const unsigned added = to_planes(product.a, operands.a[2 * block * product.chunks + i], to, kAPlane);
      planes += i % 2 == 1 ? added : 0;
    }
    if (product.sparse) find_places(product, operands.metadata, places);
    if (Shadows && product.sparse) spoil_by_metadata(product, operands.metadata_shadow, a.data());

    for (size_t tile = 0; tile < product.tiles; ++tile) {
      for (size_t chunk = 0, plane = 0; chunk < product.b_chunks(); ++chunk) {
        Vectors<Level>::columns_innermost(operands.b[tile * product.b_chunks() + chunk], reordered.data());
        plane += to_planes(product.b, reordered.data(), &b[plane * kBPlane], kBPlane);
      }
      // Only mma has scales, and it has one block and one tile.
      const float excess =
          product.scales == 0
              ? 1
              : scale_planes<16, Shadows>(product, operands.a_scales, product.chunks, a.data(), planes) *
                    scale_planes<8, Shadows>(product, operands.b_scales, product.b_chunks(), b.data(),
                                             product.sparse ? 2 * planes : planes);
      if (product.sparse) {
        sum_sparse(a.data(), b.data(), places, planes, sums);
      } else {
        sum_dense<Level>(a.data(), b.data(), planes, sums);
      }
      if (excess != 1) {
        for (float& sum : sums) sum *= excess;
      }
      for (size_t half = 0; half < 2; ++half) {
        const size_t index = 2 * (block * product.tiles + tile) + half;
        if (Shadows) {
          accumulate_shadows(product, operands, index, &sums[half * kWarpSize]);
        } else {
          accumulate<Level>(product, operands, index, &sums[half * kWarpSize], 4 * planes);
        }
      }
    }
  }
}

template <bool Shadows>
struct AnyProduct {
  template <Simd Level>
  static void run(const Product& product, const Operands& operands) {
    run_product<Level, Shadows>(product, operands);
  }
};

/// The same with all but the width known, which lets the compiler unroll it.
template <Type Multiplicand, bool Sparse = false, bool Scaled = false>
struct CommonProduct {
  template <Simd Level>
  static void run(const Product& given, const Operands& operands) {
    Product product{};
    product.a = product.b = Multiplicand;
    product.c = product.d = Type::kF32;
    product.blocks = 1;
    product.chunks = 2;
    product.tiles = given.tiles;
    product.negates = given.negates;
    product.sparse = Sparse;
    product.selector = given.selector;
    if constexpr (Scaled) {
      product.tiles = 1;
      product.scales = given.scales;
      product.ue4m3_scales = given.ue4m3_scales;
    }
    run_product<Level, false>(product, operands);
  }
};

template <class Body>
void run_best(const Product& product, const Operands& operands) {
  static const auto best = SimdVariants<Body, void, const Product&, const Operands&>::best();
  best(product, operands);
}

}  // namespace

void multiply(const Product& product, const Operands& operands) {
  const bool common = product.a == product.b && product.c == Type::kF32 && product.d == Type::kF32 &&
                      product.blocks == 1 && product.chunks == 2;
  const bool dense = common && !product.sparse;
  if (dense && product.scales != 0 && product.a == Type::kE4m3)
    return run_best<CommonProduct<Type::kE4m3, false, true>>(product, operands);
  if (dense && product.a == Type::kE2m1 && !product.padded)
    return run_best<CommonProduct<Type::kE2m1, false, true>>(product, operands);
  if (dense && product.a == Type::kF16) return run_best<CommonProduct<Type::kF16>>(product, operands);
  if (dense && product.a == Type::kBf16) return run_best<CommonProduct<Type::kBf16>>(product, operands);
  if (dense && product.a == Type::kTf32) return run_best<CommonProduct<Type::kTf32>>(product, operands);
  if (dense && product.a == Type::kE4m3) return run_best<CommonProduct<Type::kE4m3>>(product, operands);
  if (common && product.a == Type::kF16) return run_best<CommonProduct<Type::kF16, true>>(product, operands);
  if (common && product.a == Type::kBf16) return run_best<CommonProduct<Type::kBf16, true>>(product, operands);
  run_best<AnyProduct<false>>(product, operands);
}

void multiply_shadows(const Product& product, const Operands& operands) {
  run_best<AnyProduct<true>>(product, operands);
}

bool has_finite_factors(const Product& product, const Operands& operands) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  const auto are_finite = [&](Type type, std::span<const uint32_t* const> fragments) {
    std::array<float, size_t{32} * kWarpSize> planes;
    return std::ranges::all_of(fragments, [&](const uint32_t* words) {
      const size_t count = widen<Simd::kSse2>(type, product.padded, false, words, planes.data(), kWarpSize);
      return std::all_of(planes.data(), planes.data() + count * kWarpSize, is_finite);
    });
  };
  std::array<float, 4 * (kAPlane + kBPlane)> ones;
  ones.fill(1);
  if (product.scales != 0) {
    scale_planes<16, false>(product, operands.a_scales, 4, ones.data(), 4);
    scale_planes<8, false>(product, operands.b_scales, 4, &ones[4 * kAPlane], 4);
  }
  return std::ranges::all_of(ones, is_finite) &&
         are_finite(product.a, std::span(operands.a).first(product.a_count())) &&
         are_finite(product.b, std::span(operands.b).first(product.b_count()));
}

void transpose(const uint32_t* from, uint32_t* to) {
  // Interleaving the first half with the second rotates the six bits of an element's index by one.
  struct Rows {
    __m128i row[8];
  } rows, next;
  std::memcpy(&rows, from, sizeof(rows));
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      next.row[2 * i] = _mm_unpacklo_epi16(rows.row[i], rows.row[i + 4]);
      next.row[2 * i + 1] = _mm_unpackhi_epi16(rows.row[i], rows.row[i + 4]);
    }
    rows = next;
  }
  std::memcpy(to, &rows, sizeof(rows));
}

}  // namespace wg::engine::matrix

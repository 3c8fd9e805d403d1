// How the data of weak loads and stores moves between registers and memory, for access_handlers.h.
#pragma once

#include <immintrin.h>

#include <cstring>

#include "engine/isa/access_handlers.h"
#include "engine/isa/lane_handlers.h"
#include "support/unaligned.h"

namespace wg::engine {

/// The plain way, for any space, order, element and number of lanes.
void load_anywhere(Context& context, const Access& access);
void store_anywhere(Context& context, const Access& access);

/// All lanes are at one offset of their stacks, so each word is a row.
template <class T>
void load_stack_rows(Context& context, const Access& access) {
  const auto* words =
      reinterpret_cast<const uint32_t*>(access.storage + interleaved(access.offsets[first_lane(access.lanes)], 0));
  for (const Row row : access.loaded) {
    alignas(64) std::array<T, kWarpSize> values;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = static_cast<T>(words[lane] | (sizeof(T) == 8 ? uint64_t{words[kWarpSize + lane]} << 32 : 0));
    }
    write_row(context.row<T>(row), values.data(), access.lanes);
    words += sizeof(T) / 4 * kWarpSize;
  }
}

template <class T>
void store_stack_rows(Context& context, const Access& access) {
  auto* words = reinterpret_cast<uint32_t*>(access.storage + interleaved(access.offsets[first_lane(access.lanes)], 0));
  for (const Row row : access.stored) {
    const T* values = context.row<T>(row);
    for (unsigned shift = 0; shift < 8 * sizeof(T); shift += 32, words += kWarpSize) {
      alignas(64) std::array<uint32_t, kWarpSize> part;
      for (unsigned lane = 0; lane < kWarpSize; ++lane) part[lane] = static_cast<uint32_t>(values[lane] >> shift);
      write_row(words, part.data(), access.lanes);
    }
  }
}

inline Placed placed_of(const Access& access, std::span<const Row> data) {
  return {access.storage,
          access.offsets.data(),
          access.lanes,
          access.contiguous,
          access.op.space == ptx::Space::kShared,
          data};
}

/// The next warps or blocks mostly use what follows. A tiled kernel has too many streams for the processor to see.
inline void prefetch_after(const Placed& placed) {
  if (placed.shared) return;
  const uint8_t* ahead = placed.storage + placed.offsets[last_lane(placed.lanes)] + (placed.contiguous ? 512 : 0);
  __builtin_prefetch(ahead + 64);
  __builtin_prefetch(ahead + 128);
}

/// Tiles and broadcasts mostly read within 128 bytes of shared memory, which two loads and a permutation cover.
[[WG_AVX512]] inline void gather_words_avx512(uint32_t* to, const uint8_t* storage, const Placed& placed) {
  const uint32_t first = placed.offsets[first_lane(placed.lanes)];
  const __m512i low = _mm512_load_si512(placed.offsets), high = _mm512_load_si512(placed.offsets + 16);
  const __m512i start = _mm512_set1_epi32(static_cast<int>(first));
  const __m512i near_low = _mm512_sub_epi32(low, start), near_high = _mm512_sub_epi32(high, start);
  const auto low_lanes = static_cast<__mmask16>(placed.lanes), high_lanes = static_cast<__mmask16>(placed.lanes >> 16);
  __m512i one = _mm512_load_si512(to), two = _mm512_load_si512(to + 16);
  if (placed.shared && _mm512_test_epi32_mask(near_low | near_high, _mm512_set1_epi32(~124)) == 0) {
    const __m512i a = _mm512_loadu_si512(storage + first), b = _mm512_loadu_si512(storage + first + 64);
    one = _mm512_mask_mov_epi32(one, low_lanes,
                                _mm512_permutex2var_epi32(a, _mm512_maskz_srli_epi32(low_lanes, near_low, 2), b));
    two = _mm512_mask_mov_epi32(two, high_lanes,
                                _mm512_permutex2var_epi32(a, _mm512_maskz_srli_epi32(high_lanes, near_high, 2), b));
  } else if (placed.contiguous && placed.data.size() == 1) {
    const uint8_t* row = storage + first - size_t{4} * first_lane(placed.lanes);
    one = _mm512_mask_loadu_epi32(one, low_lanes, row);
    two = _mm512_mask_loadu_epi32(two, high_lanes, row + 64);
  } else {
    one = _mm512_mask_i32gather_epi32(one, low_lanes, low, storage, 1);
    two = _mm512_mask_i32gather_epi32(two, high_lanes, high, storage, 1);
  }
  _mm512_store_si512(to, one);
  _mm512_store_si512(to + 16, two);
}

/// The same for each 8 lanes and 32 bytes. Returns false, having done nothing, if some lane is further from its first.
[[WG_AVX2]] inline bool gather_near_words_avx2(uint32_t* to, const uint8_t* storage, const uint32_t* offsets) {
  __m256i distances[4], any = _mm256_setzero_si256();
#pragma GCC unroll 4
  for (size_t part = 0; part < 4; ++part) {
    distances[part] = _mm256_sub_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(offsets + 8 * part)),
                                       _mm256_set1_epi32(static_cast<int>(offsets[8 * part])));
    any |= distances[part];
  }
  if (_mm256_testz_si256(any, _mm256_set1_epi32(~28)) == 0) return false;
#pragma GCC unroll 4
  for (size_t part = 0; part < 4; ++part) {
    const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(storage + offsets[8 * part]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + 8 * part),
                        _mm256_permutevar8x32_epi32(words, _mm256_srli_epi32(distances[part], 2)));
  }
  return true;
}

/// Four words for each lane, as they lie in memory.
struct alignas(64) Quads {
  static constexpr size_t kBytes = 16;

  std::array<uint32_t, size_t{4} * kWarpSize> words;
};

/// Gives each of `Count` rows its element of every lane.
template <unsigned Count, class T>
void deinterleave(Context& context, const T* __restrict from, const Row* to, LaneMask lanes) {
  alignas(64) std::array<std::array<Cell<T>, kWarpSize>, Count> values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    for (unsigned i = 0; i < Count; ++i) values[i][lane] = from[lane * Count + i];
  }
  for (unsigned i = 0; i < Count; ++i) write_row(context.row<Cell<T>>(to[i]), values[i].data(), lanes);
}

template <unsigned Count, class T>
void interleave(const Context& context, const Row* from, T* __restrict to) {
  std::array<const Cell<T>*, Count> rows;
  for (unsigned i = 0; i < Count; ++i) rows[i] = context.row<Cell<T>>(from[i]);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    for (unsigned i = 0; i < Count; ++i) to[lane * Count + i] = static_cast<T>(rows[i][lane]);
  }
}

/// Weak loads of unsigned elements.
template <class T>
struct Load : PlainMover<load_anywhere> {
  static constexpr Use kUse = Use::kRead;
  static constexpr uint32_t kElementBytes = sizeof(T);

  template <Simd Level>
  static void move(Context& context, const Access& access) {
    if (access.op.space != ptx::Space::kLocal) return move<Level>(context, placed_of(access, access.loaded));
    if constexpr (sizeof(T) >= 4) {
      if (access.contiguous) return load_stack_rows<T>(context, access);
    }
    move_anywhere(context, access);
  }

  template <Simd Level>
  static void move(Context& context, const Placed& placed) {
    prefetch_after(placed);
    const bool is_one_run = placed.contiguous && placed.lanes == kAllLanes;
    const auto* run = reinterpret_cast<const T*>(placed.storage + placed.offsets[0]);
    if (is_one_run && placed.data.size() == 1) return deinterleave<1>(context, run, placed.data.data(), kAllLanes);
    if constexpr (sizeof(T) == 4) {
      if (placed.data.size() == 4) {
        Quads quads;
        if (!is_one_run) {
#pragma GCC unroll 8
          for (size_t lane = 0; lane < kWarpSize; ++lane)
            std::memcpy(&quads.words[4 * lane], placed.storage + placed.offsets[lane], Quads::kBytes);
        }
        return deinterleave<4>(context, is_one_run ? run : quads.words.data(), placed.data.data(), placed.lanes);
      }
    }
    const uint8_t* storage = placed.storage;
    for (const Row row : placed.data) {
      gather<Level>(context.row<Cell<T>>(row), storage, placed);
      storage += sizeof(T);
    }
  }

  template <Simd Level>
  static void gather(Cell<T>* to, const uint8_t* storage, const Placed& placed) {
    constexpr unsigned kFewLanes = 4;
    if constexpr (Level == Simd::kAvx512 && sizeof(T) == 4) return gather_words_avx512(to, storage, placed);
    if constexpr (Level == Simd::kAvx2 && sizeof(T) == 4) {
      if (placed.lanes == kAllLanes && placed.shared && gather_near_words_avx2(to, storage, placed.offsets)) return;
    }
    if (placed.lanes != kAllLanes && lane_count(placed.lanes) <= kFewLanes) {
      for (const unsigned lane : lanes_of(placed.lanes)) to[lane] = read_unaligned<T>(storage + placed.offsets[lane]);
      return;
    }
    alignas(64) std::array<Cell<T>, kWarpSize> values;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = read_unaligned<T>(storage + placed.offsets[lane]);
    write_row(to, values.data(), placed.lanes);
  }
};

/// Weak stores.
template <class T>
struct Store : PlainMover<store_anywhere> {
  static constexpr Use kUse = Use::kWrite;
  static constexpr uint32_t kElementBytes = sizeof(T);

  template <Simd Level>
  static void move(Context& context, const Access& access) {
    if (access.op.space != ptx::Space::kLocal) return move<Level>(context, placed_of(access, access.stored));
    if constexpr (sizeof(T) >= 4) {
      if (access.contiguous) return store_stack_rows<T>(context, access);
    }
    move_anywhere(context, access);
  }

  template <Simd>
  static void move(Context& context, const Placed& placed) {
    prefetch_after(placed);
    const bool is_one_run = placed.contiguous && placed.lanes == kAllLanes;
    auto* run = reinterpret_cast<T*>(placed.storage + placed.offsets[0]);
    if (is_one_run && placed.data.size() == 1) return interleave<1>(context, placed.data.data(), run);
    if constexpr (sizeof(T) == 4) {
      if (placed.data.size() == 4) {
        Quads quads;
        interleave<4>(context, placed.data.data(), is_one_run ? run : quads.words.data());
        for (const size_t lane : lanes_of(is_one_run ? 0 : placed.lanes))
          std::memcpy(placed.storage + placed.offsets[lane], &quads.words[4 * lane], Quads::kBytes);
        return;
      }
    }
    uint8_t* storage = placed.storage;
    for (const Row row : placed.data) {
      const Cell<T>* from = context.row<Cell<T>>(row);
      for (const unsigned lane : lanes_of(placed.lanes))
        write_unaligned(storage + placed.offsets[lane], static_cast<T>(from[lane]));
      storage += sizeof(T);
    }
  }
};

}  // namespace wg::engine

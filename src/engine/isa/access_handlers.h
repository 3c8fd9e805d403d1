// The handlers of operations whose first source is an address, and whose other operands are their data. They check all
// lanes against the first one's object at once, and leave the moving of the data to a Mover.
#pragma once

#include <immintrin.h>

#include "engine/simt/access.h"
#include "engine/simt/simd.h"

namespace wg::engine {

/// Carries out what the fast paths below cannot.
[[gnu::noinline]] void access_slowly(Context& context, const Instr* instr, void (*move)(Context&, const Access&));

inline LaneMask lanes_taking_part(const Context& context, MemoryOp op) {
  return op.lane_octets == 0 ? context.active : context.active & (lane_bit(8 * op.lane_octets) - 1);
}

/// The addresses of a warp's access, and the object that they should lie in.
template <class Address>
struct Aim {
  const Address* addresses;
  Address displacement;
  Region region;
  LaneMask lanes;
  uint32_t bytes;
  uint32_t step;  // between neighbours, if the access is contiguous

  /// Fills in the offsets, and returns whether all are valid. Lanes that take no part get the first one's, so that a
  /// gather is safe.
  template <Simd Level>
  bool place(uint32_t* __restrict offsets, bool& contiguous) const {
    const Address shift = displacement - static_cast<Address>(region.low);
    const auto first = static_cast<uint32_t>(addresses[first_lane(lanes)] + shift);
    const uint32_t origin = first - first_lane(lanes) * step;
    if constexpr (Level == Simd::kAvx512) return place_avx512(offsets, contiguous, shift, first, origin);
    uint32_t invalid = 0, irregular = 0;
    const auto place_all = [&](auto taking_part) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const Address wide = addresses[lane] + shift;
        const auto offset = static_cast<uint32_t>(wide);
        const uint32_t mask = taking_part(lane), outside = (offset | (region.size - bytes - offset)) >> 31;
        const uint32_t misaligned = (offset + static_cast<uint32_t>(region.low)) & (bytes - 1);
        invalid |= mask & (static_cast<uint32_t>(uint64_t{wide} >> 32) | outside | misaligned);
        irregular |= mask & (offset ^ (origin + lane * step));
        offsets[lane] = ((offset & mask) | (first & ~mask)) + region.start;
      }
    };
    if (lanes == kAllLanes) {
      place_all([](unsigned /*lane*/) { return UINT32_MAX; });
    } else {
      place_all([&](unsigned lane) { return -static_cast<uint32_t>((lanes & kLaneBits[lane]) != 0); });
    }
    contiguous = irregular == 0;
    return invalid == 0;
  }

 private:
  /// The same with mask registers, where the compiler would fold each vector to a number.
  [[WG_AVX512]] bool place_avx512(uint32_t* to, bool& contiguous, Address shift, uint32_t first,
                                  uint32_t origin) const {
    using Words [[gnu::vector_size(64)]] = uint32_t;
    constexpr Words kPlaces = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    std::array<__mmask16, 2> valid, irregular;
#pragma GCC unroll 2
    for (unsigned half = 0; half < 2; ++half) {
      const Address* from = addresses + size_t{16} * half;
      const auto taking_part = static_cast<__mmask16>(lanes >> 16 * half);
      Words offsets, stray = {};
      if constexpr (sizeof(Address) == 4) {
        offsets = Words(_mm512_loadu_si512(from)) + shift;
      } else {
        const __m512i one = _mm512_loadu_si512(from) + static_cast<int64_t>(shift);
        const __m512i two = _mm512_loadu_si512(from + 8) + static_cast<int64_t>(shift);
        offsets = Words(_mm512_permutex2var_epi32(one, __m512i(2 * kPlaces), two));
        stray = Words(_mm512_maskz_permutex2var_epi32(taking_part, one, __m512i(2 * kPlaces + 1), two));
      }
      const Words regular = (kPlaces + 16 * half) * step + origin;
      irregular[half] = _mm512_mask_cmpneq_epi32_mask(taking_part, __m512i(offsets), __m512i(regular));
      offsets = Words(_mm512_mask_mov_epi32(__m512i(Words{} + first), taking_part, __m512i(offsets)));
      stray |= (offsets + static_cast<uint32_t>(region.low)) & (bytes - 1);
      valid[half] = _mm512_mask_cmple_epu32_mask(_mm512_testn_epi32_mask(__m512i(stray), __m512i(stray)),
                                                 __m512i(offsets), __m512i(Words{} + (region.size - bytes)));
      _mm512_store_si512(to + size_t{16} * half, __m512i(offsets + region.start));
    }
    contiguous = _kortestz_mask16_u8(irregular[0], irregular[1]) != 0;
    const __mmask16 both = _kand_mask16(valid[0], valid[1]);
    return _kortestc_mask16_u8(both, both) != 0;
  }
};

/// For any such operation.
template <class Address, class Mover>
struct AccessHandler {
  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto op = instr->as<MemoryOp>();
    Aim<Address> aim{.addresses = context.row<Address>(instr->rows[instr->result_count]),
                     .displacement = static_cast<Address>(int64_t{op.offset}),
                     .lanes = lanes_taking_part(context, op),
                     .bytes = op.bytes()};
    if (aim.lanes == 0) return instr + 1;
    const Address first = aim.addresses[first_lane(aim.lanes)] + aim.displacement;
    Access access;
    begin_access(access, instr, op, aim.bytes);
    Region region;
    bool found = false;
    if constexpr (sizeof(Address) == 4) {
      found = locate_shared(context, first, access, region);
    } else if (op.space == ptx::Space::kGlobal) {
      found = locate_global(context, first, access, region);
    } else {
      found = locate(context, first, access, region);
    }
    aim.region = region;
    aim.step = access.op.space == ptx::Space::kLocal ? 0 : aim.bytes;
    if (found && region.size >= aim.bytes && aim.template place<Level>(access.offsets.data(), access.contiguous))
        [[likely]] {
      access.lanes = aim.lanes;
      access.loaded = instr->results();
      if (access.op.use != Use::kRead) access.stored = instr->sources().subspan(1);
      if (context.watchers != 0) announce(context, access);
      Mover::template move<Level>(context, access);
    } else {
      access_slowly(context, instr, &Mover::move_anywhere);
    }
    return instr + 1;
  }
};

template <class Mover>
Handler access_handler(MemoryOp op) {
  return op.space == ptx::Space::kShared ? simd_handler<AccessHandler<uint32_t, Mover>>()
                                         : simd_handler<AccessHandler<uint64_t, Mover>>();
}

/// A mover for AccessHandler that is compiled once.
template <void (*Move)(Context&, const Access&)>
struct PlainMover {
  [[gnu::noinline]] static void move_anywhere(Context& context, const Access& access) { Move(context, access); }
  template <Simd>
  static void move(Context& context, const Access& access) {
    move_anywhere(context, access);
  }
};

/// All that moving the data takes of an access outside the stacks. The compiler can keep it in registers.
struct Placed {
  uint8_t* storage;
  const uint32_t* offsets;
  LaneMask lanes;
  bool contiguous, shared;
  std::span<const Row> data;
};

/// For a weak load or store of `Count` elements, in shared memory or else in global memory, which goes to the object
/// that it last went to. It leaves all else to AccessHandler, and builds an Access only if somebody will look at it.
template <class Address, class Mover, unsigned Count>
struct QuickAccess {
  static constexpr bool kShared = sizeof(Address) == 4, kLoads = Mover::kUse == Use::kRead;
  static constexpr uint32_t kBytes = Count * Mover::kElementBytes;

  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto op = instr->as<MemoryOp>();
    Aim<Address> aim{.addresses = context.row<Address>(instr->op[kLoads ? Count : 0]),
                     .displacement = static_cast<Address>(int64_t{op.offset}),
                     .lanes = context.active,
                     .bytes = kBytes,
                     .step = kBytes};
    memory::Allocation* allocation = nullptr;
    uint64_t origin = 0;
    if constexpr (kShared) {
      aim.region = recent_variable(context, instr);
      aim.region.low += context.block->address_rank << shared_address::kRankShift;
    } else {
      const Address first = aim.addresses[first_lane(aim.lanes)] + aim.displacement;
      allocation = recent_allocation(context, instr, Mover::kUse);
      if (!is_live_at(allocation, first)) [[unlikely]]
        return in_general(context, instr);
      aim.region = window_of(*allocation, first, origin);
    }
    Access access;
    bool contiguous = false;
    if (aim.region.size < kBytes || !aim.template place<Level>(access.offsets.data(), contiguous)) [[unlikely]]
      return in_general(context, instr);
    uint8_t* const storage = kShared ? context.block->shared_base() : allocation->storage + origin;
    const std::span<const Row> data(&instr->op[kLoads ? 0 : 1], Count);
    const ObserverSet audience = context.watchers == 0 ? 0
                                 : kShared             ? audience_of_shared(context)
                                                       : audience_of_global(context, *allocation);
    if (audience != 0) {
      begin_access(access, instr, op, kBytes);
      access.lanes = aim.lanes;
      access.contiguous = contiguous;
      access.allocation = allocation;
      access.owner = context.block;
      access.origin = origin;
      access.storage = storage;
      (kLoads ? access.loaded : access.stored) = data;
      for (Observer& observer : context.observers->among(audience)) observer.on_access(context, access);
    }
    Mover::template move<Level>(context, Placed{storage, access.offsets.data(), aim.lanes, contiguous, kShared, data});
    return instr + 1;
  }

  [[gnu::noinline]] static const Instr* in_general(Context& context, const Instr* instr) {
    static const Handler general = simd_handler<AccessHandler<Address, Mover>>();
    return general(context, instr);
  }
};

}  // namespace wg::engine

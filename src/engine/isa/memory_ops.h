// Decoding and running the instructions that reach memory through one address for each lane.
//
// An instruction with an unusual layout, such as ldmatrix or wmma.load, is best built from emit_load or emit_store on
// temporaries and a collective that rearranges them. Every check then follows with no further work.
#pragma once

#include <immintrin.h>

#include "engine/isa/decoder.h"
#include "engine/simt/access.h"
#include "engine/simt/simd.h"

namespace wg::engine {

/// Takes the leftmost state space modifier. Without one the space is generic.
[[nodiscard]] ptx::Space take_space(Decoder& decoder);
[[nodiscard]] std::optional<Scope> take_scope(Decoder& decoder);
[[nodiscard]] std::optional<Order> take_order(Decoder& decoder);
/// Skips cache operators, eviction priorities, prefetch sizes and a cache policy. Returns whether the last operand is
/// such a policy.
bool skip_cache_hints(Decoder& decoder);

/// The register of an address operand in `op.space`, with its displacement left in `op.offset`.
/// It has 32 bits in shared space, and 64 in every other.
Reg address_of(Decoder& decoder, const ptx::Operand& operand, MemoryOp& op);
/// The whole address as a generic one, in a 64-bit register.
Reg generic_address_of(Decoder& decoder, const ptx::Operand& operand, ptx::Space space);

/// One element for each register, of `op.element_bytes` each. The whole must be aligned to its size.
void emit_load(Decoder& decoder, MemoryOp op, const Regs& to, Reg address);
void emit_store(Decoder& decoder, MemoryOp op, Reg address, const Regs& from);
/// Call it before emitting a write. See Worker::give_way.
void emit_before_release(Decoder& decoder, MemoryOp op);
/// What emit_load would run.
Handler load_handler(MemoryOp op);
/// The same, but quicker where all lanes have one address. Null if there is none for such a load.
Handler uniform_load_handler(MemoryOp op);
/// Stores `value` in a slot of the stack, or loads it. It takes a whole word unless `bytes` says otherwise.
void emit_stack_move(FunctionBuilder& builder, bool store, StackSlot slot, Reg value, uint8_t bytes = 0);

/// Carries out what the fast path below cannot.
[[gnu::noinline]] void access_slowly(Context& context, const Instr* instr, void (*move)(Context&, const Access&));

inline LaneMask lanes_taking_part(const Context& context, MemoryOp op) {
  return op.lane_octets == 0 ? context.active : context.active & (lane_bit(8 * op.lane_octets) - 1);
}

/// The handler of an operation whose first source is an address, and whose other operands are its data.
/// It checks all lanes against the first one's object at once.
template <class Address, class Mover>
struct AccessHandler {
  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto op = instr->as<MemoryOp>();
    const uint32_t bytes = op.bytes();
    const LaneMask lanes = lanes_taking_part(context, op);
    if (lanes == 0) return instr + 1;
    const Address* addresses = context.row<Address>(instr->rows[instr->result_count]);
    const unsigned lead = first_lane(lanes);
    const auto displacement = static_cast<Address>(int64_t{op.offset});
    const Address first = addresses[lead] + displacement;
    Access access;
    begin_access(access, instr, op, bytes);
    Region region;
    bool found = false;
    if constexpr (sizeof(Address) == 4) {
      found = locate_shared(context, first, access, region);
    } else if (op.space == ptx::Space::kGlobal) {
      found = locate_global(context, first, access, region);
    } else {
      found = locate(context, first, access, region);
    }
    if (found && region.size >= bytes && place<Level>(access, addresses, displacement, region, lanes)) [[likely]] {
      access.loaded = instr->results();
      if (access.op.use != Use::kRead) access.stored = instr->sources().subspan(1);
      if (context.watchers != 0) announce(context, access);
      Mover::template move<Level>(context, access);
    } else {
      access_slowly(context, instr, &Mover::move_anywhere);
    }
    return instr + 1;
  }

  /// Fills in the offsets, if all are valid. Lanes that take no part get the first one's, so that a gather is safe.
  template <Simd Level>
  static bool place(Access& access, const Address* __restrict addresses, Address displacement, Region region,
                    LaneMask lanes) {
    const Address shift = displacement - static_cast<Address>(region.low);
    const uint32_t bytes = access.bytes;
    const uint32_t last = region.size - bytes;
    const unsigned lead = first_lane(lanes);
    const auto first = static_cast<uint32_t>(addresses[lead] + shift);
    const uint32_t step = access.op.space == ptx::Space::kLocal ? 0 : bytes;
    const auto low = static_cast<uint32_t>(region.low);
    access.lanes = lanes;
    if constexpr (Level == Simd::kAvx512) return place_avx512(access, addresses, shift, region, first, step);
    uint32_t invalid = 0, irregular = 0;
    if (lanes == kAllLanes) {
      uint32_t highest = 0, any_bits = 0;
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const Address wide = addresses[lane] + shift;
        const auto offset = static_cast<uint32_t>(wide);
        invalid |= static_cast<uint32_t>(uint64_t{wide} >> 32);
        highest = std::max(highest, offset);
        any_bits |= offset + low;
        irregular |= offset ^ (first + lane * step);
        access.offsets[lane] = offset + region.start;
      }
      access.contiguous = irregular == 0;
      return invalid == 0 && highest <= last && (any_bits & (bytes - 1)) == 0;
    }
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t taking_part = -static_cast<uint32_t>((lanes & kLaneBits[lane]) != 0);
      const Address wide = addresses[lane] + shift;
      const auto offset = static_cast<uint32_t>(wide);
      const auto high = static_cast<uint32_t>(uint64_t{wide} >> 32);
      invalid |= taking_part & (high | static_cast<uint32_t>(offset > last) | ((offset + low) & (bytes - 1)));
      irregular |= taking_part & (offset ^ (first + (lane - lead) * step));
      access.offsets[lane] = ((offset & taking_part) | (first & ~taking_part)) + region.start;
    }
    access.contiguous = irregular == 0;
    return invalid == 0;
  }

  /// The same with mask registers, where the compiler would fold each of four vectors to a number.
  [[WG_AVX512]] static bool place_avx512(Access& access, const Address* addresses, Address shift, Region region,
                                         uint32_t first, uint32_t step) {
    using Words [[gnu::vector_size(64)]] = uint32_t;
    constexpr Words kPlaces = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const uint32_t bytes = access.bytes, lanes = access.lanes;
    __mmask16 invalid = 0, irregular = 0;
#pragma GCC unroll 2
    for (unsigned half = 0; half < kWarpSize; half += 16) {
      const auto taking_part = static_cast<__mmask16>(lanes >> half);
      Words offsets, stray = {};
      if constexpr (sizeof(Address) == 4) {
        offsets = Words(_mm512_loadu_si512(addresses + half)) + shift;
      } else {
        const __m512i one = _mm512_loadu_si512(addresses + half) + static_cast<int64_t>(shift);
        const __m512i two = _mm512_loadu_si512(addresses + half + 8) + static_cast<int64_t>(shift);
        offsets = Words(_mm512_permutex2var_epi32(one, __m512i(2 * kPlaces), two));
        stray = Words(_mm512_permutex2var_epi32(one, __m512i(2 * kPlaces + 1), two));
      }
      stray |= (offsets + static_cast<uint32_t>(region.low)) & (bytes - 1);
      const Words regular = kPlaces * step + (first + (half - first_lane(lanes)) * step);
      invalid |= _mm512_mask_test_epi32_mask(taking_part, __m512i(stray), __m512i(stray)) |
                 _mm512_mask_cmpgt_epu32_mask(taking_part, __m512i(offsets), __m512i(Words{} + (region.size - bytes)));
      irregular |= _mm512_mask_cmpneq_epi32_mask(taking_part, __m512i(offsets), __m512i(regular));
      offsets = Words(_mm512_mask_mov_epi32(__m512i(Words{} + first), taking_part, __m512i(offsets))) + region.start;
      _mm512_store_si512(&access.offsets[half], __m512i(offsets));
    }
    access.contiguous = irregular == 0;
    return invalid == 0;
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

/// What follows the data of a strong read or an atomic.
inline void end_strong_read(Context& context, const Access& access) {
  if (access.op.space == ptx::Space::kLocal) return;
  const uint64_t address = reinterpret_cast<uintptr_t>(access.pointer(first_lane(access.lanes)));
  if (!access.loaded.empty()) note_poll(context, address, access.op.space == ptx::Space::kGlobal);
  for (Observer& observer : observers_of(context, Event::kStrongRead)) observer.on_strong_read(context, access);
  if (context.worker->yields_after_poll && !access.loaded.empty()) [[unlikely]]
    yield_turn(context);
}

}  // namespace wg::engine

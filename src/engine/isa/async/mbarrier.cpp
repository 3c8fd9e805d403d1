// PTX ISA, "mbarrier". All the state that a program can see is in the object's eight bytes of shared memory.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/isa/async/async.h"
#include "engine/isa/lanewise.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {
namespace {

using ptx::Type;

constexpr uint32_t kMostArrivals = (1 << 20) - 1;

// Values of State::valid.
/// Initialised for no arrivals. FlashAttention-3 does that to pipelines that it never uses, so only a use is an error.
constexpr uint64_t kEmpty = 1;
constexpr uint64_t kValid = 2;
/// A copy has just ended the phase. On a GPU it takes time, so each warp's first test fails, and code that goes on
/// regardless is found to race with the copy.
constexpr uint64_t kLanding = 3;

struct State {
  uint64_t parity : 1, valid : 2, expected : 20, pending : 20;
  int64_t bytes : 21;
};

State& state_of(Mbarrier mbarrier) {
  return *reinterpret_cast<State*>(mbarrier.block->shared_base() + mbarrier.offset);
}

bool is_unwritten(State state) { return std::bit_cast<uint64_t>(state) == UINT64_MAX / 0xff * memory::kUnwrittenByte; }

void misuse(Context& context, const Instr* instr, LaneMask lanes, std::string text) {
  context.worker->misuse({.where = where(context, instr, lanes), .count = lane_count(lanes), .text = std::move(text)});
}

uint32_t& refused_warps(Mbarrier mbarrier) {
  std::vector<Landing>& landings = mbarrier.block->landings;
  const auto found = std::ranges::find(landings, mbarrier.offset, &Landing::offset);
  return (found != landings.end() ? *found : landings.emplace_back(Landing{mbarrier.offset})).refused_warps;
}

void start_landing(Mbarrier mbarrier) {
  state_of(mbarrier).valid = kLanding;
  refused_warps(mbarrier) = 0;
}

/// The copy lands when some warp tests for it a second time.
bool refuses_test(Context& context, Mbarrier mbarrier) {
  uint32_t& refused = refused_warps(mbarrier);
  const bool first = !has_lane(refused, context.warp->index);
  refused |= lane_bit(context.warp->index);
  if (!first) state_of(mbarrier).valid = kValid;
  context.changed_memory = true;
  return first;
}

void complete_if_done(Context& context, Mbarrier mbarrier) {
  State& state = state_of(mbarrier);
  if (state.pending != 0 || state.bytes != 0) return;
  state.parity ^= 1;
  state.pending = state.expected;
  for (Observer& observer : observers_of(context, Event::kMbarrier)) observer.on_mbarrier_complete(mbarrier);
}

/// Shows the use to the observer, and calls `visit(mbarrier, lanes)` for each object that is initialised.
void for_each_mbarrier(Context& context, const Instr* instr, const uint64_t* addresses, LaneMask lanes, Use use,
                       FunctionRef<void(Mbarrier, LaneMask)> visit, Agent agent = Agent::kThread) {
  Access access;
  begin_access(
      access, instr,
      MemoryOp{.space = ptx::Space::kShared, .order = Order::kRelaxed, .use = use, .element_bytes = 8, .agent = agent},
      8);
  access_memory(context, access, addresses, lanes, 8, [&](const Access& valid) {
    for (LaneMask left = valid.lanes; left != 0;) {
      const Mbarrier mbarrier{valid.owner, valid.offsets[first_lane(left)]};
      const LaneMask same = left & lanes_where([&](unsigned lane) { return valid.offsets[lane] == mbarrier.offset; });
      left &= ~same;
      if (state_of(mbarrier).valid >= kValid && !is_unwritten(state_of(mbarrier))) {
        visit(mbarrier, same);
      } else if (state_of(mbarrier).valid == kEmpty && state_of(mbarrier).expected == 0) {
        misuse(context, instr, same, "an mbarrier is used that was initialised with a count of 0");
      } else {
        misuse(context, instr, same, "an mbarrier is used that is not initialised");
      }
    }
  });
}

void take_arrivals(Context& context, const Instr* instr, unsigned lane, State& state, uint32_t count,
                   bool must_not_complete) {
  if (count > state.pending || (must_not_complete && count == state.pending)) {
    misuse(
        context, instr, lane_bit(lane),
        fmt::format("{} arrivals come to an mbarrier whose phase needs only {} more", count, uint64_t{state.pending}));
  }
  state.pending -= std::min<uint32_t>(count, state.pending);
}

struct MbarrierOp {
  Order order = Order::kRelaxed;
  Agent agent = Agent::kThread;
  bool drops = false, must_not_complete = false;
  int8_t byte_sign = 1;
  std::array<uint8_t, 3> unused{};
};

/// Operands: the state, the address, the number of arrivals, the bytes to expect.
const Instr* run_arrive(Context& context, const Instr* instr) {
  const auto op = instr->as<MbarrierOp>();
  for_each_mbarrier(context, instr, context.row<uint64_t>(instr->op[1]), context.active, Use::kAtomic,
                    [&](Mbarrier mbarrier, LaneMask lanes) {
                      State& state = state_of(mbarrier);
                      state.valid = kValid;
                      // Lanes that arrive together may fall into different phases.
                      LaneMask unannounced = 0;
                      for (const unsigned lane : lanes_of(lanes)) {
                        const auto count = static_cast<uint32_t>(context.value(instr->op[2], lane));
                        const auto bytes = static_cast<int64_t>(context.value(instr->op[3], lane) & kMostArrivals);
                        state.bytes += op.byte_sign * bytes;
                        context.set_value(instr->op[0], lane, std::bit_cast<uint64_t>(state));
                        take_arrivals(context, instr, lane, state, count, op.must_not_complete);
                        if (op.drops) state.expected -= std::min<uint32_t>(count, state.expected);
                        unannounced |= lane_bit(lane);
                        if (state.pending != 0 && lane != last_lane(lanes)) continue;
                        for (Observer& observer : observers_of(context, Event::kMbarrier))
                          observer.on_mbarrier_arrive(context, mbarrier, unannounced, op.agent, op.order);
                        unannounced = 0;
                        if (bytes != 0 && state.pending == 0 && state.bytes == 0) start_landing(mbarrier);
                        complete_if_done(context, mbarrier);
                      }
                    });
  // The others get a turn, as on a GPU. A warp that ran laps ahead of them would turn a missing wait into a deadlock.
  yield_turn(context);
  return instr + 1;
}

std::string describe_wait(const Context& context, Mbarrier mbarrier) {
  const State state = state_of(mbarrier);
  const SharedVariable* variable = variable_at(context.worker->grid.shared, mbarrier.offset);
  const std::string name = variable == nullptr ? "an mbarrier"
                                               : fmt::format("the mbarrier at byte {} of `{}`",
                                                             mbarrier.offset - variable->offset, variable->name);
  const int64_t bytes = state.bytes;
  const std::string transfer = bytes == 0 ? ""
                                          : fmt::format(", and {} bytes {} than expect_tx said have come",
                                                        std::abs(bytes), bytes > 0 ? "fewer" : "more");
  return fmt::format("for the phase of parity {} of {}: {} of its {} arrivals are missing{}", uint64_t{state.parity},
                     name, uint64_t{state.pending}, uint64_t{state.expected}, transfer);
}

/// Operands: the result, the address, and a state or a parity. Either way its lowest bit is the phase's parity.
const Instr* run_test(Context& context, const Instr* instr) {
  LaneMask waiting = 0;
  const LaneMask odd = lanes_where([&](unsigned lane) { return (context.value(instr->op[2], lane) & 1) != 0; });
  for_each_mbarrier(context, instr, context.row<uint64_t>(instr->op[1]), context.active, Use::kRead,
                    [&](Mbarrier mbarrier, LaneMask lanes) {
                      State& state = state_of(mbarrier);
                      const LaneMask passing = lanes & (state.parity != 0 ? ~odd : odd);
                      // Nobody has seen the phase end, so a test for the one before it may still pass, and orders
                      // nothing.
                      if (passing == 0 && state.valid == kLanding) return;
                      if (state.valid == kLanding && refuses_test(context, mbarrier)) {
                        waiting |= lanes;
                        return;
                      }
                      if (passing != 0) {
                        for (Observer& observer : observers_of(context, Event::kMbarrier))
                          observer.on_mbarrier_pass(context, mbarrier, passing, instr->as<MbarrierOp>().order);
                      }
                      if (passing == lanes) return;
                      waiting |= lanes & ~passing;
                      note_poll(context, mbarrier.offset, false);
                      for (Observer& observer : observers_of(context, Event::kProgress))
                        observer.on_blocked(context, instr, [&] { return describe_wait(context, mbarrier); });
                    });
  context.set_predicate(instr->op[0], ~waiting);
  return instr + 1;
}

const Instr* run_initial_state(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    const uint64_t count = context.value(instr->op[1], lane);
    if (count > kMostArrivals)
      misuse(context, instr, lane_bit(lane),
             fmt::format("an mbarrier's count, {}, is not from 1 to {}", count, kMostArrivals));
    context.set_value(instr->op[0], lane,
                      std::bit_cast<uint64_t>(
                          State{0, count == 0 ? kEmpty : kValid, count & kMostArrivals, count & kMostArrivals, 0}));
  }
  return instr + 1;
}

/// A GPU just overwrites the object, which does harm only while it is in use.
void report_second_init(Context& context, Where here, Where first, State state) {
  const bool in_use = state.valid >= kValid && (state.pending != state.expected || state.bytes != 0);
  context.worker->misuse(
      {.kind = in_use ? Misuse::Kind::kDescribed : Misuse::Kind::kTolerated,
       .where = here,
       .other = first,
       .text = fmt::format("an mbarrier is initialised a second time{}", in_use ? ", in the middle of a phase" : ""),
       .other_label = "first initialised",
       .help = "let one thread initialise it, and run mbarrier.inval before it is initialised again"});
}

/// Keeps the block's list of valid objects. The operand is an address, which the store that follows checks.
template <bool Initialises>
const Instr* run_listing(Context& context, const Instr* instr) {
  auto& valid = context.block->mbarriers;
  // Lanes that name one object in one instruction initialise it once, as a whole warp does in FlashAttention-4.
  for (LaneMask left = context.active; left != 0;) {
    const unsigned lane = first_lane(left);
    const uint64_t address = context.value(instr->op[0], lane);
    left &= ~lanes_where([&](unsigned other) { return context.value(instr->op[0], other) == address; });
    const uint32_t offset = shared_address::offset(static_cast<uint32_t>(address));
    if (offset % sizeof(State) != 0 || offset + sizeof(State) > context.worker->grid.shared_bytes) continue;
    const auto known = std::ranges::find(valid, offset, &std::pair<uint32_t, Where>::first);
    const Where here = where(context, instr, lane_bit(lane));
    if (known == valid.end()) {
      if (Initialises) valid.emplace_back(offset, here);
    } else if (Initialises) {
      report_second_init(context, here, known->second, state_of({context.block, offset}));
    } else {
      valid.erase(known);
    }
  }
  return instr + 1;
}

uint32_t pending_count(uint64_t state) { return std::bit_cast<State>(state).pending; }

/// Initialising is a plain store, so the race check sees whether others are ordered after it. Invalidating is a relaxed
/// one: the destructor of cuda::pipeline does it with no order after the arrivals of the other lanes.
void decode_store(Decoder& decoder, ptx::Space space, bool initialises) {
  Reg state = decoder.constant(0, Width::k64);
  if (initialises) {
    const Reg count = decoder.source(1, Type::kU32);
    state = decoder.temporary(Width::k64);
    decoder.emit(&run_initial_state, kMix, {state}, {count});
  }
  decoder.emit(initialises ? &run_listing<true> : &run_listing<false>, Opcode::kMbarrier, {},
               {generic_address_of(decoder, decoder.operand(0), space)});
  MemoryOp op{.space = space,
              .order = initialises ? Order::kWeak : Order::kRelaxed,
              .trait = initialises ? Trait::kMbarrierInit : Trait::kNone,
              .element_bytes = 8};
  const Reg address = address_of(decoder, decoder.operand(0), op);
  emit_store(decoder, op, address, {state});
}

void emit_arrival(Decoder& decoder, MbarrierOp op, Reg state, Reg address, Reg count, Reg bytes) {
  decoder.emit(&run_arrive, Opcode::kMbarrier, {state}, {address, count, bytes}, std::bit_cast<uint64_t>(op));
}

void decode_mbarrier(Decoder& decoder) {
  enum Action : uint8_t {
    kInit,
    kInvalidate,
    kPendingCount,
    kArrive,
    kArriveDrop,
    kExpect,
    kComplete,
    kTestWait,
    kTryWait
  };
  const auto action = decoder.take_one_of(
      {"init", "inval", "pending_count", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait"});
  if (!action || decoder.take_type() != Type::kB64) decoder.reject("the operation or type is unknown");
  const ptx::Space space = take_space(decoder);
  const std::optional<Order> order = take_order(decoder);
  decoder.skip({"cta", "cluster", "layout::v0", "phase_type::primary", "phase_type::conditional"});
  if (*action == kPendingCount) return emit_scalar<pending_count>(decoder);
  if (*action <= kInvalidate) return decode_store(decoder, space, *action == kInit);
  const Reg zero = decoder.constant(0, Width::k32);
  const bool has_result = *action != kExpect && *action != kComplete;
  const Reg address = generic_address_of(decoder, decoder.operand(has_result ? 1 : 0), space);
  if (!has_result) {
    // The manual has no order here. But CUTLASS completes bytes that the thread has stored itself, as a copy would.
    const MbarrierOp op{.order = *action == kComplete ? Order::kRelease : Order::kRelaxed,
                        .byte_sign = static_cast<int8_t>(*action == kExpect ? 1 : -1)};
    return emit_arrival(decoder, op, decoder.temporary(Width::k64), address, zero, decoder.source(1, Type::kU32));
  }
  if (*action >= kTestWait) {
    const Reg phase = decoder.source(2, decoder.take("parity") ? Type::kU32 : Type::kB64);
    const MbarrierOp op{.order = order.value_or(Order::kAcquire)};
    decoder.skip_operands(3);  // how long one try may take
    decoder.emit(&run_test, Opcode::kMbarrier, {decoder.result(0, Type::kPred)}, {address, phase},
                 std::bit_cast<uint64_t>(op));
    return;
  }
  const MbarrierOp op{.order = order.value_or(Order::kRelease),
                      .drops = *action == kArriveDrop,
                      .must_not_complete = decoder.take("noComplete")};
  const Reg one = decoder.constant(1, Width::k32);
  const Reg third = decoder.operand_count() > 2 ? decoder.source(2, Type::kU32) : one;
  const bool expects = decoder.take("expect_tx");
  emit_arrival(decoder, op, decoder.result(0, Type::kB64), address, expects ? one : third, expects ? third : zero);
}

/// cp.async.mbarrier.arrive. Without .noinc it first adds the arrival that it then makes.
void decode_copy_arrival(Decoder& decoder) {
  decoder.skip({"async", "mbarrier", "arrive", "b64"});
  const Reg count = decoder.constant(decoder.take("noinc") ? 1 : 0, Width::k32);
  const Reg address = generic_address_of(decoder, decoder.operand(0), take_space(decoder));
  emit_arrival(decoder, {.agent = Agent::kCopy}, decoder.temporary(Width::k64), address, count,
               decoder.constant(0, Width::k32));
}

}  // namespace

std::optional<Mbarrier> find_mbarrier(Context& context, const Instr* instr, unsigned lane, uint64_t address) {
  std::array<uint64_t, kWarpSize> addresses;
  addresses[lane] = address;
  std::optional<Mbarrier> found;
  for_each_mbarrier(
      context, instr, addresses.data(), lane_bit(lane), Use::kAtomic,
      [&](Mbarrier mbarrier, LaneMask) { found = mbarrier; }, Agent::kMbarrier);
  return found;
}

void complete_bytes(Context& context, const Instr* instr, unsigned lane, Mbarrier mbarrier, uint32_t bytes) {
  State& state = state_of(mbarrier);
  if (state.pending == 0 && state.bytes < int64_t{bytes} && state.bytes > 0) {
    context.worker->misuse({.kind = Misuse::Kind::kInFlight,
                            .where = where(context, instr, lane_bit(lane)),
                            .text = fmt::format("a copy brings {} bytes to an mbarrier that expects only {} more, so a "
                                                "wait may end while it is still writing",
                                                bytes, int64_t{state.bytes}),
                            .help = "make expect_tx count every byte of every copy of the phase"});
  }
  state.bytes -= bytes;
  if (state.pending == 0 && state.bytes == 0) start_landing(mbarrier);
  complete_if_done(context, mbarrier);
}

void arrive_later(Context& context, const Instr* instr, unsigned lane, uint64_t address, Agent agent) {
  std::array<uint64_t, kWarpSize> addresses;
  addresses[lane] = address;
  const auto arrive = [&](Mbarrier mbarrier, LaneMask lanes) {
    State& state = state_of(mbarrier);
    state.valid = kValid;
    take_arrivals(context, instr, lane, state, 1, false);
    for (Observer& observer : observers_of(context, Event::kMbarrier))
      observer.on_mbarrier_arrive(context, mbarrier, lanes, agent, Order::kRelease);
    if (state.pending == 0 && state.bytes == 0) start_landing(mbarrier);
    complete_if_done(context, mbarrier);
  };
  for_each_mbarrier(context, instr, addresses.data(), lane_bit(lane), Use::kAtomic, arrive);
  yield_turn(context);
}

void add_mbarriers(InstructionTable& table) {
  table.add("mbarrier", decode_mbarrier);
  table.add("cp", decode_copy_arrival, [](const Decoder& decoder) { return decoder.has("mbarrier"); });
}

}  // namespace wg::engine

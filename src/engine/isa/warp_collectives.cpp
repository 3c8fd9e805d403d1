// shfl, vote, match, redux, elect and activemask. None of them orders memory.
#include <algorithm>

#include "engine/isa/extremes.h"
#include "engine/isa/small_floats.h"
#include "engine/isa/table.h"
#include "engine/isa/values.h"
#include "engine/simt/collective.h"
#include "engine/simt/observer.h"

namespace wg::engine {
namespace {

using ptx::Type;

/// The results `d|p` or `d`. The predicate is always there, so that instructions with and without it can meet.
Regs value_and_predicate(Decoder& decoder) {
  const ptx::Operand& result = decoder.operand(0);
  if (result.kind != ptx::Operand::Kind::kPair)
    return {decoder.result(result, Type::kB32), decoder.temporary(Width::kPred)};
  return {decoder.result(result.items[0], Type::kB32), decoder.result(result.items[1], Type::kPred)};
}

Reg take_members(Decoder& decoder) {
  if (!decoder.take("sync")) decoder.reject("it needs .sync from sm_70 on");
  return decoder.source(decoder.operand_count() - 1, Type::kB32);
}

enum class Shuffle : uint8_t { kUp, kDown, kButterfly, kIndex };

/// Operands: d, p, a, b, c, members.
template <Shuffle Mode, bool Shadow>
struct RunShuffle {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const uint32_t* a = context.row<uint32_t>(instr->op[2]);
    const uint32_t* b = context.row<uint32_t>(instr->op[3]);
    const uint32_t* c = context.row<uint32_t>(instr->op[4]);
    const uint32_t* members = context.row<uint32_t>(instr->op[5]);
    const LaneMask active = context.active;
    alignas(64) std::array<uint32_t, kWarpSize> from, values;
    LaneMask in_range = 0, absent = 0;
    for (int lane = 0; lane < static_cast<int>(kWarpSize); ++lane) {
      const auto delta = static_cast<int>(b[lane] & 31), segment = static_cast<int>((c[lane] >> 8) & 31);
      const int bound = (lane & segment) | (static_cast<int>(c[lane] & 31) & ~segment);
      const int source = Mode == Shuffle::kUp          ? lane - delta
                         : Mode == Shuffle::kDown      ? lane + delta
                         : Mode == Shuffle::kButterfly ? lane ^ delta
                                                       : (lane & segment) | (delta & ~segment);
      const bool valid = Mode == Shuffle::kUp ? source >= bound : source <= bound;
      from[lane] = static_cast<uint32_t>(valid ? source : lane);
      in_range |= kLaneBits[lane] & -static_cast<LaneMask>(valid);
      absent |= kLaneBits[lane] & ((((members[lane] & active) >> from[lane]) & 1) - 1);
    }
    for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = a[from[lane]];
    absent &= active;
    for (const unsigned lane : lanes_of(absent)) {
      if (!has_lane(active, from[lane])) values[lane] = 0;
      if (!has_lane(members[lane], lane)) absent &= ~lane_bit(lane);  // that is reported as a wrong mask
    }
    write_row(context.row<uint32_t>(instr->op[0]), values.data(), active);
    context.set_predicate(instr->op[1], Shadow ? 0 : in_range);
    if (!Shadow && absent != 0) {
      for (Observer& observer : observers_of(context, Event::kRegisters))
        observer.on_unspecified(context, context.collective_site, instr->op[0], absent,
                                "a shuffle of a lane that takes no part in it");
    }
    return instr + 1;
  }
};

template <Shuffle Mode>
void emit_shuffle(Decoder& decoder) {
  const Reg members = take_members(decoder);
  const Regs sources = {decoder.source(1, Type::kB32), decoder.source(2, Type::kB32), decoder.source(3, Type::kB32)};
  decoder.emit_collective(simd_handler<RunShuffle<Mode, false>>(),
                          Mode == Shuffle::kButterfly ? Opcode::kButterfly : Opcode::kShuffle,
                          value_and_predicate(decoder), sources, members);
  decoder.shadow(&RunShuffle<Mode, true>::template run<Simd::kSse2>, false);
}

void decode_shuffle(Decoder& decoder) {
  constexpr std::array kEmitters = {emit_shuffle<Shuffle::kUp>, emit_shuffle<Shuffle::kDown>,
                                    emit_shuffle<Shuffle::kButterfly>, emit_shuffle<Shuffle::kIndex>};
  const auto mode = decoder.take_one_of({"up", "down", "bfly", "idx"});
  if (!mode || decoder.take_type() != Type::kB32) decoder.reject("the mode or type is unknown");
  kEmitters[*mode](decoder);
}

/// Calls `visit(lanes, members)` for each set of active lanes that names the same members.
template <class Visit>
const Instr* for_each_group(Context& context, const Instr* instr, Visit visit) {
  const Row row = instr->sources().back();
  const uint32_t* masks = context.row<uint32_t>(row);
  for (LaneMask left = context.active; left != 0;) {
    const uint32_t mask = masks[first_lane(left)];
    const LaneMask lanes =
        row.constant() ? left : left & lanes_where([&](unsigned lane) { return masks[lane] == mask; });
    left &= ~lanes;
    Context group = context;
    group.active = lanes;
    visit(group, (mask & context.active) | (lanes & ~mask));
  }
  return instr + 1;
}

void set_all(const Context& group, Row row, uint32_t value) {
  row.width() == Width::kPred ? group.set_predicate(row, value != 0 ? kAllLanes : 0) : broadcast(group, row, value);
}

/// The shadow of a collective in which every member's value counts for every result.
const Instr* run_mixing_shadow(Context& context, const Instr* instr) {
  return for_each_group(context, instr, [&](const Context& group, LaneMask members) {
    uint64_t any = 0;
    for (const unsigned lane : lanes_of(members)) any |= group.value(instr->sources()[0], lane);
    for (const Row row : instr->results()) set_all(group, row, any != 0 ? UINT32_MAX : 0);
  });
}

enum class Vote : uint8_t { kAll, kAny, kUniform, kBallot };

const Instr* run_vote(Context& context, const Instr* instr) {
  const LaneMask votes = context.predicate(instr->op[1]);
  const auto mode = static_cast<Vote>(instr->imm);
  return for_each_group(context, instr, [&](const Context& group, LaneMask members) {
    const LaneMask ayes = votes & members;
    const bool holds = mode == Vote::kAll   ? ayes == members
                       : mode == Vote::kAny ? ayes != 0
                                            : ayes == 0 || ayes == members;
    set_all(group, instr->op[0], mode == Vote::kBallot ? ayes : static_cast<uint32_t>(holds));
  });
}

void decode_vote(Decoder& decoder) {
  const Reg members = take_members(decoder);
  const auto mode = decoder.take_one_of({"all", "any", "uni", "ballot"});
  const bool ballot = mode == static_cast<unsigned>(Vote::kBallot);
  const Type type = decoder.take_type();
  if (!mode || type != (ballot ? Type::kB32 : Type::kPred)) decoder.reject("the mode or type is unknown");
  const Reg vote = decoder.source(1, Type::kPred);
  decoder.emit_collective(&run_vote, steered_move(0b10), {decoder.result(0, type)}, {vote}, members, *mode);
  if (!ballot) decoder.shadow(&run_mixing_shadow);
}

/// `imm` is 1 for match.all.
const Instr* run_match(Context& context, const Instr* instr) {
  std::array<uint64_t, kWarpSize> values{};
  for (const unsigned lane : lanes_of(context.active)) values[lane] = context.value(instr->op[2], lane);
  return for_each_group(context, instr, [&](const Context& group, LaneMask members) {
    for (LaneMask left = group.active; left != 0;) {
      const uint64_t value = values[first_lane(left)];
      const LaneMask peers = members & lanes_where([&](unsigned lane) { return values[lane] == value; });
      for (const unsigned lane : lanes_of(left & peers)) {
        group.set_value(instr->op[0], lane, instr->imm == 0 || peers == members ? peers : 0);
        group.set_value(instr->op[1], lane, peers == members ? 1 : 0);
      }
      left &= ~peers;
    }
  });
}

void decode_match(Decoder& decoder) {
  const Reg members = take_members(decoder);
  const auto mode = decoder.take_one_of({"any", "all"});
  if (!mode) decoder.reject("the mode is missing");
  const Reg value = decoder.source(1, decoder.take_type());
  decoder.emit_collective(&run_match, steered_move(0b10), value_and_predicate(decoder), {value}, members, *mode);
  decoder.shadow(&run_mixing_shadow);
}

enum class Reduction : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kSignedMin, kSignedMax };

uint32_t reduce(Reduction op, uint32_t a, uint32_t b) {
  constexpr uint32_t kSign = 0x80000000;
  const std::array<uint32_t, 8> results = {a + b,
                                           std::min(a, b),
                                           std::max(a, b),
                                           a & b,
                                           a | b,
                                           a ^ b,
                                           std::min(a ^ kSign, b ^ kSign) ^ kSign,
                                           std::max(a ^ kSign, b ^ kSign) ^ kSign};
  return results[static_cast<size_t>(op)];
}

const Instr* run_redux(Context& context, const Instr* instr) {
  const uint32_t* values = context.row<uint32_t>(instr->op[1]);
  return for_each_group(context, instr, [&](const Context& group, LaneMask members) {
    uint32_t result = values[first_lane(members)];
    for (const unsigned lane : lanes_of(members & (members - 1)))
      result = reduce(static_cast<Reduction>(instr->imm), result, values[lane]);
    broadcast(group, instr->op[0], result);
  });
}

/// `imm` has the options of extreme_with.
template <bool Max>
const Instr* run_float_redux(Context& context, const Instr* instr) {
  const uint32_t* values = context.row<uint32_t>(instr->op[1]);
  const auto options = static_cast<uint32_t>(instr->imm);
  return for_each_group(context, instr, [&](const Context& group, LaneMask members) {
    uint32_t result = values[first_lane(members)];
    for (const unsigned lane : lanes_of(members))
      result = extreme_with<Max, kFloatSign, kFloatInfinity>(result, values[lane], options);
    broadcast(group, instr->op[0], result);
  });
}

void decode_float_redux(Decoder& decoder) {
  const Reg members = take_members(decoder);
  const auto is_max = decoder.take_one_of({"min", "max"});
  if (!is_max || decoder.take_type() != Type::kF32 || decoder.has("ftz")) decoder.reject();
  const Reg winner = decoder.temporary(Width::k32);
  decoder.emit_collective(*is_max != 0 ? &run_float_redux<true> : &run_float_redux<false>, steered_move(0b10), {winner},
                          {decoder.source(1, Type::kF32)}, members, take_extreme_options(decoder, true));
  decoder.shadow(&run_mixing_shadow);
  // The checks take every member's value to count. In this step they see whether a NaN among those has won.
  decoder.emit(simd<canonical>(), kMix, {decoder.result(0, Type::kF32)}, {winner})
      .detail.set_types(Type::kF32, Type::kF32);
}

void decode_redux(Decoder& decoder) {
  if (decoder.has("f32")) return decode_float_redux(decoder);
  const Reg members = take_members(decoder);
  const auto name = decoder.take_one_of({"add", "min", "max", "and", "or", "xor"});
  const Type type = decoder.take_type();
  if (!name || ptx::bits_of(type) != 32 || ptx::is_float(type)) decoder.reject("the operation or type is unknown");
  auto op = static_cast<Reduction>(*name);
  if (type == Type::kS32 && op == Reduction::kMin) op = Reduction::kSignedMin;
  if (type == Type::kS32 && op == Reduction::kMax) op = Reduction::kSignedMax;
  const Reg value = decoder.source(1, type);
  decoder.emit_collective(&run_redux, steered_move(0b10), {decoder.result(0, type)}, {value}, members,
                          static_cast<uint64_t>(op));
  decoder.shadow(&run_mixing_shadow);
}

const Instr* run_elect(Context& context, const Instr* instr) {
  return for_each_group(context, instr, [&](const Context& group, LaneMask members) {
    broadcast(group, instr->op[0], uint32_t{first_lane(members)});
    group.set_predicate(instr->op[1], lane_bit(first_lane(members)));
  });
}

const Instr* run_activemask(Context& context, const Instr* instr) {
  broadcast(context, instr->op[0], context.active);
  return instr + 1;
}

}  // namespace

void add_warp_collectives(InstructionTable& table) {
  table.add("shfl", decode_shuffle);
  table.add("vote", decode_vote);
  table.add("match", decode_match);
  table.add("redux", decode_redux);
  table.add("elect", [](Decoder& decoder) {
    const Reg members = take_members(decoder);
    decoder.emit_collective(&run_elect, kDefined, value_and_predicate(decoder), {}, members);
  });
  table.add("activemask", [](Decoder& decoder) {
    decoder.skip({"b32"});
    decoder.emit(&run_activemask, {Opcode::kThreadValue, effect::kUnrepeatable}, {decoder.result(0, Type::kB32)}, {});
  });
}

}  // namespace wg::engine

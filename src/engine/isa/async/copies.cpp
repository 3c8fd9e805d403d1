// cp.async, and the groups that it and bulk copies are waited for in.
//
// A copy is a load and a store whose agent is not the thread, so every check follows it as it does any other.
#include "engine/isa/async/async.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/values.h"

namespace wg::engine {
namespace {

using ptx::Type;

uint32_t size_unless_ignored(bool ignored, Imm size) { return ignored ? 0 : static_cast<uint32_t>(size.bits); }

void load_start(Context& context, const Instr* instr, unsigned lane, uint32_t bytes) {
  const auto op = instr->as<MemoryOp>();
  Access access;
  begin_access(access, instr, op, op.bytes());
  access.used = (1U << bytes) - 1;
  access.loaded = instr->results();
  const uint64_t address = context.value(instr->sources()[0], lane) + static_cast<uint64_t>(int64_t{op.offset});
  access_memory(context, access, address, lane, op.bytes(), [&](const Access& valid) {
    std::array<uint32_t, 4> words{};
    std::memcpy(words.data(), valid.pointer(lane), bytes);
    for (size_t i = 0; i < valid.loaded.size(); ++i) context.set_value(valid.loaded[i], lane, words[i]);
  });
}

/// A load whose second source says how many of its bytes are read. The rest are zero.
const Instr* run_sized_load(Context& context, const Instr* instr) {
  static const auto loads = [] {
    std::array<Handler, 5> by_words{};
    MemoryOp op{.space = ptx::Space::kGlobal};
    for (const uint8_t words : {1, 2, 4}) {
      op.elements = words;
      by_words[words] = load_handler(op);
    }
    return by_words;
  }();
  const uint32_t* sizes = context.row<uint32_t>(instr->sources()[1]);
  const uint32_t bytes = instr->as<MemoryOp>().bytes();
  const LaneMask active = context.active;
  const LaneMask whole = active & lanes_where([&](unsigned lane) { return sizes[lane] >= bytes; });
  if (whole != active) {
    context.active = active & ~whole;
    for (const Row row : instr->results()) broadcast(context, row, uint32_t{0});
    for (const unsigned lane : lanes_of(context.active)) {
      if (sizes[lane] != 0) load_start(context, instr, lane, sizes[lane]);
    }
  }
  context.active = whole;
  if (whole != 0) loads[instr->result_count](context, instr);
  context.active = active;
  return instr + 1;
}

void decode_copy(Decoder& decoder) {
  decoder.skip({"async"});
  MemoryOp to{.space = take_space(decoder), .agent = Agent::kCopy};
  MemoryOp from{.space = take_space(decoder), .agent = Agent::kCopy};
  const size_t operands = decoder.operand_count() - (skip_cache_hints(decoder) ? 1 : 0);
  const int64_t bytes = decoder.integer(2);
  if (to.space != ptx::Space::kShared || from.space != ptx::Space::kGlobal ||
      (bytes != 4 && bytes != 8 && bytes != 16)) {
    decoder.reject("it copies 4, 8 or 16 bytes from global to shared memory");
  }
  Regs words(static_cast<size_t>(bytes / 4));
  for (Reg& word : words) word = decoder.temporary(Width::k32);
  const Reg source = address_of(decoder, decoder.operand(1), from);
  if (operands > 3) {
    const ptx::Operand& limit = decoder.operand(3);
    const bool ignores =
        limit.kind == ptx::Operand::Kind::kRegister && decoder.builder().reg(limit.index).width == Width::kPred;
    const Reg size = ignores ? decoder.temporary(Width::k32) : decoder.source(limit, Type::kU32);
    if (ignores)
      decoder.emit(simd<size_unless_ignored>(), kMix, {size}, {decoder.source(limit, Type::kPred)},
                   static_cast<uint64_t>(bytes));
    from.elements = static_cast<uint8_t>(words.size());
    decoder.emit(&run_sized_load, {Opcode::kLoad, effects_of(from, false)}, words, {source, size},
                 std::bit_cast<uint64_t>(from));
  } else {
    emit_load(decoder, from, words, source);
  }
  const Reg target = address_of(decoder, decoder.operand(0), to);
  emit_store(decoder, to, target, words);
}

struct GroupOp {
  uint32_t pending = 0;
  Agent agent = Agent::kCopy;
  bool commits = false, waits = false;
  uint8_t unused = 0;
};

const Instr* run_group(Context& context, const Instr* instr) {
  const auto op = instr->as<GroupOp>();
  for (Observer& observer : observers_of(context, Event::kAsyncGroup)) {
    if (op.commits) observer.on_commit(context, op.agent);
    if (op.waits) observer.on_wait(context, op.agent, op.pending);
  }
  return instr + 1;
}

void decode_group(Decoder& decoder) {
  decoder.skip({"async"});
  GroupOp op;
  if (decoder.take("bulk")) op.agent = decoder.take("read") ? Agent::kBulkRead : Agent::kBulkWrite;
  const bool all = decoder.take("wait_all");
  op.commits = all || decoder.take("commit_group");
  op.waits = all || decoder.take("wait_group");
  if (op.waits && !all) op.pending = static_cast<uint32_t>(decoder.integer(0));
  decoder.emit(&run_group, Opcode::kAsyncGroup, {}, {}, std::bit_cast<uint64_t>(op));
}

}  // namespace

void add_async_copies(InstructionTable& table) {
  table.add("cp", decode_group,
            [](const Decoder& d) { return d.has("commit_group") || d.has("wait_group") || d.has("wait_all"); });
  table.add("cp", decode_copy);
}

}  // namespace wg::engine

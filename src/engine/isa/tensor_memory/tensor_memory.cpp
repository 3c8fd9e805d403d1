#include "engine/isa/tensor_memory/tensor_memory.h"

#include <fmt/core.h>

#include "engine/isa/async/async.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {
namespace tensor_memory {
namespace {

const Instr* run_displacement(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    context.row<uint32_t>(instr->op[0])[lane] =
        context.row<uint32_t>(instr->op[1])[lane] + static_cast<uint32_t>(instr->imm);
  }
  return instr + 1;
}

/// The sources are the mbarrier, and the blocks if it goes to several.
void commit(const Issue& issue) {
  if (issue.blocks(static_cast<uint32_t>(issue.instr->imm)).empty()) return;
  const uint64_t mbarrier = issue.source(0);
  const bool multicasts = issue.instr->source_count == 2;
  const uint64_t named = shared_address::rank(static_cast<uint32_t>(mbarrier));
  for (const unsigned rank : lanes_of(multicasts ? static_cast<uint32_t>(issue.source(1)) : 1)) {
    const uint64_t shift = multicasts ? (rank - named) << shared_address::kRankShift : 0;
    arrive_later(issue.context, issue.instr, first_lane(issue.lanes), mbarrier + shift, Agent::kTensorCore);
  }
}

void decode_commit(Decoder& decoder) {
  const uint8_t group = take_group(decoder);
  if (!decoder.take("commit") || !decoder.take("mbarrier::arrive::one")) decoder.reject();
  decoder.skip({"b64"});
  Regs sources = {generic_address_of(decoder, decoder.operand(0), take_space(decoder))};
  if (decoder.take("multicast::cluster")) sources.push_back(decoder.source(1, Type::kB16));
  decoder.emit(&by_each_lane<commit>, {Opcode::kMbarrier, addressed_by(0b11), kEffects | effect::kClusterAddress}, {},
               sources, group);
}

/// These keep a compiler from moving instructions, and assemble to nothing. Shipped libraries leave them out.
void decode_fence(Decoder& decoder) {
  if (!decoder.take_one_of({"fence::before_thread_sync", "fence::after_thread_sync"})) decoder.reject();
}

}  // namespace

Reg take_address(Decoder& decoder, size_t index) {
  const ptx::Operand& operand = decoder.operand(index);
  if (operand.kind != ptx::Operand::Kind::kAddress) decoder.reject("an address must stand in brackets");
  const Reg base = decoder.source(operand.items.front(), Type::kB32);
  if (operand.value == 0) return base;
  const Reg sum = decoder.temporary(Width::k32);
  decoder.emit(&run_displacement, kCarry, {sum}, {base}, static_cast<uint64_t>(operand.value));
  return sum;
}

uint8_t take_group(Decoder& decoder) {
  const std::optional<unsigned> group = decoder.take_one_of({"cta_group::1", "cta_group::2"});
  if (!group) decoder.reject("it needs a .cta_group");
  return static_cast<uint8_t>(*group + 1);
}

std::span<Block> Issue::blocks(uint32_t group) const {
  Block& block = *context.block;
  uint32_t& used = block.tensor_memory->books.group;
  if (used != 0 && used != group) {
    fail("a kernel uses both .cta_group::1 and .cta_group::2", "give all its tcgen05 instructions the same one");
    return {};
  }
  used = group;
  if (block.cluster->blocks.size() % group != 0) {
    fail(fmt::format("an instruction for a pair of blocks runs in a cluster of {}", block.cluster->blocks.size()),
         "launch the kernel with clusters of an even size");
    return {};
  }
  return std::span(block.cluster->blocks).subspan(size_t{block.rank / group} * group, group);
}

bool Issue::is_allocated(Block& owner, std::span<const TensorArea> areas) const {
  const auto& units = owner.tensor_memory->books.units;
  for (const TensorArea& area : areas) {
    uint32_t unit = area.first / TensorMemory::kUnit;
    while (unit < units.size() && units[unit].is_live) ++unit;
    if (area.end <= unit * TensorMemory::kUnit && area.first < TensorMemory::kColumns) continue;
    const std::string access =
        fmt::format("{} of columns {} to {} of {}tensor memory", area.use == Use::kRead ? "a read" : "a write",
                    area.first, area.end - 1, &owner != context.block ? "the peer block's " : "");
    if (unit < units.size() && units[unit].freed) {
      report({.kind = report::Kind::kUseAfterFree,
              .text = access + ", which have been freed",
              .help = "run tcgen05.dealloc only after a barrier that follows every access, the peer block's too",
              .other = {{"free", "freed", *units[unit].freed}}});
      return false;
    }
    Violation outside{.kind = report::Kind::kOutOfBounds};
    const uint32_t column = std::max(area.first, unit * TensorMemory::kUnit);
    outside.text = column < TensorMemory::kColumns ? fmt::format("{}, where column {} is not allocated", access, column)
                                                   : fmt::format("{}, which has {}", access, TensorMemory::kColumns);
    if (const auto& latest = owner.tensor_memory->books.latest_allocation) {
      outside.other = {"allocation",
                       fmt::format("columns {} to {} allocated", latest->first, latest->first + latest->count - 1),
                       latest->where};
    }
    report(std::move(outside));
    return false;
  }
  return true;
}

void Issue::announce(const TensorAccess& access) const {
  for (Observer& observer : observers_of(context, Event::kTensorMemory)) observer.on_tensor_access(context, access);
}

void Issue::report(Violation violation) const {
  violation.where = here();
  context.worker->violation(violation);
}

void Issue::fail(std::string text, std::string help) const {
  report({.kind = report::Kind::kApiError, .text = std::move(text), .help = std::move(help)});
  context.worker->fail(Outcome::kIllegalInstruction);
}

}  // namespace tensor_memory

void add_tensor_memory(InstructionTable& table) {
  using namespace tensor_memory;
  add_allocation(table);
  add_transfers(table);
  add_copies(table);
  add_products(table);
  table.add("tcgen05", decode_commit, [](const Decoder& decoder) { return decoder.has("commit"); });
  table.add("tcgen05", decode_fence);
}

}  // namespace wg::engine

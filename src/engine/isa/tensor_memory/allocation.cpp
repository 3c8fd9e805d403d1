// tcgen05.alloc, dealloc and relinquish_alloc_permit.
//
// A block has all the columns to itself, and gets the lowest that are free. The manual lets either warp of a pair wait
// for the other, or not. Here both always wait, which shows a possible hang, but the wait orders nothing.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/isa/memory_ops.h"
#include "engine/isa/tensor_memory/tensor_memory.h"

namespace wg::engine::tensor_memory {
namespace {

using Request = TensorMemory::Request;

struct Management {
  uint8_t group;
  bool frees;
};

std::span<TensorMemory::Unit> units_of(Block& block, const Request& request) {
  return std::span(block.tensor_memory->books.units)
      .subspan(request.first / TensorMemory::kUnit, request.count / TensorMemory::kUnit);
}

void announce(const Issue& issue, Block& owner, const Request& request) {
  Areas areas;
  for (uint32_t quarter = 0; quarter < kQuarters; ++quarter)
    areas.add({quarter, kAllLanes, request.first, request.first + request.count, Use::kWrite});
  issue.announce({issue.instr, request.frees ? TensorAction::kFree : TensorAction::kAllocate, Agent::kThread, &owner,
                  issue.lanes, areas.all()});
}

void check_allocation(const Issue& issue, const Request& request, uint32_t group) {
  const TensorMemory::Bookkeeping& books = issue.context.block->tensor_memory->books;
  if (books.relinquished) {
    issue.report({.kind = report::Kind::kApiError,
                  .text = "a block allocates tensor memory after it has given up the right to",
                  .help = "run tcgen05.relinquish_alloc_permit only after the block's last allocation",
                  .other = {{"call", "given up", *books.relinquished}}});
  } else if (books.latest_allocation && books.latest_allocation->count < request.count) {
    issue.report({.kind = report::Kind::kApiError,
                  .text = fmt::format("a block allocates {} columns of tensor memory after {}, but its allocations may "
                                      "not grow",
                                      request.count, books.latest_allocation->count),
                  .help = "allocate the largest first, or all at once",
                  .other = {{"allocation", "allocated before", books.latest_allocation->where}}});
  }
  if (group == 1 || issue.context.block->cluster->phase != 0) return;
  // CUTLASS's own tutorials do this.
  issue.report({.kind = report::Kind::kBarrierError,
                .is_tolerated = true,
                .text = "a pair of blocks allocates tensor memory before either knows that the other has started",
                .help = "pass a cluster barrier before tcgen05.alloc.cta_group::2"});
}

/// Returns whether there is anything to free.
bool check_deallocation(const Issue& issue, const Request& request) {
  const auto is_live = [](const TensorMemory::Unit& unit) { return unit.is_live; };
  const bool is_inside = request.first % TensorMemory::kUnit == 0 && request.first < TensorMemory::kColumns &&
                         request.first + request.count <= TensorMemory::kColumns;
  const std::span units = is_inside ? units_of(*issue.context.block, request) : std::span<TensorMemory::Unit>();
  const auto dead = std::ranges::find_if_not(units, is_live);
  if (is_inside && dead == units.end()) return true;
  Violation violation{.kind = report::Kind::kInvalidFree};
  if (is_inside && dead->freed) violation.other = {"free", "first freed", *dead->freed};
  violation.text = fmt::format("a block frees {} columns of tensor memory at address {:#x}{}", request.count,
                               request.first, violation.other ? " a second time" : ", which it has not allocated");
  issue.report(std::move(violation));
  return false;
}

/// The sources are the address, for a deallocation, and the columns.
const Instr* run_request(Context& context, const Instr* instr) {
  const auto op = unpack<Management>(Imm{instr->imm});
  const Issue issue(context, instr, context.active);
  const std::span<Block> blocks = issue.blocks(op.group);
  if (blocks.empty()) return instr + 1;
  Request request{op.frees, op.frees ? static_cast<uint32_t>(issue.source(0)) : 0,
                  static_cast<uint32_t>(issue.source(1)), issue.here()};
  if (!std::has_single_bit(request.count) || request.count < TensorMemory::kUnit ||
      request.count > TensorMemory::kColumns) {
    issue.fail(fmt::format("a block {} {} columns of tensor memory, which is no power of two from 32 to 512",
                           op.frees ? "frees" : "allocates", request.count));
    return instr + 1;
  }
  if (!op.frees) {
    check_allocation(issue, request, op.group);
  } else if (check_deallocation(issue, request)) {
    for (Block& block : blocks) announce(issue, block, request);
  } else {
    request.count = 0;
  }
  TensorMemory::Bookkeeping& books = context.block->tensor_memory->books;
  books.requests[++books.request_count % 2] = request;
  context.warp->tensor_request = books.request_count;
  return instr + 1;
}

const Instr* wait(Context& context, const Instr* instr, FunctionRef<std::string()> for_what) {
  for (Observer& observer : observers_of(context, Event::kProgress)) observer.on_blocked(context, instr, for_what);
  context.warp->park({context.frame, instr, context.lanes, 0, Wait::kYielded});
  return leave_strand(context, instr);
}

/// Returns whether it has found room.
bool allocate(const Issue& issue, Request request) {
  Context& context = issue.context;
  TensorMemory& memory = *context.block->tensor_memory;
  while (std::ranges::any_of(units_of(*context.block, request), &TensorMemory::Unit::is_live)) {
    request.first += request.count;
    if (request.first == TensorMemory::kColumns) return false;
  }
  std::ranges::fill(units_of(*context.block, request), TensorMemory::Unit{true, request.where});
  memory.books.latest_allocation = request;
  for (auto& quarter : memory.strips)
    std::memset(&quarter[request.first], memory::kUnwrittenByte, request.count * sizeof(Strip));
  announce(issue, *context.block, request);

  // One lane writes the address on behalf of all.
  for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_warp_sync(*context.warp, issue.lanes);
  Access access;
  begin_access(access, issue.instr, MemoryOp{.space = ptx::Space::kShared, .use = Use::kWrite}, sizeof request.first);
  const unsigned lane = first_lane(issue.lanes);
  access_memory(context, access, issue.source(0), lane, sizeof request.first,
                [&](const Access& valid) { std::memcpy(valid.pointer(lane), &request.first, sizeof request.first); });
  for (Observer& observer : observers_of(context, Event::kBarrier)) observer.on_warp_sync(*context.warp, issue.lanes);
  return true;
}

/// Carries out the warp's request. The source of an allocation is where its address goes.
const Instr* run_grant(Context& context, const Instr* instr) {
  const auto op = unpack<Management>(Imm{instr->imm});
  const Issue issue(context, instr, context.active);
  const uint32_t number = context.warp->tensor_request;
  if (number == 0) return instr + 1;
  Request& request = context.block->tensor_memory->books.requests[number % 2];
  for (const Block& block : issue.blocks(op.group)) {
    const TensorMemory::Bookkeeping& books = block.tensor_memory->books;
    if (books.request_count < number) {
      return wait(context, instr, [&] {
        return fmt::format("for a warp of the peer block to {} tensor memory too", op.frees ? "free" : "allocate");
      });
    }
    const Request& peers = books.requests[number % 2];
    if (peers.count != 0 && request.count != 0 && (peers.frees != request.frees || peers.count != request.count))
      issue.fail("the two blocks of a pair allocate or free different columns of tensor memory");
  }
  if (op.frees) {
    for (TensorMemory::Unit& unit :
         request.count != 0 ? units_of(*context.block, request) : std::span<TensorMemory::Unit>())
      unit = {false, unit.allocated, request.where};
  } else if (!request.is_granted && !allocate(issue, request)) {
    return wait(context, instr, [&] { return fmt::format("for {} free columns of tensor memory", request.count); });
  }
  if (!std::exchange(request.is_granted, true)) context.changed_memory = true;
  // The even block's products write to the peer's columns at once, with no barrier after the allocation.
  for (const Block& block : issue.blocks(op.group)) {
    if (!op.frees && !block.tensor_memory->books.requests[number % 2].is_granted)
      return wait(context, instr, [] { return std::string("for the peer block to get its tensor memory"); });
  }
  context.warp->tensor_request = 0;
  context.changed_memory = true;
  return instr + 1;
}

const Instr* run_relinquish(Context& context, const Instr* instr) {
  const Issue issue(context, instr, context.active);
  if (!issue.blocks(static_cast<uint32_t>(instr->imm)).empty())
    context.block->tensor_memory->books.relinquished = issue.here();
  return instr + 1;
}

void decode_management(Decoder& decoder) {
  enum Action : uint8_t { kAllocate, kFree, kRelinquish };
  const std::optional<unsigned> action = decoder.take_one_of({"alloc", "dealloc", "relinquish_alloc_permit"});
  const Management op{take_group(decoder), action == kFree};
  decoder.skip({"sync", "aligned", "b32"});
  const Reg warp = decoder.constant(kAllLanes, Width::k32);
  if (action == kRelinquish) {
    decoder.emit_collective(&run_relinquish, {Opcode::kOtherAccess, kEffects}, {}, {}, warp, op.group);
    return;
  }
  const Reg address =
      op.frees ? decoder.source(0, Type::kB32) : generic_address_of(decoder, decoder.operand(0), take_space(decoder));
  decoder.emit_collective(&run_request, {Opcode::kOtherAccess, addressed_by(0b11), kEffects}, {},
                          {address, decoder.source(1, Type::kU32)}, warp, pack(op));
  decoder.emit(&run_grant, {Opcode::kOtherAccess, kEffects | effect::kParks}, {}, {address}, pack(op));
}

}  // namespace

void add_allocation(InstructionTable& table) {
  table.add("tcgen05", decode_management, [](const Decoder& decoder) {
    return decoder.has("alloc") || decoder.has("dealloc") || decoder.has("relinquish_alloc_permit");
  });
}

}  // namespace wg::engine::tensor_memory

// cp.async.bulk, cp.reduce.async.bulk, st.async and red.async.

#include <cstring>
#include <utility>

#include "engine/isa/async/async.h"
#include "engine/isa/atomic_math.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {
namespace {

using ptx::Space;
using ptx::Type;

/// More than any block's shared memory, so a longer copy is out of bounds however it is cut.
constexpr uint32_t kLongestCopy = 1 << 19;

/// Sources: the destination, the source, the size, the mbarrier, the mask of blocks.
const Instr* run_bulk_copy(Context& context, const Instr* instr) {
  const auto op = instr->as<BulkOp>();
  for (const unsigned lane : lanes_of(context.active)) {
    const LaneMask issuers = issuers_with(context, instr, lane);
    if (lane != first_lane(issuers)) continue;
    const auto operand = [&](size_t at) { return context.value(instr->op[at], lane); };
    const uint64_t to = operand(0), from = operand(1);
    const auto bytes = static_cast<uint32_t>(std::min<uint64_t>(operand(2), kLongestCopy));
    if (!require_alignment(context, instr, lane, Use::kRead, from | bytes, bytes, 16) ||
        !require_alignment(context, instr, lane, Use::kWrite, to, bytes, 16))
      continue;
    BulkTransfer transfer(context, instr, issuers, bytes);
    const auto read = [&] { transfer.read(op.reading(), {&from, 1}, bytes); };
    const auto write = [&](uint64_t shift) { transfer.write(op.writing(), std::array{to + shift}, bytes); };
    if (op.in_group()) {
      read();
      write(0);
    } else {
      deliver(context, instr, lane, transfer, operand(3),
              op.multicast ? std::optional<uint32_t>(operand(4)) : std::nullopt, bytes, read, write);
    }
  }
  return instr + 1;
}

void decode_bulk_copy(Decoder& decoder) {
  if (decoder.take("prefetch")) {
    decoder.skip({"async", "bulk", "L2", "global"});
    skip_cache_hints(decoder);
    return decoder.skip_operands();
  }
  BulkOp op = BulkOp::take(decoder);
  if (op.reduces) {
    const Type type = decoder.take_type();
    const Atomic atomic = Atomic::take(decoder, type);
    if (atomic.rounds()) decoder.declare(effect::kInexact);
    op.variant = std::bit_cast<uint8_t>(atomic);
    op.element_bytes = static_cast<uint8_t>(ptx::bytes_of(type));
    if (op.element_bytes > 8) decoder.reject("the type is too wide");
  }
  Regs sources = {generic_address_of(decoder, decoder.operand(0), op.to),
                  generic_address_of(decoder, decoder.operand(1), op.from), decoder.source(2, Type::kU32)};
  if (!op.in_group()) sources.push_back(generic_address_of(decoder, decoder.operand(3), Space::kShared));
  if (op.multicast) sources.push_back(decoder.source(4, Type::kB16));
  decoder.emit(&run_bulk_copy, op.reduces ? Opcode::kBulkReduce : Opcode::kBulkCopy, {}, sources,
               std::bit_cast<uint64_t>(op));
}

/// Sources: the destination, the mbarrier, the elements.
const Instr* run_async_store(Context& context, const Instr* instr) {
  const auto op = instr->as<BulkOp>();
  const std::span<const Row> elements = instr->sources().subspan(2);
  const auto bytes = static_cast<uint32_t>(elements.size() * op.element_bytes);
  for (const unsigned lane : lanes_of(context.active)) {
    const uint64_t to = context.value(instr->op[0], lane);
    if (!require_alignment(context, instr, lane, Use::kWrite, to, bytes, bytes)) continue;
    BulkTransfer transfer(context, instr, lane_bit(lane), bytes);
    const auto fill = [&] {
      for (size_t i = 0; i < elements.size(); ++i) {
        const uint64_t value = context.value(elements[i], lane);
        std::memcpy(transfer.staged() + i * op.element_bytes, &value, op.element_bytes);
      }
    };
    deliver(context, instr, lane, transfer, context.value(instr->op[1], lane), std::nullopt, bytes, fill,
            [&](uint64_t) { transfer.write(op.writing(), {&to, 1}, bytes); });
  }
  return instr + 1;
}

void decode_async_store(Decoder& decoder) {
  decoder.skip({"async"});
  if (!decoder.take("mbarrier::complete_tx::bytes")) decoder.reject("it needs an mbarrier before sm_100");
  const Space space = take_space(decoder);
  decoder.skip({"weak", "relaxed", "cluster", "v2", "v4"});
  const Type type = decoder.take_type();
  BulkOp op{.to = Space::kShared,
            .reduces = decoder.opcode() == "red",
            .element_bytes = static_cast<uint8_t>(ptx::bytes_of(type))};
  if (op.reduces) {
    op.variant = std::bit_cast<uint8_t>(Atomic::take(decoder, type));
    decoder.declare(effect::kAtomic);
  }
  Regs sources = {generic_address_of(decoder, decoder.operand(0), space),
                  generic_address_of(decoder, decoder.operand(2), space)};
  const Regs elements = decoder.sources(decoder.operand(1), type);
  if ((op.element_bytes != 4 && op.element_bytes != 8) || !std::has_single_bit(elements.size()))
    decoder.reject("the operands do not fit the type");
  sources.insert(sources.end(), elements.begin(), elements.end());
  decoder.emit(&run_async_store, {Opcode::kOtherAccess, addressed_by(0b11), effect::kAsynchronous}, {}, sources,
               std::bit_cast<uint64_t>(op));
}

}  // namespace

BulkOp BulkOp::take(Decoder& decoder) {
  decoder.skip({"async", "bulk"});
  BulkOp op{.to = take_space(decoder),
            .from = take_space(decoder),
            .multicast = decoder.take("multicast::cluster"),
            .reduces = decoder.take("reduce")};
  skip_cache_hints(decoder);
  const bool stores =
      op.to == Space::kGlobal && op.from == Space::kShared && decoder.take("bulk_group") && !op.multicast;
  const bool loads =
      op.to == Space::kShared && op.from != Space::kGeneric && decoder.take("mbarrier::complete_tx::bytes");
  if (!stores && !loads) decoder.reject("its spaces and its way of completing do not fit");
  return op;
}

MemoryOp BulkOp::reading() const {
  return MemoryOp{.space = from, .agent = in_group() ? Agent::kBulkRead : Agent::kMbarrier};
}

MemoryOp BulkOp::writing() const {
  if (!reduces) return MemoryOp{.space = to, .agent = in_group() ? Agent::kBulkWrite : Agent::kMbarrier};
  // FlashAttention-3 hands a semaphore on after only wait_group.read, so a reduction counts as done by then.
  return MemoryOp{.rounds = std::bit_cast<Atomic>(variant).rounds(),
                  .space = to,
                  .order = Order::kRelaxed,
                  .use = Use::kAtomic,
                  .element_bytes = element_bytes,
                  .scope = Scope::kGpu,
                  .agent = in_group() ? Agent::kBulkRead : Agent::kMbarrier,
                  .variant = variant};
}

void deliver(Context& context, const Instr* instr, unsigned lane, BulkTransfer& transfer, uint64_t mbarrier,
             std::optional<uint32_t> multicast, uint32_t bytes, FunctionRef<void()> read,
             FunctionRef<void(uint64_t)> write) {
  const uint64_t named = shared_address::rank(static_cast<uint32_t>(mbarrier));
  bool has_read = false;
  for (const unsigned rank : lanes_of(multicast.value_or(1))) {
    const uint64_t shift = multicast ? (rank - named) << shared_address::kRankShift : 0;
    const std::optional<Mbarrier> target = find_mbarrier(context, instr, lane, mbarrier + shift);
    if (!target) continue;
    transfer.mbarrier = *target;
    if (!std::exchange(has_read, true)) read();
    write(shift);
    complete_bytes(context, instr, lane, *target, bytes);
  }
}

LaneMask issuers_with(const Context& context, const Instr* instr, unsigned lane) {
  const auto op = instr->as<BulkOp>();
  if (!op.in_group() || op.reduces) return lane_bit(lane);
  LaneMask same = context.active;
  for (const Row row : instr->sources())
    same &= lanes_where([&](unsigned other) { return context.value(row, other) == context.value(row, lane); });
  return same;
}

bool require_alignment(Context& context, const Instr* instr, unsigned lane, Use use, uint64_t address, uint64_t bytes,
                       uint32_t alignment) {
  if (address % alignment == 0) return true;
  context.worker->abort({.kind = Fault::Kind::kMisaligned,
                         .where = where(context, instr, lane_bit(lane)),
                         .use = use,
                         .address = address,
                         .bytes = bytes,
                         .alignment = alignment},
                        Outcome::kMisalignedAddress);
  return false;
}

void add_bulk_copies(InstructionTable& table) {
  table.add("cp", decode_bulk_copy, [](const Decoder& d) {
    return d.has("bulk") && !d.has("tensor") && !d.has("commit_group") && !d.has("wait_group");
  });
  table.add({"st", "red"}, decode_async_store, [](const Decoder& d) { return d.has("async"); });
}

}  // namespace wg::engine

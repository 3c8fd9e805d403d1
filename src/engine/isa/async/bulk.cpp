// cp.async.bulk, cp.reduce.async.bulk, st.bulk, st.async and red.async.

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "engine/isa/async/async.h"
#include "engine/isa/atomic_math.h"
#include "engine/isa/families.h"
#include "engine/isa/memory_ops.h"
#include "memory/storage.h"

namespace wg::engine {
namespace {

using ptx::Space;
using ptx::Type;

/// More than any block's shared memory, so a longer copy is out of bounds however it is cut.
constexpr uint32_t kLongestCopy = 1 << 19;

/// Writes the bytes that `mask` names in each 16, in the widest pieces that it does not split.
void write_masked(BulkTransfer& transfer, MemoryOp op, uint64_t to, uint32_t bytes, uint16_t mask) {
  uint32_t width = 16;
  for (uint32_t at = 1; at < 16; ++at) {
    if (has_lane(mask, at) != has_lane(mask, at - 1)) width = std::min(width, at & (0 - at));
  }
  std::vector<uint64_t> pieces;
  for (uint32_t at = 0; at < bytes; at += width) pieces.push_back(has_lane(mask, at % 16) ? to + at : kNoPiece);
  transfer.write(op, pieces, width);
}

/// Reads all but the first `left` and the last `right` bytes, which become garbage.
void read_trimmed(BulkTransfer& transfer, MemoryOp op, uint64_t from, uint32_t bytes, uint32_t left, uint32_t right) {
  std::memset(transfer.staged(), memory::kUnwrittenByte, bytes);
  // The pieces at the ends are as wide as their alignment allows.
  for (uint32_t at = left; at + right < bytes;) {
    const uint32_t rest = bytes - right - at;
    const uint32_t width =
        at % 16 == 0 && rest >= 16 ? rest / 16 * 16 : std::min(1U << std::countr_zero(at | 16), std::bit_floor(rest));
    transfer.read(op, std::array{from + at}, width, at);
    at += width;
  }
}

/// Sources: the destination, the source, the size, and then the mask of bytes or else the mbarrier. After that come the
/// mask of blocks, or the bytes to ignore at each end.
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
    if (op.trimmed && (operand(4) | operand(5)) >= 16) {
      context.worker->misuse(
          {.where = where(context, instr, lane_bit(lane)),
           .text = fmt::format("a bulk copy ignores {} and {} bytes at its ends, and may ignore at most 15", operand(4),
                               operand(5))});
    }
    const auto read = [&] {
      op.trimmed ? read_trimmed(transfer, op.reading(), from, bytes, operand(4) % 16, operand(5) % 16)
                 : transfer.read(op.reading(), {&from, 1}, bytes);
    };
    const auto write = [&](uint64_t at) { transfer.write(op.writing(), {&at, 1}, bytes); };
    if (op.in_group()) {
      read();
      op.masked ? write_masked(transfer, op.writing(), to, bytes, static_cast<uint16_t>(operand(3))) : write(to);
    } else {
      Delivery delivery{.to = to, .mbarrier = operand(3), .bytes = bytes};
      if (op.multicast) delivery.blocks = operand(4);
      deliver(context, instr, lane, transfer, delivery, read, write);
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
  const bool has_policy = decoder.has("L2::cache_hint");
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
  op.trimmed = op.is_local && op.from == Space::kGlobal && !op.multicast && decoder.take("ignore_oob");
  if (!op.in_group())
    sources.push_back(generic_address_of(decoder, decoder.operand(op.trimmed ? 5 : 3), Space::kShared));
  if (op.trimmed) sources.insert(sources.end(), {decoder.source(3, Type::kU32), decoder.source(4, Type::kU32)});
  if (op.multicast) sources.push_back(decoder.source(4, Type::kB16));
  op.masked = op.in_group() && !op.reduces && decoder.take("cp_mask");
  if (op.masked) {
    sources.push_back(decoder.source(has_policy ? 4 : 3, Type::kB16));
    if (has_policy) decoder.skip_operands(3);
  }
  decoder.emit(&run_bulk_copy, op.reduces ? Opcode::kBulkReduce : Opcode::kBulkCopy, {}, sources,
               std::bit_cast<uint64_t>(op));
}

/// Sources: the destination, the size. The thread does it itself, so there is nothing to wait for.
const Instr* run_bulk_store(Context& context, const Instr* instr) {
  constexpr uint32_t kWord = 8;
  for (const unsigned lane : lanes_of(context.active)) {
    const LaneMask issuers = issuers_with(context, instr, lane);
    if (lane != first_lane(issuers)) continue;
    const uint64_t to = context.value(instr->op[0], lane), size = context.value(instr->op[1], lane);
    const auto bytes = static_cast<uint32_t>(std::min<uint64_t>(size, kLongestCopy));
    if (!require_alignment(context, instr, lane, Use::kWrite, to | bytes, bytes, kWord)) break;
    BulkTransfer transfer(context, instr, issuers, bytes);
    // One piece, so that it must fit one variable; and a piece of a multiple of 16 bytes must be aligned to 16.
    const uint32_t head = to % 16 != 0 && bytes % 16 == 0 ? std::min(bytes, kWord) : 0;
    transfer.write(MemoryOp{.space = Space::kShared}, {&to, 1}, head);
    transfer.write(MemoryOp{.space = Space::kShared}, std::array{to + head}, bytes - head, head);
  }
  return instr + 1;
}

void decode_bulk_store(Decoder& decoder) {
  decoder.skip({"bulk", "weak"});
  const Space space = take_space(decoder);
  if (decoder.integer(2) != 0) decoder.reject("it can only store zeroes");
  const ptx::Operand& size = decoder.operand(1);
  const bool is_narrow =
      size.kind == ptx::Operand::Kind::kRegister && decoder.builder().reg(size.index).width != Width::k64;
  const Regs sources = {generic_address_of(decoder, decoder.operand(0), space),
                        decoder.source(size, is_narrow ? Type::kU32 : Type::kU64)};
  decoder.emit(&run_bulk_store, {Opcode::kOtherAccess, addressed_by(0b11)}, {}, sources,
               std::bit_cast<uint64_t>(BulkOp{.to = Space::kShared, .from = Space::kGeneric, .clears = true}));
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
    deliver(context, instr, lane, transfer, {to, context.value(instr->op[1], lane), bytes}, fill,
            [&](uint64_t) { transfer.write(op.writing(), {&to, 1}, bytes); });
  }
  return instr + 1;
}

void decode_async_store(Decoder& decoder) {
  decoder.skip({"async"});
  // With .release it has no mbarrier, and the thread cannot wait for it. It is carried out as the ordinary instruction.
  if (decoder.has("release")) return instruction_table().decode(decoder);
  if (!decoder.take("mbarrier::complete_tx::bytes") && decoder.opcode() != "red")
    decoder.reject("it needs an mbarrier");
  const Space space = take_space(decoder);
  decoder.skip({"weak", "relaxed", "cluster", "v2", "v4"});
  const Type type = decoder.take_type();
  BulkOp op{.to = Space::kShared,
            .reduces = decoder.opcode() == "red",
            .element_bytes = static_cast<uint8_t>(type == Type::kB128 ? 8 : ptx::bytes_of(type))};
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

uint64_t in_block(uint64_t address, uint32_t rank) {
  const auto low = static_cast<uint32_t>(address);
  return address - low + shared_address::with_rank(low, rank);
}

/// Reports a single destination whose block the instruction does not allow.
void check_destination(Context& context, const Instr* instr, unsigned lane, const Delivery& delivery,
                       uint32_t signalled) {
  const auto op = instr->as<BulkOp>();
  Access access;
  access.instr = instr;
  const uint32_t rank = rank_named(context, access, static_cast<uint32_t>(delivery.to));
  if (!in_window(delivery.to, kSharedWindow) || rank >= context.block->cluster->blocks.size()) return;
  Misuse misuse{.where = where(context, instr, lane_bit(lane))};
  if (op.is_local && rank != context.block->rank) {
    misuse.text = fmt::format("a copy to .shared::cta has its destination in the block of rank {}", rank);
    misuse.help = "copy to .shared::cluster";
  } else if (rank != signalled && (!op.paired || (rank ^ 1) != signalled)) {
    misuse.text =
        fmt::format("a copy into the block of rank {} completes on an mbarrier in that of rank {}", rank, signalled);
    misuse.help =
        "use an mbarrier of the block that receives the data; with .cta_group::2, a tensor copy may also use "
        "one of that block's peer";
  }
  if (!misuse.text.empty()) context.worker->misuse(misuse);
}

}  // namespace

BulkOp BulkOp::take(Decoder& decoder) {
  decoder.skip({"async", "bulk", "weak"});
  const bool is_local = decoder.has("shared::cta") && !decoder.has("shared::cluster");
  BulkOp op{.to = take_space(decoder),
            .from = take_space(decoder),
            .multicast = decoder.take_one_of({"multicast::cluster", "multicast::cluster::16b"}).has_value(),
            .reduces = decoder.take("reduce"),
            .is_local = is_local};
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

void deliver(Context& context, const Instr* instr, unsigned lane, BulkTransfer& transfer, const Delivery& delivery,
             FunctionRef<void()> read, FunctionRef<void(uint64_t)> write) {
  const uint32_t named = shared_address::rank(static_cast<uint32_t>(delivery.mbarrier));
  bool has_read = false;
  for (const unsigned rank : lanes_of(delivery.blocks.value_or(1))) {
    // Each pair's bytes go to whichever of its blocks has the parity of the one named.
    const uint32_t signalled = instr->as<BulkOp>().paired ? rank / 2 * 2 + named % 2 : rank;
    const std::optional<Mbarrier> target = find_mbarrier(
        context, instr, lane, delivery.blocks ? in_block(delivery.mbarrier, signalled) : delivery.mbarrier);
    if (!target) continue;
    if (!delivery.blocks) check_destination(context, instr, lane, delivery, target->block->rank);
    transfer.mbarrier = *target;
    if (!std::exchange(has_read, true)) read();
    write(delivery.blocks ? in_block(delivery.to, rank) : delivery.to);
    complete_bytes(context, instr, lane, *target, delivery.bytes);
  }
}

LaneMask issuers_with(const Context& context, const Instr* instr, unsigned lane) {
  const auto op = instr->as<BulkOp>();
  if ((!op.in_group() && !op.clears) || op.reduces) return lane_bit(lane);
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
  table.add("st", decode_bulk_store, [](const Decoder& d) { return d.has("bulk"); });
  table.add({"st", "red"}, decode_async_store, [](const Decoder& d) { return d.has("async"); });
}

}  // namespace wg::engine

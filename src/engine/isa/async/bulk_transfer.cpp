#include "engine/isa/async/bulk_transfer.h"

#include <algorithm>
#include <cstring>

#include "engine/isa/atomic_math.h"

namespace wg::engine {
namespace {

/// Bulk copies are aligned to this, and plain ones move whole multiples of it.
constexpr uint32_t kBulkUnit = 16;

void reduce(MemoryOp op, uint8_t* to, const uint8_t* from, uint32_t bytes, bool& changed) {
  for (uint32_t at = 0; at < bytes; at += op.element_bytes) {
    uint64_t operand = 0;
    std::memcpy(&operand, from + at, op.element_bytes);
    apply_atomic(std::bit_cast<Atomic>(op.variant), to + at, op.element_bytes, operand, 0,
                 op.space == ptx::Space::kGlobal, changed);
  }
}

}  // namespace

BulkTransfer::BulkTransfer(Context& context, const Instr* instr, LaneMask issuers, uint32_t bytes)
    : context_(context), instr_(instr), issuers_(issuers) {
  context.worker->staging.assign(bytes, 0);
  for (Observer& observer : observers_of(context, Event::kStaging)) observer.on_staging(bytes);
}

bool BulkTransfer::is_followed() const {
  for (const Observer& observer : observers_of(context_, Event::kStaging)) {
    if (observer.follows_staged_bytes()) return true;
  }
  return false;
}

void BulkTransfer::read(MemoryOp op, std::span<const uint64_t> addresses, uint32_t bytes, uint32_t staged_at) {
  op.use = Use::kRead;
  move(op, addresses, bytes, staged_at);
}

void BulkTransfer::write(MemoryOp op, std::span<const uint64_t> addresses, uint32_t bytes, uint32_t staged_at) {
  if (op.use == Use::kRead) op.use = Use::kWrite;
  move(op, addresses, bytes, staged_at);
}

void BulkTransfer::move(MemoryOp op, std::span<const uint64_t> addresses, uint32_t bytes, uint32_t staged_at) {
  const auto copy = [this](const Access& access) {
    for (const unsigned piece : lanes_of(access.lanes)) {
      uint8_t* buffered = staged() + access.staged_at + size_t{piece} * access.bytes;
      if (access.op.use == Use::kAtomic) {
        reduce(access.op, access.pointer(piece), buffered, access.bytes, context_.changed_memory);
        continue;
      }
      uint8_t* to = access.op.use == Use::kRead ? buffered : access.pointer(piece);
      const uint8_t* from = access.op.use == Use::kRead ? access.pointer(piece) : buffered;
      access.bytes == 16 ? std::memcpy(to, from, 16) : std::memcpy(to, from, access.bytes);
    }
  };
  Access access;
  begin_access(access, instr_, op, bytes);
  access.issuers = issuers_;
  access.mbarrier = mbarrier;
  const uint32_t alignment = std::min<uint32_t>(bytes & (0 - bytes), kBulkUnit);
  for (size_t first = 0; first < addresses.size() && bytes != 0; first += kWarpSize) {
    LaneMask pieces = 0;
    for (unsigned piece = 0; piece < std::min<size_t>(kWarpSize, addresses.size() - first); ++piece) {
      pieces |= static_cast<LaneMask>(addresses[first + piece] != kNoPiece) << piece;
    }
    access.staged_at = staged_at + static_cast<uint32_t>(first) * bytes;
    if (op.use == Use::kRead && op.space == ptx::Space::kGlobal && pieces != 0)
      pieces &= ~read_overhangs(access, &addresses[first], pieces, alignment);
    access_memory(context_, access, &addresses[first], pieces, alignment, copy);
  }
}

LaneMask BulkTransfer::read_overhangs(const Access& access, const uint64_t* addresses, LaneMask pieces,
                                      uint32_t alignment) {
  const uint64_t start = addresses[first_lane(pieces)];
  const memory::Allocation* allocation = recent_allocation(context_, instr_, Use::kRead);
  if (!is_live_at(allocation, start)) allocation = usable_allocation(context_, start, Use::kRead);
  const uint64_t end = allocation != nullptr ? allocation->base + allocation->size : 0;
  if (end % kBulkUnit == 0) return 0;
  LaneMask done = 0;
  for (const unsigned piece : lanes_of(pieces)) {
    const uint64_t address = addresses[piece], stop = address + access.bytes;
    if (!allocation->contains(address, 1) || address % alignment != 0 || stop != (end / kBulkUnit + 1) * kBulkUnit)
      continue;
    const auto inside = static_cast<uint32_t>(end - address);
    const uint32_t staged_at = access.staged_at + piece * access.bytes;
    report_overhang(context_, access, address);
    move(access.op, {&address, 1}, inside, staged_at);
    std::memset(staged() + staged_at + inside, UINT8_MAX, access.bytes - inside);
    for (Observer& observer : observers_of(context_, Event::kStaging))
      observer.on_staged_excess(context_, instr_, staged_at + inside, access.bytes - inside);
    done |= lane_bit(piece);
  }
  return done;
}

}  // namespace wg::engine

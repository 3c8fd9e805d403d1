#include "check/race/store_in_flight.h"

#include <cstring>
#include <mutex>

namespace wg::check {

LaneBytes stored_by(const engine::Context& context, const engine::Access& access, unsigned lane) {
  std::array<uint8_t, sizeof(LaneBytes) + 8> bytes{};
  for (size_t i = 0; i < access.stored.size(); ++i) {
    const uint64_t value = context.value(access.stored[i], lane);
    std::memcpy(&bytes[i * access.op.element_bytes], &value, sizeof value);
  }
  LaneBytes stored{};
  std::memcpy(stored.data(), bytes.data(), access.bytes);
  return stored;
}

std::optional<LaneBytes> stored_at(const engine::Context& context, const engine::Access& access, LaneMask lanes,
                                   uint32_t offset) {
  lanes &= engine::lanes_where([&](unsigned lane) { return offset - access.offsets[lane] < access.bytes; });
  if (lanes == 0) return std::nullopt;
  LaneBytes bytes = stored_by(context, access, engine::last_lane(lanes));
  std::shift_left(bytes.begin(), bytes.end(), offset - access.offsets[engine::last_lane(lanes)]);
  return bytes;
}

void StoreInFlight::set(const engine::Context& context, const engine::Access& access, const Record& record) {
  const std::lock_guard lock(lock_);
  block_.store(record.block, std::memory_order_relaxed);
  stamp_ = record.stamp();
  site_ = record.site;
  access_ = access;
  access_.stored = std::span(rows_).first(access.stored.size());
  for (uint32_t i = 0; i < access.stored.size(); ++i) {
    const engine::Row row = access.stored[i];
    rows_[i] = engine::Row(i * kRowBytes, row.width(), false);
    std::memcpy(&registers_[i * kRowBytes], context.row<uint8_t>(row), kRowBytes / 2);
    if (row.width() == engine::Width::k64)
      std::memcpy(&registers_[i * kRowBytes + kRowBytes / 2], context.row<uint8_t>(row) + kRowBytes / 2, kRowBytes / 2);
  }
}

std::optional<LaneBytes> StoreInFlight::bytes_at(const Record& record, const uint8_t* place) {
  if (block_.load(std::memory_order_relaxed) != record.block) return std::nullopt;
  const std::lock_guard lock(lock_);
  const uintptr_t offset = reinterpret_cast<uintptr_t>(place) - reinterpret_cast<uintptr_t>(access_.storage);
  if (stamp_ != record.stamp() || site_ != record.site || offset > UINT32_MAX) return std::nullopt;
  engine::Context view;
  view.bases[0] = registers_.data();
  return stored_at(view, access_, access_.lanes, static_cast<uint32_t>(offset));
}

}  // namespace wg::check

// A piece of device memory that holds one allocation after another. slots.h hands them out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "check/stream/command.h"
#include "memory/allocation.h"
#include "support/function_ref.h"

namespace wg::gpu {

using memory::Address;

/// What cudaMalloc promises.
constexpr uint64_t kAlignment = 256;
constexpr uint64_t kGuardBytes = 128 << 20;

/// Some work. Mostly one command comes after all the rest of it, and then stands for the whole.
class Horizon {
 public:
  bool is_before(const check::StreamClock& clock) const {
    return clock.covers(latest_) && (!others_ || clock.covers(*others_));
  }
  bool is_before(const check::Command& command) const {
    return (latest_ == command.stamp && !others_) || is_before(command.clock);
  }
  void add(const check::Command& command) {
    if (latest_ != command.stamp) add_later(command);
  }
  void add(const check::StreamClock& clock);

 private:
  void add_later(const check::Command& command);

  check::CommandStamp latest_;
  std::unique_ptr<check::StreamClock> others_;
};

/// An allocation in a slot, as far as a report needs it.
struct Tenant {
  Address base = 0;
  uint64_t size = 0;
  const char* call = "";
  binary::HostStack made;
};

struct Arena;
struct GpuContext;

struct Slot : std::enable_shared_from_this<Slot> {
  enum class Kind : uint8_t { kCell, kSmall, kLarge };

  Slot(Kind kind, Address start, uint64_t bytes) : start(start), bytes(bytes), kind(kind) {}

  bool guarded() const { return kind != Kind::kCell; }
  Address base_for(uint64_t size) const;

  const Address start;
  const uint64_t bytes;
  const Kind kind;
  bool mapped = true;
  bool live = false;           // these two are of the latest tenant
  bool recorded = false;       // see records.h
  bool was_only_read = false;  // by the first of `brief_uses`
  uint32_t unsent = 0;         // the batches that will look at its canaries, and are in no stream yet
  uint64_t batch = 0;          // the number of the latest of those
  Horizon busy;                // all work that may touch it
  Tenant tenant;               // its canaries are laid out for this one
  /// The latest pointers to the tenant in brief_launches.h that the model has not heard of, the newest first. 0: none.
  std::array<uint64_t, 2> brief_uses{};
  GpuContext* context = nullptr;  // that made the tenant; null if there is none
  uint64_t tenants = 0;           // counts them
  uint64_t freed_at = 0;
  check::CommandStamp armed;  // after which its canaries are there
  binary::HostStack freed;    // these two are for a tenant that was freed with no record
  uint64_t freed_in = 0;      // the number of a stretch
  std::shared_ptr<Arena> arena;
};

using SlotPtr = std::shared_ptr<Slot>;

/// It lasts, and `slot_at` finds it, until other slots have its addresses.
Slot* new_slot(Slot::Kind kind, Address start, uint64_t bytes);
/// Null if there is none. The address just past a slot counts as its own. The device lock guards this.
Slot* slot_at(Address at);
/// Makes the next look-ups of its tenant's address quick.
void expect_look_ups(Slot& slot);
void for_each_slot(FunctionRef<void(Slot&)> visit);

}  // namespace wg::gpu

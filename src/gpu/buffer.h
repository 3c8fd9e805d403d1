// What is known of an allocation on a GPU, beyond the model's record of it.
#pragma once

#include <bitset>
#include <memory>
#include <vector>

#include "device/memory/details.h"
#include "gpu/slot.h"

namespace wg::gpu {

/// Canaries hold this byte. As a float it is nearly zero, so that code which reads padding and drops it is not upset.
constexpr uint8_t kCanary = 0xa5;
/// For deep checks, new memory holds this word. Real data of no format has it, yet it is finite in all, so that
/// code which multiplies it by zero is not upset.
constexpr uint32_t kUnwritten = 0x80d57a5b;

struct Buffer {
  /// A copy of the record, always live, for launches that are still pending when the record itself has gone.
  memory::Allocation story;
  SlotPtr slot;         // null if the driver placed it
  uint64_t tenant = 0;  // of the slot

  bool holds_slot() const { return slot && slot->mapped && slot->tenants == tenant; }
};

using BufferPtr = std::shared_ptr<Buffer>;

/// Bytes beside a buffer that nothing may write. They end at a multiple of 8.
struct Canary {
  Tenant tenant;
  Address at = 0;
  uint32_t bytes = 0;
};

/// Those of its latest tenant.
void add_canaries(std::vector<Canary>& canaries, const Slot& slot);
/// One that serves only for a report.
BufferPtr buffer_for(const Tenant& tenant);

/// The model's details of every allocation on a GPU.
struct BufferDetails : device::Details {
  BufferPtr buffer;
};

inline const BufferPtr& buffer_of(const memory::Allocation& allocation) {
  return static_cast<const BufferDetails&>(*allocation.details).buffer;  // NOLINT(*-static-cast-downcast)
}

/// A quick test for the many words among a launch's arguments that are no pointers. It knows which 4 GiB of addresses
/// have ever held an allocation. The device lock guards it.
class UsedAddresses {
 public:
  static UsedAddresses by_slots, by_driver;

  void add(Address base, uint64_t size);
  uint64_t additions() const { return additions_; }
  bool may_hold(Address at) const { return at >> kShift < regions_.size() && regions_[at >> kShift]; }

 private:
  static constexpr unsigned kShift = 32;

  uint64_t additions_ = 0;
  std::bitset<1 << 16> regions_;
};

/// Fills in `story` from all of the record that a report uses.
void copy_story(memory::Allocation& story, const memory::Allocation& record);

}  // namespace wg::gpu

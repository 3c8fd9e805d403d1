// The steps that every launch on a GPU takes, whether a call or a graph's node makes it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/code/launch_rules.h"
#include "device/model/work.h"
#include "gpu/hooked_call.h"
#include "gpu/pending_launch.h"
#include "memory/storage.h"
#include "support/likeness.h"
#include "support/unaligned.h"

namespace wg::gpu {

/// Calls `visit(word, parameter_offset, whole)` for the words that may point into an allocation. See Pointer.
template <class Visit>
void for_each_possible_pointer(const Kernel& kernel, void* const* arguments, Visit visit) {
  constexpr Address kLowestPointer = Address{1} << 20, kPointerLimit = Address{1} << 48;
  for (const auto& [start, size] : kernel.info.parameters) {
    const auto* bytes = static_cast<const uint8_t*>(*arguments++);
    if (bytes == nullptr) return;  // the driver will refuse it
    for (uint32_t at = memory::round_up(start, sizeof(Address)); at + sizeof(Address) <= start + size;
         at += sizeof(Address)) {
      const auto word = read_unaligned<Address>(bytes + (at - start));
      const bool whole = size == sizeof(Address);
      if (word - kLowestPointer < kPointerLimit &&
          (whole || UsedAddresses::by_slots.may_hold(word) || UsedAddresses::by_driver.may_hold(word)))
        visit(word, at, whole);
    }
  }
}

Likeness likeness_of(const Kernel& kernel, const report::LaunchShape& shape);
/// It only tells launches of one kernel apart.
uint64_t hash_of(const Kernel& kernel, void* const* arguments);
/// Whether the attribute names an event that the launch records.
bool is_event(const CUlaunchAttribute& attribute);

/// Empty if they cannot be read.
std::vector<uint8_t> parameters_of(const Kernel& kernel, device::Arguments arguments);

/// Where each argument lies in those, as cuLaunchKernel takes them.
std::vector<void*> arguments_in(const Kernel& kernel, std::span<const uint8_t> parameters);

/// Tells the model of the launch, and finds the buffers that it is given.
PendingLaunch mirror_launch(HookedCall& hooked, device::Submission& submission, const KernelPtr& kernel,
                            report::LaunchShape shape, std::span<const uint8_t> parameters);

bool has_stale_pointer(std::span<const PendingLaunch> launches);
/// Makes the freed memory that the launches point into show an access.
/// Returns the parts that could not be unmapped, and have been made canaries instead.
std::vector<Canary> set_traps(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches);

}  // namespace wg::gpu

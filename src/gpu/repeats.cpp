#include "gpu/repeats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "device/model/devices.h"
#include "device/model/run.h"
#include "gpu/brief_launches.h"
#include "gpu/deep_checks.h"
#include "gpu/inspection.h"
#include "gpu/launch_steps.h"
#include "report/activity.h"
#include "support/likeness.h"

namespace wg::gpu {
namespace {

/// How many launches of one shape from one line are novel. If shapes keep changing, only a share of all can be.
constexpr uint64_t kNovelOfVendors = 2, kNovelOfUsers = 64, kNovelAtFirst = 20'000, kNovelShare = 32;

bool follows_every_launch() {
  const report::activity::Wanted wanted = report::activity::wanted();
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  return (blocking != nullptr && std::string_view(blocking) == "1") || device::run_options().chooses_deep_checks() ||
         wanted.timeline || wanted.launches;
}

bool count_as_novel(const Kernel& kernel, Likeness shape, binary::HostStack stack) {
  struct Seen {
    uint32_t count, most;
  };
  static auto* const sightings = new ByLikeness<Seen>;
  static const bool always = follows_every_launch();
  static uint64_t all = 0, novel = 0;
  ++all;
  Seen& seen = (*sightings)[shape << stack.id()];
  const bool is_first = seen.most == 0;
  if (is_first) seen.most = stack.framework().ships_kernels ? kNovelOfVendors : kNovelOfUsers;
  if (always || kernel.is_suspect) return true;
  if (seen.count == seen.most || (novel >= kNovelAtFirst + all / kNovelShare && kernel.was_followed)) return false;
  ++seen.count;
  ++novel;
  return true;
}

bool is_placed_by_driver(HookedCall& hooked, Address word) {
  if (!UsedAddresses::by_driver.may_hold(word)) return false;
  hooked.call.hold_memory();
  const memory::Allocation* allocation = device::address_space().find(word);
  return allocation != nullptr && allocation->contains(word, 1) && !buffer_of(*allocation)->slot;
}

}  // namespace

bool launch_briefly(HookedCall& hooked, const GpuStream& stream, Kernel& kernel, const LaunchRequest& request,
                    bool& is_novel) {
  if (request.arguments.pointers == nullptr || request.arguments.extra != nullptr) {
    const std::vector<uint8_t> bytes = parameters_of(kernel, request.arguments);
    std::vector<void*> arguments = arguments_in(kernel, bytes);
    arguments.push_back(nullptr);  // so that it has an address
    LaunchRequest unpacked = request;
    unpacked.arguments = {arguments.data(), nullptr};
    is_novel = true;
    if (bytes.size() != kernel.info.parameter_bytes) return false;
    return launch_briefly(hooked, stream, kernel, unpacked, is_novel);
  }
  thread_local std::vector<BriefPointer> pointers;
  pointers.clear();
  report::LaunchShape shape{0, request.grid, request.block, request.dynamic_shared};
  Likeness likeness = likeness_of(kernel, shape);
  bool is_plain = can_wait_for_sentinel(stream) && std::ranges::none_of(request.attributes, is_event);
  for_each_possible_pointer(kernel, request.arguments.pointers, [&](Address word, uint32_t offset, bool whole) {
    Slot* slot = UsedAddresses::by_slots.may_hold(word) ? slot_at(word) : nullptr;
    if (slot == nullptr) {
      is_plain = is_plain && !is_placed_by_driver(hooked, word);
    } else if (const bool is_inside = word - slot->tenant.base < slot->tenant.size; !slot->live) {
      is_plain = is_plain && (!is_inside || ((!whole || !slot->guarded()) && kernel.idle_words.contains(offset)));
    } else if (is_inside || whole) {
      pointers.push_back({slot, slot->tenant, word, offset, whole});
      if (whole) likeness << slot->tenant.size;
    }
  });
  const binary::HostStack stack = binary::HostStack::capture_repeat(kernel.id);
  hooked.call.attribute_to(stack);
  is_novel = count_as_novel(kernel, likeness, stack);
  if (is_novel || !is_plain) return false;
  const check::Command& stretch = *stretch_of(hooked, stream);
  const auto is_ready = [&](const BriefPointer& pointer) { return pointer.slot->busy.is_before(stretch); };
  if (!std::ranges::all_of(pointers, is_ready)) return false;

  lose_track_of_values();
  if (!hooked.pass()) hooked.fail(fmt::format("the launch of `{}`", kernel.info.plain_name));
  shape.number = ++device::launches_made;
  follow_briefly(hooked, stream,
                 {.kernel = &kernel,
                  .call = hooked.call.name(),
                  .stack = stack,
                  .shape = shape,
                  .ordinal = (*kernel.launches)++,
                  .arguments = hash_of(kernel, request.arguments.pointers)},
                 pointers);
  return true;
}

}  // namespace wg::gpu

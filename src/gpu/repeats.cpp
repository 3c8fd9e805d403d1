#include "gpu/repeats.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "device/model/devices.h"
#include "device/model/run.h"
#include "gpu/deep_checks.h"
#include "gpu/host_pages.h"
#include "gpu/inspection.h"
#include "gpu/launch_steps.h"
#include "gpu/records.h"
#include "report/activity.h"
#include "support/likeness.h"

namespace wg::gpu {
namespace {

/// How many launches of one shape from one line are novel. If shapes keep changing, only a share of all can be.
constexpr uint64_t kNovelOfVendors = 2, kNovelOfUsers = 64, kNovelAtFirst = 20'000, kNovelShare = 32;

bool follows_every_launch() {
  static const bool follows = [] {
    const report::activity::Wanted wanted = report::activity::wanted();
    const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    return (blocking != nullptr && std::string_view(blocking) == "1") || device::run_options().chooses_deep_checks() ||
           wanted.timeline || wanted.launches;
  }();
  return follows;
}

struct Sighting {
  uint16_t count = 0;
  bool is_known = false, by_vendor = false;
};

/// `is_novel` is set if it counts as such.
Sighting count_sighting(Likeness shape, binary::HostStack stack, bool& is_novel) {
  static auto* const sightings = new ByLikeness<Sighting>;
  static uint64_t all = 0, novel = 0;
  ++all;
  Sighting& seen = (*sightings)[shape << stack.id()];
  if (!std::exchange(seen.is_known, true)) seen.by_vendor = stack.framework().ships_kernels;
  is_novel =
      seen.count < (seen.by_vendor ? kNovelOfVendors : kNovelOfUsers) && novel < kNovelAtFirst + all / kNovelShare;
  if (is_novel) {
    ++seen.count;
    ++novel;
  }
  is_novel = is_novel || follows_every_launch();
  return seen;
}

/// Whether what is now added to the stream comes after all that has used the slots.
bool is_ordered(HookedCall& hooked, const GpuStream& stream, std::span<const BriefPointer> pointers) {
  if (!can_wait_for_sentinel(stream)) return false;
  const check::Command& stretch = *stretch_of(hooked, stream);
  return std::ranges::all_of(pointers, [&](const BriefPointer& each) { return each.slot->busy.is_before(stretch); });
}

bool is_placed_by_driver(HookedCall& hooked, Address word) {
  if (!UsedAddresses::by_driver.may_hold(word)) return false;
  // The same addresses of the host's turn up again and again in the padding of structs.
  static std::array<std::pair<Address, uint64_t>, 64> harmless{};
  const std::pair seen(word, UsedAddresses::by_driver.additions());
  auto& place = harmless[(Likeness() << word).hash % harmless.size()];
  if (place == seen) return false;
  hooked.call.hold_memory();
  const memory::Allocation* allocation = device::address_space().find(word);
  if (allocation != nullptr && allocation->contains(word, 1) && !buffer_of(*allocation)->slot) return true;
  place = seen;
  return false;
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
  bool is_plain = std::ranges::none_of(request.attributes, is_event);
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
  const bool by_vendor = count_sighting(likeness, stack, is_novel).by_vendor;
  is_novel = is_novel || kernel.is_suspect || !kernel.was_followed;
  if (is_novel || !is_plain || !is_ordered(hooked, stream, pointers)) return false;
  for (BriefPointer& pointer : pointers)
    pointer.only_reads = !by_vendor && kernel.use_at(pointer.parameter_offset) == engine::PointerUse::kRead;

  if (!by_vendor) HostPages::instance().open_before(stream.model.clock);  // as in note_launch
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

bool transfer_briefly(HookedCall& hooked, const GpuStream& stream, Address to, Address from, uint64_t bytes) {
  std::array<BriefPointer, 2> sides{{{.at = to}, {.at = from, .only_reads = true}}};
  const std::span pointers(sides.data(), from != 0 ? 2 : 1);
  for (BriefPointer& pointer : pointers) {
    Slot* slot = UsedAddresses::by_slots.may_hold(pointer.at) ? slot_at(pointer.at) : nullptr;
    const uint64_t offset = slot != nullptr ? pointer.at - slot->tenant.base : 0;
    if (slot == nullptr || !slot->live || offset > slot->tenant.size || bytes > slot->tenant.size - offset)
      return false;
    pointer = {slot, slot->tenant, pointer.at, 0, true, pointer.only_reads, bytes};
  }
  const binary::HostStack stack = binary::HostStack::capture_repeat(reinterpret_cast<uintptr_t>(hooked.call.name()));
  hooked.call.attribute_to(stack);
  bool is_novel = false;
  count_sighting(Likeness() << bytes, stack, is_novel);
  if (is_novel || !is_ordered(hooked, stream, pointers)) return false;
  lose_track_of_values();
  if (!hooked.pass()) hooked.fail();
  const auto kind = from != 0 ? check::Command::Kind::kCopy : check::Command::Kind::kFill;
  follow_briefly(hooked, stream, {.kind = kind, .call = hooked.call.name(), .stack = stack}, pointers);
  return true;
}

std::shared_ptr<const GraphRoutine> routine_of(HookedCall& hooked, std::span<const PendingLaunch> launches,
                                               std::vector<NamedWork> transfers) {
  if (follows_every_launch() || has_stale_pointer(launches)) return nullptr;
  GraphRoutine graph{.launches = {launches.begin(), launches.end()}, .steps = std::move(transfers)};
  for (uint64_t number = 0; PendingLaunch& launch : graph.launches) {
    auto command = std::make_shared<check::Command>(*launch.command);
    if (command->launch) command->launch->number = ++number;  // within the graph
    launch.command = command;
    graph.steps.push_back({command, launch.reaches});
  }
  std::set<BufferPtr> buffers;
  for (const NamedWork& step : graph.steps) {
    for (const check::Reach& reach : step.reaches) {
      const memory::Allocation* allocation = find_record(hooked, reach.span.first);
      if (allocation == nullptr || !allocation->live || !buffer_of(*allocation)->slot) return nullptr;
      buffers.insert(buffer_of(*allocation));
    }
  }
  graph.buffers.assign(buffers.begin(), buffers.end());
  return std::make_shared<const GraphRoutine>(std::move(graph));
}

bool launch_graph_briefly(HookedCall& hooked, const GpuStream& stream,
                          const std::shared_ptr<const GraphRoutine>& graph) {
  std::vector<BriefPointer> pointers;
  pointers.reserve(graph->buffers.size());
  for (const BufferPtr& buffer : graph->buffers) {
    if (!buffer->holds_slot() || !buffer->slot->live) return false;
    pointers.push_back({buffer->slot.get(), buffer->slot->tenant, buffer->story.base});
  }
  if (!is_ordered(hooked, stream, pointers)) return false;
  const binary::HostStack stack = binary::HostStack::capture_repeat(0);
  HostPages::instance().open_before(stream.model.clock);
  hooked.call.attribute_to(stack);
  lose_track_of_values();
  if (!hooked.pass()) hooked.fail();
  const uint64_t before = std::exchange(device::launches_made, device::launches_made + graph->launches.size());
  follow_briefly(
      hooked, stream,
      {.graph_launch = ++device::graph_launches_made, .call = hooked.call.name(), .stack = stack, .shape = {before}},
      pointers, graph);
  return true;
}

}  // namespace wg::gpu

#include "gpu/launch_steps.h"

#include <algorithm>

#include "device/code/launch_rules.h"
#include "device/memory/details.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/work.h"
#include "gpu/mirrored_work.h"
#include "gpu/own_calls.h"
#include "gpu/records.h"
#include "memory/storage.h"
#include "support/unaligned.h"

namespace wg::gpu {
namespace {

constexpr uint64_t kLongestTrap = 4096;
constexpr std::chrono::seconds kPatienceForTrap{10};

constexpr const char* kOnHost =
    "the memory is the host's too, and flags in it may order the two in ways that are not seen";

struct Found {
  Pointer pointer;
  const memory::Allocation* allocation;
};

std::vector<Found> find_pointers(HookedCall& hooked, const Kernel& kernel, void* const* arguments) {
  std::vector<Found> found;
  for_each_possible_pointer(kernel, arguments, [&](Address word, uint32_t offset, bool whole) {
    const memory::Allocation* allocation = find_record(hooked, word);
    if (allocation != nullptr && (allocation->contains(word, 1) || (whole && allocation->live)))
      found.push_back({{buffer_of(*allocation), word, offset, whole}, allocation});
  });
  return found;
}

/// Decides what a pointer into memory that was freed before the launch is worth. Returns false if nothing.
bool judge_stale(Pointer& pointer, const memory::Allocation& allocation, Kernel& kernel, bool vendors) {
  if (!pointer.buffer->slot) return false;
  // Libraries copy whole structs off the stack, old pointers and all. A word that was once not followed is no pointer.
  pointer.warns = pointer.whole || (!vendors && kernel.use_at(pointer.parameter_offset) != engine::PointerUse::kUnused);
  // They also pass addresses that an index brings back into a buffer, and those may lie in the cell next to it.
  if (vendors && !pointer.buffer->slot->guarded()) pointer.warns = false;
  if (!pointer.warns && (!kernel.idle_words.insert(pointer.parameter_offset).second || !vendors)) return false;
  auto story = std::make_shared<memory::Allocation>();
  copy_story(*story, allocation);
  pointer.freed = std::move(story);
  return true;
}

}  // namespace

Likeness likeness_of(const Kernel& kernel, const report::LaunchShape& shape) {
  return Likeness() << kernel.id << shape.grid.x << shape.grid.y << shape.grid.z << shape.block.volume()
                    << shape.dynamic_shared;
}

uint64_t hash_of(const Kernel& kernel, void* const* arguments) {
  constexpr uint32_t kTellingBytes = 64;  // of each
  Likeness likeness;
  for (const engine::Parameter& parameter : kernel.info.parameters) {
    const auto* bytes = static_cast<const uint8_t*>(*arguments++);
    if (bytes == nullptr) break;
    if (parameter.size < sizeof(uint32_t)) likeness << *bytes;
    for (uint32_t at = 0; at + sizeof(uint32_t) <= std::min(parameter.size, kTellingBytes); at += sizeof(uint32_t))
      likeness.hash = likeness.hash * 1'000'003 + read_unaligned<uint32_t>(bytes + at);
  }
  return likeness.hash;
}

std::vector<void*> arguments_in(const Kernel& kernel, std::span<const uint8_t> parameters) {
  std::vector<void*> arguments;
  arguments.reserve(kernel.info.parameters.size() + 1);
  for (const auto [offset, size] : kernel.info.parameters)
    arguments.push_back(offset < parameters.size() ? const_cast<uint8_t*>(&parameters[offset]) : nullptr);
  return arguments;
}

bool is_event(const CUlaunchAttribute& attribute) {
  return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
         attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
}

std::vector<uint8_t> parameters_of(const Kernel& kernel, device::Arguments arguments) try {
  return device::pack_arguments(kernel.info, arguments);
} catch (const device::Error&) {
  return {};
}

PendingLaunch mirror_launch(HookedCall& hooked, device::Submission& submission, const KernelPtr& kernel,
                            report::LaunchShape shape, std::span<const uint8_t> parameters) {
  auto command = std::make_shared<check::Command>();
  command->kernel = kernel->info.plain_name;
  shape.number = ++device::launches_made;
  command->launch = shape;
  command->stack = submission.call.stack();
  command->node_stack = submission.node_stack;
  const bool vendors = (command->node_stack ? command->node_stack : command->stack).framework().ships_kernels;
  PendingLaunch pending{
      .kernel = kernel, .ordinal = submission.graph_launch == 0 ? (*kernel->launches)++ : 0, .by_vendor = vendors};

  std::vector<check::Reach>& reaches = pending.reaches;
  const std::vector<void*> arguments = arguments_in(*kernel, parameters);
  const uint64_t hash = hash_of(*kernel, arguments.data());
  std::vector<Found> found = find_pointers(hooked, *kernel, arguments.data());
  reaches.reserve(found.size());
  pending.pointers.reserve(found.size());
  for (auto& [pointer, allocation] : found) {
    const bool races_with_free = !allocation->live && device::freed_unordered(*allocation, submission.clock);
    if (allocation->live ? allocation->contains(pointer.at, 1) : races_with_free && (pointer.whole || !vendors)) {
      reaches.push_back({.span = {allocation->id, pointer.at, 1},
                         .kernel = kernel,
                         .parameter_offset = pointer.parameter_offset,
                         .arguments = hash,
                         .doubt = allocation->host_visible() ? kOnHost
                                  : pointer.whole            ? nullptr
                                                             : kInStruct});
    }
    if (allocation->live || (!races_with_free && judge_stale(pointer, *allocation, *kernel, vendors)))
      pending.pointers.push_back(std::move(pointer));
  }
  if (parameters.size() == kernel->info.parameter_bytes) {
    static const std::string none;
    announce(submission,
             device::ForeignLaunch{kernel->id, kernel->info, kernel->image ? kernel->image->origin : none, parameters});
  }
  pending.command = mirror_work(submission, check::Command::Kind::kKernel, std::move(command), reaches);
  for (const Pointer& pointer : pending.pointers) {
    if (!pointer.freed && pointer.buffer->holds_slot()) pointer.buffer->slot->busy.add(*pending.command);
  }
  device::run_sink().add_stats({.launches = 1, .kernels = std::exchange(kernel->was_followed, true) ? 0U : 1U});
  return pending;
}

bool has_stale_pointer(std::span<const PendingLaunch> launches) {
  return std::ranges::any_of(launches, [](const PendingLaunch& launch) {
    return std::ranges::any_of(launch.pointers, [](const Pointer& pointer) { return pointer.freed != nullptr; });
  });
}

std::vector<Canary> set_traps(HookedCall& hooked, const GpuStream& stream, std::span<PendingLaunch> launches) {
  std::vector<Canary> traps;
  bool waited = false;
  for (const PendingLaunch& launch : launches) {
    for (const Pointer& pointer : launch.pointers) {
      const Buffer& buffer = *pointer.buffer;
      if (!pointer.freed || !buffer.holds_slot() || !buffer.slot->busy.is_before(stream.model.clock)) continue;
      const OwnCalls own(stream.context.real);
      if (buffer.slot->guarded()) {
        if (!std::exchange(waited, true) && !hooked.wait_unseen(stream, kPatienceForTrap)) return traps;
        if (buffer.holds_slot()) hooked.mirror.devices.at(buffer.story.device).slots->withdraw(*buffer.slot);
        continue;
      }
      const Address first = memory::round_down(pointer.at, sizeof(Address));
      const uint64_t bytes = memory::round_down(buffer.story.base + buffer.story.size - first + 7, sizeof(Address));
      const Canary& trap =
          traps.emplace_back(Canary{buffer.slot->tenant, first, static_cast<uint32_t>(std::min(bytes, kLongestTrap))});
      buffer.slot->busy.add(*launch.command);
      hooked.drive([&] { return WG_DRIVER(cuMemsetD8Async)(trap.at, kCanary, trap.bytes, stream.real); });
    }
  }
  return traps;
}

}  // namespace wg::gpu

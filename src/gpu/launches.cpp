#include "gpu/launches.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/activity_observer.h"
#include "device/box.h"
#include "device/platform.h"
#include "gpu/deep_checks.h"
#include "gpu/graphs.h"
#include "gpu/ordering.h"
#include "gpu/stopwatch.h"
#include "gpu/watch.h"
#include "memory/storage.h"
#include "support/stable_hash.h"
#include "support/unaligned.h"

namespace wg::gpu {
namespace {

constexpr Address kLowestPointer = Address{1} << 20, kPointerLimit = Address{1} << 48;
constexpr uint64_t kLongestTrap = 4096;
constexpr int kProgrammaticEventAttribute = 7, kCompletionEventAttribute = 12;

constexpr const char* kInStruct =
    "the pointer is a word inside a struct among a kernel's arguments, which the kernel may not use";
constexpr const char* kOnHost =
    "the memory is the host's too, and flags in it may order the two in ways that are not seen";

struct Found {
  Pointer pointer;
  const memory::Allocation* allocation;
};

std::vector<Found> find_pointers(const Kernel& kernel, std::span<const uint8_t> parameters,
                                 const memory::AddressSpace& memory) {
  std::vector<Found> found;
  if (parameters.empty()) return found;
  for (const auto& [start, size] : kernel.info.parameters) {
    for (uint32_t at = memory::round_up(start, sizeof(Address)); at + sizeof(Address) <= start + size;
         at += sizeof(Address)) {
      const auto word = read_unaligned<Address>(&parameters[at]);
      const bool whole = size == sizeof(Address);
      if (word - kLowestPointer >= kPointerLimit || !(whole || UsedAddresses::may_hold(word))) continue;
      const memory::Allocation* allocation = memory.find(word);
      if (allocation != nullptr && (allocation->contains(word, 1) || (whole && allocation->live)))
        found.push_back({{buffer_of(*allocation), word, at, whole}, allocation});
    }
  }
  return found;
}

/// Decides what a pointer into memory that was freed before the launch is worth. Returns false if nothing.
bool judge_stale(Pointer& pointer, const memory::Allocation& allocation, Kernel& kernel, bool vendors) {
  if (!pointer.buffer->slot) return false;
  // Libraries copy whole structs off the stack, old pointers and all. A word that was once not followed is no pointer.
  pointer.warns = pointer.whole || (!vendors && kernel.use_at(pointer.parameter_offset) != ptx::PointerUse::kUnused);
  if (!pointer.warns && (!vendors || !kernel.idle_words.insert(pointer.parameter_offset).second)) return false;
  auto story = std::make_shared<memory::Allocation>();
  copy_story(*story, allocation);
  pointer.freed = std::move(story);
  return true;
}

}  // namespace

std::vector<uint8_t> parameters_of(const Kernel& kernel, device::Arguments arguments) try {
  return device::pack_arguments(kernel.info, arguments);
} catch (const device::Error&) {
  return {};
}

Suspect mirror_launch(device::Slot& slot, const KernelPtr& kernel, report::LaunchShape shape,
                      std::span<const uint8_t> parameters) {
  device::Platform& platform = slot.call.platform;
  auto operation = std::make_shared<check::Operation>();
  operation->kernel = kernel->info.plain_name;
  shape.number = ++platform.launches;
  operation->launch = shape;
  operation->stack = slot.call.stack();
  operation->node_stack = slot.node_stack;
  const bool vendors = is_vendors(*operation);
  Suspect suspect{.kernel = kernel, .ordinal = slot.graph_launch == 0 ? (*kernel->launches)++ : 0};

  slot.call.hold_memory();
  std::vector<check::Reach> reaches;
  // It only tells launches of one kernel apart, and those differ early on.
  const uint64_t hash =
      stable_hash({reinterpret_cast<const char*>(parameters.data()), std::min<size_t>(parameters.size(), 256)});
  std::vector<Found> found = find_pointers(*kernel, parameters, platform.memory);
  reaches.reserve(found.size());
  suspect.pointers.reserve(found.size());
  for (auto& [pointer, allocation] : found) {
    const bool races_with_free = !allocation->live && device::freed_unordered(*allocation, slot.clock);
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
      suspect.pointers.push_back(std::move(pointer));
  }
  if (parameters.size() == kernel->info.parameter_bytes) {
    static const std::string none;
    tell_observer(slot, device::ForeignLaunch{kernel->id, kernel->info, kernel->image ? kernel->image->origin : none,
                                              parameters});
  }
  suspect.operation = mirror_work(slot, check::Operation::Kind::kKernel, std::move(operation), reaches);
  platform.sink.add_stats({.launches = 1});
  return suspect;
}

std::vector<Canary> set_traps(Visit& visit, const GpuStream& stream, std::span<Suspect> launches,
                              const order::Clock& before) {
  std::vector<Canary> traps;
  bool waited = false;
  for (const Suspect& launch : launches) {
    for (const Pointer& pointer : launch.pointers) {
      const Buffer& buffer = *pointer.buffer;
      if (!pointer.freed || !buffer.holds_slot() || !before.covers(buffer.slot->busy)) continue;
      const OwnCalls own(stream.context.real);
      if (buffer.slot->guarded) {
        if (!std::exchange(waited, true) && !visit.wait_unseen(stream)) return {};
        if (buffer.holds_slot()) visit.mirror.devices.at(buffer.story.device).slots->withdraw(buffer.slot);
        continue;
      }
      const Address first = memory::round_down(pointer.at, sizeof(Address));
      const uint64_t bytes = memory::round_down(buffer.story.base + buffer.story.size - first + 7, sizeof(Address));
      const Canary& trap =
          traps.emplace_back(Canary{pointer.buffer, first, static_cast<uint32_t>(std::min(bytes, kLongestTrap))});
      buffer.slot->busy.join(launch.operation->clock);
      visit.drive([&] { return WG_DRIVER(cuMemsetD8Async)(trap.at, kCanary, trap.bytes, stream.real); });
    }
  }
  return traps;
}

void launch(Visit& visit, CUstream stream, const LaunchRequest& request) {
  const std::optional<GpuStream> found = visit.stream(stream);
  if (!found) {
    if (visit.pass() && visit.mirror.captures != 0) visit.mirror.graphs->note_captured(visit, stream);
    return;
  }
  GpuContext& context = found->context;
  KernelPtr kernel = visit.mirror.kernels->find(request.function, context.device.architecture);
  if (!kernel) {
    if (!visit.pass()) visit.fail();
    return visit.call.platform.sink.skipped("a kernel that the driver would not describe ran unchecked");
  }
  const std::vector<uint8_t> parameters = parameters_of(*kernel, request.arguments);
  device::Slot slot = next_slot(visit.call, found->model);
  const order::Clock before = slot.clock;
  std::vector<Suspect> launches;
  Suspect& suspect = launches.emplace_back(
      mirror_launch(slot, kernel, {0, request.grid, request.block, request.dynamic_shared}, parameters));
  // These events may fire before the kernel ends. Recording them after it excuses more than a GPU does, never less.
  for (const CUlaunchAttribute& attribute : request.attributes) {
    if (attribute.id == kProgrammaticEventAttribute || attribute.id == kCompletionEventAttribute)
      mirror_record(visit, slot, read_unaligned<CUevent>(&attribute.value));
  }
  advance(found->model, slot.clock);

  DeepChecks* deep = visit.mirror.deep_checks.get();
  const std::unique_ptr<DeepRun> run =
      deep != nullptr ? deep->begin(visit, *found, suspect, request, parameters) : nullptr;
  std::vector<Canary> traps = set_traps(visit, *found, launches, before);
  if (context.lost) return;
  if (!pass_timed(visit, *found, {suspect.operation}))
    visit.fail(fmt::format("the launch of `{}`", suspect.operation->kernel));
  const Suspect checked = run ? suspect : Suspect();
  context.watch->follow(visit, *found, std::move(launches), slot.clock, std::move(traps));
  if (run) deep->end(visit, *found, checked, *run);
}

}  // namespace wg::gpu

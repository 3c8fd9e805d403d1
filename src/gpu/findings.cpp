#include "gpu/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/launch_filter.h"
#include "device/model/run.h"
#include "gpu/deep_job.h"
#include "memory/description.h"
#include "support/function_name.h"
#include "support/printable.h"

namespace wg::gpu {
namespace {

using report::Finding;

constexpr size_t kMostListed = 6;

std::string kernel_name(const PendingLaunch& launch) {
  return fmt::format("`{}`", bare_function_name(launch.command->kernel));
}

report::Site launch_site(const PendingLaunch& launch, std::string label) {
  const check::Command& command = *launch.command;
  return {"launch", std::move(label), (command.node_stack ? command.node_stack : command.stack).frames()};
}

void add_launch(Finding& finding, const PendingLaunch& launch, std::string label) {
  finding.sites.push_back(launch_site(launch, std::move(label)));
  if (launch.command->graph_launch != 0 && launch.command->node_stack)
    finding.sites.push_back({"launch", "its graph is launched here", launch.command->stack.frames()});
}

std::string escaped(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    if (std::string_view(".[]{}()\\*+?^$|").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

/// How to get from a launch to a line of its kernel.
std::string next_step(const PendingLaunch& launch) {
  const bool has_ptx = launch.command->stack.framework().compiles_kernels || launch.kernel->definition() != nullptr;
  if (!has_ptx && launch.by_vendor)
    return "this kernel is a library's: check the sizes, strides and indices that the call was given against its "
           "buffers";
  const std::string pattern = shell_word('^' + escaped(check::LaunchFilter::short_name(launch.kernel->info)) + '$');
  if (launch.command->graph_launch != 0)
    return fmt::format("to find the line, check each launch of this kernel in a second run, with `--kernel {}`",
                       pattern);
  const std::string command =
      fmt::format("warpgrind --on gpu --capture launch.wgc --kernel {} --launch-skip {} -- {}", pattern, launch.ordinal,
                  device::run_options().command.empty() ? "PROGRAM" : device::run_options().command);
  return fmt::format(
      "to find the line, {}capture this launch in a second run, which `warpgrind debug` can then open on any machine: "
      "`{}`",
      has_ptx ? "" : "rebuild with PTX (`warpgrind build --ptx -- COMMAND`), and ", command);
}

const Pointer* find_stale(const PendingLaunch& launch) {
  const auto stale = std::ranges::max_element(
      launch.pointers, {}, [](const Pointer& pointer) { return std::pair(pointer.freed != nullptr, pointer.warns); });
  return stale != launch.pointers.end() && stale->freed ? &*stale : nullptr;
}

Finding stale_finding(const PendingLaunch& launch, const Pointer& pointer, std::string_view deed) {
  Finding finding = finding_on(launch, report::Kind::kUseAfterFree);
  finding.message =
      fmt::format("{} {} {} that has been freed", kernel_name(launch), deed, memory::describe(*pointer.freed));
  add_launch(finding, launch, fmt::format("launched here, with the stale pointer in {}", place_of(launch, pointer)));
  memory::add_life_story(finding.sites, *pointer.freed);
  finding.help = "keep the memory alive until the launch has been enqueued";
  return finding;
}

/// The buffers that it was given, those with the least room after their pointers first.
void list_buffers(Finding& finding, const PendingLaunch& launch) {
  const auto room = [](const Pointer* pointer) {
    return static_cast<int64_t>(pointer->buffer->story.base + pointer->buffer->story.size - pointer->at);
  };
  std::vector<const Pointer*> pointers;
  for (const Pointer& pointer : launch.pointers) {
    const auto is_same = [&](const Pointer* other) { return other->buffer == pointer.buffer; };
    if (!pointer.freed && std::ranges::none_of(pointers, is_same)) pointers.push_back(&pointer);
  }
  std::ranges::stable_sort(pointers, {}, room);
  if (pointers.size() > kMostListed) {
    finding.notes.push_back(
        fmt::format("it is given {}, and these are the shortest", counted(pointers.size(), "buffer")));
    pointers.resize(kMostListed);
  }
  for (const Pointer* pointer : pointers) {
    const memory::Allocation& story = pointer->buffer->story;
    const auto offset = static_cast<int64_t>(pointer->at - story.base);
    finding.sites.push_back(
        {"allocation",
         fmt::format("{} points to {}{}", place_of(launch, *pointer),
                     offset == 0 ? "" : fmt::format("byte {} of ", offset), memory::describe(story)),
         story.made.stack()});
  }
}

void send_for(const PendingLaunch* launch, Finding finding) {
  if (launch != nullptr && launch->deep) return launch->deep->unless_explained(std::move(finding));
  device::run_sink().finding(std::move(finding));
}

Finding describe_fault(CUresult result, const PendingLaunch& launch) {
  const bool illegal = result == CUDA_ERROR_ILLEGAL_ADDRESS;
  if (const Pointer* stale = find_stale(launch); illegal && stale != nullptr) {
    Finding finding = stale_finding(launch, *stale, "faults on");
    finding.why =
        "the launch was given a pointer into freed memory. warpgrind had unmapped that, and the launch faulted.";
    return finding;
  }
  Finding finding = finding_on(launch, report::Kind::kApiError);
  add_launch(finding, launch, "launched here");
  std::string deed = fmt::format("ends with {}", name_of(result));
  if (illegal) {
    finding.kind = report::Kind::kOutOfBounds;
    deed = "reads or writes outside its buffers";
    finding.why =
        "each allocation ends at an unmapped range, and the GPU faulted in this launch. It does not say where, so the "
        "buffers shown are those that the launch was given, shortest first.";
    list_buffers(finding, launch);
  } else if (result == CUDA_ERROR_MISALIGNED_ADDRESS) {
    finding.kind = report::Kind::kMisaligned;
    deed = "accesses an address that the size of the access does not divide";
    list_buffers(finding, launch);
  } else if (result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_LAUNCH_FAILED) {
    finding.kind = report::Kind::kAssertion;
    deed = result == CUDA_ERROR_ASSERT ? "fails an assertion" : "stops at a trap, or at another exception";
  }
  finding.message = fmt::format("{} {}", kernel_name(launch), deed);
  return finding;
}

}  // namespace

Finding finding_on(const PendingLaunch& launch, report::Kind kind) {
  return {.kind = kind, .kernel = launch.command->kernel, .launch = launch.command->launch};
}

std::string place_of(const PendingLaunch& launch, const Pointer& pointer) {
  const size_t index = launch.kernel->parameter_at(pointer.parameter_offset);
  if (pointer.whole) return fmt::format("argument {}", index + 1);
  return fmt::format("byte {} of argument {}", pointer.parameter_offset - launch.kernel->info.parameters[index].offset,
                     index + 1);
}

void report_overwrite(std::span<PendingLaunch> launches, const Tenant& tenant, Address at, binary::HostStack noticed) {
  // Several may have been given the buffer, or another of its size that has taken over its slot.
  std::vector<std::pair<PendingLaunch*, Pointer*>> users;
  for (PendingLaunch& launch : launches) {
    const auto pointer =
        std::ranges::find(launch.pointers, tenant.base, [](const Pointer& each) { return each.buffer->story.base; });
    if (pointer != launch.pointers.end()) users.emplace_back(&launch, &*pointer);
  }
  std::ranges::stable_sort(users, {}, [](const auto& user) {
    return std::pair(user.first->kernel->use_at(user.second->parameter_offset) == engine::PointerUse::kRead,
                     user.first->by_vendor);
  });
  const BufferPtr buffer = users.empty() ? buffer_for(tenant) : users.front().second->buffer;
  const memory::Allocation& story = buffer->story;
  const std::string where =
      at < story.base ? "before the start of " + memory::describe(story)
                      : fmt::format("past the end of {}, at byte {}", memory::describe(story), at - story.base);
  if (users.empty()) {
    Finding finding{
        .kind = report::Kind::kOutOfBounds,
        .message = "a kernel has written " + where,
        .why =
            "the canary there has changed. No launch that had the buffer among its arguments did that, so it "
            "was reached through a pointer in memory, or from another buffer."};
    memory::add_life_story(finding.sites, story);
    if (noticed) finding.notes.emplace_back("it was noticed when the buffer was freed, or when the program ended");
    return send_for(launches.size() == 1 ? launches.data() : nullptr, std::move(finding));
  }
  const auto [launch, pointer] = users.front();
  Finding finding =
      pointer->freed ? stale_finding(*launch, *pointer, "writes to") : finding_on(*launch, report::Kind::kOutOfBounds);
  pointer->warns = false;
  if (!pointer->freed) {
    finding.message = fmt::format("{} writes {}", kernel_name(*launch), where);
    add_launch(finding, *launch, fmt::format("launched here, with the buffer in {}", place_of(*launch, *pointer)));
    memory::add_life_story(finding.sites, story);
    finding.why = "the canary there was whole before this launch, and had changed after it.";
    finding.help = next_step(*launch);
  }
  for (size_t other = 1; other < std::min(users.size(), kMostListed); ++other)
    finding.notes.push_back(
        fmt::format("{}, which was given the buffer too, may have done it instead", kernel_name(*users[other].first)));
  for (const auto& user : users) user.first->kernel->is_suspect |= users.size() > 1;
  send_for(launch, std::move(finding));
}

void report_stale_pointers(const PendingLaunch& launch) {
  for (const Pointer& pointer : launch.pointers) {
    if (!pointer.warns) continue;
    Finding finding = stale_finding(launch, pointer, "is given a pointer into");
    finding.severity = report::Severity::kWarning;
    finding.why =
        pointer.buffer->slot->mapped
            ? "the launch did not write there, but this memory could not be unmapped to show a read."
            : "the memory was unmapped, and the launch did not fault. With other inputs it may use the pointer.";
    send_for(&launch, std::move(finding));
  }
}

void report_fault(CUresult result, std::vector<const PendingLaunch*> running, binary::HostStack noticed) {
  // A stale pointer is a reason, and the user's own kernels are likelier than a library's.
  std::ranges::stable_sort(running, {}, [](const PendingLaunch* launch) {
    const Pointer* stale = find_stale(*launch);
    return std::pair(stale == nullptr || !stale->warns, launch->by_vendor);
  });
  Finding finding{.kind = result == CUDA_ERROR_ILLEGAL_ADDRESS ? report::Kind::kOutOfBounds : report::Kind::kApiError,
                  .message = fmt::format("the GPU has failed with {}, while no launch was pending", name_of(result)),
                  .sites = {{"call", "it shows here", noticed.frames()}}};
  if (!running.empty()) finding = describe_fault(result, *running.front());
  if (!running.empty() && finding.help.empty()) finding.help = next_step(*running.front());
  for (size_t other = 1; other < std::min(running.size(), kMostListed); ++other)
    finding.sites.push_back(launch_site(*running[other], kernel_name(*running[other]) + " may be at fault instead"));
  if (running.size() > 1) {
    finding.notes.push_back(fmt::format(
        "the GPU does not say which of {} launches it was; with CUDA_LAUNCH_BLOCKING=1, each is followed by itself",
        running.size()));
  }
  const CheckSet& checks = device::run_options().checks;
  if (finding.kind == report::Kind::kApiError || finding.kind == report::Kind::kAssertion ? checks.api
                                                                                          : checks.memory) {
    const auto checked =
        std::ranges::find_if(running, [](const PendingLaunch* launch) { return launch->deep != nullptr; });
    send_for(checked != running.end() ? *checked : nullptr, std::move(finding));
  }
}

}  // namespace wg::gpu

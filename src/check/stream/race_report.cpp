#include "check/stream/race_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "check/common/launch_findings.h"
#include "memory/description.h"

namespace wg::check {
namespace {

using Kind = Command::Kind;
using StreamKind = StreamLabel::Kind;

const Command& command_of(const RaceSide& side) { return *side.accessor->command; }

bool on_stream(const Command& command, StreamKind kind) { return command.stream && command.stream->kind == kind; }

std::string name_of(const StreamLabel& stream, bool among_devices = false) {
  const std::string device = stream.device == 0 && !among_devices ? "" : fmt::format(" of device {}", stream.device);
  switch (stream.kind) {
    case StreamKind::kLegacy:
      return "the default stream" + device;
    case StreamKind::kPerThread:
      return fmt::format("host thread {}'s default stream{}", stream.number, device);
    case StreamKind::kNonBlocking:
      return fmt::format("non-blocking stream {}{}", stream.number, device);
    default:
      return fmt::format("stream {}{}", stream.number, device);
  }
}

std::string subject_of(const Command& command) {
  switch (command.kind) {
    case Kind::kKernel: {
      // Parameters go; the parentheses of "(anonymous namespace)" are not the last ones.
      const std::string_view name = command.kernel;
      size_t end = name.size();
      for (int depth = 0; name.ends_with(')') && end > 0;) {
        --end;
        depth += static_cast<int>(name[end] == ')') - static_cast<int>(name[end] == '(');
        if (depth == 0) break;
      }
      const size_t begin = name.starts_with("void ") ? 5 : 0;
      return fmt::format("`{}`", name.substr(begin, end - begin));
    }
    case Kind::kRoutine:
      return fmt::format("`{}`", command.call);
    case Kind::kDecision:
      return "a conditional node";
    case Kind::kHostAccess:
      if (*command.call != '\0') return fmt::format("`{}`", command.call);
      return command.stream ? "a host function" : "the host";
    case Kind::kCopy:
      return command.graph_launch != 0 ? "a copy node" : fmt::format("`{}`", command.call);
    case Kind::kFill:
      return command.graph_launch != 0 ? "a memset node" : fmt::format("`{}`", command.call);
    default:
      if (command.kind == Kind::kFree && command.stack.framework().pools_memory) return "the allocator";
      return command.graph_launch != 0 ? "a graph node" : fmt::format("`{}`", command.call);
  }
}

bool on_two_devices(const Command& one, const Command& other) {
  return one.stream && other.stream && one.stream->device != other.stream->device;
}

std::string actor_text(const Command& command, bool among_devices) {
  if (!command.stream) return subject_of(command);
  return fmt::format("{} on {}", subject_of(command), name_of(*command.stream, among_devices));
}

struct Verb {
  const char *role, *present;
};

Verb verb_of(const RaceSide& side) {
  if (command_of(side).kind == Kind::kFree) return {"free", "frees"};
  if (command_of(side).kind == Kind::kAllocate) return {"allocation", "allocates"};
  if (side.accessor->vague) return {"access", "uses"};
  if (side.use == Use::kAtomic) return {"atomic", "updates"};
  return side.use == Use::kRead ? Verb{"read", "reads"} : Verb{"write", "writes"};
}

report::Site access_site(const RaceSide& side, int number, bool among_devices) {
  const Command& command = command_of(side);
  report::Site site{.role = verb_of(side).role};
  site.label = fmt::format("({}) {} by {}", number, site.role, actor_text(command, among_devices));
  if (command.noticed_late) site.label += ", at some time before this call";
  if (side.accessor->stack_of) site.stack = side.accessor->stack_of(side.site);
  if (command.launcher && command.launcher->transfers) site.stack = engine::stack_of(command.launcher->site);
  if (site.stack.empty()) site.stack = (command.node_stack ? command.node_stack : command.stack).frames();
  return site;
}

void add_enqueue_sites(report::Finding& finding, const RaceSide& side, int number) {
  const Command& command = command_of(side);
  // With no place in the kernel, the access is shown at its launch already.
  if (command.kind == Kind::kKernel && side.accessor->stack_of) {
    if (command.launcher && !command.launcher->transfers)
      finding.sites.push_back(launcher_site("launch", fmt::format("({}) is launched", number), *command.launcher));
    const char* how = command.launcher     ? "descends from the launch"
                      : command.node_stack ? "is added to the graph"
                                           : "is launched";
    finding.sites.push_back({.role = "launch",
                             .label = fmt::format("({}) {} here", number, how),
                             .stack = (command.node_stack ? command.node_stack : command.stack).frames()});
  }
  if (command.graph_launch != 0) {
    finding.sites.push_back({.role = "launch",
                             .label = fmt::format("the graph of ({}) is launched here", number),
                             .stack = command.stack.frames()});
  }
}

/// Explains a race by a wait that the program made in vain. Returns whether there is one.
bool blame_wait(report::Finding& finding, const Command& first, const Command& second) {
  const EventWait* wait = second.last_wait.get();
  if (wait == nullptr || (wait->recorded_on && wait->recorded_on != first.stream)) return false;
  finding.sites.push_back({.role = "wait", .label = "this wait does not cover (1)", .stack = wait->stack.frames()});
  if (wait->recorded_on) {
    finding.sites.push_back(
        {.role = "call", .label = "the event was recorded here, before (1)", .stack = wait->recorded_at.frames()});
  }
  finding.why = fmt::format(
      "{} waited for an event that {}. A wait covers only the work that the event held when `cudaStreamWaitEvent` was "
      "called.",
      name_of(*second.stream), wait->recorded_on ? "was last recorded before (1)" : "had not been recorded yet");
  finding.help =
      fmt::format("record the event on {} after (1), and only then call `cudaStreamWaitEvent`", name_of(*first.stream));
  return true;
}

void explain_host_race(report::Finding& finding, const Command& first) {
  finding.why = fmt::format(
      "(1) runs asynchronously, and the host has not waited for {} since it was enqueued. On a GPU, (1) may still be "
      "running, or not have started.",
      name_of(*first.stream));
  finding.help = fmt::format("call `cudaStreamSynchronize` on {}, or `cudaDeviceSynchronize`, between (1) and (2)",
                             name_of(*first.stream));
}

void explain_stream_race(report::Finding& finding, const Command& first, const Command& second) {
  const bool apart = on_two_devices(first, second);
  const std::string first_stream = name_of(*first.stream, apart), second_stream = name_of(*second.stream, apart);
  finding.why = fmt::format(
      "no event makes {} wait for {} after (1), and the host did not wait for (1) before it "
      "enqueued (2). On a GPU they may run in either order, or at once.",
      second_stream, first_stream);
  finding.help = fmt::format("after (1), call `cudaEventRecord` on {}, then `cudaStreamWaitEvent` on {} before (2)",
                             first_stream, second_stream);
  if (apart) {
    finding.notes.emplace_back("streams of different devices never wait for each other by themselves");
  } else if (on_stream(first, StreamKind::kLegacy) || on_stream(second, StreamKind::kLegacy)) {
    finding.notes.emplace_back("a non-blocking stream neither waits for the default stream nor is waited for by it");
    const bool first_strays = on_stream(first, StreamKind::kLegacy);
    finding.help = fmt::format("if ({}) was meant for {}, enqueue it there. Otherwise, {}", first_strays ? 1 : 2,
                               first_strays ? second_stream : first_stream, finding.help);
  } else if (on_stream(first, StreamKind::kPerThread) || on_stream(second, StreamKind::kPerThread)) {
    finding.notes.emplace_back("a per-thread default stream is an ordinary stream: others do not wait for it");
  }
}

/// Puts the fix in the terms of a framework that has its own.
void advise_for_framework(report::Finding& finding, const Command& first, const Command& second) {
  const frameworks::Framework& framework =
      (first.stack.framework().stream_terms.wait.empty() ? second : first).stack.framework();
  const frameworks::StreamTerms& terms = framework.stream_terms;
  if (terms.wait.empty()) return;
  const auto strays = [](const Command& command) {
    return command.stack.framework().is_user() && on_stream(command, StreamKind::kLegacy);
  };
  if (second.kind == Kind::kFree) {
    const std::string_view noun = framework.array_noun.substr(framework.array_noun.find(' ') + 1);
    finding.why = fmt::format(
        "{}'s memory goes back to the stream that allocated it, and nothing makes that stream wait for (1). On "
        "a GPU, the next {} may get the memory while (1) still uses it.",
        framework.array_noun, noun);
    finding.help = fmt::format("call `{}` on the {} with {}, or keep it until {} has waited for (1)", terms.record,
                               noun, name_of(*first.stream), name_of(*second.stream));
  } else {
    finding.help = fmt::format("between (1) and (2), call `{}` on {} with {}", terms.wait, name_of(*second.stream),
                               name_of(*first.stream));
  }
  if (strays(first) || strays(second)) {
    finding.help = fmt::format("if ({}) was meant for the current stream, give it `{}`. Otherwise, {}",
                               strays(first) ? 1 : 2, terms.current_stream, finding.help);
  }
}

void add_advice(report::Finding& finding, const Command& command, memory::Address at) {
  if (std::ranges::any_of(command.indexed, [&](auto operand) { return operand.first <= at && at <= operand.second; })) {
    finding.severity = report::Severity::kWarning;
    finding.notes.push_back(
        fmt::format("`{}` touches only the elements that its index picks, which may be others", command.call));
  }
  const StreamAdvice* advice = command.advice.get();
  if (advice == nullptr) return;
  if (advice->stack) finding.sites.push_back({.role = "call", .label = advice->label, .stack = advice->stack.frames()});
  if (advice->why.empty()) {
    finding.notes.push_back(advice->help);  // it names no cause, so it only adds to the usual explanation
  } else {
    finding.why = advice->why;
    finding.help = advice->help;
  }
}

void explain_flag(report::Finding& finding, FlagFault fault) {
  if (fault == FlagFault::kNoSystemRelease) {
    finding.why =
        "a flag passes between them, but no release or fence of system scope lies between the write and the flag, so "
        "the write may reach the other device after the flag. `__threadfence()` and device scope reach only one "
        "device.";
    finding.help =
        "call `__threadfence_system()` before setting the flag and after reading it, or use a release and an acquire "
        "of `cuda::thread_scope_system`";
  } else if (fault == FlagFault::kNoSystemAcquire) {
    finding.why =
        "the write is released by a flag, but no acquire or fence of system scope lies between the reading of that "
        "flag "
        "and this read, so it may find an old value. `__threadfence()` and device scope reach only one device.";
    finding.help =
        "call `__threadfence_system()` after reading the flag, or read it with an acquire of "
        "`cuda::thread_scope_system`";
  } else if (fault == FlagFault::kNarrowFlag) {
    finding.why =
        "they are on different devices, and at least one has only device scope, so they are not atomic with respect to "
        "each other.";
    finding.help = "give both system scope, as `atomicAdd_system` and `cuda::thread_scope_system` do";
  } else if (fault == FlagFault::kLostSignal) {
    finding.why =
        "one device resets a flag that the other may have raised already. The signal is then lost, and whoever waits "
        "for it waits for ever.";
    finding.help =
        "never reset the flag, and wait for a value that grows with each round; or reset it before the signal that "
        "lets the other device raise it";
  } else if (fault == FlagFault::kUnfenced) {
    finding.why =
        "a flag passes between them, but the kernel that sets it runs no fence between this write and the flag, so the "
        "write may arrive after the flag.";
    finding.help = "call `__threadfence_system()` between writing the data and setting the flag";
  } else if (fault == FlagFault::kOtherFlag) {
    finding.why =
        "flags pass between them, but none that one kernel sets after its access is read by the other before its own.";
    finding.help =
        "wait for the flag, and the value, that follows this very access. If a buffer is used again in the next round, "
        "the reader must also tell the writer when it has finished";
  } else if (fault == FlagFault::kOtherLane) {
    finding.why =
        "a flag passes between them, but one lane of a warp made the write and another set the flag, with no barrier "
        "in between. Lanes need not run in step, so the flag may come first.";
    finding.help = "call `__syncwarp()` after the write, before the fence or release that goes with the flag";
  } else if (fault == FlagFault::kAfterSetting) {
    finding.why =
        "a flag passes between them, but it covers only what the kernel did before it set the flag. No flag follows "
        "this access, in its own warp or after a barrier.";
    finding.help =
        "set the flag only when every thread has made this access: after a `__syncthreads()`, and in the last block to "
        "finish";
  } else {
    finding.why =
        "a flag passes between them, but it covers only what the kernel does after it has read the flag. This warp had "
        "not read it yet, nor passed a barrier with a warp that had.";
    finding.help =
        "wait for the flag before this access; if one thread waits for its block, call `__syncthreads()` next";
  }
}

void explain_early_start(report::Finding& finding, bool tolerated) {
  finding.why =
      "(1) lets its dependents start early, and (2) is a programmatic dependent launch, so on a GPU they may overlap. "
      "This warp had not waited for (1) yet, nor passed a barrier with a warp that had.";
  finding.help = "call `cudaGridDependencySynchronize()` (`griddepcontrol.wait`) before this access";
  if (!tolerated) return;
  finding.severity = report::Severity::kWarning;
  finding.notes.emplace_back(
      "(2) waits for a programmatic event, which may fire before (1) ends; an H200 was seen to wait for the end");
}

void explain(report::Finding& finding, const StreamRace& race, const Command& first, const Command& second) {
  if (race.flag_fault != FlagFault::kNone) {
    explain_flag(finding, race.flag_fault);
    if (race.tolerated) finding.severity = report::Severity::kWarning;
  } else if (race.starts_early) {
    explain_early_start(finding, race.tolerated);
  } else if (!first.stream) {
    finding.why = "the host did not wait for (2), and (2) does not wait for the host.";
  } else if (!second.stream) {
    explain_host_race(finding, first);
  } else if (first.graph_launch != 0 && first.graph_launch == second.graph_launch) {
    finding.why = "both are nodes of one graph, and no path of dependencies leads from one to the other.";
    finding.help = "make one node depend on the other; in a capture, join their streams with an event";
  } else if (!blame_wait(finding, first, second)) {
    explain_stream_race(finding, first, second);
    advise_for_framework(finding, first, second);
  }
  if (first.stream && second.stream && first.thread != second.thread && first.thread != 0 && second.thread != 0)
    finding.notes.push_back(
        fmt::format("host thread {} enqueued (1), and host thread {} enqueued (2)", first.thread, second.thread));
  add_advice(finding, first, race.at);
  // The advice of a transfer by the host says how to wait for it.
  if (second.stream) add_advice(finding, second, race.at);
  if (!first.returns_early) return;
  finding.notes.push_back(fmt::format("`{}` may return before {}", first.call,
                                      first.kind == Kind::kFill ? "the memory is set" : "the bytes reach the device"));
}

}  // namespace

report::Finding describe(const StreamRace& race) {
  const bool in_order = command_of(race.one).sequence < command_of(race.other).sequence;
  const RaceSide &early = in_order ? race.one : race.other, &late = in_order ? race.other : race.one;
  const Command &first = command_of(early), &second = command_of(late);

  report::Finding finding{.kind = report::Kind::kStreamRace};
  if (first.tolerated) finding.severity = report::Severity::kWarning;
  const bool apart = on_two_devices(first, second);
  finding.message = fmt::format("{} {} memory that {} {}, with nothing to order them", actor_text(second, apart),
                                verb_of(late).present, actor_text(first, apart), verb_of(early).present);
  const Command& kernel = second.kind == Kind::kKernel ? second : first;
  finding.kernel = kernel.kernel;
  finding.launch = kernel.launch;
  finding.sites = {access_site(late, 2, apart), access_site(early, 1, apart)};
  add_enqueue_sites(finding, late, 2);
  add_enqueue_sites(finding, early, 1);
  explain(finding, race, first, second);
  if (const char* doubt = late.accessor->doubt != nullptr ? late.accessor->doubt : early.accessor->doubt) {
    finding.severity = report::Severity::kWarning;
    finding.notes.emplace_back(doubt);
  }
  if (race.allocation == nullptr) return finding;

  finding.notes.insert(finding.notes.begin(),
                       fmt::format("they meet {} byte {} of {}", second.noticed_late ? "at or after" : "at",
                                   race.at - race.allocation->base, memory::describe(*race.allocation)));
  if (first.kind != Kind::kAllocate) {
    // Whether it has been freed by now is chance, so only its making is accesses.
    memory::add_life_story(finding.sites, *race.allocation);
    if (!race.allocation->live && finding.sites.back().role == "free") finding.sites.pop_back();
  }
  return finding;
}

}  // namespace wg::check

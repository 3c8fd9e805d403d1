#include "check/race/race_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/race/barrier_place.h"

namespace wg::check {
namespace {

using engine::Agent;
using engine::Use;
using Reason = Race::Reason;

std::string subject_of(const Race::Side& side, const char* thread) {
  return std::string(side.agent == Agent::kThread ? thread : engine::info_of(side.agent).name);
}

const char* verb_of(const Race::Side& side) {
  return side.use == Use::kRead ? "reads" : side.use == Use::kWrite ? "writes" : "atomically updates";
}

std::string name_of_place(const Race& race) {
  if (race.allocation != nullptr) return fmt::format("byte {} of {}", race.offset, describe(*race.allocation));
  return race.variable != nullptr ? fmt::format("byte {} of `{}`", race.offset, race.variable->name) : "shared memory";
}

report::Site site_of(const LaunchFindings& findings, const Race& race, const Race::Side& side, int number) {
  const std::string size = &side == &race.later && race.bytes != 0 ? fmt::format("{}-byte ", race.bytes) : "";
  const bool asynchronous = side.agent != Agent::kThread;
  const std::string what =
      fmt::format("({}) {}{}{}", number, asynchronous ? "asynchronous " : "", size, name_of(side.use));
  report::Site site = thread_site(side.other_grid != nullptr ? *side.other_grid : findings.spec(), name_of(side.use),
                                  side.where, asynchronous ? what + " issued" : what);
  if (side.other_grid != nullptr && site.thread) site.label += fmt::format(", in launch {}", side.other_grid->number);
  // The record keeps an operation's mbarrier or warpgroup, not its thread.
  if (&side == &race.earlier && engine::info_of(side.agent).completion >= engine::Completion::kWarpgroupGroups) {
    site.label = what;
    site.thread.reset();
  }
  return site;
}

const char* what_is_missing(Reason reason) {
  if (reason == Reason::kUnfencedRefill || reason == Reason::kNoProxyFence) return "no proxy fence between them";
  if (reason == Reason::kStaleCache || reason == Reason::kCacheAfterAcquire) return "a read-only cache between them";
  return "nothing to order them";
}

void explain_in_flight(Agent agent, const std::string& first, const std::string& second, report::Finding& finding) {
  finding.why =
      fmt::format("{} owns the memory until a wait covers it, and no such wait is ordered before {}.", first, second);
  finding.help = engine::info_of(agent).how_to_wait;
}

void explain(const Race& race, const std::string& first, const std::string& second, report::Finding& finding) {
  const auto insert = [&](bool whole_block) {
    if (race.frame == nullptr || race.later.agent != Agent::kThread) return;
    const bool reversed = race.reversed && whole_block;
    const BarrierPlace place = place_barrier(*race.frame, (reversed ? race.later : race.earlier).where.site,
                                             (reversed ? race.earlier : race.later).where.site,
                                             whole_block      ? Meeting::kBlock
                                             : race.converged ? Meeting::kWarp
                                                              : Meeting::kPartOfWarp);
    if (place.comes_round) {
      finding.help += fmt::format(". They repeat, so do the same between {} and the next {}", second, first);
    } else if (!place.before.empty()) {
      finding.insertion = {place.before, whole_block ? "__syncthreads();" : "__syncwarp();"};
    }
  };
  switch (race.reason) {
    case Reason::kLockstep:
    case Reason::kOtherLane:
      finding.why =
          "the threads are lanes of one warp, and no __syncwarp() or barrier lies between (1) and (2). From sm_70 on, "
          "a warp need not run in lockstep, and a shuffle or vote does not order memory.";
      finding.help = fmt::format("call __syncwarp() between {} and {}", first, second);
      insert(false);
      break;
    case Reason::kReadInStep:
      finding.why =
          "the threads are lanes of one warp, which load the word together straight after a barrier. A GPU keeps them "
          "in step there, but the manual does not promise it. With a second warp, the race would be real.";
      finding.help = fmt::format("call __syncthreads() between {} and {}", first, second);
      insert(true);
      break;
    case Reason::kLostUpdate:
      finding.why = "several lanes read the word and then write it, so all but one of their updates are lost.";
      finding.help = "update it with an atomic, such as atomicAdd";
      break;
    case Reason::kVolatileFlag:
      finding.why =
          "no barrier lies between (1) and (2). If a volatile flag is meant to order them, it lacks its fences.";
      finding.help = "call __threadfence_block() before the flag is set and after it is seen, or use a barrier";
      break;
    case Reason::kSampled:
      finding.why = "the read may come before or after the update, and the value is used without being tested.";
      finding.help = "if either value will do, say so with a relaxed load of a cuda::atomic_ref";
      break;
    case Reason::kStaleCache:
    case Reason::kCacheAfterAcquire:
      finding.why = fmt::format(
          "{} goes through the read-only cache, which need not show what its own launch has written. That is how __ldg "
          "and textures read, and how a `const __restrict__` pointer may.",
          second);
      finding.help = "read what the kernel itself writes through a plain pointer";
      break;
    case Reason::kBeforeCopy:
      finding.why = fmt::format("{} reads memory that only {} fills, and has not waited for that copy.", first, second);
      finding.help = engine::info_of(race.later.agent).how_to_wait;
      break;
    case Reason::kOtherWarp:
      finding.why =
          "the block passed no barrier between (1) and (2), and no release/acquire pair links the two threads. On a "
          "GPU, either may come first.";
      finding.notes.emplace_back("the threads are in different warps, so __syncwarp() would not be enough");
      finding.help = race.later.agent == Agent::kThread
                         ? fmt::format("make the whole block finish {} before any thread starts {}", first, second)
                         : fmt::format(
                               "if {0} is meant to come first, release the memory after it and issue {1} only after "
                               "waiting for that. If not, wait for {1} before {0}",
                               first, second);
      insert(true);
      break;
    case Reason::kOtherBlock:
      finding.why =
          "the threads are in different blocks, which a GPU may run in any order, and this kernel has nothing that "
          "orders blocks.";
      finding.help = "use an atomic, write to a second buffer, or split the kernel into two launches";
      break;
    case Reason::kNoRelease:
      finding.why = fmt::format(
          "the threads are in different blocks, and no release after {} is acquired before {}. An atomic or a volatile "
          "flag by itself "
          "orders nothing but its own word.",
          first, second);
      finding.notes.emplace_back(
          "a flag or lock guards data only with __threadfence() both before it is set and after it is seen; "
          "__threadfence_block() does not reach other blocks");
      break;
    case Reason::kLastBlock:
    case Reason::kNoAcquire:
      finding.why = fmt::format(
          "a flag was released after {} and read before {}, but the read is relaxed, and no fence of a wide enough "
          "scope follows it.",
          first, second);
      finding.help = "call __threadfence() after reading the flag, or read it with acquire semantics";
      break;
    case Reason::kParent:
      finding.why = fmt::format(
          "{1} is in a grid that the grid of {0} has launched. A child comes after only what the launching thread has "
          "done or seen by then, and it may run at any time from the launch on.",
          first, second);
      finding.help = fmt::format(
          "if {0} is meant to come first, finish it before the launch, with __syncthreads() between them if it is "
          "another thread's; or launch into cudaStreamTailLaunch. If {1} is, move {0} to a kernel in that stream",
          first, second);
      break;
    case Reason::kOtherGrid:
      finding.why =
          "they are in two grids that descend from one launch, and no stream, event or tail launch makes one wait for "
          "the other. Each block has a default stream of its own.";
      finding.help =
          "launch both into one stream, join their streams with an event, or launch the later into "
          "cudaStreamTailLaunch";
      break;
    case Reason::kNarrowScope:
      finding.why = fmt::format(
          "both accesses are atomic, but one is atomic only within its {}, and the other thread is outside it.",
          std::min(race.earlier.scope, race.later.scope) == engine::Scope::kBlock ? "block" : "cluster");
      finding.help = "use device scope for both, such as atomicAdd in place of atomicAdd_block";
      break;
    case Reason::kUnorderedSum:
      finding.why =
          "both are floating-point atomic additions, so neither is lost. But each is rounded, and on a GPU either may "
          "come first, so the sum can differ from run to run. --deterministic reports that.";
      finding.help =
          "take turns, with a release after one addition and an acquire before the next; or write partial sums, and "
          "add them up in a fixed order";
      break;
    case Reason::kInFlight:
      explain_in_flight(race.earlier.agent, first, second, finding);
      break;
    case Reason::kUnfencedRefill:
    case Reason::kNoProxyFence:
      finding.why = fmt::format(
          "{} is ordered before {}, but {} goes through the async proxy, and no proxy fence lies between them.", first,
          second, second);
      finding.help = fmt::format(
          "run fence.proxy.async after the {}, in the {} thread before its barrier or in the issuing thread after it",
          name_of(race.earlier.use), race.earlier.use == Use::kRead ? "reading" : "writing");
      break;
  }
}

}  // namespace

report::Finding describe_race(const LaunchFindings& findings, const Race& race) {
  // Which side leads must not depend on which came first in this run.
  const auto rank = [](const Race::Side& side) { return std::pair(side.use == Use::kRead, side.where.site); };
  const bool later_leads = rank(race.later) >= rank(race.earlier);
  const Race::Side& lead = later_leads ? race.later : race.earlier;
  const Race::Side& other = later_leads ? race.earlier : race.later;
  const bool two_threads = lead.agent == Agent::kThread && other.agent == Agent::kThread;
  report::Finding finding{
      .kind = report::Kind::kDataRace,
      .severity = race.warns() ? report::Severity::kWarning : report::Severity::kError,
      .message = fmt::format("{} {} {} and {} {} it, with {}", subject_of(lead, "one thread"), verb_of(lead),
                             name_of_place(race), subject_of(other, two_threads ? "another" : "a thread"),
                             verb_of(other), what_is_missing(race.reason)),
      .sites = {site_of(findings, race, lead, 2), site_of(findings, race, other, 1)}};
  const bool lead_is_second = later_leads != (race.reversed && race.reason == Reason::kOtherWarp);
  explain(race, lead_is_second ? "(1)" : "(2)", lead_is_second ? "(2)" : "(1)", finding);
  if (race.earlier.is_volatile && race.later.is_volatile)
    finding.notes.emplace_back(
        "volatile keeps an access in the code, but neither orders it nor makes an update atomic");
  if (race.variable != nullptr)
    finding.notes.push_back(fmt::format("`{}` is {} bytes of shared memory", race.variable->name, race.variable->size));
  if (const engine::LaunchSpec* grid = race.earlier.other_grid;
      grid != nullptr && grid->launcher && !grid->launcher->transfers)
    finding.sites.push_back(launcher_site("call", fmt::format("launch {} is made", grid->number), *grid->launcher));
  if (race.allocation != nullptr) add_life_story(finding.sites, *race.allocation);
  return finding;
}

void report_early_exit(LaunchFindings& findings, engine::Where access, Use use, engine::Where exit) {
  findings.add({report::Kind::kDataRace, 0, access.site}, access, 1, [&] {
    return report::Finding{
        .message =
            "an access between two blocks of a cluster uses the shared memory of one, and nothing keeps that block "
            "from exiting first",
        .sites = {findings.site(name_of(use), access, name_of(use)),
                  findings.site("exit", exit, "the block's last exit,")},
        .help = "end the kernel with a cluster barrier, so that no block exits while its shared memory is in use"};
  });
}

void report_abandoned_store(LaunchFindings& findings, engine::Where store, engine::Where exit) {
  findings.add({report::Kind::kDataRace, 0, store.site}, store, 1, [&] {
    // DeepGEMM leaves its last tile so.
    return report::Finding{
        .severity = report::Severity::kWarning,
        .message = "a block exits while a bulk copy may still be reading its shared memory",
        .sites = {findings.site("read", store, "copy issued"), findings.site("exit", exit, "the block's last exit,")},
        .help = "commit the copy, and wait for it with cp.async.bulk.wait_group.read before the block exits"};
  });
}

void report_race(LaunchFindings& findings, const Race& race) {
  const auto [low, high] = std::minmax(race.earlier.where.site, race.later.where.site);
  // Warnings stay apart, so that no error is folded into one.
  const uint64_t object =
      race.allocation != nullptr ? object_key(*race.allocation) : reinterpret_cast<uintptr_t>(race.variable);
  findings.add(
      {report::Kind::kDataRace, race.warns() ? object ^ uint64_t{1} << 63 : object, low, high}, race.later.where,
      race.count, [&] { return describe_race(findings, race); }, static_cast<int>(race.reason));
}

}  // namespace wg::check

#include "check/race/race_report.h"

#include <fmt/core.h>

#include <algorithm>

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
  report::Site site = findings.site(name_of(side.use), side.where, asynchronous ? what + " issued" : what);
  // The record keeps an operation's mbarrier or warpgroup, not its thread.
  if (&side == &race.earlier && engine::info_of(side.agent).completion >= engine::Completion::kWarpgroupGroups) {
    site.label = what;
    site.thread.reset();
  }
  return site;
}

void explain_in_flight(Agent agent, const std::string& first, const std::string& second, report::Finding& finding) {
  finding.why =
      fmt::format("{} owns the memory until a wait covers it, and no such wait is ordered before {}.", first, second);
  finding.help = engine::info_of(agent).how_to_wait;
}

void explain(const Race& race, const std::string& first, const std::string& second, report::Finding& finding) {
  const auto insert = [&](const char* code) {
    const bool apart = race.earlier.where.site != race.later.where.site;
    if (race.converged && apart && race.later.agent == Agent::kThread)
      finding.insertion = {engine::stack_of((race.reversed ? race.earlier : race.later).where.site), code};
  };
  switch (race.reason) {
    case Reason::kOtherLane:
      finding.why =
          "the threads are lanes of one warp, and no __syncwarp() or barrier lies between (1) and (2). From sm_70 on, "
          "a warp need not run in lockstep, and a shuffle or vote does not order memory.";
      finding.help = fmt::format("call __syncwarp() between {} and {}", first, second);
      insert("__syncwarp();");
      break;
    case Reason::kOtherWarp:
      finding.why =
          "the block passed no barrier between (1) and (2), and no release/acquire pair links the two threads. On a "
          "GPU, either may come first.";
      finding.notes.emplace_back("the threads are in different warps, so __syncwarp() would not be enough");
      finding.help = race.later.agent == Agent::kThread
                         ? fmt::format("make the whole block finish {} before any thread starts {}", first, second)
                         : fmt::format("release the memory only after {}, and issue {} only after waiting for that",
                                       first, second);
      insert("__syncthreads();");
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
    case Reason::kNoAcquire:
      finding.why = fmt::format(
          "a flag was released after {} and read before {}, but the read is relaxed, and no fence of a wide enough "
          "scope follows it.",
          first, second);
      finding.help = "call __threadfence() after reading the flag, or read it with acquire semantics";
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
  const bool refill = race.reason == Reason::kUnfencedRefill;
  report::Finding finding{
      .kind = report::Kind::kDataRace,
      .severity = refill ? report::Severity::kWarning : report::Severity::kError,
      .message = fmt::format(
          "{} {} {} and {} {} it, with {}", subject_of(lead, "one thread"), verb_of(lead), name_of_place(race),
          subject_of(other, two_threads ? "another" : "a thread"), verb_of(other),
          refill || race.reason == Reason::kNoProxyFence ? "no proxy fence between them" : "nothing to order them"),
      .sites = {site_of(findings, race, lead, 2), site_of(findings, race, other, 1)}};
  const bool lead_is_second = later_leads != (race.reversed && race.reason == Reason::kOtherWarp);
  explain(race, lead_is_second ? "(1)" : "(2)", lead_is_second ? "(2)" : "(1)", finding);
  if (race.variable != nullptr)
    finding.notes.push_back(fmt::format("`{}` is {} bytes of shared memory", race.variable->name, race.variable->size));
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
  const bool warns = race.reason == Reason::kUnfencedRefill;
  const uint64_t object = warns                        ? 0
                          : race.allocation != nullptr ? object_key(*race.allocation)
                                                       : reinterpret_cast<uintptr_t>(race.variable);
  findings.add(
      {report::Kind::kDataRace, object, low, high, warns ? 1U : 0U}, race.later.where, race.count,
      [&] { return describe_race(findings, race); }, static_cast<int>(race.reason));
}

}  // namespace wg::check

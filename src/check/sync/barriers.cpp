// The sync check: misused barriers, and deadlocks. The engine finds both, since it cannot go on without doing so.
#include <fmt/core.h>

#include <algorithm>

#include "check/common/checked_launch.h"
#include "check/common/write_log.h"
#include "check/sync/misuse.h"
#include "support/dim3_text.h"

namespace wg::check {
namespace {

constexpr size_t kMostWaitersShown = 6;

void report_deadlock(LaunchFindings& findings, const engine::Deadlock& deadlock, int devices) {
  struct Group {
    const engine::Waiter* first;
    uint64_t threads;
  };
  std::vector<const engine::Waiter*> waiters;
  waiters.reserve(deadlock.waiters.size());
  for (const engine::Waiter& waiter : deadlock.waiters) waiters.push_back(&waiter);
  std::ranges::sort(waiters, {}, [](const engine::Waiter* w) { return std::pair(w->where.block, w->where.thread); });
  std::vector<Group> groups;
  uint64_t threads = 0;
  for (const engine::Waiter* waiter : waiters) {
    auto group = std::ranges::find(groups, waiter->where.site, [](const Group& g) { return g.first->where.site; });
    if (group == groups.end()) group = groups.insert(group, {waiter, 0});
    group->threads += engine::lane_count(waiter->lanes);
    threads += engine::lane_count(waiter->lanes);
  }
  if (groups.empty()) return;
  findings.add({report::Kind::kDeadlock}, groups.front().first->where, 1, [&] {
    report::Finding finding{
        .message = fmt::format("the kernel can never finish: {} for ever",
                               threads == 1 ? "its last thread waits" : fmt::format("{} threads wait", threads)),
        .why =
            "every thread that is left is blocked, or loops without changing anything, and neither other work nor the "
            "host can release it."};
    for (const Group& group : std::span(groups).first(std::min(groups.size(), kMostWaitersShown))) {
      const report::Thread thread = findings.thread_at(group.first->where);
      const std::string others = group.threads == 1 ? "waits" : fmt::format("and {} more wait", group.threads - 1);
      finding.sites.push_back({"wait",
                               fmt::format("thread {} of block {} {} {}", position_text(thread.thread),
                                           position_text(thread.block), others, group.first->waits_for),
                               engine::stack_of(group.first->where.site), thread});
    }
    for (const Group& group : groups) {
      const engine::Waiter& waiter = *group.first;
      const std::optional<Writer> writer =
          waiter.polled != nullptr ? last_writer(*waiter.polled, waiter.polled_offset) : std::nullopt;
      if (!writer) continue;
      writer->add_sites(finding.sites, "the word that it waits on");
      break;
    }
    if (groups.size() > kMostWaitersShown)
      finding.notes.push_back(fmt::format("threads wait at {} more places", groups.size() - kMostWaitersShown));
    if (devices > 1) finding.notes.push_back(fmt::format("the kernel runs on device {}", findings.spec().gpu->ordinal));
    if (deadlock.unstarted_blocks != 0) {
      finding.notes.push_back(
          fmt::format("this GPU holds {} of the blocks at once, so the other {} cannot start until one of these ends",
                      deadlock.resident_blocks, deadlock.unstarted_blocks));
    }
    return finding;
  });
}

class BarrierCheck final : public engine::LaunchObserver {
 public:
  explicit BarrierCheck(CheckedLaunch& launch) : launch_(launch) {}

 private:
  void on_misuse(const engine::Misuse& misuse) override {
    const bool wanted = misuse.kind == engine::Misuse::Kind::kInFlight ? launch_.checks.race : launch_.checks.sync;
    if (wanted) report_misuse(launch_.findings, misuse);
  }

  // A launch that is ended for a deadlock always says why, whichever checks are on.
  void on_deadlock(const engine::Deadlock& deadlock) override {
    report_deadlock(launch_.findings, deadlock, launch_.process.options.devices);
  }

  CheckedLaunch& launch_;
};

}  // namespace

LaunchCheck observe_barriers(CheckedLaunch& launch) { return std::make_unique<BarrierCheck>(launch); }

}  // namespace wg::check

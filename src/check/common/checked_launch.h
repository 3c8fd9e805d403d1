// What the checks of one launch share, and what a check is made of.
#pragma once

#include <memory>
#include <vector>

#include "check/common/intent.h"
#include "check/common/launch_findings.h"
#include "engine/simt/observer.h"
#include "memory/address_space.h"
#include "support/attachments.h"
#include "support/run_options.h"

namespace wg::check {

/// What outlives launches.
struct CheckedProcess {
  RunOptions options;
  memory::AddressSpace& memory;
  report::Sink& sink;
  Attachments<CheckedProcess> attached;  // a check adds its own when it is set up
};

/// It is the first of the launch's observers, and sends the findings that the others have added.
class CheckedLaunch final : public engine::LaunchObserver {
 public:
  /// With no `checks` it reports nothing but assertions and deadlocks, and only keeps the shadows true.
  CheckedLaunch(CheckedProcess& process, const engine::LaunchSpec& spec, LaunchHooks hooks, CheckSet checks,
                report::Sink& sink);

  /// Whether --sample-blocks includes the block. The sample is spread evenly, from the first cluster to the last.
  bool samples(const engine::Block& block) const;
  const engine::LaunchSpec& spec() const { return findings.spec(); }
  const Intent& intent() const { return hooks.intent ? *hooks.intent : kNoIntent; }

  CheckedProcess& process;
  const CheckSet checks;
  const LaunchHooks hooks;
  report::Sink& sink;
  LaunchFindings findings;
  /// What other orders of the launch have shown. They are sent if it ends well and shows nothing itself.
  std::vector<report::Finding> in_other_orders;

 private:
  bool samples_cluster(uint64_t cluster) const;
  void on_start(engine::Grid& grid) override;
  void on_pause() override;
  void on_end(engine::Outcome outcome) override;

  uint64_t clusters_, sampled_clusters_;
};

/// A check's observer for one launch. Null where the check is off.
using LaunchCheck = std::unique_ptr<engine::LaunchObserver>;

/// The launch's part of a check that watches threads. It gives each worker a `PerWorker(shared)`.
template <class PerWorker, class Shared = CheckedLaunch>
class WorkerObservers : public engine::LaunchObserver {
 public:
  explicit WorkerObservers(Shared& shared) : shared_(shared) {}

  engine::Observer* add_worker() override { return workers.emplace_back(std::make_unique<PerWorker>(shared_)).get(); }

  std::vector<std::unique_ptr<PerWorker>> workers;

 private:
  Shared& shared_;
};

}  // namespace wg::check

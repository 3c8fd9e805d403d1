#include "check/other_orders.h"

#include <fmt/core.h>

#include <stdexcept>

#include "check/init/undo_log.h"
#include "check/table.h"
#include "engine/launch.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

constexpr uint64_t kTrials = 3;
constexpr size_t kGridsOfAKernel = 4;
constexpr uint64_t kTrialOperations = 1 << 17;

class TrialSink final : public report::Sink {
 public:
  std::vector<report::Finding> errors;

 private:
  void finding(report::Finding finding) override {
    if (finding.severity == report::Severity::kError) errors.push_back(std::move(finding));
  }
  // The real run says all else.
  void gap(report::Gap /*gap*/) override {}
  void note(std::string /*text*/) override {}
  void add_stats(const report::Stats& /*delta*/) override {}
  void progress(const std::string& /*kernel*/, uint64_t /*blocks_done*/, uint64_t /*blocks*/) override {}
};

/// The first of a trial's observers. It ends the trial by throwing, before the access is made.
class TrialGuard final : public engine::LaunchObserver, engine::Observer {
 public:
  TrialGuard() : Observer(engine::EventMask{engine::Event::kAfterAssertion}.with_contended_accesses()) {}

  UndoLog undo;

 private:
  Observer* add_worker() override { return this; }

  void on_access(engine::Context& context, const engine::Access& access) override {
    const bool global = access.op.space == ptx::Space::kGlobal;
    const bool is_seen_outside = global && (access.allocation->host_visible() || access.allocation->shared);
    if (context.worker->operations > kTrialOperations || is_seen_outside) throw std::runtime_error("the trial is over");
    if (global && access.op.use != engine::Use::kRead) undo.save(access);
  }
};

std::vector<report::Finding> run_trial(CheckedProcess& process, const engine::LaunchSpec& spec, uint64_t seed) {
  const CheckSet& wanted = process.options.checks;
  CheckSet checks = CheckSet::none();
  checks.memory = wanted.memory;
  checks.race = wanted.race;
  checks.sync = wanted.sync;
  TrialSink sink;
  const auto guard = std::make_shared<TrialGuard>();
  engine::LaunchObservers observers = observers_for(std::make_shared<CheckedLaunch>(
      process, spec, LaunchHooks{.intent = std::make_shared<Intent>(Intent{.is_trial = true})}, checks, sink));
  observers.insert(observers.begin(), guard);
  const memory::AddressSpace::Hold hold(process.memory);
  engine::Engine engine(process.memory, sink, 1, seed);
  engine::Launch launch(engine, spec, std::move(observers));
  engine::Launch::State state = launch.run();
  while (state == engine::Launch::State::kRunning && launch.work() < kTrialOperations * engine::kWarpSize)
    state = launch.run();
  if (state == engine::Launch::State::kRunning) state = launch.run();  // which tells whether it has stalled
  state == engine::Launch::State::kStalled ? launch.declare_deadlock() : launch.abandon();
  guard->undo.restore();
  return std::move(sink.errors);
}

}  // namespace

std::vector<report::Finding> OtherOrders::try_launch(CheckedProcess& process, const engine::LaunchSpec& spec) {
  const RunOptions& options = process.options;
  const engine::Program& program = spec.kernel->program();
  const uint64_t threads = spec.grid.volume() * spec.block.volume();
  if (!options.tries_other_orders || !(options.checks.race || options.checks.sync) || !program.polls() ||
      program.effects.has(engine::effect::kHeap) || (spec.grid.volume() == 1 && threads <= engine::kWarpSize))
    return {};
  std::set<uint64_t>& grids = tried_[spec.kernel->info().name];
  if (grids.size() == kGridsOfAKernel || !grids.insert(threads).second) return {};
  for (uint64_t seed = options.seed + 1; seed <= options.seed + kTrials; ++seed) {
    std::vector<report::Finding> errors = run_trial(process, spec, seed);
    for (report::Finding& error : errors) {
      error.notes.push_back(fmt::format(
          "this shows only in another order of the kernel's warps and blocks; `--seed {} --jobs 1` runs in that order",
          seed));
    }
    if (!errors.empty()) return errors;
  }
  return {};
}

}  // namespace wg::check

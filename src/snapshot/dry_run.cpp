#include "snapshot/dry_run.h"

#include <atomic>
#include <mutex>

#include "engine/observer.h"
#include "snapshot/stage.h"

namespace wg::snapshot {
namespace {

using engine::Fault;

class DryRunSink final : public report::Sink {
 public:
  void finding(report::Finding finding) override {
    const std::scoped_lock lock(mutex_);
    result.findings.push_back(std::move(finding));
  }
  void gap(report::Gap gap) override {
    const std::scoped_lock lock(mutex_);
    result.gaps.push_back(std::move(gap));
  }
  void note(std::string /*text*/) override {}
  void add_stats(const report::Stats& delta) override { result.thread_instructions += delta.thread_instructions; }
  void progress(const std::string& /*kernel*/, uint64_t /*blocks_done*/, uint64_t /*blocks*/) override {}

  DryRun result;

 private:
  std::mutex mutex_;
};

/// Stands in front of the checks, and notes the faults that may be the snapshot's own.
class StrayWatch final : public engine::LaunchObserver {
 public:
  StrayWatch(std::unique_ptr<LaunchObserver> checks, std::atomic<bool>& strayed)
      : checks_(std::move(checks)), strayed_(strayed) {}

  bool on_fault(const Fault& fault) override {
    const bool nowhere = fault.kind == Fault::Kind::kOutside && fault.allocation == nullptr && !fault.object;
    if (nowhere || fault.kind == Fault::Kind::kBadTensorMap || fault.kind == Fault::Kind::kBadCall) strayed_ = true;
    return checks_->on_fault(fault);
  }
  void on_bad_free(const engine::BadFree& free) override {
    if (free.allocation == nullptr) strayed_ = true;
    checks_->on_bad_free(free);
  }

  engine::Observer* add_worker() override { return checks_->add_worker(); }
  void on_misuse(const engine::Misuse& misuse) override { checks_->on_misuse(misuse); }
  void on_assertion(engine::Where where, uint32_t count, std::string_view condition) override {
    checks_->on_assertion(where, count, condition);
  }
  void on_deadlock(const engine::Deadlock& deadlock) override { checks_->on_deadlock(deadlock); }
  void on_pause() override { checks_->on_pause(); }
  void on_end(engine::Outcome outcome) override { checks_->on_end(outcome); }

 private:
  std::unique_ptr<LaunchObserver> checks_;
  std::atomic<bool>& strayed_;
};

}  // namespace

struct DryRunner::State {
  explicit State(const RunOptions& options) : stage(options, memory, sink) {}

  DryRunSink sink;
  memory::AddressSpace memory;
  Stage stage;
};

DryRunner::DryRunner(const RunOptions& options) : state_(std::make_unique<State>(options)) {}

DryRunner::~DryRunner() = default;

std::vector<std::string> DryRunner::source_files(Snapshot& snapshot) {
  return state_->stage.set_up(snapshot).kernel->source_files();
}

DryRun DryRunner::run(Snapshot& snapshot, bool keep_results) {
  using State = engine::Launch::State;
  Stage& stage = state_->stage;
  DryRun& result = state_->sink.result = {};
  const engine::LaunchSpec spec = stage.set_up(snapshot);
  result.running_blocks = running_blocks(spec);
  std::atomic<bool> strayed = false;
  {
    engine::Launch launch(stage.engine, spec, std::make_unique<StrayWatch>(stage.checks.observe(spec, {}), strayed));
    State state = State::kRunning;
    // Once it has strayed it computes with zeroes, and may never end.
    while (state == State::kRunning && !strayed) state = launch.run();
    result.waits = state == State::kStalled && launch.polls_global_memory();
    if (state == State::kStalled && !result.waits) launch.declare_deadlock();
    result.ended = state == State::kDone && launch.outcome() == engine::Outcome::kSuccess;
  }
  result.strayed = strayed;
  if (result.ended) stage.check_leftovers(spec);
  if (keep_results) stage.read_back(snapshot);
  stage.clear();
  return std::move(result);
}

}  // namespace wg::snapshot

#include "snapshot/dry_run.h"

#include <atomic>
#include <mutex>

#include "engine/simt/observer.h"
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

/// Comes before the checks, and notes the faults that may be the snapshot's own.
class StrayWatch final : public engine::LaunchObserver {
 public:
  explicit StrayWatch(std::atomic<bool>& strayed) : strayed_(strayed) {}

  bool on_fault(const Fault& fault) override {
    const bool nowhere = fault.kind == Fault::Kind::kOutside && fault.allocation == nullptr && !fault.object;
    if (nowhere || fault.kind == Fault::Kind::kBadTensorMap || fault.kind == Fault::Kind::kBadCall) strayed_ = true;
    return false;
  }
  void on_bad_free(const engine::BadFree& free) override {
    if (free.allocation == nullptr) strayed_ = true;
  }

 private:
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
    engine::LaunchObservers observers = stage.checks.observe(spec, {});
    observers.insert(observers.begin(), std::make_shared<StrayWatch>(strayed));
    engine::Launch launch(stage.engine, spec, std::move(observers));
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

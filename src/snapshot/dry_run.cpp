#include "snapshot/dry_run.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "engine/simt/observer.h"
#include "snapshot/stage.h"

namespace wg::snapshot {
namespace {

using engine::Fault;

constexpr uint64_t kMostFollowedBytes = 256 << 20;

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

  /// Takes what the checks have found since the launch or the last call.
  std::vector<report::Finding> take_findings() { return std::exchange(sink.result.findings, {}); }
  void add_later(std::vector<report::Finding> findings) { std::ranges::move(findings, std::back_inserter(later)); }
  /// Where its garbage goes cannot be seen.
  void give_up(uint64_t id);
  /// Returns the warnings that must be given at once.
  std::vector<report::Finding> keep_buffers(const Snapshot& snapshot, const engine::LaunchSpec& spec);
  uint64_t bytes_with(const Snapshot& snapshot) const;

  DryRunSink sink;
  memory::AddressSpace memory;
  Stage stage;
  std::map<uint64_t, std::vector<report::Finding>> leftovers;  // of the kept buffers, by id
  std::vector<report::Finding> later;
};

void DryRunner::State::give_up(uint64_t id) {
  memory::Allocation* allocation = stage.kept(id);
  if (allocation == nullptr) return;
  if (auto warnings = leftovers.extract(id)) add_later(std::move(warnings.mapped()));
  stage.checks.numbers_left_behind({allocation, 0, allocation->size});
  add_later(take_findings());
  stage.drop(id);
}

std::vector<report::Finding> DryRunner::State::keep_buffers(const Snapshot& snapshot, const engine::LaunchSpec& spec) {
  std::vector<report::Finding> at_once;
  for (size_t index = 0; index < snapshot.buffers.size(); ++index) {
    const Buffer& buffer = snapshot.buffers[index];
    if (!buffer.live) continue;
    const check::Range all{&stage.placed(index), 0, buffer.size};
    stage.checks.left_behind(all, spec);
    if (buffer.id == 0) {
      stage.checks.numbers_left_behind(all);
      std::ranges::move(take_findings(), std::back_inserter(at_once));
    } else {
      stage.keep(index, buffer.id);
      leftovers[buffer.id] = take_findings();
    }
  }
  return at_once;
}

uint64_t DryRunner::State::bytes_with(const Snapshot& snapshot) const {
  uint64_t bytes = 0;
  for (const auto& [id, allocation] : stage.all_kept()) bytes += allocation->size;
  for (const Buffer& buffer : snapshot.buffers) bytes += stage.kept(buffer.id) == nullptr ? buffer.size : 0;
  return bytes;
}

DryRunner::DryRunner(const RunOptions& options) : state_(std::make_unique<State>(options)) {}

DryRunner::~DryRunner() = default;

std::vector<std::string> DryRunner::source_files(Snapshot& snapshot) {
  return state_->stage.set_up(snapshot).kernel->source_files();
}

DryRun DryRunner::run(Snapshot& snapshot, const Wishes& wishes) {
  using State = engine::Launch::State;
  Stage& stage = state_->stage;
  DryRun& result = state_->sink.result = {};
  const bool follows = wishes.follows && state_->bytes_with(snapshot) <= kMostFollowedBytes;
  if (!follows) lose_track();
  const engine::LaunchSpec spec = stage.set_up(snapshot);
  result.running_blocks = running_blocks(spec);
  check::LaunchHooks hooks{
      .intent = std::make_shared<check::Intent>(check::Intent{.expects_overflow = wishes.expects_overflow})};
  if (std::ranges::any_of(snapshot.buffers, &Buffer::is_hosts))
    hooks.take_footprint = [&](check::Footprint footprint) { result.footprint = std::move(footprint); };
  std::atomic<bool> strayed = false;
  {
    engine::LaunchObservers observers = stage.checks.observe(spec, std::move(hooks));
    observers.insert(observers.begin(), std::make_shared<StrayWatch>(strayed));
    engine::Launch launch(stage.engine, spec, std::move(observers));
    const auto start = std::chrono::steady_clock::now();
    const auto has_time = [&] { return !wishes.time || std::chrono::steady_clock::now() - start < *wishes.time; };
    State state = launch.run();
    // Once it has strayed it computes with zeroes, and may never end.
    while (state == State::kRunning && !strayed && has_time()) state = launch.run();
    result.waits = state == State::kStalled && launch.polls_global_memory();
    if (state == State::kStalled && !result.waits) launch.declare_deadlock();
    if (state == State::kRunning) launch.abandon();
    result.ended = state == State::kDone && launch.outcome() == engine::Outcome::kSuccess;
  }
  result.strayed = strayed;
  result.is_whole = result.ended && result.running_blocks == spec.grid.volume();
  const bool goes_on = follows && result.is_whole && !strayed;
  if (goes_on) {
    std::vector<report::Finding> findings = state_->take_findings();
    std::ranges::move(state_->keep_buffers(snapshot, spec), std::back_inserter(findings));
    result.findings = std::move(findings);
  } else if (result.ended) {
    stage.check_leftovers(spec);
  }
  if (wishes.keep_results) stage.read_back(snapshot);
  stage.clear();
  DryRun whole = std::exchange(result, {});
  if (!goes_on) lose_track();
  return whole;
}

void DryRunner::overwritten(Rows rows) {
  memory::Allocation* allocation = state_->stage.kept(rows.id);
  for (uint64_t row = 0; allocation != nullptr && row < rows.count; ++row)
    state_->stage.checks.defined({allocation, rows.offset + row * rows.pitch, rows.width});
  if (allocation != nullptr && rows.width == allocation->size) state_->leftovers.erase(rows.id);
}

void DryRunner::copied(Rows to, Rows from) {
  memory::Allocation *target = state_->stage.kept(to.id), *source = state_->stage.kept(from.id);
  if (target == nullptr || source == nullptr || to.count != 1 || from.count != 1) {
    overwritten(to);
    return state_->give_up(from.id);
  }
  state_->stage.checks.copied({target, to.offset, to.width}, {source, from.offset, from.width});
}

void DryRunner::copied_out(Rows rows, const check::HostCall& call) {
  memory::Allocation* allocation = state_->stage.kept(rows.id);
  if (allocation == nullptr) return;
  state_->stage.checks.copied_out({allocation, rows.offset, rows.width}, call, rows.count, rows.pitch);
  std::vector<report::Finding> findings = state_->take_findings();
  if (!findings.empty()) state_->leftovers.erase(rows.id);
  state_->add_later(std::move(findings));
}

void DryRunner::freed(uint64_t id) {
  state_->leftovers.erase(id);
  state_->stage.drop(id);
}

void DryRunner::lose_track() {
  while (!state_->stage.all_kept().empty()) state_->give_up(state_->stage.all_kept().begin()->first);
}

std::vector<report::Finding> DryRunner::take_later_findings() { return std::exchange(state_->later, {}); }

}  // namespace wg::snapshot

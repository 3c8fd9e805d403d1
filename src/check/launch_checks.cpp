#include "check/launch_checks.h"

#include <algorithm>

#include "check/init/escapes.h"
#include "check/memory_findings.h"
#include "check/sync_findings.h"
#include "check/worker_checks.h"

namespace wg::check {

LaunchChecks::LaunchChecks(CheckState& state, const engine::LaunchSpec& spec, StreamHooks hooks, bool checked)
    : state(state),
      checks(checked ? state.options.checks : CheckSet::none()),
      records_footprint(checks.stream && hooks.take_footprint),
      findings(spec, state.sink),
      races(checks.race ? std::make_unique<RaceLaunch>(findings, state.origins, state.options) : nullptr),
      hooks_(std::move(hooks)),
      clusters_(spec.grid.volume() / spec.cluster.volume()),
      sampled_clusters_(clusters_) {
  if (const uint64_t blocks = state.options.sample_blocks; blocks != 0) {
    sampled_clusters_ = std::clamp<uint64_t>(blocks / spec.cluster.volume(), 1, clusters_);
  }
  if (!checked) state.sink.add_stats({.unchecked_launches = 1});
  if (checked && sampled_clusters_ < clusters_) {
    state.sink.add_stats({.unchecked_blocks = (clusters_ - sampled_clusters_) * spec.cluster.volume()});
  }
}

LaunchChecks::~LaunchChecks() = default;

bool LaunchChecks::samples(uint64_t cluster) const {
  if (sampled_clusters_ == clusters_ || cluster == 0) return true;
  const auto reached = [&](uint64_t index) {
    return static_cast<unsigned __int128>(index) * (sampled_clusters_ - 1) / (clusters_ - 1);
  };
  return reached(cluster) != reached(cluster - 1);
}

engine::Observer* LaunchChecks::add_worker() {
  if (!state.keeps_definedness() && !records_footprint) return nullptr;
  return workers_.emplace_back(std::make_unique<WorkerChecks>(*this)).get();
}

bool LaunchChecks::on_fault(const engine::Fault& fault) {
  const memory::Allocation* freed = fault.kind == engine::Fault::Kind::kFreed ? fault.allocation : nullptr;
  if (freed != nullptr && records_footprint && hooks_.free_is_concurrent && hooks_.free_is_concurrent(*freed)) {
    const std::lock_guard lock(freed_mutex_);
    if (!freed_touches_) freed_touches_ = std::make_unique<FootprintRecorder>();
    const Span span{0, static_cast<uint32_t>(fault.bytes), 1, false};
    const Footprint::Touch touch{.allocation_id = freed->id,
                                 .site = fault.where.site,
                                 .use = static_cast<Footprint::Use>(fault.use),
                                 .freed = true};
    freed_touches_->record(touch, fault.address, &span, &span + 1);
    return true;
  }
  if (checks.memory) report_fault(findings, fault);
  return checks.memory;
}

void LaunchChecks::on_misuse(const engine::Misuse& misuse) {
  if (misuse.kind == engine::Misuse::Kind::kInFlight ? checks.race : checks.sync) report_misuse(findings, misuse);
}

void LaunchChecks::on_bad_free(const engine::BadFree& free) {
  if (checks.memory) report_bad_free(findings, free);
}

void LaunchChecks::on_assertion(engine::Where where, uint32_t count, std::string_view condition) {
  if (state.options.checks.api) report_assertion(findings, where, count, condition);
}

// A launch that is ended for a deadlock always says why, whichever checks are on.
void LaunchChecks::on_deadlock(const engine::Deadlock& deadlock) { report_deadlock(findings, deadlock); }

void LaunchChecks::on_pause() {
  if (!findings.on_first) findings.flush();
  settle_shadows();
  if (races) races->pause();
}

void LaunchChecks::settle_shadows() {
  const std::lock_guard lock(state.shadows);
  for (const auto& worker : workers_) worker->init().pause();
}

void LaunchChecks::check_exposed_memory() {
  for (const auto& worker : workers_) {
    for (const auto& [base, range] : worker->init().exposed()) {
      memory::Allocation* allocation = state.memory.find(base);
      if (allocation == nullptr || !allocation->live || !allocation->contains(base, range.second)) continue;
      const Range bytes{allocation, range.first, range.second - range.first};
      check_escape({bytes}, state.origins, checks, [&](report::Finding finding) {
        findings.place(finding);
        state.sink.finding(std::move(finding));
      });
      // The host may overwrite them without our seeing it.
      Definedness::of(*allocation).define(bytes.offset, bytes.bytes);
    }
  }
}

void LaunchChecks::on_end(engine::Outcome /*outcome*/) {
  findings.flush();
  check_exposed_memory();
  settle_shadows();
  if (records_footprint) hand_over_footprint();
}

void LaunchChecks::hand_over_footprint() {
  Footprint footprint{.fenced = fenced,
                      .fenced_system = fenced_system,
                      .launched_dependents = launched_dependents,
                      .stack_of = engine::stack_of};
  auto owners = std::make_shared<std::vector<std::shared_ptr<const void>>>();
  for (const auto& worker : workers_) owners->push_back(worker->footprint().hand_over(footprint));
  if (freed_touches_) owners->push_back(freed_touches_->hand_over(footprint));
  footprint.bits_owner = owners;
  hooks_.take_footprint(std::move(footprint));
}

}  // namespace wg::check

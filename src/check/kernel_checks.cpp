#include "check/kernel_checks.h"

#include <utility>

#include "check/init/element_states.h"
#include "check/init/escapes.h"
#include "check/launch_checks.h"
#include "check/launch_filter.h"

namespace wg::check {

struct KernelChecks::State {
  State(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink)
      : checks{options, memory, sink}, filter(options) {}

  CheckState checks;
  LaunchFilter filter;
  uint64_t latest_launch = 0;
  bool latest_selected = false;
};

KernelChecks::KernelChecks(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink)
    : state_(std::make_unique<State>(options, memory, sink)) {}

KernelChecks::~KernelChecks() = default;

std::unique_ptr<engine::LaunchObserver> KernelChecks::observe(const engine::LaunchSpec& spec, StreamHooks hooks,
                                                              FindingHook on_finding) {
  // A debugger starts a launch again to go back in it.
  if (!on_finding || std::exchange(state_->latest_launch, spec.number) != spec.number)
    state_->latest_selected = state_->filter.matches(spec.kernel->info()) && state_->filter.admits_next();
  auto checks = std::make_unique<LaunchChecks>(state_->checks, spec, std::move(hooks), state_->latest_selected);
  checks->findings.on_first = std::move(on_finding);
  return checks;
}

bool KernelChecks::selected_latest() const { return state_->latest_selected; }

void KernelChecks::defined(Range to) {
  if (!state_->checks.keeps_definedness()) return;
  const std::shared_lock lock(state_->checks.shadows);
  Definedness::of(*to.allocation).define(to.offset, to.bytes);
}

void KernelChecks::copied(Range to, Range from) {
  if (!state_->checks.keeps_definedness()) return;
  const std::shared_lock lock(state_->checks.shadows);
  copy_definedness(to, from);
}

void KernelChecks::copied_out(Range from, const HostCall& call, uint64_t rows, uint64_t pitch) {
  CheckState& checks = state_->checks;
  if (!checks.keeps_definedness()) return;
  const std::shared_lock lock(checks.shadows);
  check_escape({from, rows, pitch, &call}, checks.origins, checks.options.checks,
               [&](report::Finding finding) { checks.sink.finding(std::move(finding)); });
}

void KernelChecks::left_behind(Range bytes, const engine::LaunchSpec& spec) {
  CheckState& checks = state_->checks;
  if (!checks.keeps_definedness()) return;
  const std::shared_lock lock(checks.shadows);
  check_leftovers(bytes, checks.origins, checks.options.checks, [&](report::Finding finding) {
    LaunchFindings(spec, checks.sink).place(finding);
    checks.sink.finding(std::move(finding));
  });
}

void KernelChecks::computed_with(const Argument& argument, const HostCall& call) {
  CheckState& checks = state_->checks;
  if (!checks.keeps_definedness()) return;
  const std::shared_lock lock(checks.shadows);
  check_argument(argument, call, checks.origins, checks.options.checks,
                 [&](report::Finding finding) { checks.sink.finding(std::move(finding)); });
}

bool KernelChecks::read_states(Range elements, std::span<uint64_t> states) {
  if (!state_->checks.keeps_definedness()) return false;
  const std::shared_lock lock(state_->checks.shadows);
  if (Definedness::of(*elements.allocation).is_defined(elements.offset, elements.bytes)) return false;
  read_element_states(elements, states);
  return true;
}

void KernelChecks::write_states(Range elements, std::span<const uint64_t> states) {
  if (!state_->checks.keeps_definedness()) return;
  const std::shared_lock lock(state_->checks.shadows);
  write_element_states(elements, states);
}

}  // namespace wg::check

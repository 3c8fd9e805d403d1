#include "check/kernel_checks.h"

#include <algorithm>
#include <utility>

#include "check/init/element_states.h"
#include "check/init/escapes.h"
#include "check/init/init_checker.h"
#include "check/init/packed_undefined.h"
#include "check/launch_filter.h"
#include "check/memory/pools.h"
#include "check/numeric/marks.h"
#include "check/other_orders.h"
#include "check/table.h"

namespace wg::check {

struct KernelChecks::State {
  State(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink)
      : checks{options, memory, sink}, filter(options) {
    for (const Check& check : all_checks()) {
      if (check.set_up != nullptr) check.set_up(checks);
    }
  }

  CheckedProcess checks;
  LaunchFilter filter;
  OtherOrders other_orders;
  uint64_t latest_launch = 0;
  bool latest_selected = false;
};

KernelChecks::KernelChecks(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink)
    : state_(std::make_unique<State>(options, memory, sink)) {}

KernelChecks::~KernelChecks() = default;

engine::LaunchObservers KernelChecks::observe(const engine::LaunchSpec& spec, LaunchHooks hooks, FindingHook on_finding,
                                              bool alone) {
  // A debugger starts a launch again to go back in it.
  if (!on_finding || std::exchange(state_->latest_launch, spec.number) != spec.number)
    state_->latest_selected = state_->filter.matches(spec.kernel->info()) && state_->filter.admits_next();
  CheckedProcess& process = state_->checks;
  const bool checked = state_->latest_selected;
  if (!checked) process.sink.add_stats({.unchecked_launches = 1});
  const auto launch = std::make_shared<CheckedLaunch>(
      process, spec, std::move(hooks), checked ? process.options.checks : CheckSet::none(), process.sink);
  launch->findings.on_first = std::move(on_finding);
  if (alone && checked) launch->in_other_orders = state_->other_orders.try_launch(process, spec);
  return observers_for(launch);
}

bool KernelChecks::selected_latest() const { return state_->latest_selected; }

void KernelChecks::defined(Range to) {
  clear_marks(to);
  defined_by_routine(to);
}

void KernelChecks::defined_by_routine(Range to) {
  if (!keeps_definedness(state_->checks)) return;
  const std::shared_lock lock(init_state_of(state_->checks).shadows);
  Definedness::of(*to.allocation).define(to.offset, to.bytes);
}

void KernelChecks::undefined(Range bytes) {
  clear_marks(bytes);
  if (!state_->checks.options.checks.init) return;
  const std::shared_lock lock(init_state_of(state_->checks).shadows);
  Definedness::of(*bytes.allocation).unwrite(bytes.offset, bytes.bytes);
}

bool KernelChecks::is_defined(Range bytes) {
  if (!keeps_definedness(state_->checks)) return true;
  const std::shared_lock lock(init_state_of(state_->checks).shadows);
  return Definedness::of(*bytes.allocation).is_defined(bytes.offset, bytes.bytes);
}

Pools& KernelChecks::pools() { return *state_->checks.attached.find<Pools>(); }

void KernelChecks::ran_routine(std::span<const Argument> arguments, const HostCall& call) {
  if (state_->checks.options.checks.numeric) follow_marks(state_->checks, arguments, call);
}

void KernelChecks::lost(Range bytes, Loss loss) {
  clear_marks(bytes);
  if (!keeps_definedness(state_->checks)) return;
  const std::shared_lock lock(init_state_of(state_->checks).shadows);
  Definedness& shadow = Definedness::of(*bytes.allocation);
  const std::shared_ptr<const Loss> earlier = shadow.loss;
  loss.first = std::min(bytes.offset, earlier ? earlier->first : UINT64_MAX);
  loss.end = std::max(bytes.offset + bytes.bytes, earlier ? earlier->end : 0);
  shadow.loss = std::make_shared<const Loss>(loss);
  shadow.unwrite(bytes.offset, bytes.bytes);
}

void KernelChecks::copied(Range to, Range from, const HostCall* call) {
  CheckedProcess& checks = state_->checks;
  copy_marks(to, from);
  if (!keeps_definedness(checks)) return;
  const std::shared_lock lock(init_state_of(checks).shadows);
  if (checks.options.reports_unwritten_reads && call != nullptr) {
    check_escape({.first = from, .call = call, .every_gap = true, .to_host = false}, init_state_of(checks).origins,
                 checks.options.checks, [&](report::Finding finding) { checks.sink.finding(std::move(finding)); });
  }
  copy_definedness(to, from);
}

void KernelChecks::copied_out(Range from, const HostCall& call, uint64_t rows, uint64_t pitch) {
  CheckedProcess& checks = state_->checks;
  for (uint64_t row = 0; row < rows && find_marks(*from.allocation) != nullptr; ++row)
    check_marks_leaving(checks, {from.allocation, from.offset + row * pitch, from.bytes}, &call);
  if (!keeps_definedness(checks)) return;
  const std::shared_lock lock(init_state_of(checks).shadows);
  check_escape({from, rows, pitch, &call, checks.options.reports_unwritten_reads}, init_state_of(checks).origins,
               checks.options.checks, [&](report::Finding finding) { checks.sink.finding(std::move(finding)); });
}

void KernelChecks::left_behind(Range bytes, const engine::LaunchSpec& spec) {
  CheckedProcess& checks = state_->checks;
  if (!keeps_definedness(checks)) return;
  const std::shared_lock lock(init_state_of(checks).shadows);
  check_leftovers(bytes, init_state_of(checks).origins, checks.options.checks, [&](report::Finding finding) {
    LaunchFindings(spec, checks.sink).place(finding);
    checks.sink.finding(std::move(finding));
  });
}

void KernelChecks::numbers_left_behind(Range bytes) {
  if (find_marks(*bytes.allocation) != nullptr) check_marks_left(state_->checks, bytes);
}

void KernelChecks::computed_with(const Argument& argument, const HostCall& call) {
  CheckedProcess& checks = state_->checks;
  if (!keeps_definedness(checks)) return;
  const std::shared_lock lock(init_state_of(checks).shadows);
  check_argument(argument, call, init_state_of(checks).origins, checks.options.checks,
                 [&](report::Finding finding) { checks.sink.finding(std::move(finding)); });
}

bool KernelChecks::read_states(Range elements, std::span<uint64_t> states, const HostCall* computing) {
  if (!keeps_definedness(state_->checks)) return false;
  const std::shared_lock lock(init_state_of(state_->checks).shadows);
  if (Definedness::of(*elements.allocation).is_defined(elements.offset, elements.bytes)) return false;
  read_element_states(elements, states);
  if (computing != nullptr) mark_computed(states, elements, *computing, init_state_of(state_->checks).origins);
  return true;
}

void KernelChecks::write_states(Range elements, std::span<const uint64_t> states) {
  if (!keeps_definedness(state_->checks)) return;
  const std::shared_lock lock(init_state_of(state_->checks).shadows);
  write_element_states(elements, states);
}

std::string KernelChecks::pack_undefined(Range elements, uint32_t element_bytes,
                                         FunctionRef<report::Site()> handed_on) {
  if (!state_->checks.options.checks.init) return {};
  InitProcess& state = init_state_of(state_->checks);
  const std::shared_lock lock(state.shadows);
  return check::pack_undefined(elements, element_bytes, handed_on, state.origins);
}

void KernelChecks::unpack_undefined(std::string_view packed, uint64_t from, Range to, bool is_computed) {
  if (packed.empty() || !state_->checks.options.checks.init) return;
  InitProcess& state = init_state_of(state_->checks);
  const std::shared_lock lock(state.shadows);
  check::unpack_undefined(packed, from, to, is_computed, state.origins);
}

}  // namespace wg::check

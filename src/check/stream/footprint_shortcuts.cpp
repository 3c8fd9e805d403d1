#include "check/stream/footprint_shortcuts.h"

namespace wg::check {

bool FootprintShortcuts::begin(const engine::Context& context, const engine::Access& access,
                               const Footprint::Touch& what) {
  const Key key{access.instr, access.allocation->id, context.frame->sites, std::bit_cast<uint32_t>(what.phase)};
  if (is_one_run(access)) {
    const memory::Address at = start_of(access);
    const auto first = static_cast<uint32_t>(at % Footprint::kPageBytes);
    Run& run = run_of(access, at);
    finish(run);
    run = {key, first, first + engine::lane_count(access.lanes) * access.bytes, 0, what};
    run.what.page = at - first;
    return true;
  }
  scatter_of(access) = {
      key, recorder_.dense_bits_for(what, {access.allocation->base, access.allocation->size}, access.lanes)};
  return extend(context, access, what.phase);
}

void FootprintShortcuts::finish(const Run& run) {
  if (run.key.instr == nullptr) return;
  recorder_.record(run.what, run.what.page + run.begin, run.end - run.begin);
  for (uint64_t rest = run.lines; rest != 0; rest &= rest + (rest & -rest)) {
    const int line = std::countr_zero(rest);
    recorder_.record(run.what, run.what.page + uint64_t{kLineBytes} * line, kLineBytes * std::countr_one(rest >> line));
  }
}

void FootprintShortcuts::finish() {
  for (const auto& runs : runs_) {
    for (const Run& run : runs) finish(run);
  }
}

}  // namespace wg::check

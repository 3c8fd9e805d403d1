// The rules of tensor memory that need no history: the engine finds them broken, and this reports them. It also finds
// the columns that a block has not freed.
#include <fmt/core.h>

#include "check/common/checked_launch.h"
#include "engine/simt/tensor_memory.h"

namespace wg::check {
namespace {

using engine::TensorMemory;

class ColumnLeaks final : public engine::Observer {
 public:
  explicit ColumnLeaks(CheckedLaunch& launch) : Observer({engine::Event::kBlockEnd}), launch_(launch) {}

 private:
  /// The launch alone shows it, so it is also found in a capture, where the check for leaks is off.
  bool on_block_start(engine::Block& /*block*/) override { return launch_.checks.leak || launch_.checks.memory; }

  void on_block_end(engine::Block& block) override {
    const auto& units = block.tensor_memory->books.units;
    const auto* const first = std::ranges::find_if(units, &TensorMemory::Unit::is_live);
    if (first == units.end() || !first->allocated) return;
    const engine::Where allocated = *first->allocated;
    LaunchFindings& findings = launch_.findings;
    findings.add({report::Kind::kLeak, 0, allocated.site}, allocated, 1, [&] {
      const auto columns = std::ranges::count_if(units, &TensorMemory::Unit::is_live) * TensorMemory::kUnit;
      return report::Finding{
          .message = fmt::format("a block exits with {} columns of tensor memory still allocated", columns),
          .sites = {findings.site("allocation", allocated, "allocated"),
                    findings.site("exit", block.exit, "the block's last exit,")},
          .why = "the manual requires a block to free all its tensor memory before it exits.",
          .help = "run tcgen05.dealloc on every path that leaves the kernel"};
    });
  }

  CheckedLaunch& launch_;
};

class TensorMemoryCheck final : public WorkerObservers<ColumnLeaks> {
 public:
  explicit TensorMemoryCheck(CheckedLaunch& launch) : WorkerObservers(launch), launch_(launch) {}

 private:
  bool is_checked(report::Kind kind) const {
    if (kind == report::Kind::kApiError) return launch_.process.options.checks.api;
    return kind == report::Kind::kBarrierError ? launch_.checks.sync : launch_.checks.memory;
  }

  void on_violation(const engine::Violation& violation) override {
    if (!is_checked(violation.kind)) return;
    LaunchFindings& findings = launch_.findings;
    // One wrong allocation shows at every access.
    const uint64_t object = violation.other ? uint64_t{1} << 62 | violation.other->where.site : 0;
    findings.add({violation.kind, object, violation.where.site}, violation.where, 1, [&] {
      report::Finding finding{
          .severity = violation.is_tolerated ? report::Severity::kWarning : report::Severity::kError,
          .message = violation.text,
          .sites = {findings.site("access", violation.where, "issued")},
          .help = violation.help};
      if (const auto& other = violation.other)
        finding.sites.push_back(findings.site(other->role, other->where, other->label));
      return finding;
    });
  }

  CheckedLaunch& launch_;
};

}  // namespace

LaunchCheck observe_tensor_memory(CheckedLaunch& launch) {
  const bool is_used = launch.spec().kernel->program().effects.has(engine::effect::kTensorMemory);
  return is_used ? std::make_unique<TensorMemoryCheck>(launch) : nullptr;
}

}  // namespace wg::check

// The numeric check's part of a launch.
#include "check/numeric/number_checker.h"
#include "check/numeric/probes.h"

namespace wg::check {
namespace {

class NumberLaunch final : public WorkerObservers<NumberChecker> {
 public:
  explicit NumberLaunch(CheckedLaunch& launch) : WorkerObservers(launch), launch_(launch) {}

 private:
  void on_end(engine::Outcome /*outcome*/) override {
    for (const auto& worker : workers) {
      if (worker->has_births() && launch_.findings.has_errors()) worker->disown_births();
    }
    for (const auto& worker : workers) {
      for (const auto& [base, range] : worker->exposed()) {
        memory::Allocation* allocation = launch_.process.memory.find(base);
        if (allocation == nullptr || !allocation->live) continue;
        const Range bytes{allocation, range.first, range.second - range.first};
        check_marks_leaving(launch_.process, bytes, nullptr);
        clear_marks(bytes);  // the host may overwrite them unseen
      }
    }
  }

  CheckedLaunch& launch_;
};

}  // namespace

void set_up_numbers(CheckedProcess& process) {
  if (!process.options.checks.numeric) return;
  process.attached.get<NumericProcess>();
  add_numeric_probes();
  if (process.options.predicts_overflow) add_overflow_predictions();
}

LaunchCheck observe_numbers(CheckedLaunch& launch) {
  const bool wanted = launch.process.options.checks.numeric && !launch.intent().is_trial;
  return wanted ? std::make_unique<NumberLaunch>(launch) : nullptr;
}

}  // namespace wg::check

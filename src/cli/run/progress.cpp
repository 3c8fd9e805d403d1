#include "cli/run/progress.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/function_name.h"
#include "support/printable.h"

namespace wg::cli {
namespace {

constexpr Seconds kFirstProgressOnTerminal{5}, kSlowestProgress{60};
// A launch reports its progress every second, so one that has been silent for longer has ended.
constexpr Seconds kProgressLife{2.5};

}  // namespace

ProgressLines::ProgressLines(const RunSettings& settings, const Log& log)
    : settings_(settings),
      log_(log),
      next_(settings.progress.value_or((log.is_terminal() ? kFirstProgressOnTerminal : kSlowestProgress).count())) {}

void ProgressLines::take(report::Progress progress) {
  latest_ = std::move(progress);
  heard_at_ = Clock::now();
}

const report::Progress* ProgressLines::launch() const {
  return Clock::now() - heard_at_ < kProgressLife ? &latest_ : nullptr;
}

void ProgressLines::show(uint64_t launches, uint64_t seed, bool has_runner) {
  const Seconds elapsed = Clock::now() - started_;
  if (settings_.quiet || settings_.progress == 0.0 || elapsed < next_) return;
  const report::Progress* running = launch();
  if ((launches == launches_shown_ || has_runner) && running == nullptr) return;
  // Whole lines, ever less often: one that redrew itself would garble the program's output.
  next_ = elapsed + (settings_.progress ? Seconds(*settings_.progress) : std::min(elapsed, kSlowestProgress));
  launches_shown_ = launches;
  std::string line = fmt::format("warpgrind: {:.0f} s, {}", elapsed.count(), counted(launches, "launch", "launches"));
  if (settings_.schedules > 1) line += fmt::format(", seed {}", seed);
  if (running != nullptr) {
    line += fmt::format("; {}: {} of {}", bare_function_name(running->kernel), running->blocks_done,
                        counted(running->blocks, "block"));
    if (!running->test.empty()) line += ", in " + running->test;
  }
  log_.write(printable(line) + '\n');
}

}  // namespace wg::cli

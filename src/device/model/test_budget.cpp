#include "device/model/test_budget.h"

#include <fmt/core.h>

#include <atomic>

#include "device/model/run.h"

namespace wg::device {
namespace {

constexpr uint64_t kBillion = 1'000'000'000;

std::atomic<bool> is_open = false;
std::atomic<uint64_t> spent = 0;

}  // namespace

void open_test_budget() {
  spent = 0;
  is_open = true;
}

void close_test_budget() { is_open = false; }

bool spend_on_test(uint64_t instructions, binary::HostStack stack) {
  const uint64_t billions = run_options().test_budget;
  if (!is_open || billions == 0) return true;
  const uint64_t budget = billions * kBillion, before = spent.fetch_add(instructions);
  if (before + instructions <= budget) return true;
  if (before <= budget) {
    run_sink().gap({.message = fmt::format("the test was stopped at its budget of {} billion instructions", billions),
                    .stack = stack.frames(),
                    .help = "test smaller sizes under warpgrind, or raise --test-budget; 0 means no limit"});
  }
  return false;
}

}  // namespace wg::device

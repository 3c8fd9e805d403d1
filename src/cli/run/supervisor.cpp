#include "cli/run/supervisor.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <exception>

#include "support/process_table.h"

namespace wg::cli {
namespace {

using namespace std::chrono_literals;

// How long processes get to end after SIGTERM, and how long a child that outlives the program gets to show that it
// uses CUDA. One that does not is taken for a daemon, such as a compiler cache, and is not waited for.
constexpr Seconds kGrace{1};

void signal_descendants(int signal) {
  for (const ProcessEntry& process : descendants_of(getpid())) kill(process.pid, signal);
}

}  // namespace

Supervisor::Supervisor(const RunSettings& settings, Collector& collector) : settings_(settings), collector_(collector) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // orphans stay our descendants
  if (settings.schedules > 1) input_.emplace();
}

Supervisor::~Supervisor() {
  if (std::uncaught_exceptions() != 0) signal_descendants(SIGKILL);
}

int Supervisor::run(ProgramStart start) {
  {
    const FileDescriptor input = input_ ? input_->restart() : FileDescriptor();
    start.input = input.get();
    program_ = start_program(std::move(start), signals_);
  }
  collector_.program_started(program_);
  wait_status_.reset();
  while (!wait_status_ && !timed_out_) step();
  wait_for_children();
  if (stopped()) kill_all();
  while (collector_.poll()) {
  }

  const int status = wait_status_.value_or(SIGKILL);
  if (WIFSIGNALED(status)) {
    collector_.program_killed(program_, WTERMSIG(status));
    return 128 + WTERMSIG(status);
  }
  if (stop_.signal != 0) collector_.skipped(fmt::format("the run was interrupted by signal {}", stop_.signal));
  collector_.program_exited(WEXITSTATUS(status));
  return WEXITSTATUS(status);
}

void Supervisor::step() {
  const bool pumped = input_ && input_->pump();
  const bool busy = collector_.poll() || pumped;
  const HeldSignals::Arrival arrival = signals_.wait(busy ? 0ms : kPollInterval);
  if (arrival.signal != 0 && !arrival.from_terminal && !wait_status_) kill(program_, arrival.signal);
  if (arrival.signal != 0 && arrival.signal != SIGUSR1 && arrival.signal != SIGUSR2) stop_ = arrival;
  reap();
  if (!timed_out_ && has_children_ && settings_.timeout != 0 && Clock::now() - started_ >= Seconds(settings_.timeout)) {
    timed_out_ = true;
    collector_.timed_out();
  }
}

void Supervisor::reap() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
    if (ended == program_) wait_status_ = status;
  }
  has_children_ = ended == 0;
}

void Supervisor::wait_for_children() {
  const Clock::time_point ended = Clock::now();
  Clock::time_point last_needed = ended;
  bool told = false;
  while (has_children_ && !stopped()) {
    const std::vector<ProcessEntry> left = descendants_of(getpid());
    const auto checked = std::ranges::find_if(left, [&](auto& process) { return collector_.is_checking(process.pid); });
    if (checked != left.end()) {
      last_needed = Clock::now();
      if (last_needed - ended > kGrace && !std::exchange(told, true)) {
        collector_.note(
            fmt::format("the program has ended; waiting for its child `{}`, which uses CUDA", checked->name));
      }
    } else if (Clock::now() - last_needed > kGrace) {
      for (const ProcessEntry& process : left) {
        collector_.note(
            fmt::format("the program left `{}` running; what it does from now on is not in this report", process.name));
      }
      return;
    }
    step();
  }
}

void Supervisor::kill_all() {
  signal_descendants(SIGTERM);
  const Clock::time_point asked = Clock::now();
  // Bounded, because a process of another user, or one stuck in the kernel, cannot be killed.
  while (has_children_ && Clock::now() - asked < 5 * kGrace) {
    if (Clock::now() - asked > kGrace) signal_descendants(SIGKILL);
    step();
  }
}

void Supervisor::pass_on_interrupt(int status) const {
  if (stop_.signal != SIGINT || !stop_.from_terminal || status != 128 + SIGINT) return;
  raise(SIGINT);
  signals_.restore();
}

}  // namespace wg::cli

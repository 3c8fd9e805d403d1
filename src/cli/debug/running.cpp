// The commands that run the program, and what is said when it stops.
#include <fmt/core.h>
#include <wordexp.h>

#include <algorithm>

#include <stdexcept>
#include "cli/debug/console.h"
#include "debugger/code/names.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::cli {

using debugger::Verb;
using Reason = debugger::Stop::Reason;

void Console::set_arguments(const std::string& text) {
  wordexp_t words{};
  if (wordexp(text.c_str(), &words, WRDE_NOCMD) != 0)
    throw InputError("the arguments may have quotes and variables, but no redirection or command");
  std::vector<std::string>& command = session_.settings.command;
  command.resize(1);
  command.insert(command.end(), words.we_wordv, words.we_wordv + words.we_wordc);
  wordfree(&words);
}

void Console::run(const Arguments& arguments) {
  if (!arguments.text.empty()) set_arguments(arguments.text);
  session_.kill();
  if (arguments.variant != 0)
    session_.add_breakpoint({.kind = debugger::Breakpoint::Kind::kAnyKernel}).temporary = true;
  thread_.reset();
  session_.start();
  await();
}

void Console::move(const Arguments& arguments) {
  debugger::Request motion = request(static_cast<Verb>(arguments.variant & ~kBackward));
  motion.backward = (arguments.variant & kBackward) != 0;
  shows_instructions_ = motion.verb == Verb::kStepInstruction;
  const Reason expected = motion.verb == Verb::kContinue ? Reason::kBreakpoint : Reason::kStep;
  for (uint64_t left = parse_count(arguments.text, 1); left > 0; --left) {
    std::tie(motion.thread, motion.frame) = std::pair(thread_, frame_);
    session_.resume(motion);
    await();
    if (!session_.stop || session_.stop->reason != expected || !session_.stop->lines.empty()) break;
  }
}

void Console::advance(const Arguments& arguments) {
  if (!thread_ || !session_.stop) throw InputError("no thread is selected");
  debugger::Breakpoint place = parse_location(arguments.text);
  const auto [block, thread, warp, lane] = *thread_;
  place.condition =
      fmt::format("$warp == {} && $lane == {} && blockIdx.x == {} && blockIdx.y == {} && blockIdx.z == {}", warp, lane,
                  block.x, block.y, block.z);
  UserBreakpoint& added = session_.add_breakpoint(std::move(place));
  added.temporary = true;
  const uint32_t number = added.number;
  move({.variant = static_cast<int>(Verb::kContinue)});
  session_.breakpoints.erase(number);
  session_.send_breakpoints();
}

void Console::kill(const Arguments& /*arguments*/) {
  if (!session_.is_alive()) throw InputError("the program is not being run");
  session_.kill();
  say("[The program is killed]");
}

void Console::await() {
  ++waits_;
  due_.clear();
  std::optional<Clock::time_point> interrupted;
  bool told = false;
  const auto explain_delay = [&] {
    if (interrupted && Clock::now() - *interrupted > std::chrono::milliseconds(500) && !std::exchange(told, true))
      say("\nNo kernel is running, so the program will stop at its next. Press Ctrl-C again for the prompt.");
  };
  while (true) {
    const Session::Event event = session_.wait(-1, explain_delay);
    if (event == Session::Event::kStopped) return announce_stop();
    if (event == Session::Event::kExited) return announce_exit();
    finished_ = event == Session::Event::kTerminate;
    if (finished_) throw std::runtime_error("a signal has ended the debugger, and with it the program");
    if (interrupted) return say("\n[The program goes on in host code]");
    interrupted = Clock::now();
    session_.interrupt();
  }
}

void Console::announce_stop() {
  const debugger::Stop& stop = *session_.stop;
  const report::Stack before = std::move(stack_);
  const bool same_thread =
      stop.thread && thread_ && stop.launch == launch_ && thread_text(*stop.thread) == thread_text(*thread_);
  std::tie(thread_, launch_) = std::pair(stop.thread, stop.launch);
  load_stack();
  if (session_.hit) due_ = session_.hit->commands;
  if (!due_.empty() && due_.front() == "silent" && !stop.finding) return;

  const auto has_thread = [](const report::Site& site) { return site.thread.has_value(); };
  if (stop.finding) write_all(STDOUT_FILENO, '\n' + session_.finding_text);
  if (stop.finding && stop.thread && std::ranges::count_if(stop.finding->sites, has_thread) > 1)
    say("`other` goes to the finding's other thread.");
  if (stop.reason == Reason::kInterrupt) say("\nInterrupted.");
  if (const std::optional<UserBreakpoint>& hit = session_.hit) {
    say(hit->watches() ? fmt::format("\nWatchpoint {}: {}", hit->number, hit->place)
                       : fmt::format("\n{} {}", hit->temporary ? "Temporary breakpoint" : "Breakpoint", hit->number));
  }
  for (const std::string& line : stop.lines) say(line);
  if (stop.thread && !same_thread) {
    say(fmt::format("[Launch {} of {}, {}, warp {} lane {}]", stop.launch, debugger::short_function_name(stop.kernel),
                    thread_text(*stop.thread), stop.thread->warp, stop.thread->lane));
  }
  if (stop.launch == 0) say("[Stopped in host code]");
  const bool same_function = same_thread && before.size() == stack_.size() && before[0].function == stack_[0].function;
  if (!stack_.empty()) show_frame(stop.reason != Reason::kStep || !same_function);
  if (stop.thread) show_displays();
}

void Console::announce_exit() {
  thread_.reset();
  stack_.clear();
  bool any_unmet = false;
  for (const auto& [number, breakpoint] : session_.breakpoints) {
    if (!breakpoint.enabled || breakpoint.bound) continue;
    say(fmt::format("Breakpoint {} was in no kernel that was launched.", number));
    any_unmet = true;
  }
  if (any_unmet) say(std::string(kGdbAdvice) + shell_command(session_.settings.command));
  say(session_.exit_status == 0 ? "[The program exited normally]"
                                : fmt::format("[The program exited with status {}]", session_.exit_status));
}

}  // namespace wg::cli

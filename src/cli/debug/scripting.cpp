// The commands that scripts are made of: settings, the user's variables, printing, and what a breakpoint runs.
#include <fmt/core.h>

#include <algorithm>

#include "cli/debug/console.h"
#include "debugger/values/printf.h"
#include "support/error.h"
#include "support/trimmed.h"

namespace wg::cli {
namespace {

using debugger::Verb;

/// Scripts for cuda-gdb begin with these. They tune its paging, its questions and its own checks, and none has a
/// bearing on what is found here.
constexpr std::array kIdleSettings{"auto-load",  "auto-solib-add", "backtrace",          "breakpoint",
                                   "confirm",    "debuginfod",     "disassembly-flavor", "editing",
                                   "height",     "history",        "listsize",           "max-value-size",
                                   "pagination", "print",          "startup-with-shell", "style",
                                   "verbose",    "width"};
constexpr std::array kIdleCudaSettings{"api_failures",
                                       "coalescing",
                                       "context_events",
                                       "hide_internal_frames",
                                       "kernel_events",
                                       "launch_blocking",
                                       "memcheck",
                                       "notify",
                                       "ptx_cache",
                                       "single_stepping_optimizations",
                                       "software_preemption",
                                       "value_extrapolation"};

}  // namespace

void Console::set(const Arguments& arguments) {
  std::string_view rest = arguments.text;
  const std::string_view word = take_word(rest);
  if (word == "args") return set_arguments(std::string(rest));
  if (word == "cuda") return set_cuda(rest);
  if (word == "env" || word == "environment") return set_environment(rest);
  const std::string assignment = word == "var" || word == "variable" ? std::string(rest) : arguments.text;
  if (session_.assign_own(request(Verb::kEvaluate, assignment))) return;
  if (assignment.find('=') != std::string::npos) {
    session_.ask(request(Verb::kEvaluate, assignment));
  } else if (std::ranges::count(kIdleSettings, word) == 0) {
    throw InputError("`set` takes `var EXPR = EXPR`, `$NAME = EXPR`, `args ARGS...` or `environment NAME=VALUE`");
  }
}

void Console::set_cuda(std::string_view text) {
  using Kind = debugger::Breakpoint::Kind;
  const std::string_view setting = take_word(text);
  if (std::ranges::count(kIdleCudaSettings, setting) != 0) return;
  if (setting != "break_on_launch") throw InputError(fmt::format("there is no setting `cuda {}`", setting));
  if (text != "application" && text != "all" && text != "none")
    throw InputError("`break_on_launch` takes application, all or none");
  std::erase_if(session_.breakpoints, [](const auto& entry) { return entry.second.kind == Kind::kAnyKernel; });
  if (text != "none") session_.add_breakpoint({.kind = Kind::kAnyKernel});
  session_.send_breakpoints();
}

void Console::set_environment(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of("= \t"));
  if (name.empty()) throw InputError("`set environment` needs a name");
  text = trimmed(text.substr(name.size()));
  session_.variables[std::string(name)] = text.starts_with('=') ? trimmed(text.substr(1)) : text;
}

void Console::printf(const Arguments& arguments) {
  write(session_.ask(request(Verb::kPrintf, arguments.text)).lines.at(0));
}

void Console::echo(const Arguments& arguments) {
  std::string format = "\"";
  for (const char letter : arguments.text)
    format += letter == '%' ? "%%" : letter == '"' && format.back() != '\\' ? "\\\"" : std::string(1, letter);
  printf({.text = format + '"'});
}

void Console::add_dprintf(const Arguments& arguments) {
  const size_t quote = arguments.text.find('"', arguments.text.find(','));
  if (quote == std::string::npos) throw InputError(R"(`dprintf` takes LOCATION, "FORMAT", VALUES...)");
  const std::string place(trimmed(arguments.text.substr(0, arguments.text.rfind(',', quote))));
  debugger::Breakpoint wanted = parse_location(place);
  wanted.format = arguments.text.substr(quote);
  debugger::check_printf(wanted.format);
  announce(session_.add_breakpoint(std::move(wanted)));
}

void Console::begin_commands(const Arguments& arguments) {
  // The list is read even if the breakpoint is wrong, so that its lines are not taken for commands to run now.
  listing_.emplace();
  const std::string last = session_.breakpoints.empty() ? "" : std::to_string(session_.breakpoints.rbegin()->first);
  std::string_view rest = arguments.text.empty() ? last : arguments.text;
  do {
    const UserBreakpoint& breakpoint = breakpoint_numbered(take_word(rest));
    if (!breakpoint.format.empty()) throw InputError("a `dprintf` does not stop, so it cannot run commands");
    listing_->breakpoints.push_back(breakpoint.number);
  } while (!rest.empty());
}

void Console::list_command(std::string_view line) {
  if (line != "end") {
    std::string_view rest = line;
    if (line != "silent" && command_at(rest).handler == &Console::begin_commands)
      throw InputError("a list of commands cannot hold another");
    listing_->lines.emplace_back(line);
    return;
  }
  for (const uint32_t number : listing_->breakpoints) session_.breakpoints.at(number).commands = listing_->lines;
  listing_.reset();
}

void Console::run_due_commands() {
  while (!due_.empty() && !finished_) {
    const uint64_t waits = waits_;
    for (const std::string& line : std::exchange(due_, {})) {
      // As in gdb, a command that moves the program ends the list.
      if (line != "silent" && waits_ == waits && !finished_) perform(line);
    }
  }
}

}  // namespace wg::cli

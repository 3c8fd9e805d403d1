// The commands for breakpoints and watchpoints.
#include <fmt/core.h>

#include <algorithm>

#include "cli/debug/console.h"
#include "cli/debug/host_code.h"
#include "cli/run/program.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::cli {
namespace {

using Kind = debugger::Breakpoint::Kind;

/// Splits "PLACE if CONDITION".
std::pair<std::string, std::string> split_condition(const std::string& text) {
  const std::string padded = ' ' + text + ' ';
  const size_t at = std::min(padded.find(" if "), padded.find(" if("));
  if (at == std::string::npos) return {text, ""};
  const size_t start = text.find_first_not_of(' ', at + 2);
  if (start == std::string::npos) throw InputError("`if` needs a condition");
  return {at == 0 ? "" : text.substr(0, text.find_last_not_of(' ', at - 1) + 1), text.substr(start)};
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string place_of(const debugger::Breakpoint& breakpoint, const report::Sources& sources) {
  if (breakpoint.kind == Kind::kAnyKernel) return "every kernel";
  return breakpoint.kind == Kind::kLine ? fmt::format("{}:{}", sources.shown_path(breakpoint.place), breakpoint.line)
                                        : breakpoint.place;
}

}  // namespace

debugger::Breakpoint Console::parse_location(const std::string& text) const {
  const size_t colon = text.rfind(':');
  const std::string line = text.substr(colon + 1);
  if (!text.empty() && !is_number(line)) {
    if (text.starts_with('*')) throw InputError("PTX has no addresses; give a line or a function");
    // gdb's FILE:FUNCTION.
    const bool has_file = colon != std::string::npos && colon != 0 && text[colon - 1] != ':';
    if (line.empty()) throw InputError("a line or a function must follow the colon");
    return {.kind = Kind::kFunction, .place = has_file ? line : text};
  }
  std::string file = colon != std::string::npos ? text.substr(0, colon) : listed_file_;
  if (file.size() > 1 && (file[0] == '"' || file[0] == '\'') && file.back() == file[0])
    file = file.substr(1, file.size() - 2);
  if (file.empty() || (text.empty() && frame_ >= stack_.size()))
    throw InputError("no file is selected yet; give FILE:LINE or a function");
  const auto number = static_cast<int>(text.empty() ? stack_[frame_].line : parse_count(line, 0));
  if (number == 0) throw InputError("lines count from 1");
  return {.kind = Kind::kLine, .place = text.empty() ? stack_[frame_].file : file, .line = number};
}

void Console::add_breakpoint(const Arguments& arguments) {
  const auto [place, condition] = split_condition(arguments.text);
  debugger::Breakpoint wanted = parse_location(place);
  wanted.condition = condition;
  UserBreakpoint& added = session_.add_breakpoint(std::move(wanted));
  added.temporary = arguments.variant != 0;
  announce(added);
}

void Console::announce(const UserBreakpoint& added) {
  const char* noun = !added.format.empty() ? "Dprintf" : added.temporary ? "Temporary breakpoint" : "Breakpoint";
  say(fmt::format("{} {} at {}", noun, added.number, place_of(added, session_.sources)));
  if (is_host_code(added, program_for(session_.settings).path)) {
    say(fmt::format("That is host code, and this debugger stops only in kernels. {}{}", kGdbAdvice,
                    shell_command(session_.settings.command)));
  }
}

void Console::add_watchpoint(const Arguments& arguments) {
  // Every watchpoint is on a location here.
  const size_t skipped = arguments.text.starts_with("-l ") ? 3 : arguments.text.starts_with("-location ") ? 10 : 0;
  const auto [expression, condition] = split_condition(arguments.text.substr(skipped));
  std::vector<std::string> remarks;
  const UserBreakpoint& added = session_.add_watchpoint(
      {.kind = static_cast<Kind>(arguments.variant), .place = expression, .condition = condition}, request({}),
      remarks);
  say(fmt::format("Watchpoint {}: {}", added.number, expression));
  for (const std::string& remark : remarks) say(remark);
}

UserBreakpoint& Console::breakpoint_numbered(std::string_view word) {
  const auto found = session_.breakpoints.find(parse_count(word, 0));
  if (found == session_.breakpoints.end())
    throw InputError(word.empty() ? "which breakpoint?" : fmt::format("there is no breakpoint {}", word));
  return found->second;
}

void Console::change_breakpoints(const Arguments& arguments) {
  std::vector<uint32_t> numbers;
  for (std::string_view rest = arguments.text; !rest.empty();)
    numbers.push_back(breakpoint_numbered(take_word(rest)).number);
  for (auto& [number, breakpoint] : session_.breakpoints) {
    if (arguments.text.empty()) numbers.push_back(number);
  }
  for (const uint32_t number : numbers) {
    if (arguments.variant == kDelete) {
      session_.breakpoints.erase(number);
    } else {
      session_.breakpoints.at(number).enabled = arguments.variant == kEnable;
    }
  }
  session_.send_breakpoints();
}

void Console::condition(const Arguments& arguments) {
  std::string_view rest = arguments.text;
  UserBreakpoint& breakpoint = breakpoint_numbered(take_word(rest));
  check_condition(std::string(rest));
  breakpoint.condition = rest;
  session_.send_breakpoints();
}

void Console::ignore(const Arguments& arguments) {
  std::string_view rest = arguments.text;
  UserBreakpoint& breakpoint = breakpoint_numbered(take_word(rest));
  if (rest.empty()) throw InputError("`ignore` also needs a count");
  breakpoint.ignored = parse_count(rest, 0);
}

void Console::list_breakpoints(const Arguments& /*arguments*/) {
  if (session_.breakpoints.empty()) return say("No breakpoints or watchpoints.");
  std::vector<std::vector<std::string>> rows{{"Number", "Type", "On", "Hits", "What"}};
  for (const auto& [number, breakpoint] : session_.breakpoints) {
    const char* type = breakpoint.kind == Kind::kRead     ? "rwatch"
                       : breakpoint.kind == Kind::kAccess ? "awatch"
                       : breakpoint.kind == Kind::kWrite  ? "watch"
                       : !breakpoint.format.empty()       ? "dprintf"
                       : breakpoint.temporary             ? "tbreak"
                                                          : "break";
    rows.push_back({std::to_string(number), type, breakpoint.enabled ? "yes" : "no", std::to_string(breakpoint.hits),
                    place_of(breakpoint, session_.sources) +
                        (breakpoint.format.empty() ? "" : ", " + breakpoint.format) +
                        (breakpoint.condition.empty() ? "" : " if " + breakpoint.condition) +
                        (breakpoint.bound ? "" : " (in no kernel so far)")});
    for (const std::string& line : breakpoint.commands) rows.push_back({"", "", "", "", "  " + line});
  }
  say_table(rows);
}

void Console::catch_births(const Arguments& arguments) {
  if (arguments.text == "off") return session_.caught.clear();
  const auto* kind =
      std::ranges::find(kCatchable, arguments.text, [](report::Kind each) { return report::name_of(each); });
  if (kind == kCatchable.end()) throw InputError("`catch` takes non-finite, integer-overflow or off");
  session_.caught.insert(*kind);
  say(fmt::format("Catching {}: the program stops at the first such value that each line makes.", arguments.text));
}

}  // namespace wg::cli

// The table of commands, and the way from a line to one of them.
#include "cli/debug/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "debugger/code/names.h"
#include "support/dim3_text.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/spelling.h"
#include "support/text_file.h"
#include "support/trimmed.h"

namespace wg::cli {
namespace {

using debugger::Verb;
using Kind = debugger::Breakpoint::Kind;

constexpr int kDeepestNesting = 16;

constexpr int number(auto value) { return static_cast<int>(value); }

/// Writes `text` with its control characters made harmless, but for those in `kept`.
void write_keeping(std::string_view kept, std::string_view text) {
  std::string shown;
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find_first_of(kept, start);
    shown += printable(text.substr(start, end - start));
    if (end != std::string_view::npos) shown += text[end];
  }
  write_all(STDOUT_FILENO, shown);
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trimmed(text.substr(word.size()));
  return word;
}

uint64_t parse_count(std::string_view word, uint64_t if_empty) {
  uint32_t count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  if (!word.empty() && (error != std::errc() || end != word.end() || count > INT32_MAX))
    throw InputError(fmt::format("`{}` is not a number that fits here", word));
  return word.empty() ? if_empty : count;
}

std::string thread_text(const report::Thread& thread) { return wg::thread_text(thread.block, thread.thread); }

std::span<const Console::Command> Console::commands() {
  using C = Console;
  static constexpr auto kCommands = std::to_array<Command>({
      {"run", "r", &C::run, 0, "[ARGS...]", "Start the program"},
      {"start", "", &C::run, 1, "[ARGS...]", "The same, and stop in its first kernel"},
      {"continue", "c", &C::move, number(Verb::kContinue), "[N]", "Go on to a breakpoint, a watchpoint or a finding"},
      {"next", "n", &C::move, number(Verb::kNext), "[N]", "Go to the thread's next line"},
      {"step", "s", &C::move, number(Verb::kStep), "[N]", "The same, into calls"},
      {"finish", "fin", &C::move, number(Verb::kFinish), "", "Go on until the selected frame returns"},
      {"stepi", "si", &C::move, number(Verb::kStepInstruction), "[N]", "Run one PTX instruction"},
      {"advance", "until", &C::advance, 0, "LOCATION", "Go on until this thread gets there"},
      {"reverse-continue", "rc", &C::move, kBackward | number(Verb::kContinue), "[N]",
       "Go back to a breakpoint or watchpoint, or the launch's start"},
      {"reverse-next", "rn", &C::move, kBackward | number(Verb::kNext), "[N]", "Go back a line"},
      {"reverse-step", "rs", &C::move, kBackward | number(Verb::kStep), "[N]", "The same, into calls"},
      {"reverse-finish", "", &C::move, kBackward | number(Verb::kFinish), "", "Go back to the call of this frame"},
      {"reverse-stepi", "rsi", &C::move, kBackward | number(Verb::kStepInstruction), "[N]", "Go back one instruction"},
      {"other", "", &C::move, number(Verb::kOtherSide), "",
       "Go to the other side of a race or barrier error, and back"},
      {"kill", "k", &C::kill, 0, "", "End the program"},
      {"break", "b", &C::add_breakpoint, 0, "LOCATION [if EXPR]", "Stop at FILE:LINE, LINE, a kernel or a function"},
      {"tbreak", "", &C::add_breakpoint, 1, "LOCATION [if EXPR]", "The same, once"},
      {"dprintf", "", &C::add_dprintf, 0, R"(LOCATION, "FORMAT", EXPR...)", "Print there, and go on"},
      {"commands", "", &C::begin_commands, 0, "[N...]", "Run the next lines, up to `end`, at each hit of a breakpoint"},
      {"watch", "", &C::add_watchpoint, number(Kind::kWrite), "EXPR [if EXPR]",
       "Stop when shared or global memory is written"},
      {"rwatch", "", &C::add_watchpoint, number(Kind::kRead), "EXPR [if EXPR]", "The same, when it is read"},
      {"awatch", "", &C::add_watchpoint, number(Kind::kAccess), "EXPR [if EXPR]", "The same, for both"},
      {"catch", "", &C::catch_births, 0, "KIND", "Stop where a non-finite or integer-overflow value is made; or off"},
      {"condition", "", &C::condition, 0, "N [EXPR]", "Change a breakpoint's condition"},
      {"ignore", "", &C::ignore, 0, "N COUNT", "Pass a breakpoint's next hits"},
      {"delete", "d", &C::change_breakpoints, kDelete, "[N...]", "Remove breakpoints"},
      {"disable", "dis", &C::change_breakpoints, kDisable, "[N...]", "Switch breakpoints off"},
      {"enable", "", &C::change_breakpoints, kEnable, "[N...]", "Switch them on"},
      {"backtrace", "bt", &C::backtrace, 0, "[N]", "Show the device's frames, then the host's at the launch"},
      {"where", "", &C::backtrace, 0, "[N]", ""},
      {"frame", "f", &C::select_frame, 0, "[N]", "Select a frame"},
      {"up", "", &C::select_frame, 1, "[N]", "Select the caller"},
      {"down", "", &C::select_frame, -1, "[N]", "Select the callee"},
      {"list", "l", &C::list, 0, "[[FILE:]LINE[,LINE]]", "Show the source"},
      {"disassemble", "", &C::inquire, number(Verb::kInstructions), "[N]", "Show the PTX round the next instruction"},
      {"print", "p", &C::print, 0, "[/F] EXPR", "Show a C expression; F is x, d, u, o, t, c or f"},
      {"printf", "", &C::printf, 0, R"("FORMAT", EXPR...)", "Show values as C's printf does"},
      {"echo", "", &C::echo, 0, "TEXT", "Show text"},
      {"lanes", "", &C::inquire, number(Verb::kLanes), "[/F] EXPR", "Show it for each lane of the warp"},
      {"display", "", &C::display, 0, "[/F] EXPR", "Show it at each stop"},
      {"undisplay", "", &C::undisplay, 0, "", "Stop doing so"},
      {"x", "", &C::inquire, number(Verb::kExamine), "[/NFU] ADDRESS", "Show N units of memory; U is b, h, w or g"},
      {"tmem", "", &C::inquire, number(Verb::kTensorCells), "[/NF] ADDRESS", "Show N columns of tensor memory"},
      {"ptype", "whatis", &C::inquire, number(Verb::kTypeOf), "EXPR|TYPE", "Show a type"},
      {"who-wrote", "", &C::inquire, number(Verb::kWhoWrote), "EXPR", "Name the last write to shared or global memory"},
      {"set", "", &C::set, 0, "var EXPR = EXPR",
       "Change a variable or memory; also `$NAME = EXPR`, `args` and `environment`"},
      {"info", "i", &C::info, 0, "TOPIC",
       "args, locals, registers, breakpoints, frame, threads, or cuda "
       "devices|kernels|blocks|warps|threads|barriers|tmem"},
      {"cuda", "", &C::focus, 0, "[block X,Y,Z] [thread X,Y,Z]", "Select a thread; also by `warp N` and `lane N`"},
      {"source", "", &C::source, 0, "FILE", "Run the commands in a file"},
      {"help", "h", &C::help, 0, "[COMMAND]", "Show this"},
      {"quit", "q", &C::quit, 0, "", "Leave"},
      {"exit", "", &C::quit, 0, "", ""},
  });
  return kCommands;
}

std::span<const Console::Command> Console::topics() {
  static constexpr auto kTopics = std::to_array<Command>({
      {"args", "", &Console::inquire, number(Verb::kArguments)},
      {"locals", "", &Console::inquire, number(Verb::kLocals)},
      {"registers", "r", &Console::inquire, number(Verb::kRegisters)},
      {"breakpoints", "b", &Console::list_breakpoints, 0},
      {"watchpoints", "", &Console::list_breakpoints, 0},
      {"threads", "", &Console::info_threads, 0},
      {"frame", "", &Console::info_frame, 0},
      {"cuda", "", &Console::info_cuda, 0},
  });
  return kTopics;
}

Console::Console(Session& session) : session_(session) {
  session.on_printed = write;
  session.on_bound = [](const UserBreakpoint& breakpoint) {
    if (breakpoint.bound_line != breakpoint.line) {
      say(fmt::format("Line {} has no code in this kernel, so breakpoint {} is at line {}.", breakpoint.line,
                      breakpoint.number, breakpoint.bound_line));
    }
  };
}

void Console::say(std::string_view text) { write_keeping("\n", std::string(text) + '\n'); }

void Console::write(std::string_view text) { write_keeping("\n\t", text); }

void Console::say_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}", row[column], widths[column] + 2);
    say(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

debugger::Request Console::request(Verb verb, std::string text) const {
  return {.verb = verb, .text = std::move(text), .thread = thread_, .frame = frame_};
}

const Console::Command& Console::find(std::span<const Command> table, std::string_view word, std::string_view noun) {
  std::vector<std::string> names, begun;
  const Command* found = nullptr;
  for (const Command& command : table) {
    if (!word.empty() && (command.name == word || command.alias == word)) return command;
    names.emplace_back(command.name);
    if (!command.name.starts_with(word)) continue;
    begun.emplace_back(command.name);
    if (found == nullptr) found = &command;
  }
  // `pr` is `print`, though `printf` begins so too.
  const auto extends_first = [&](const std::string& name) { return name.starts_with(begun.front()); };
  if (found != nullptr && std::ranges::all_of(begun, extends_first)) return *found;
  if (!begun.empty()) throw InputError(fmt::format("which {}? {}", noun, fmt::join(begun, ", ")));
  const std::string near = nearest_spelling(word, names);
  throw InputError(
      fmt::format("there is no {} `{}`; {}", noun, word, near.empty() ? "try `help`" : "did you mean `" + near + "`?"));
}

const Console::Command& Console::command_at(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_not_of("abcdefghijklmnopqrstuvwxyz-"));
  const Command& command = find(commands(), word.empty() ? line : word, "command");
  line = trimmed(line.substr(word.size()));
  return command;
}

bool Console::execute(std::string_view line) try {
  line = trimmed(line);
  if (line.empty() || line.starts_with('#')) return true;
  is_listing() ? list_command(line) : perform(line);
  run_due_commands();
  return true;
} catch (const std::exception& error) {
  write_all(STDERR_FILENO, "error: " + printable(error.what()) + '\n');
  return false;
}

void Console::perform(std::string_view line) {
  std::string_view rest = line;
  const Command& command = command_at(rest);
  const bool repeats =
      command.handler == &Console::move || (command.handler == &Console::select_frame && command.variant != 0);
  repeated_ = repeats ? line : command.handler == &Console::list ? "list" : "";
  Arguments arguments{.variant = command.variant};
  if (rest.starts_with('/') && command.usage.starts_with("[/")) arguments.letters = take_word(rest).substr(1);
  arguments.text = rest;
  (this->*command.handler)(arguments);
}

void Console::help(const Arguments& arguments) {
  const Command* wanted = arguments.text.empty() ? nullptr : &find(commands(), arguments.text, "command");
  std::vector<std::vector<std::string>> rows;
  for (const Command& command : commands()) {
    if (wanted != nullptr ? &command != wanted : command.summary.empty()) continue;
    rows.push_back(
        {fmt::format("{}{}{} {}", command.name, command.alias.empty() ? "" : ", ", command.alias, command.usage),
         std::string(command.summary)});
  }
  say_table(rows);
}

void Console::info(const Arguments& arguments) {
  std::string_view rest = arguments.text;
  const Command& topic = find(topics(), take_word(rest), "topic");
  (this->*topic.handler)({.text = std::string(rest), .variant = topic.variant});
}

void Console::source(const Arguments& arguments) {
  if (nesting_ == kDeepestNesting) throw InputError("the command files include each other");
  const std::string text = read_text_file(arguments.text);
  ++nesting_;
  size_t line = 0;
  bool fine = true;
  for (size_t start = 0, end = 0; end != std::string::npos && fine && !finished_; start = end + 1, ++line) {
    end = text.find('\n', start);
    fine = execute(std::string_view(text).substr(start, end - start));
  }
  --nesting_;
  if (std::exchange(listing_, std::nullopt) && fine) throw InputError(arguments.text + " ends before `end`");
  if (!fine) throw InputError(fmt::format("{} was left at line {}", arguments.text, line));
}

void Console::quit(const Arguments& /*arguments*/) { finished_ = true; }

std::pair<size_t, std::vector<std::string>> Console::completions(std::string_view line) {
  const std::string_view word = line.substr(line.find_last_of(" \t()[]+*/&,=!<>@") + 1);
  std::string_view before = line.substr(0, line.size() - word.size());
  const std::string_view first = take_word(before);
  std::vector<std::string> all;
  const auto add_names = [&](std::span<const Command> table) {
    for (const Command& command : table) all.emplace_back(command.name);
  };
  try {
    const auto handler =
        first.empty() ? &Console::help : find(commands(), first.substr(0, first.find('/')), "command").handler;
    if (handler == &Console::help) {
      add_names(commands());
    } else if (handler == &Console::info && before.empty()) {
      add_names(topics());
    } else if (handler == &Console::info) {
      all = {"devices", "kernels", "blocks", "warps", "threads", "barriers", "tmem"};
    } else if (handler == &Console::focus) {
      all = {"block", "thread", "warp", "lane"};
    } else if (before.empty() &&
               (handler == &Console::add_breakpoint || handler == &Console::list || handler == &Console::advance)) {
      all = places();
    } else if (const size_t dot = word.rfind('.'); dot != std::string_view::npos) {
      const std::string whole(word.substr(0, dot));
      for (const debugger::Item& item : session_.ask(request(Verb::kChildren, whole)).items)
        all.push_back(whole + '.' + item.name);
    } else {
      all = session_.ask(request(Verb::kNames)).lines;
    }
  } catch (const InputError&) {
    return {};
  }
  std::erase_if(all, [&](const std::string& name) { return !name.starts_with(word) || name != printable(name); });
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return {word.size(), all};
}

std::vector<std::string> Console::places() const {
  std::vector<std::string> names;
  for (const report::Frame& frame : stack_) {
    names.push_back(debugger::short_function_name(frame.function));
    names.push_back(std::filesystem::path(frame.file).filename());
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(".", ignored)) {
    const std::string extension = entry.path().extension();
    if (extension == ".cu" || extension == ".cuh" || extension == ".h" || extension == ".py")
      names.push_back(entry.path().filename());
  }
  return names;
}

}  // namespace wg::cli

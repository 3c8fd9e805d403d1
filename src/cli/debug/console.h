// The debugger's commands, as gdb and cuda-gdb spell them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/debug/session.h"

namespace wg::cli {

/// Writes to standard output, and errors to standard error.
class Console {
 public:
  explicit Console(Session& session);

  /// Returns false, having said why, if the command failed.
  bool execute(std::string_view line);
  /// What an empty line at the prompt does.
  bool repeat() { return is_listing() || execute(std::string(repeated_)); }
  /// The length of the last word of `line`, and what it could become, in order.
  std::pair<size_t, std::vector<std::string>> completions(std::string_view line);

  bool finished() const { return finished_; }
  /// Whether the lines are now those of a breakpoint's `commands`.
  bool is_listing() const { return listing_.has_value(); }

 private:
  struct Arguments {
    std::string text;
    std::string_view letters;  // after a slash
    int variant = 0;           // the command's
  };

  struct Command {
    std::string_view name, alias;
    void (Console::*handler)(const Arguments&);
    int variant;
    std::string_view usage, summary;  // one with no summary is left out of the help
  };

  static std::span<const Command> commands();
  static std::span<const Command> topics();  // of `info`
  static const Command& find(std::span<const Command> table, std::string_view word, std::string_view noun);
  /// The command that `line` starts with. `line` keeps the rest.
  static const Command& command_at(std::string_view& line);
  static void say(std::string_view text);
  /// Unlike say(), it adds no line break and keeps tabs.
  static void write(std::string_view text);
  static void say_table(const std::vector<std::vector<std::string>>& rows);
  static void say_line(int number, std::string_view text);
  debugger::Request request(debugger::Verb verb, std::string text = {}) const;

  // console.cpp
  void perform(std::string_view line);
  void help(const Arguments& arguments);
  void info(const Arguments& arguments);
  void source(const Arguments& arguments);
  void quit(const Arguments& arguments);
  /// Functions and files, for completion.
  std::vector<std::string> places() const;

  // scripting.cpp
  void set(const Arguments& arguments);
  void set_cuda(std::string_view text);
  void set_environment(std::string_view text);
  void printf(const Arguments& arguments);
  void echo(const Arguments& arguments);
  void add_dprintf(const Arguments& arguments);
  void begin_commands(const Arguments& arguments);
  void list_command(std::string_view line);
  void run_due_commands();

  // running.cpp
  void run(const Arguments& arguments);
  void move(const Arguments& arguments);
  void advance(const Arguments& arguments);
  void kill(const Arguments& arguments);
  void catch_births(const Arguments& arguments);
  void set_arguments(const std::string& text);
  void await();
  void announce_stop();
  void announce_exit();

  // breaking.cpp
  void add_breakpoint(const Arguments& arguments);
  void add_watchpoint(const Arguments& arguments);
  void change_breakpoints(const Arguments& arguments);
  void condition(const Arguments& arguments);
  void ignore(const Arguments& arguments);
  void list_breakpoints(const Arguments& arguments);
  void announce(const UserBreakpoint& added);
  debugger::Breakpoint parse_location(const std::string& text) const;
  UserBreakpoint& breakpoint_numbered(std::string_view word);

  // looking.cpp
  void backtrace(const Arguments& arguments);
  void select_frame(const Arguments& arguments);
  void list(const Arguments& arguments);
  void print(const Arguments& arguments);
  void display(const Arguments& arguments);
  void undisplay(const Arguments& arguments);
  void inquire(const Arguments& arguments);
  void info_cuda(const Arguments& arguments);
  void info_threads(const Arguments& arguments);
  void info_frame(const Arguments& arguments);
  void focus(const Arguments& arguments);
  void load_stack();
  void show_frame(bool with_heading);
  void show_displays();
  std::string describe(const report::Frame& frame, std::string_view arguments = {}) const;
  std::string describe_frame(uint32_t number);

  static constexpr int kBackward = 1 << 8;  // in a variant, beside a Verb
  enum Change : uint8_t { kDelete, kEnable, kDisable };

  Session& session_;
  bool finished_ = false, shows_instructions_ = false;
  int nesting_ = 0;  // of command files
  std::string repeated_;

  struct Listing {
    std::vector<uint32_t> breakpoints;
    std::vector<std::string> lines;
  };
  std::optional<Listing> listing_;
  std::vector<std::string> due_;  // the commands of the breakpoint that was just hit
  uint64_t waits_ = 0;            // how often the program has been set going

  std::optional<report::Thread> thread_;
  uint64_t launch_ = 0;
  uint32_t frame_ = 0, device_frames_ = 0;
  report::Stack stack_;
  std::string listed_file_;
  int listed_until_ = 0;  // 0: nothing has been listed since the last stop
  std::vector<std::pair<std::string, char>> displays_;
};

inline constexpr std::string_view kGdbAdvice = "To stop in host code, use gdb: eval \"$(warpgrind env)\"; gdb --args ";

/// The first word of `text`, which loses it and the blanks round it.
std::string_view take_word(std::string_view& text);
/// Throws InputError.
uint64_t parse_count(std::string_view word, uint64_t if_empty);
std::string thread_text(const report::Thread& thread);

}  // namespace wg::cli

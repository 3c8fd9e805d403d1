// What a subcommand sees of the command line. CLI11 does the parsing, in one file, because it is slow to compile.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace wg::cli {

constexpr int kUsageStatus = 2;

/// Wrong usage. main prints the message and a pointer to --help, and exits with kUsageStatus.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A subcommand's arguments. Declare the options, then call parse(). Both `--name value` and `--name=value` are taken.
///
///     int inspect_command(CommandLine& line) {
///       std::string json, binary;
///       line.text("--json", "FILE", "Write the answer as JSON", json);
///       line.operand("BINARY", "An executable, library or wheel", binary, CommandLine::kRequired);
///       line.parse();
///       ...
///     }
///
/// `names` is one name, or several with commas: "-j,--jobs". An option with empty `help` is left out of --help.
class CommandLine {
 public:
  enum Need : uint8_t { kOptional, kRequired };
  /// Receives one value. It throws UsageError to refuse it, and the option's name is put before the message.
  using Handler = std::function<void(const std::string&)>;

  CommandLine(std::string_view name, std::string_view summary, std::span<const std::string> arguments);

  void flag(std::string names, std::string help, bool& target);
  /// `handler` is called for each use of the option, in the order of the command line.
  void option(std::string names, std::string value_name, std::string help, Handler handler);
  /// The last use wins.
  void text(std::string names, std::string value_name, std::string help, std::string& target);
  /// Each use adds one element.
  void list(std::string names, std::string value_name, std::string help, std::vector<std::string>& target);
  template <std::integral T>
  void number(std::string names, std::string help, T& target, uint64_t least = 0,
              uint64_t most = std::numeric_limits<T>::max()) {
    option(std::move(names), "N", std::move(help), [&target, least, most](const std::string& value) {
      target = static_cast<T>(parse_number(value, least, most));
    });
  }

  /// One positional argument, which may stand among the options.
  void operand(std::string name, std::string help, std::string& target, Need need);
  /// A command to run, which is required: all from the first word that is no option, or all after `--`, untouched.
  void command(std::string name, std::vector<std::string>& target);

  /// The command may be left out if this flag has been set.
  void excuse_command_if(const bool& flag) { command_excused_ = &flag; }
  /// Words that stand for others, wherever an option may stand.
  void respell(std::map<std::string, std::string> spellings) { spellings_ = std::move(spellings); }

  /// Puts the options declared from now on under `title` in --help.
  void heading(std::string title) { heading_ = std::move(title); }
  /// Text for the end of --help.
  void footer(std::string text) { footer_ = std::move(text); }

  /// Fills in the targets. Throws UsageError. For --help it prints the help and throws HelpShown.
  void parse();
  struct HelpShown {};

  std::span<const std::string> arguments() const { return arguments_; }

  /// The long options that --help shows, each with the name of its value, which is empty for a flag.
  std::map<std::string, std::string> shown_options() const;
  /// After parse(): whether the command line has this option, under any of its names.
  bool has(std::string_view name) const { return given_.contains(find(name)); }
  /// Acts as if the command line had this option. Throws UsageError.
  void add(std::string_view name, const std::string& value) const { find(name)->handler(value); }

  /// A decimal number in [least, most]. Throws UsageError.
  static uint64_t parse_number(const std::string& text, uint64_t least, uint64_t most);

 private:
  struct Option {
    std::string names, value_name, help, heading;
    Handler handler;
    bool required = false;
  };

  const Option* find(std::string_view name) const;
  std::vector<std::string> split_off_command();

  std::string name_, summary_, heading_ = "Options", footer_, command_name_;
  std::span<const std::string> arguments_;
  std::vector<Option> options_;
  std::set<const Option*> given_;
  std::vector<std::string>* command_ = nullptr;
  const bool* command_excused_ = nullptr;
  std::map<std::string, std::string> spellings_;
};

// The subcommands, each in commands/NAME_command.cpp, and listed in main.cpp there. Each returns the exit status. An
// InputError that escapes is printed, and exits with kUsageStatus; any other exception exits with kFailureStatus.
int run_command(CommandLine& line);
int debug_command(CommandLine& line);
int env_command(CommandLine& line);
int doctor_command(CommandLine& line);
int build_command(CommandLine& line);
int inspect_command(CommandLine& line);
int collect_command(CommandLine& line);
int explain_command(CommandLine& line);

}  // namespace wg::cli

#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>

#include "support/spelling.h"

namespace wg::cli {
namespace {

bool looks_like_option(std::string_view word) { return word.size() > 1 && word[0] == '-'; }

}  // namespace

CommandLine::CommandLine(std::string_view name, std::string_view summary, std::span<const std::string> arguments)
    : name_(name), summary_(summary), arguments_(arguments) {}

void CommandLine::flag(std::string names, std::string help, bool& target) {
  option(std::move(names), "", std::move(help), [&target](const std::string&) { target = true; });
}

void CommandLine::option(std::string names, std::string value_name, std::string help, Handler handler) {
  options_.push_back({std::move(names), std::move(value_name), std::move(help), heading_, std::move(handler)});
}

void CommandLine::text(std::string names, std::string value_name, std::string help, std::string& target) {
  option(std::move(names), std::move(value_name), std::move(help), [&target](const std::string& value) {
    if (value.empty()) throw UsageError("the value is empty");
    target = value;
  });
}

void CommandLine::list(std::string names, std::string value_name, std::string help, std::vector<std::string>& target) {
  option(std::move(names), std::move(value_name), std::move(help),
         [&target](const std::string& value) { target.push_back(value); });
}

void CommandLine::operand(std::string name, std::string help, std::string& target, Need need) {
  text(std::move(name), " ", std::move(help), target);
  options_.back().required = need == kRequired;
}

void CommandLine::command(std::string name, std::vector<std::string>& target) {
  command_name_ = std::move(name);
  command_ = &target;
}

uint64_t CommandLine::parse_number(const std::string& text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && least <= value && value <= most) return value;
  const std::string top = most >= std::numeric_limits<int32_t>::max() ? " up" : " to " + std::to_string(most);
  throw UsageError("`" + text + "` is not a whole number from " + std::to_string(least) + top);
}

const CommandLine::Option* CommandLine::find(std::string_view name) const {
  std::vector<std::string> known;
  for (const Option& option : options_) {
    for (std::string& spelling : CLI::detail::split(option.names, ',')) {
      if (spelling == name) return &option;
      known.push_back(std::move(spelling));
    }
  }
  const std::string near = nearest_spelling(name, known);
  throw UsageError("unknown option `" + std::string(name) + "`" +
                   (near.empty() ? "" : "; did you mean `" + near + "`?"));
}

std::map<std::string, std::string> CommandLine::shown_options() const {
  std::map<std::string, std::string> shown;
  for (const Option& option : options_) {
    for (const std::string& name : CLI::detail::split(option.names, ','))
      if (!option.help.empty() && name.starts_with("--")) shown[name] = option.value_name;
  }
  return shown;
}

/// Returns the words that are ours. CLI11's own way of stopping at a command would also take options out of it.
std::vector<std::string> CommandLine::split_off_command() {
  std::vector<std::string> ours;
  std::vector<std::string> words(arguments_.begin(), arguments_.end());
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    if (const auto other = spellings_.find(*word); other != spellings_.end()) *word = other->second;
    if (*word == "--") break;
    if (*word == "-h" || *word == "--help") return {*word};
    if (!looks_like_option(*word) && command_ != nullptr) break;
    ours.push_back(*word);
    if (!looks_like_option(*word)) continue;
    const std::string name = word->starts_with("--") ? word->substr(0, word->find('=')) : word->substr(0, 2);
    const bool takes_value = !find(name)->value_name.empty();
    if (!takes_value && name != *word) throw UsageError(name + " takes no value");
    if (!takes_value) continue;
    if (*word == name + "=") throw UsageError(name + ": the value is empty");
    if (name != *word) continue;
    ++word;
    if (word == words.end() || *word == "--") throw UsageError(name + " needs a value");
    ours.push_back(*word);
  }
  if (command_ == nullptr) {
    ours.insert(ours.end(), word, words.end());
  } else {
    command_->assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  }
  return ours;
}

void CommandLine::parse() {
  std::vector<std::string> words = split_off_command();
  std::ranges::reverse(words);

  CLI::App app(summary_, "warpgrind " + name_);
  app.footer(footer_);
  app.get_formatter()->column_width(32);
  app.get_formatter()->label("OPTIONS",
                             command_ != nullptr ? "options] [--] " + command_name_ + " [ARGS..." : "options");
  for (const Option& option : options_) {
    const auto handle = [this, &option](const std::string& value) {
      given_.insert(&option);
      try {
        option.handler(value);
      } catch (const UsageError& error) {
        throw UsageError(option.names.substr(option.names.rfind(',') + 1) + ": " + error.what());
      }
    };
    CLI::Option* added = option.value_name.empty()
                             ? app.add_flag_callback(
                                   option.names, [handle] { handle(""); }, option.help)
                             : app.add_option_function<std::string>(option.names, handle, option.help);
    added->type_name(option.value_name)->required(option.required)->trigger_on_parse(looks_like_option(option.names));
    added->group(option.help.empty() ? "" : option.heading);
  }
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::fputs(app.help().c_str(), stdout);
    throw HelpShown{};
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  const bool excused = command_excused_ != nullptr && *command_excused_;
  if (command_ != nullptr && command_->empty() && !excused) throw UsageError(command_name_ + " is required");
}

}  // namespace wg::cli

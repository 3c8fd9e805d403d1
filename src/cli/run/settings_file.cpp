#include "cli/run/settings_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "support/printable.h"
#include "support/spelling.h"
#include "support/text_file.h"
#include "support/toml.h"

namespace wg::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnName = "warpgrind.toml";
constexpr const char* kSharedName = "pyproject.toml";

std::string place_of(const fs::path& file, const toml::source_region& region) {
  return fmt::format("{}:{}", printable(file.string()), region.begin.line);
}

/// Reads the keys of one table.
class Reader {
 public:
  Reader(fs::path file, const CommandLine& line) : file_(std::move(file)), value_names_(line.shown_options()) {
    value_names_.erase("--settings");
  }

  SettingsFile read(const toml::table& table) const {
    SettingsFile result{.path = file_.string()};
    for (const auto& [key, node] : table) {
      StatedOption option{.name = "--" + std::string(key.str()), .place = place_of(file_, key.source())};
      try {
        option.values = values_of(option.name, node);
      } catch (const UsageError& error) {
        throw InputError(option.place + ": " + printable(error.what()));
      }
      result.options.push_back(std::move(option));
    }
    return result;
  }

 private:
  const std::string& value_name_of(const std::string& name) const {
    if (const auto known = value_names_.find(name); known != value_names_.end()) return known->second;
    std::vector<std::string> keys;
    keys.reserve(value_names_.size());
    for (const auto& [option, value_name] : value_names_) keys.push_back(option.substr(2));
    const std::string near = nearest_spelling(name.substr(2), keys);
    throw UsageError(fmt::format(
        "unknown setting `{}`; {}", name.substr(2),
        near.empty() ? "the settings are the long options of `warpgrind run --help`" : "did you mean `" + near + "`?"));
  }

  std::vector<std::string> values_of(const std::string& name, const toml::node& node) const {
    const std::string& value_name = value_name_of(name);
    if (value_name.empty()) {
      if (!node.is_boolean()) throw UsageError(name.substr(2) + " takes true or false");
      return std::vector<std::string>(node.value_or(false) ? 1 : 0);
    }
    const toml::array* array = node.as_array();
    if (array == nullptr) return {value_of(name, value_name, node)};
    std::vector<std::string> values;
    for (const toml::node& element : *array) values.push_back(value_of(name, value_name, element));
    if (value_name == "LIST") return {fmt::format("{}", fmt::join(values, ","))};
    if (values.size() > 1 && name != "--suppressions" && name != "--kernel" && name != "--timeline")
      throw UsageError(name.substr(2) + " takes one value");
    return values;
  }

  std::string value_of(const std::string& name, const std::string& value_name, const toml::node& node) const {
    if (node.is_boolean() && value_name == "yes|no") return node.value_or(false) ? "yes" : "no";
    if (node.is_integer() && value_name != "FILE") return std::to_string(node.value_or(int64_t{0}));
    if (node.is_floating_point() && value_name != "FILE") return fmt::format("{}", node.value_or(0.0));
    std::string text = node.value_or(std::string());
    if (text.empty() || text.find('\0') != std::string::npos)
      throw UsageError(fmt::format("{} takes {}", name.substr(2), value_name == "N" ? "a number" : value_name));
    if (value_name != "FILE" || text == "-" || text.starts_with('/')) return text;
    std::string folder;
    for (const char letter : file_.parent_path().string())
      folder.append(letter == '%' && name == "--log-file" ? 2 : 1, letter);
    return folder + '/' + text;
  }

  fs::path file_;
  std::map<std::string, std::string> value_names_;
};

/// Empty for a pyproject.toml that says nothing to us, and for a file of suppressions.
std::optional<SettingsFile> read_if_ours(const fs::path& file, const CommandLine& line) {
  const std::string text = read_text_file(file);
  const bool is_shared = file.filename() == kSharedName;
  toml::table document;
  try {
    document = toml::parse(text);
  } catch (const toml::parse_error& error) {
    // What other tools keep there, perhaps in a newer TOML, must not stop a run.
    if (is_shared && text.find("tool.warpgrind") == std::string::npos) return std::nullopt;
    throw InputError(place_of(file, error.source()) + ": " + printable(error.description()));
  }
  if (document.contains("format")) return std::nullopt;
  const toml::node* ours = document["tool"]["warpgrind"].node();
  if (ours == nullptr) return is_shared ? std::nullopt : std::optional(Reader(file, line).read(document));
  if (!ours->is_table()) throw InputError(place_of(file, ours->source()) + ": tool.warpgrind must be a table");
  if (!is_shared) {
    throw InputError(place_of(file, ours->source()) +
                     ": [tool.warpgrind] is for pyproject.toml; in this file, put the settings at the top");
  }
  return Reader(file, line).read(*ours->as_table());
}

/// Settings name files to write, so anyone who could leave them above the current folder could destroy the user's.
bool could_be_planted(const struct stat& file, const fs::path& folder) {
  struct stat status{};
  return file.st_uid != geteuid() && stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0 &&
         file.st_uid != status.st_uid;
}

}  // namespace

SettingsFile read_settings_file(const std::string& path, const CommandLine& line) {
  std::optional<SettingsFile> file = read_if_ours(fs::absolute(path), line);
  if (!file) throw InputError(printable(path) + " holds no settings for warpgrind");
  return std::move(*file);
}

std::optional<SettingsFile> find_settings_file(const CommandLine& line, std::vector<std::string>& notes) {
  std::error_code error;
  for (fs::path folder = fs::current_path(error); !folder.empty(); folder = folder.parent_path()) {
    for (const char* name : {kOwnName, kSharedName}) {
      const fs::path path = folder / name;
      struct stat entry{};
      if (lstat(path.c_str(), &entry) != 0 || !fs::is_regular_file(path, error)) continue;
      if (could_be_planted(entry, folder)) {
        notes.push_back(fmt::format("{} was not read: it is another user's, in a folder that anyone can write to",
                                    printable(path.string())));
      } else if (std::optional<SettingsFile> file = read_if_ours(path, line)) {
        return file;
      }
    }
    if (folder == folder.root_path() || fs::exists(folder / ".git", error)) break;
  }
  return std::nullopt;
}

}  // namespace wg::cli

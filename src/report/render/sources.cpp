#include "report/render/sources.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "frameworks/owners.h"
#include "support/error.h"
#include "support/function_name.h"
#include "support/soname.h"
#include "support/text_file.h"

namespace wg::report {

namespace {

/// The standard library, and pytest.
bool is_python_tooling(std::string_view file) {
  const auto has = [&](std::string_view part) { return file.find(part) != std::string_view::npos; };
  if (!has("-packages/"))
    return has("/lib/python3") || has("/lib64/python3") || file.starts_with("<frozen ") ||
           file.ends_with("/bin/pytest");
  constexpr std::array kTools{"-packages/_pytest/", "-packages/pytest/", "-packages/pluggy/", "-packages/xdist/",
                              "-packages/execnet/"};
  return std::ranges::any_of(kTools, has);
}

}  // namespace

bool is_python(const Frame& frame) { return frame.file.ends_with(".py") || frame.file.starts_with('<'); }

std::optional<std::string> read_source(const std::string& file) try {
  std::error_code error;
  // The path comes from a binary, and may name a pipe or a terminal, where reading would wait.
  return std::filesystem::is_regular_file(file, error) ? std::optional(read_text_file(file)) : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;
}

std::string normal_path(const std::string& path) { return std::filesystem::path(path).lexically_normal(); }

std::string_view code_of(std::string_view line) {
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (quote == 0 && line.substr(at).starts_with("//")) {
      line = line.substr(0, at);
    } else if (line[at] == '\\') {
      ++at;
    } else if (line[at] == '"') {
      quote = quote == 0 ? '"' : 0;
    }
  }
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return line.substr(0, line.find_last_not_of(" \t") + 1);
}

const std::optional<std::vector<std::string>>& Sources::lines(const std::string& file) {
  const auto [entry, added] = files_.try_emplace(file);
  if (!added || (recorded_ && !recorded_->contains(file))) return entry->second;
  const std::optional<std::string> found = recorded_ ? recorded_->at(file) : read_source(file);
  if (!found) return entry->second;
  const std::string& text = *found;
  std::vector<std::string>& split = entry->second.emplace();
  for (size_t start = 0; start < text.size(); start += split.back().size() + 1) {
    split.push_back(text.substr(start, text.find('\n', start) - start));
  }
  return entry->second;
}

const std::string* Sources::line(const std::string& file, int number) {
  const auto& all = lines(file);
  return all && number >= 1 && static_cast<size_t>(number) <= all->size() ? &(*all)[number - 1] : nullptr;
}

std::string Sources::shown_path(const std::string& file) const {
  return file.starts_with(folder_ + '/') ? file.substr(folder_.size() + 1) : file;
}

bool Sources::is_toolkit_folder(const std::string& folder) {
  const auto [entry, added] = toolkit_folders_.try_emplace(folder);
  if (!added) return entry->second;
  const auto has = [&](const char* part) { return folder.find(part) != std::string::npos; };
  // A program built elsewhere names a toolkit that is not here, so the usual places count too.
  entry->second = folder.starts_with("/usr/local/cuda") || has("-linux/include") || has("-packages/nvidia/") ||
                  access((folder + "/cuda_runtime.h").c_str(), F_OK) == 0;
  return entry->second;
}

bool Sources::is_library(const Frame& frame) {
  if (!frameworks::owner_of(frame.object).is_user() || !frameworks::owner_of(frame.file).is_user()) return true;
  if (frame.function.starts_with("warpgrind::")) return true;  // warpgrind.h, which projects copy
  if (is_python(frame)) return is_python_tooling(frame.file);
  if (frame.file.empty()) {
    constexpr auto kScopes =
        std::to_array<std::string_view>({"std::", "thrust::", "cub::", "cuda::", "cooperative_groups::", "__"});
    const std::string name = bare_function_name(frame.function);
    return name.empty() || is_c_library(frame.object) || frameworks::is_framework_name(name) ||
           std::ranges::any_of(kScopes, [&](std::string_view scope) { return name.starts_with(scope); });
  }
  if (frame.file.starts_with("/usr/include/") || frame.file.starts_with("/usr/lib/gcc/")) return true;
  if (is_c_library(frame.object)) return true;
  constexpr std::string_view kInclude = "/include";
  for (size_t at = frame.file.find("/include/"); at != std::string::npos; at = frame.file.find("/include/", at + 1)) {
    if (is_toolkit_folder(frame.file.substr(0, at + kInclude.size()))) return true;
  }
  return false;
}

const Frame* Sources::lead(const Stack& stack) {
  if (stack.empty()) return nullptr;
  const auto own = std::ranges::find_if(stack, [&](const Frame& frame) { return !is_library(frame); });
  if (own == stack.end()) return &stack.front();
  if (own->line != 0) return &*own;
  // A library or an extension that was built without -g has no line to show, but the code that calls it may have.
  const auto caller = std::find_if(own, stack.end(), [&](const Frame& frame) {
    return frame.line != 0 && (is_python(frame) || frame.object != own->object) && !is_library(frame);
  });
  return &*(caller != stack.end() ? caller : own);
}

}  // namespace wg::report

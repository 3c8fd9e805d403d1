#include "builds/compiler/recording.h"

#include <unordered_map>
#include <unordered_set>

#include "builds/machine/files.h"
#include "builds/provenance/recipe.h"

namespace wg::builds {
std::string own_dependency_file(const Invocation& call) {
  if (!call.has("-MD") && !call.has("-MMD")) return {};
  if (call.has("-MF")) return call.value("-MF");
  const std::string output = call.elf_output();
  return output.substr(0, output.size() - extension_of(output).size()) + ".d";
}

std::string make_word(std::string_view path) {
  std::string word;
  for (const char letter : path) {
    if (letter == ' ' || letter == '#') word += '\\';
    word.append(letter == '$' ? 2 : 1, letter);
  }
  return word;
}

Words parse_dependencies(std::string_view rules) {
  Words files;
  std::unordered_set<std::string> seen;
  std::string word;
  bool past_colon = false;
  const auto end_word = [&] {
    if (past_colon && !word.empty() && seen.insert(word).second) files.push_back(word);
    word.clear();
  };
  for (size_t at = 0; at < rules.size(); ++at) {
    const char letter = rules[at], next = at + 1 < rules.size() ? rules[at + 1] : '\n';
    if ((letter == '\\' && (next == ' ' || next == '#')) || (letter == '$' && next == '$')) {
      word += rules[++at];
    } else if (letter == '\\' && next == '\n') {
      end_word();
      ++at;
    } else if (letter == ':' && !past_colon && (next == ' ' || next == '\n')) {
      word.clear();
      past_colon = true;
    } else if (letter == ' ' || letter == '\t' || letter == '\n') {
      end_word();
      past_colon = past_colon && letter != '\n';
    } else {
      word += letter;
    }
  }
  end_word();
  return files;
}

bool is_generated_header(const std::string& header, const std::string& listing) {
  return has_text(header, "tmpxft_") || base_name(header) == kGuardHeader ||
         (!listing.empty() && header.starts_with(folder_of(listing) + "/"));
}

CompileRecord record_of(const Invocation& call, Flavor flavor, const std::string& listing, int64_t started) {
  CompileRecord record{.flavor = flavor, .by_nvcc = call.tool == Tool::kNvcc && call.has_device_code()};
  std::string rules = file_text(listing);
  const bool user_only = rules.empty() && call.has("-MMD");
  if (rules.empty()) rules = file_text(own_dependency_file(call));
  if (!rules.empty()) record.headers = user_only ? Headers::kUser : Headers::kAll;

  // Resolving links costs a system call for each part of a path, so it is done once for each folder.
  const std::string here = working_folder();
  std::unordered_map<std::string, std::string> folders;
  std::unordered_set<std::string> seen;
  const auto add = [&](const std::string& name, bool is_main) {
    const auto [folder, is_new] = folders.try_emplace(folder_of(name));
    if (is_new) folder->second = full_path(folder->first, here);
    const std::string path = folder->second + "/" + std::string(base_name(name));
    if (!seen.insert(path).second) return;
    if (const std::optional<SummedFile> file = sum_file(path)) {
      record.files.push_back({path, file->changed < started ? std::optional(file->checksum) : std::nullopt, is_main});
    }
  };
  for (const std::string& source : call.sources()) add(source, true);
  for (const std::string& header : parse_dependencies(rules)) {
    if (!is_installed_header(header) && !is_generated_header(header, listing)) add(header, false);
  }
  return record;
}

}  // namespace wg::builds

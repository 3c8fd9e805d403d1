#include "builds/provenance/edits.h"

#include <algorithm>

#include "builds/machine/files.h"
#include "builds/provenance/commands.h"

namespace wg::builds {
namespace {

// The search is part of every run, and a run may start in a home folder.
constexpr size_t kMostSearched = 30'000;
// The files of one checkout are written within about this long, in no useful order.
constexpr int64_t kCheckoutSpread = kNanosecondsPerSecond * 9 / 10;

using FilesByName = std::unordered_map<std::string_view, std::vector<const RecordedFile*>>;

int64_t modified(const std::string& path) { return status_of(path).value_or(FileStatus{}).modified; }

/// The share of the lines of `file` that `other` has too.
double resemblance(const std::string& file, const std::string& other) {
  const Words lines = split_any(file_text(file), "\r\n"), others = split_any(file_text(other), "\r\n");
  const std::unordered_set<std::string_view> known(others.begin(), others.end());
  const auto shared = std::ranges::count_if(lines, [&](const std::string& line) { return known.contains(line); });
  return lines.empty() ? 0 : static_cast<double>(shared) / static_cast<double>(lines.size());
}

/// A project may have many a utils.h, so a file of the same name counts only if it looks as if the user is working on
/// it: it was saved after the binary was written, or it is largely a copy, and was saved after all that was compiled.
std::vector<ShadowedSource> shadowed_sources(const FilesByName& by_name,
                                             const std::unordered_set<std::string>& recorded, int64_t built,
                                             const std::string& folder) {
  std::vector<ShadowedSource> found;
  int64_t latest_compiled = 0;
  for (const std::string& path : recorded) latest_compiled = std::max(latest_compiled, modified(path));
  const auto consider = [&](const std::string& path) {
    const auto named = by_name.find(base_name(path));
    if (named == by_name.end() || recorded.contains(path)) return;
    const int64_t saved = modified(path);
    if (saved <= built && saved < latest_compiled + kCheckoutSpread) return;
    const Checksum checksum = Checksum::of_file(path);
    const std::vector<const RecordedFile*>& files = named->second;
    if (std::ranges::any_of(files, [&](const RecordedFile* file) { return file->checksum == checksum; })) return;
    const auto likeness = [&](const RecordedFile* file) { return resemblance(path, file->path); };
    const RecordedFile* closest = *std::ranges::max_element(files, {}, likeness);
    if (saved > built || likeness(closest) >= 0.5) found.push_back({path, closest->path});
  };
  walk_project(folder, kMostSearched, [](const std::string& /*inner*/) { return true; }, consider);
  std::ranges::sort(found, {}, &ShadowedSource::edited);
  return found;
}

/// The builds that compiled any of `files`, and then the one that linked. Empty unless all are known.
std::string rebuild_command(const std::vector<CompileRecord>& records, const std::unordered_set<std::string>& files) {
  Words ids, commands;
  for (const CompileRecord& record : records) {
    const auto is_wanted = [&](const RecordedFile& file) { return files.contains(file.path); };
    if (record.files.empty() || std::ranges::any_of(record.files, is_wanted)) add_once(ids, record.command_id);
  }
  for (const std::string& id : ids) {
    if (commands.emplace_back(recall_command(id)).empty()) return {};
  }
  return joined(commands, " && ");
}

}  // namespace

bool EditCheck::is_edited(const RecordedFile& file) {
  const auto [known, is_new] = files_.try_emplace(file.path);
  if (is_new) known->second = sum_file(file.path);
  return known->second && known->second->checksum != file.checksum;
}

MissingEdits missing_edits(const std::string& binary, const std::string& folder) try {
  const std::vector<CompileRecord> records = read_records(binary::Elf::open(binary));
  MissingEdits edits;
  EditCheck check;
  FilesByName by_name;
  std::unordered_set<std::string> outdated;
  for (const CompileRecord& record : records) {
    for (const RecordedFile& file : record.files) {
      if (edits.recorded.insert(file.path).second) by_name[base_name(file.path)].push_back(&file);
      if (check.is_edited(file) && outdated.insert(file.path).second) edits.changed.push_back(file.path);
    }
  }
  if (edits.recorded.empty()) return edits;
  edits.shadowed = shadowed_sources(by_name, edits.recorded, modified(binary), folder);
  for (const ShadowedSource& source : edits.shadowed) outdated.insert(source.compiled);
  if (!outdated.empty()) edits.rebuild = rebuild_command(records, outdated);
  return edits;
} catch (const InputError&) {
  return {};
}

}  // namespace wg::builds

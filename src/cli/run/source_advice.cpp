#include "cli/run/source_advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include "builds/machine/files.h"
#include "builds/provenance/edits.h"
#include "support/printable.h"

namespace wg::cli {
namespace {

constexpr size_t kMostStaleFiles = 4;  // named in one note

/// In whole seconds, since copies and archives lose the rest. 0 for a file that is not there.
time_t modified(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_mtime : 0;
}

/// Whether the file was saved after the binary was written. False if either is missing.
bool is_newer(const std::string& file, const std::string& binary) {
  const time_t built = modified(binary);
  return built != 0 && modified(file) > built + 1;
}

std::string some_files(std::vector<std::string> files) {
  if (files.size() > kMostStaleFiles) {
    files[kMostStaleFiles - 1] = counted(files.size() - kMostStaleFiles + 1, "more file");
    files.resize(kMostStaleFiles);
  }
  return fmt::format("{}", fmt::join(files, " and "));
}

}  // namespace

std::set<std::string> SourceAdvice::review(const report::Finding& finding, const std::string& program) {
  std::set<std::string> advice;
  // A kernel's code is in the binary whose stub launched it.
  std::string kernel_binary = program;
  for (const report::Site& site : finding.sites | std::views::reverse) {
    if (site.role == "launch" && !site.stack.empty()) kernel_binary = site.stack[0].object;
  }
  for (const report::Site& site : finding.sites) {
    const report::Frame* frame = sources_.lead(site.stack);
    if (frame == nullptr) continue;
    const std::string& binary = frame->object.empty() ? kernel_binary : frame->object;
    const std::string file = sources_.shown_path(frame->file);
    if (frame->line == 0) {
      if (frame->object.empty() && frame->file.empty())
        advice.insert("to see source lines in kernels, compile with -lineinfo");
      if (!frame->object.empty() && symbolizer_.has_device_code(binary))
        advice.insert("to see source lines in host code, compile with -g");
    } else if (sources_.is_library(*frame)) {
      continue;
    } else if (!sources_.readable(frame->file)) {
      advice.insert(fmt::format("{} cannot be read here, so its lines are not shown", file));
    } else if (sources_.line(frame->file, frame->line) == nullptr ||
               (symbolizer_.has_device_code(binary) && is_newer(frame->file, binary))) {
      changed_[sources_.shown_path(binary)].insert(file);
    }
  }
  return advice;
}

std::vector<std::string> SourceAdvice::changes(FilesByBinary kernel_sources, const std::string& program) {
  std::vector<std::string> notes;
  std::set<std::string> told;
  for (const auto& [binary, files] : changed_) {
    notes.push_back(fmt::format("{} changed after {} was built, so the lines shown may not be those that ran",
                                fmt::join(files, " and "), binary));
    told.insert(files.begin(), files.end());
  }
  if (!program.empty()) kernel_sources.try_emplace(program);
  std::set<std::string> commands;
  for (const auto& [binary, files] : kernel_sources) {
    const builds::MissingEdits missing = builds::missing_edits(binary, builds::working_folder());
    // A checksum decides where `warpgrind build` has recorded one, and the times elsewhere.
    std::vector<std::string> changed = missing.changed, shown;
    for (const std::string& file : files) {
      if (is_newer(file, binary) && !missing.recorded.contains(builds::full_path(file)) &&
          !sources_.is_library({.file = file, .object = binary}))
        changed.push_back(file);
    }
    for (const std::string& file : changed) {
      if (told.insert(sources_.shown_path(file)).second) shown.push_back(sources_.shown_path(file));
    }
    const std::string name = sources_.shown_path(binary);
    if (!shown.empty())
      notes.push_back(fmt::format("{} changed after {} was built, so the code that ran may be out of date",
                                  some_files(shown), name));
    for (const auto& [edited, compiled] : missing.shadowed | std::views::take(kMostStaleFiles)) {
      notes.push_back(fmt::format("{} has changed, but {} was built from {}, another file of that name",
                                  sources_.shown_path(edited), name, sources_.shown_path(compiled)));
    }
    if (!missing.rebuild.empty() && commands.insert(missing.rebuild).second) {
      const char* purpose =
          missing.changed.empty() ? "once the edit is in that file, to rebuild" : "to rebuild what has changed";
      notes.push_back(fmt::format("{}: `{}`", purpose, missing.rebuild));
    }
  }
  return notes;
}

}  // namespace wg::cli

#include "cli/run/source_advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <iterator>

#include "builds/inspect/inspect.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::cli {
namespace {

constexpr size_t kMostStaleFiles = 4;  // named in one note

/// In whole seconds, since copies and archives lose the rest. 0 for a file that is not there.
time_t modified(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_mtime : 0;
}

/// Reading a large binary takes a while, so it comes only after the times.
void drop_unchanged(const std::string& binary, std::vector<std::string>& files) try {
  using Verdict = builds::SourceAnswer::Verdict;
  const builds::Inspection inspection = builds::inspect(binary);
  std::erase_if(files, [&](const std::string& file) {
    const Verdict verdict = builds::check_source(inspection, file).verdict;
    return verdict == Verdict::kCompiledIn || verdict == Verdict::kProbable;
  });
} catch (const InputError&) {
  return;  // the times stand
}

/// Whether the file was saved after the binary was written. False if either is missing.
bool is_newer(const std::string& file, const std::string& binary) {
  const time_t built = modified(binary);
  return built != 0 && modified(file) > built + 1;
}

/// Those of `files` that are newer, unless `warpgrind build` has recorded that their contents are the same.
std::vector<std::string> stale_sources(const std::string& binary, const std::set<std::string>& files) {
  std::vector<std::string> newer;
  std::ranges::copy_if(files, std::back_inserter(newer),
                       [&](const std::string& file) { return is_newer(file, binary); });
  if (!newer.empty()) drop_unchanged(binary, newer);
  return newer;
}

}  // namespace

std::set<std::string> SourceAdvice::review(const report::Finding& finding, const std::string& program) {
  std::set<std::string> advice;
  // A kernel's code is in the binary whose stub launched it.
  std::string kernel_binary = program;
  for (const report::Site& site : finding.sites) {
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

std::vector<std::string> SourceAdvice::changes(const FilesByBinary& kernel_sources) {
  std::vector<std::string> notes;
  for (const auto& [binary, files] : changed_) {
    notes.push_back(fmt::format("{} changed after {} was built, so the lines shown may not be those that ran",
                                fmt::join(files, " and "), binary));
  }
  for (const auto& [binary, all] : kernel_sources) {
    const std::set<std::string>& told = changed_[sources_.shown_path(binary)];
    std::set<std::string> files = all;
    std::erase_if(files, [&](const std::string& file) {
      return told.contains(sources_.shown_path(file)) || sources_.is_library({.file = file, .object = binary});
    });
    std::vector<std::string> stale = stale_sources(binary, files);
    for (std::string& file : stale) file = sources_.shown_path(file);
    if (stale.size() > kMostStaleFiles) {
      stale[kMostStaleFiles - 1] = counted(stale.size() - kMostStaleFiles + 1, "more file");
      stale.resize(kMostStaleFiles);
    }
    if (stale.empty()) continue;
    notes.push_back(fmt::format("{} changed after {} was built, so the code that ran may be out of date",
                                fmt::join(stale, " and "), sources_.shown_path(binary)));
  }
  return notes;
}

}  // namespace wg::cli

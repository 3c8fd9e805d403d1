// The file has a line "KEY PEAK MILLISECONDS" for each compile, the newest last. Its name carries its format's version.
#include "builds/build/history.h"

#include <fmt/format.h>

#include "builds/machine/cache.h"
#include "builds/machine/files.h"
#include "support/stable_hash.h"

namespace wg::builds {
namespace {

constexpr std::string_view kPeakLog = "compile-peaks-1";

}  // namespace

History::History() {
  for (const std::string& line : read_cached_lines(kPeakLog)) {
    const Words fields = split_any(line, " ");
    if (fields.size() != 3) continue;
    const auto key = leading_number(fields[0]), peak = leading_number(fields[1]), time = leading_number(fields[2]);
    if (key && peak && time && *peak < 1024 * kGiB) entries_[*key] = {*peak, *time};
  }
}

void History::recall(Job& job, std::string_view signature) const {
  // pip unpacks a source package into a new folder each time, so only the end of the path is the same.
  job.history_key = stable_hash(fmt::format("{}/{} {} {} {}", base_name(folder_of(job.source)), base_name(job.source),
                                            job.by_nvcc, name_of(job.flavor), signature));
  if (const auto found = entries_.find(job.history_key); found != entries_.end()) {
    job.remembered_peak = found->second.peak;
    job.remembered_seconds = static_cast<double>(found->second.milliseconds) / 1000;
  }
}

void History::remember(const Job& job) {
  unsaved_ += fmt::format("{} {} {}\n", job.history_key, job.peak, static_cast<uint64_t>(job.seconds * 1000));
}

void History::save() {
  if (!unsaved_.empty() && add_cached_lines(kPeakLog, unsaved_)) unsaved_.clear();
}

}  // namespace wg::builds

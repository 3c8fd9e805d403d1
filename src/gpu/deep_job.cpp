#include "gpu/deep_job.h"

#include "device/model/run.h"

namespace wg::gpu {

void DeepJob::unless_explained(report::Finding finding) {
  const std::scoped_lock lock(mutex_);
  if (!is_explained_) return held_.push_back(std::move(finding));
  if (!*is_explained_) device::run_sink().finding(std::move(finding));
}

bool DeepJob::has_something_to_explain() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(held_, report::Severity::kError, &report::Finding::severity) != 0;
}

void DeepJob::conclude(bool is_explained) {
  const std::scoped_lock lock(mutex_);
  if (is_explained_) return;
  is_explained_ = is_explained;
  for (report::Finding& finding : std::exchange(held_, {})) {
    if (!is_explained) device::run_sink().finding(std::move(finding));
  }
}

}  // namespace wg::gpu

#include "check/launch_filter.h"

#include "support/error.h"

namespace wg::check {

LaunchFilter::Pattern::Pattern(const std::string& pattern) : present_(!pattern.empty()) {
  if (present_ && regcomp(&compiled_, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    throw InputError("`" + pattern + "` is not a regular expression");
  }
}

LaunchFilter::Pattern::~Pattern() {
  if (present_) regfree(&compiled_);
}

bool LaunchFilter::Pattern::matches(const engine::KernelInfo& kernel, bool if_absent) const {
  const auto found_in = [&](const std::string& name) { return regexec(&compiled_, name.c_str(), 0, nullptr, 0) == 0; };
  return present_ ? found_in(kernel.name) || found_in(kernel.plain_name) || found_in(short_name(kernel)) : if_absent;
}

LaunchFilter::LaunchFilter(const RunOptions& options)
    : included_(options.kernel),
      excluded_(options.kernel_exclude),
      skip_(options.launch_skip),
      count_(options.launch_count) {}

bool LaunchFilter::matches(const engine::KernelInfo& kernel) const {
  return included_.matches(kernel, true) && !excluded_.matches(kernel, false);
}

bool LaunchFilter::admits_next() {
  const uint64_t number = matching_++;
  return number >= skip_ && (count_ == 0 || number - skip_ < count_);
}

std::string LaunchFilter::short_name(const engine::KernelInfo& kernel) {
  // Without the return type, template arguments and parameters.
  const std::string& plain = kernel.plain_name;
  const size_t start = plain.starts_with("void ") ? 5 : 0;
  const std::string name = plain.substr(start, plain.find_first_of("<(", start) - start);
  return name.empty() || name.ends_with("::") ? kernel.name : name;
}

}  // namespace wg::check

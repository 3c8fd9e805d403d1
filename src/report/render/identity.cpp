#include "report/render/identity.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/render/run_report.h"
#include "support/function_name.h"
#include "support/function_ref.h"
#include "support/stable_hash.h"

namespace wg::report {
namespace {

uint64_t hash_of_places(const Finding& finding, Sources& sources, FunctionRef<std::string(const Frame&)> name) {
  const bool in_kernel = std::ranges::any_of(finding.sites, is_device_site);
  std::vector<std::string> places;
  for (const Site& site : finding.sites) {
    // A kernel's bug is the same from wherever it is launched, unless the launch is what races.
    if (site.stack.empty() || (site.role == "launch" && in_kernel && finding.kind != Kind::kStreamRace)) continue;
    std::string& text = places.emplace_back();
    for (const Frame* frame : telling_frames(finding, site, sources)) text += name(*frame) + ';';
  }
  if (places.empty()) places.push_back(finding.message);
  std::ranges::sort(places);  // which side of a race came first is chance
  return stable_hash(fmt::format("{}|{}|{}|{}", name_of(finding.kind), name_of(finding.severity),
                                 without_generated_namespaces(finding.kernel), fmt::join(places, "|")));
}

std::string portable_place(const Frame& frame, Sources& sources, bool with_position) {
  const std::string& path = frame.line != 0 ? frame.file : frame.object;
  const std::string* line = sources.line(frame.file, frame.line);
  const uint64_t position = frame.line != 0 ? frame.line : frame.offset;
  return fmt::format("{}:{}:{}:{}", path.substr(path.rfind('/') + 1), frame.function,
                     line != nullptr ? code_of(*line) : "", with_position || line == nullptr ? position : 0);
}

}  // namespace

std::vector<const Frame*> telling_frames(const Finding& finding, const Site& site, Sources& sources) {
  const Frame* lead = sources.lead(site.stack);
  if (lead == nullptr) return {};
  std::vector<const Frame*> frames{lead};
  // A helper's callers tell its leaks apart, and its uses in a kernel. Other host callers only repeat a story.
  const bool by_callers = finding.kind == Kind::kLeak || is_device_site(site);
  for (const Frame& frame : site.stack) {
    if (by_callers && &frame != lead && !sources.is_library(frame)) frames.push_back(&frame);
  }
  return frames;
}

uint64_t fold_id(const Finding& finding, Sources& sources) {
  return hash_of_places(finding, sources, [](const Frame& frame) {
    if (frame.line != 0) return fmt::format("{}:{}", frame.file, frame.line);
    return fmt::format("{}:{}:{}", frame.function, frame.object, frame.offset);
  });
}

uint64_t portable_id(const Finding& finding, Sources& sources) {
  return hash_of_places(finding, sources, [&](const Frame& frame) { return portable_place(frame, sources, true); });
}

uint64_t fingerprint(const Finding& finding, Sources& sources) {
  return hash_of_places(finding, sources, [&](const Frame& frame) { return portable_place(frame, sources, false); });
}

}  // namespace wg::report

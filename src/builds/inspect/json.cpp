#include <algorithm>
#include <array>

#include "builds/inspect/inspect.h"
#include "report/render/json_merge.h"

namespace wg::builds {
namespace {

using report::Json;

constexpr std::array kShareNames{"none", "some", "all"};
constexpr std::array kAbiNames{"either", "old", "cxx11", "mixed"};
constexpr std::array kVerdictNames{"compiled-in", "probably-compiled-in", "newer", "absent", "unknown"};

template <class Names, class Enum>
const char* name_in(const Names& names, Enum value) {
  return names.at(static_cast<size_t>(value));
}

template <class Range>
Words prefixed(const char* prefix, const Range& architectures) {
  Words names;
  for (const auto& arch : architectures) names.push_back(prefix + Arch{arch}.text());
  return names;
}

Json to_json(const Image& image) {
  const ImageSummary summary = summarize(image);
  const Runnability runs = runnability(image);
  Words toolkits;
  for (const Version version : summary.toolkits) toolkits.push_back(version.text());
  return {{"name", image.name},
          {"kind", image.kind},
          {"stripped", image.stripped},
          {"machine_code", prefixed("sm_", summary.machine_code)},
          {"ptx", prefixed("compute_", summary.ptx)},
          {"has_ptx", name_in(kShareNames, summary.has_ptx)},
          {"has_line_info", name_in(kShareNames, summary.has_line_info)},
          {"has_debug_info", name_in(kShareNames, summary.has_debug_info)},
          {"runs_on", prefixed("sm_", summary.runs_on)},
          {"runs_from_ptx", prefixed("sm_", summary.runs_from_ptx)},
          {"runs_partly", prefixed("sm_", summary.runs_partly)},
          {"warpgrind_runs", image.modules.empty() ? Json() : Json(name_in(kShareNames, runs.share))},
          {"warpgrind_obstacle", image.modules.empty() || runs.reason.empty() ? Json() : Json(runs.reason)},
          {"warpgrind_arch", runs.gpu ? Json("sm_" + runs.gpu->text()) : Json()},
          {"deferred", std::ranges::any_of(image.modules, &DeviceModule::deferred)},
          {"toolkits", toolkits},
          {"static_cudart", image.static_cudart},
          {"needed", image.needed},
          {"cxx_abi", name_in(kAbiNames, image.abi)},
          {"kernels", image.kernels()},
          {"sources", image.source_list()}};
}

Json to_json(const SourceAnswer& answer) {
  Json similar = Json::array();
  for (const SimilarSource& other : answer.similar)
    similar.push_back({{"path", other.path}, {"contents", other.relation}});
  return {{"path", answer.path},
          {"verdict", name_in(kVerdictNames, answer.verdict)},
          {"reason", answer.reason},
          {"similar", similar}};
}

}  // namespace

std::string render_json(const Inspection& inspection, const std::vector<SourceAnswer>& answers) {
  Json images = Json::array(), checked = Json::array();
  for (const Image& image : inspection.images) images.push_back(to_json(image));
  for (const SourceAnswer& answer : answers) checked.push_back(to_json(answer));
  return report::dump({{"format", 1},
                       {"path", inspection.path},
                       {"binaries", images},
                       {"damaged", inspection.damaged},
                       {"source_checks", checked}});
}

}  // namespace wg::builds

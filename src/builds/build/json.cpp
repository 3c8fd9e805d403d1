#include <array>
#include <cmath>

#include "builds/build/build.h"
#include "builds/machine/subprocess.h"
#include "report/render/json_merge.h"

namespace wg::builds {
namespace {

using report::Json;

constexpr std::array kOutcomeNames{"compiled", "failed", "out-of-memory", "crashed", "interrupted", "interrupted"};

double rounded(double seconds) { return std::round(seconds * 1000) / 1000; }

Json to_json(const Job& job) {
  Json stages = Json::object();
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    const StageUse& use = job.stages.at(stage);
    stages[std::string(kStageNames.at(stage))] = {{"seconds", rounded(use.seconds)}, {"peak_bytes", use.peak}};
  }
  return {{"source", job.source},
          {"output", job.output},
          {"compiler", job.by_nvcc ? "nvcc" : "host"},
          {"mode", name_of(job.flavor)},
          {"deferred", job.deferred.empty() ? Json() : Json(job.deferred)},
          {"outcome", kOutcomeNames.at(static_cast<size_t>(job.outcome))},
          {"attempts", job.attempts},
          {"retried_alone", job.alone},
          {"waited_seconds", rounded(job.waited)},
          {"seconds", rounded(job.seconds)},
          {"cpu_seconds", rounded(job.cpu_seconds)},
          {"peak_bytes", job.peak},
          {"stages", stages}};
}

Json failure_of(const BuildResult& result) {
  if (result.wait_status == 0 || result.interrupted) return nullptr;
  Json failure = {{"source", nullptr}, {"command", nullptr}, {"output", nullptr}};
  if (result.culprit >= 0) {
    const Job& job = result.jobs.at(static_cast<size_t>(result.culprit));
    failure = {{"source", job.source}, {"command", job.repeat}, {"output", job.diagnostics}};
  }
  failure["causes"] = Json::parse(render_json(result.explanation))["causes"];
  return failure;
}

}  // namespace

std::string render_json(const BuildResult& result, const BuildOptions& options) {
  Json compiles = Json::array(), warnings = Json::array();
  for (const Job& job : result.jobs) compiles.push_back(to_json(job));
  for (const BuildWarning& warning : result.warnings)
    warnings.push_back({{"id", warning.id}, {"message", warning.message}});
  return report::dump({{"format", 1},
                       {"command", options.command},
                       {"mode", name_of(options.flavor)},
                       {"exit_code", shell_status(result.wait_status)},
                       {"interrupted", result.interrupted},
                       {"seconds", rounded(result.seconds)},
                       {"jobs", result.slots},
                       {"memory_bytes", result.budget},
                       {"peak_bytes", result.peak},
                       {"compiles", compiles},
                       {"warnings", warnings},
                       {"failure", failure_of(result)}});
}

}  // namespace wg::builds

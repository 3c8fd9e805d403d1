#include "builds/doctor/areas.h"
#include "builds/doctor/doctor.h"
#include "report/render/json_merge.h"

namespace wg::builds {
namespace {

using report::Json;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(Version version) { return version ? Json(version.text()) : Json(); }

Json as_json(const InstalledToolkit& toolkit) {
  return {{"nvcc", toolkit.nvcc},
          {"home", toolkit.home},
          {"version", or_null(toolkit.version)},
          {"found_by", toolkit.found_by}};
}

Json as_json(const InstalledCompiler& compiler) {
  return {{"command", compiler.command},
          {"family", compiler.family == HostCompiler::kGcc ? "gcc" : "clang"},
          {"version", or_null(compiler.version)},
          {"chosen_by", compiler.chosen_by}};
}

Json as_json(const InstalledTorch& torch) {
  return {{"version", torch.version},
          {"cuda", or_null(torch.cuda)},
          {"cxx11_abi", torch.cxx11_abi},
          {"architectures", torch.architectures}};
}

Json as_json(const InstalledPython& python) {
  return {{"executable", python.executable}, {"version", python.version}, {"has_headers", python.has_headers}};
}

Json as_json(const Gpu& gpu) {
  return {{"name", gpu.name}, {"arch", "sm_" + std::to_string(gpu.capability)}, {"memory_bytes", gpu.memory}};
}

Json as_json(const ArchRequest& request) { return {{"asked_by", request.asked_by}, {"value", request.text}}; }

Json as_json(const Disk& disk) { return {{"role", disk.role}, {"path", disk.path}, {"free_bytes", disk.free}}; }

Json as_json(const Problem& problem) {
  return {
      {"id", problem.id}, {"severity", name_of(problem.severity)}, {"summary", problem.summary}, {"fix", problem.fix}};
}

template <class T>
Json as_json(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(as_json(item));
  return list;
}

}  // namespace

std::string render_json(const Diagnosis& diagnosis) {
  const Survey& survey = diagnosis.survey;
  const Memory& memory = survey.system.memory;
  const Json driver = {{"kernel_module", or_null(survey.driver.module_version)},
                       {"library", or_null(survey.driver.library)},
                       {"library_version", or_null(survey.driver.library_version)},
                       {"cuda", or_null(survey.driver.cuda)}};
  const Json trial = {{"command", diagnosis.trial.command}, {"passed", diagnosis.trial.passed}};
  return report::dump(
      {{"format", 1},
       {"ok", diagnosis.count(kError) == 0},
       {"problems", as_json(diagnosis.problems)},
       {"toolkits", as_json(survey.toolkits)},
       {"host_compilers", as_json(survey.compilers)},
       {"python", survey.python ? as_json(*survey.python) : Json()},
       {"torch", survey.python && survey.python->torch ? as_json(*survey.python->torch) : Json()},
       {"driver", driver},
       {"gpus", as_json(survey.driver.gpus)},
       {"architectures", as_json(survey.requests)},
       {"memory",
        {{"total_bytes", memory.total}, {"available_bytes", memory.available}, {"from_cgroup", memory.from_cgroup}}},
       {"cores", survey.system.cores},
       {"disks", as_json(survey.system.disks)},
       {"trial_compile", diagnosis.trial.command.empty() ? Json() : trial}});
}

}  // namespace wg::builds

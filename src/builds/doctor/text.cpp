#include <fmt/format.h>

#include <array>
#include <map>

#include "builds/doctor/areas.h"
#include "builds/doctor/doctor.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

std::string rows(std::string_view label, const Words& values) {
  std::string text;
  for (const std::string& value : values)
    text += fmt::format("{:<15}{}\n", text.empty() ? label : "", printable(value));
  return text.empty() ? fmt::format("{:<15}none\n", label) : text;
}

std::string toolchain_rows(const Survey& survey) {
  Words toolkits, compilers;
  for (const InstalledToolkit& toolkit : survey.toolkits) {
    Words remarks = toolkit.found_by;
    if (survey.toolkits.size() > 1 && &toolkit == survey.toolkit()) remarks.emplace_back("the one checked");
    toolkits.push_back(fmt::format("{} in {}{}", toolkit.version ? "CUDA " + toolkit.version.text() : "a broken nvcc",
                                   toolkit.home, remarks.empty() ? "" : " (" + joined(remarks) + ")"));
  }
  for (const InstalledCompiler& compiler : survey.compilers) {
    const char* family = compiler.family == HostCompiler::kGcc ? "gcc " : "clang ";
    compilers.push_back(fmt::format("{}: {} ({})", compiler.version ? family + compiler.version.text() : "not working",
                                    compiler.command, compiler.chosen_by));
  }
  return rows("Toolkits", toolkits) + rows("Host compiler", compilers);
}

std::string python_rows(const std::optional<InstalledPython>& python) {
  if (!python) return rows("Python", {});
  std::string torch = python->torch_failure.empty() ? "not installed" : "does not import";
  if (python->torch) {
    torch = fmt::format("{}, {}, {} C++ ABI", python->torch->version,
                        python->torch->cuda ? "CUDA " + python->torch->cuda.text() : "no CUDA",
                        python->torch->cxx11_abi ? "C++11" : "old");
  }
  return rows("Python", {fmt::format("{}: {}, {} headers", python->version, python->executable,
                                     python->has_headers ? "with" : "without")}) +
         rows("PyTorch", {torch});
}

std::string driver_rows(const Survey& survey) {
  const InstalledDriver& driver = survey.driver;
  Words parts, gpus, requests;
  if (!driver.module_version.empty()) parts.push_back("kernel module " + driver.module_version);
  if (!driver.library.empty())
    parts.push_back(driver.library + (driver.cuda ? ", for CUDA up to " + driver.cuda.text() : ""));
  std::map<std::string, int> cards;
  for (const Gpu& gpu : driver.gpus)
    ++cards[fmt::format("{}, sm_{}, {}", gpu.name, gpu.capability, size_text(gpu.memory))];
  for (const auto& [card, count] : cards) gpus.push_back(count == 1 ? card : fmt::format("{} x {}", count, card));
  for (const ArchRequest& request : survey.requests) requests.push_back(request.text + " (" + request.asked_by + ")");
  return rows("Driver", parts) + rows("GPUs", gpus) + (requests.empty() ? "" : rows("Architectures", requests));
}

std::string system_rows(const SystemLimits& system) {
  Words disks;
  for (const Disk& disk : system.disks) disks.push_back(fmt::format("{} free in {}", size_text(disk.free), disk.path));
  const std::string memory = fmt::format(
      "{} available of {}{}; {}", size_text(system.memory.available), size_text(system.memory.total),
      system.memory.from_cgroup ? " (a cgroup's limit)" : "", counted(static_cast<uint64_t>(system.cores), "core"));
  return rows("Memory", {memory}) + rows("Disk", disks);
}

}  // namespace

std::string render_text(const Diagnosis& diagnosis) {
  const Survey& survey = diagnosis.survey;
  const TrialCompile& trial = diagnosis.trial;
  std::string text =
      toolchain_rows(survey) + python_rows(survey.python) + driver_rows(survey) + system_rows(survey.system);
  text += rows("Trial compile", {trial.command.empty() ? "not possible"
                                                       : fmt::format("{} in {}: {}", trial.passed ? "passed" : "FAILED",
                                                                     duration_text(trial.seconds), trial.command)});

  for (const Problem& problem : diagnosis.problems) {
    text += fmt::format("\n{}[{}]: {}\n", name_of(problem.severity), problem.id, problem.summary);
    const char* label = "  fix: ";
    for (const std::string& step : split_any(problem.fix, "\n")) text += std::exchange(label, "       ") + step + "\n";
  }
  const size_t errors = diagnosis.count(kError), warnings = diagnosis.count(kWarning);
  return text + fmt::format("\n{}{}.\n", errors == 0 ? "No errors" : counted(errors, "error"),
                            warnings == 0 ? "" : ", " + counted(warnings, "warning"));
}

}  // namespace wg::builds

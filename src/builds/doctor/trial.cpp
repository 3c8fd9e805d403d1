#include <algorithm>

#include "builds/doctor/areas.h"
#include "builds/machine/files.h"
#include "support/printable.h"
#include "support/text_file.h"

namespace wg::builds {
namespace {

constexpr double kCompileTimeout = 120;

// <functional> and <cmath> are where nvcc trips over a newer libstdc++ or glibc than it knows.
constexpr const char* kProgram = R"(#include <cuda_runtime.h>

#include <cmath>
#include <functional>

__global__ void root(float* value) { *value = sqrtf(*value); }

int main() {
  const std::function<void()> launch = [] { root<<<1, 1>>>(nullptr); };
  launch();
}
)";

/// The first architecture asked for, or else a GPU's, that the toolkit takes. Those that it does not are reported
/// apart.
std::optional<Arch> trial_arch(const Survey& survey) {
  std::vector<Arch> choices;
  for (const ArchRequest& request : survey.requests)
    choices.insert(choices.end(), request.machine_code.begin(), request.machine_code.end());
  for (const Gpu& gpu : survey.driver.gpus) choices.push_back({gpu.capability});
  const auto found = std::ranges::find_if(choices, [&](Arch arch) { return toolkit_accepts(survey, arch); });
  return found == choices.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

TrialCompile try_compile(const Survey& survey, Problems& problems) {
  const InstalledCompiler& host = survey.compilers.front();
  const Disk& temporary = survey.system.disks.front();
  if (survey.toolkit() == nullptr || !host.version || !temporary.writable || temporary.free < 16 * kMiB) return {};

  Words command{survey.toolkit()->nvcc};
  if (!has_text(host.chosen_by, "nvcc's")) command.insert(command.end(), {"-ccbin", host.command});
  const TorchRelease* torch = survey.cuda_torch() != nullptr
                                  ? find_torch(Version::parse(survey.cuda_torch()->version).value_or(Version{}))
                                  : nullptr;
  if (torch != nullptr) command.push_back("-std=c++" + std::to_string(torch->cxx_standard));
  if (const std::optional<Arch> arch = trial_arch(survey))
    command.push_back("-gencode=arch=compute_" + arch->text() + ",code=sm_" + arch->text());
  TrialCompile trial{.command = shell_command(command)};

  const DeferredEnd deferred;
  const ScratchFolder folder;
  const std::string source = folder.path() + "/trial.cu";
  write_text_file(source, kProgram);
  // A C compiler's driver, which CC names, does not link the C++ library by itself.
  command.insert(command.end(), {source, "-o", folder.path() + "/trial", "-lstdc++"});
  const double began = seconds_now();
  const Answer answer =
      Question(command, {"LC_ALL=C", "CCACHE_DISABLE=1", "TMPDIR=" + folder.path()}).answer(kCompileTimeout);
  trial.seconds = seconds_now() - began;
  trial.passed = answer.ok();
  if (!trial.passed) {
    add_explained(problems,
                  shell_command(command) + "\n" + (answer.output.empty() ? failure_of(answer) : answer.output),
                  "trial-compile-failed", "A ten-line program does not build with `" + trial.command + "`");
  }
  return trial;
}

}  // namespace wg::builds

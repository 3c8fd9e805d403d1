#include <fmt/format.h>

#include <algorithm>

#include "builds/compiler/invocation.h"
#include "builds/doctor/areas.h"
#include "builds/machine/files.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

// PyTorch's headers refuse an older one from 2.1 on (c10/util/C++17.h).
constexpr int kOldestGccForTorch = 9;

/// The compiler in a value such as "ccache g++ -m64", or in a folder, which nvcc also takes.
std::string compiler_in(const std::string& value) {
  if (is_folder(value)) return value + "/gcc";
  if (is_file(value)) return value;
  const Words words = split_quoted(value);
  if (words.empty()) return {};
  return words.size() > 1 && tool_named(words[0]) == Tool::kCache ? words[1] : words[0];
}

void examine(InstalledCompiler& compiler) {
  // Red Hat's toolsets for old systems force the ABI macro to 0, whatever is asked for.
  const Answer answer = ask({compiler.command, "-x", "c++", "-dM", "-E", "-D_GLIBCXX_USE_CXX11_ABI=1", "-include",
                             "cstddef", "/dev/null"})
                            .answer(kToolTimeout);
  const auto macro = [&](const std::string& name) {
    return static_cast<int>(leading_number(text_after(answer.output, "#define " + name + " ")).value_or(0));
  };
  if (macro("__clang_major__") != 0) {
    compiler.family = HostCompiler::kClang;
    compiler.version = {macro("__clang_major__"), macro("__clang_minor__")};
  } else {
    compiler.version = {macro("__GNUC__"), macro("__GNUC_MINOR__")};
  }
  compiler.can_use_cxx11_abi = !has_text(answer.output, "#define _GLIBCXX_USE_CXX11_ABI 0");
  if (!answer.ok() || !compiler.version) {
    compiler.version = {};
    compiler.failure = failure_of(answer);
  }
}

std::string how_to_use(HostCompiler family, int newest, int oldest) {
  const bool gcc = family == HostCompiler::kGcc;
  const char* cxx = gcc ? "g++" : "clang++";
  int version = newest;
  while (version >= oldest && find_programs(fmt::format("{}-{}", cxx, version)).empty()) --version;
  const bool installed = version >= oldest;
  if (!installed) version = newest;
  const std::string c = fmt::format("{}-{}", gcc ? "gcc" : "clang", version), plus = fmt::format("{}-{}", cxx, version);
  return fmt::format("{}\n$ export CC={} CXX={} CUDAHOSTCXX={} NVCC_CCBIN={}",
                     installed ? "Use " + plus + ", which is installed:"
                               : "Install " + (gcc ? plus : c) + " with the system's package manager, then:",
                     c, plus, plus, plus);
}

void check_version(const Survey& survey, const InstalledCompiler& compiler, Problems& problems) {
  const bool gcc = compiler.family == HostCompiler::kGcc;
  const int newest = gcc ? survey.details.newest_gcc : survey.details.newest_clang;
  const std::string name = fmt::format("{} ({}) is {} {}", printable(compiler.command), compiler.chosen_by,
                                       gcc ? "gcc" : "clang", compiler.version.text());
  if (newest != 0 && compiler.version.major > newest) {
    // nvcc never sees CXX.
    if (compiler.chosen_by == "CXX") return;
    const Toolkit* later = oldest_toolkit_accepting(compiler.family, compiler.version.major);
    const bool overridden =
        has_text(variable("NVCC_APPEND_FLAGS") + variable("NVCC_PREPEND_FLAGS"), "allow-unsupported-compiler");
    problems.push_back(
        {overridden ? kWarning : kError, "unsupported-host-compiler",
         fmt::format("{}, but CUDA {} accepts only up to {}.", name, survey.toolkit()->version.text(), newest),
         how_to_use(compiler.family, newest, kOldestGccForTorch) +
             (later != nullptr ? "\nOr move to CUDA " + later->cuda.text() + " or later." : "")});
  }
  const InstalledTorch* torch = survey.cuda_torch();
  if (torch == nullptr) return;
  const int usable = newest != 0 ? newest : kOldestGccForTorch;
  if (gcc && compiler.version.major < kOldestGccForTorch && Version::parse(torch->version) >= Version{2, 1}) {
    problems.push_back(
        {kError, "unsupported-host-compiler",
         fmt::format("{}, but PyTorch {} needs {} or later.", name, printable(torch->version), kOldestGccForTorch),
         how_to_use(compiler.family, usable, kOldestGccForTorch)});
  }
  if (torch->cxx11_abi && !compiler.can_use_cxx11_abi) {
    problems.push_back(
        {kError, "cxx11-abi-mismatch", name + " and builds only for the old C++ ABI, but PyTorch has the C++11 one.",
         "Use a compiler that does not come from a devtoolset for CentOS 7, such as conda-forge's gxx."});
  }
}

}  // namespace

std::vector<InstalledCompiler> find_compilers() {
  std::vector<InstalledCompiler> compilers;
  const auto add = [&](const std::string& command, const char* chosen_by) {
    if (command.empty() || std::ranges::find(compilers, command, &InstalledCompiler::command) != compilers.end())
      return;
    examine(compilers.emplace_back(InstalledCompiler{.command = command, .chosen_by = chosen_by}));
  };
  // conda's activation scripts choose the compiler through nvcc's flag variables.
  add(compiler_in(Invocation::parse("nvcc", {"nvcc"}).value("-ccbin")), "nvcc's flag variables");
  // PyTorch passes CC to nvcc, and CMake passes CUDAHOSTCXX.
  for (const char* name : {"CC", "CUDAHOSTCXX", "NVCC_CCBIN"}) add(compiler_in(variable(name)), name);
  if (compilers.empty()) add("gcc", "nvcc's default");
  add(compiler_in(variable("CXX")), "CXX");
  return compilers;
}

void check_compilers(const Survey& survey, Problems& problems) {
  for (const InstalledCompiler& compiler : survey.compilers) {
    if (compiler.version) {
      check_version(survey, compiler, problems);
      continue;
    }
    const bool is_default = has_text(compiler.chosen_by, "default");
    problems.push_back(
        {kError, "host-compiler-not-found",
         fmt::format("{} ({}) does not compile C++: {}.", printable(compiler.command), compiler.chosen_by,
                     compiler.failure),
         is_default ? "Install g++ of the same version as gcc: the package is g++ or gcc-c++."
                    : "Install that compiler with its C++ part, or name another in " + compiler.chosen_by + "."});
  }
}

}  // namespace wg::builds

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "builds/doctor/areas.h"
#include "builds/machine/files.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

// The names that TORCH_CUDA_ARCH_LIST takes.
constexpr auto kGenerations = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Kepler+Tesla", "3.7"},
    {"Kepler", "3.5+PTX"},
    {"Maxwell+Tegra", "5.3"},
    {"Maxwell", "5.0;5.2+PTX"},
    {"Pascal", "6.0;6.1+PTX"},
    {"Volta+Tegra", "7.2"},
    {"Volta", "7.0+PTX"},
    {"Turing", "7.5+PTX"},
    {"Ampere+Tegra", "8.7"},
    {"Ampere", "8.0;8.6+PTX"},
    {"Ada", "8.9+PTX"},
    {"Hopper", "9.0+PTX"},
    {"Blackwell+Tegra", "11.0"},
    {"Blackwell", "10.0;10.3;12.0;12.1+PTX"},
});

enum class Syntax : uint8_t { kTorch, kCmake, kAny };

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

void add_target(ArchRequest& request, std::string_view word, Syntax syntax) {
  std::string_view name = word;
  const bool plus_ptx = syntax != Syntax::kCmake && remove_suffix(name, "+PTX");
  const bool real = syntax != Syntax::kTorch && remove_suffix(name, "-real");
  const bool only_ptx = syntax != Syntax::kTorch && (remove_suffix(name, "-virtual") || name.starts_with("compute_"));
  const std::optional<Arch> arch = Arch::parse(name);
  const bool misspelt =
      syntax != Syntax::kAny && (has_text(name, "_") || has_text(name, ".") != (syntax == Syntax::kTorch));
  if (!arch || misspelt) {
    request.unreadable.push_back(printable(word));
    return;
  }
  if (!only_ptx) request.machine_code.push_back(*arch);
  if (plus_ptx || only_ptx || (syntax == Syntax::kCmake && !real)) request.ptx.push_back(*arch);
}

ArchRequest parse_request(const std::string& asked_by, const std::string& text, Syntax syntax) {
  ArchRequest request{.asked_by = asked_by, .text = text};
  for (const std::string& word : split_any(text, syntax == Syntax::kAny ? "; ," : "; ")) {
    const auto* generation = std::ranges::find(kGenerations, word, &decltype(kGenerations)::value_type::first);
    if (word == "native") {
      request.native = true;
    } else if (syntax != Syntax::kTorch && (word == "all" || word == "all-major" || word == "OFF")) {
      request.all = true;
    } else if (syntax != Syntax::kCmake && generation != kGenerations.end()) {
      for (const std::string& member : split_any(generation->second, ";")) add_target(request, member, syntax);
    } else {
      add_target(request, word, syntax);
    }
  }
  return request;
}

bool covers(const ArchRequest& request, int gpu) {
  return request.native || request.all ||
         std::ranges::any_of(request.machine_code, [&](Arch code) { return cubin_runs_on(code, gpu); }) ||
         std::ranges::any_of(request.ptx, [&](Arch code) { return ptx_runs_on(code, gpu); });
}

std::string spelled_for(const ArchRequest& request, Arch arch) {
  return request.asked_by == "TORCH_CUDA_ARCH_LIST" ? arch.dotted() : arch.text();
}

/// The two directions need opposite fixes.
std::string toolkit_for(Arch arch, Version cuda) {
  const std::optional<ArchSupport> support = find_arch(arch);
  if (!support) return "check its spelling, or use a newer toolkit";
  if (cuda < support->first) return "use CUDA " + support->first.text() + " or later";
  return support->last ? "use CUDA " + support->last.text() + " or earlier" : "use another toolkit";
}

void check_request(const Survey& survey, const ArchRequest& request, Problems& problems) {
  if (!request.unreadable.empty()) {
    problems.push_back({kError, "unsupported-gpu-arch",
                        fmt::format("{} holds {}, which it does not take as an architecture.", request.asked_by,
                                    joined(request.unreadable)),
                        fmt::format("Write it as \"{};{}\".", spelled_for(request, {80}), spelled_for(request, {90}))});
    return;
  }
  std::set<Arch> targets(request.machine_code.begin(), request.machine_code.end());
  targets.insert(request.ptx.begin(), request.ptx.end());
  for (const Arch arch : targets) {
    if (survey.toolkit() == nullptr || toolkit_accepts(survey, arch)) continue;
    const Version cuda = survey.toolkit()->version;
    problems.push_back({kError, "unsupported-gpu-arch",
                        fmt::format("{} asks for sm_{}, which CUDA {} does not compile for.", request.asked_by,
                                    arch.text(), cuda.text()),
                        fmt::format("Take {} out of {}, or {}.", spelled_for(request, arch), request.asked_by,
                                    toolkit_for(arch, cuda))});
  }
  if (request.native && survey.driver.gpus.empty()) {
    problems.push_back({kError, "arch-not-detected",
                        request.asked_by + " is \"native\", and there is no GPU to detect.",
                        fmt::format("Name the architectures in {}, such as {} for an H100.", request.asked_by,
                                    spelled_for(request, {90}))});
  }
}

void check_gpu(const Survey& survey, const Gpu& gpu, Problems& problems) {
  const Arch arch{gpu.capability};
  const std::string name = fmt::format("the {} (sm_{})", printable(gpu.name), gpu.capability);
  for (const ArchRequest& request : survey.requests) {
    if (!request.unreadable.empty() || covers(request, gpu.capability)) continue;
    problems.push_back(
        {kError, "no-kernel-image",
         fmt::format("{} is {}, and none of that runs on {}.", request.asked_by, shell_word(request.text), name),
         fmt::format("Add {} to {}, unless the build is for another machine.", spelled_for(request, arch),
                     request.asked_by)});
  }
  if (survey.toolkit() != nullptr && !toolkit_accepts(survey, arch)) {
    // A GPU that is newer than the toolkit still runs its PTX, but a build that detects the GPU fails.
    const auto is_served = [&](const ArchRequest& request) {
      return !request.native && covers(request, gpu.capability);
    };
    problems.push_back({std::ranges::any_of(survey.requests, is_served) ? kNote : kError, "unsupported-gpu-arch",
                        fmt::format("CUDA {} does not compile for {}.", survey.toolkit()->version.text(), name),
                        "For machine code, " + toolkit_for(arch, survey.toolkit()->version) + "."});
  }
  const InstalledTorch* torch = survey.cuda_torch();
  if (torch != nullptr && !torch->architectures.empty() &&
      !covers(parse_request("", joined(torch->architectures), Syntax::kAny), gpu.capability)) {
    problems.push_back(
        {kError, "no-kernel-image",
         fmt::format("PyTorch {} has kernels for {}, and none runs on {}.", printable(torch->version),
                     printable(joined(torch->architectures)), name),
         "Install a build of PyTorch for another CUDA version: " + toolkit_for(arch, torch->cuda) + "."});
  }
}

}  // namespace

std::vector<ArchRequest> find_arch_requests(const std::string& option) {
  std::vector<ArchRequest> requests;
  if (!option.empty()) requests.push_back(parse_request("--arch", option, Syntax::kAny));
  for (const auto& [name, syntax] :
       {std::pair{"TORCH_CUDA_ARCH_LIST", Syntax::kTorch}, std::pair{"CUDAARCHS", Syntax::kCmake}}) {
    if (!variable(name).empty()) requests.push_back(parse_request(name, variable(name), syntax));
  }
  return requests;
}

bool toolkit_accepts(const Survey& survey, Arch arch) {
  const Version cuda = survey.toolkit()->version;
  const std::vector<int>& listed = survey.details.architectures;
  if (!listed.empty() && !std::ranges::binary_search(listed, arch.number)) return false;
  // nvcc's list has no suffixes, so those are left to the table, where it knows the architecture.
  if (!listed.empty() && (arch.suffix == 0 || !find_arch({arch.number}))) return true;
  const std::optional<ArchSupport> support = find_arch(arch);
  return support && support->first <= cuda && (!support->last || cuda <= support->last);
}

void check_architectures(const Survey& survey, Problems& problems) {
  for (const ArchRequest& request : survey.requests) check_request(survey, request, problems);
  std::set<int> seen;
  for (const Gpu& gpu : survey.driver.gpus) {
    if (seen.insert(gpu.capability).second) check_gpu(survey, gpu, problems);
  }
  if (survey.cuda_torch() != nullptr && survey.driver.gpus.empty() && variable("TORCH_CUDA_ARCH_LIST").empty()) {
    problems.push_back({kWarning, "arch-not-detected",
                        "With no GPU to detect, PyTorch's extension builder fails with an IndexError, unless the "
                        "project names its architectures, or the build runs under `warpgrind build --ptx`.",
                        "Name them, as here for an H100:\n$ export TORCH_CUDA_ARCH_LIST=9.0"});
  }
}

}  // namespace wg::builds

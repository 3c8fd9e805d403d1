#include "builds/inspect/image.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "builds/machine/files.h"
#include "builds/provenance/default_gpu.h"
#include "builds/provenance/units.h"
#include "support/demangle.h"

namespace wg::builds {
namespace {

using Modules = std::vector<const DeviceModule*>;

template <class Test>
Modules preferring(Modules modules, Test test) {
  if (std::ranges::any_of(modules, test)) std::erase_if(modules, std::not_fn(test));
  return modules;
}

Modules with_kernels(const Image& image) {
  Modules all;
  for (const DeviceModule& module : image.modules) all.push_back(&module);
  return preferring(all, [](const DeviceModule* module) { return !module->kernels.empty() || module->deferred; });
}

bool has_machine_code_for(const DeviceModule& module, int gpu) {
  return std::ranges::any_of(module.machine_code, [&](Arch code) { return cubin_runs_on(code, gpu); });
}

bool has_ptx_for(const DeviceModule& module, int gpu) {
  return std::ranges::any_of(module.ptx, [&](Arch code) { return ptx_runs_on(code, gpu); });
}

/// A run on the engine can also take the PTX inside machine code with line tables, or else that for a later GPU.
bool runs_on_engine(const DeviceModule& module, int gpu) {
  const bool has_portable_ptx = std::ranges::any_of(module.ptx, [](Arch code) { return code.suffix == 0; });
  return has_ptx_for(module, gpu) || (has_machine_code_for(module, gpu) && (module.has_line_info || has_portable_ptx));
}

template <class Test>
ImageSummary::Share share_of(const Modules& modules, Test test) {
  if (std::ranges::none_of(modules, test)) return ImageSummary::Share::kNone;
  return std::ranges::all_of(modules, test) ? ImageSummary::Share::kAll : ImageSummary::Share::kSome;
}

ImageSummary::Share share_that_runs(const Image& image, int gpu) {
  // After a device link, the PTX is with the link's inputs.
  const Modules modules = with_kernels(image);
  std::set<std::string_view> runnable;
  for (const DeviceModule* module : modules) {
    if (runs_on_engine(*module, gpu)) runnable.insert(module->kernels.begin(), module->kernels.end());
  }
  return share_of(modules, [&](const DeviceModule* module) {
    const auto is_runnable = [&](const std::string& kernel) { return runnable.contains(kernel); };
    return runs_on_engine(*module, gpu) ||
           (!module->kernels.empty() && std::ranges::all_of(module->kernels, is_runnable));
  });
}

}  // namespace

bool DeviceModule::runs_on(int gpu) const {
  return has_machine_code_for(*this, gpu) || (!deferred && has_ptx_for(*this, gpu));
}

std::vector<const DeviceModule*> Image::loaded_modules() const {
  return preferring(with_kernels(*this), [](const DeviceModule* module) { return !module->relocatable; });
}

Words Image::kernels() const {
  std::set<std::string> names;
  for (const DeviceModule& module : modules) {
    for (const std::string& kernel : module.kernels) names.insert(demangle(kernel));
  }
  return {names.begin(), names.end()};
}

Words Image::source_list() const {
  std::set<std::string> paths, stems;
  for (const SourceMention& source : sources) {
    if (source.basis == SourceMention::Basis::kName) continue;
    stems.emplace(stem_of(source.path));
    if (is_installed_header(source.path)) continue;
    if (const std::string path = full_path(source.path); !is_installed_header(path)) paths.insert(path);
  }
  for (const SourceMention& source : sources) {
    if (source.basis == SourceMention::Basis::kName && !stems.contains(std::string(stem_of(source.path))))
      paths.insert(source.path);
  }
  std::erase_if(paths, is_toolkit_source);
  return {paths.begin(), paths.end()};
}

ImageSummary summarize(const Image& image) {
  ImageSummary summary;
  const Modules modules = with_kernels(image), loaded = image.loaded_modules();
  std::set<std::string_view> kernels_with_ptx;
  for (const DeviceModule* module : modules) {
    summary.machine_code.insert(module->machine_code.begin(), module->machine_code.end());
    summary.ptx.insert(module->ptx.begin(), module->ptx.end());
    summary.ptx_isa = std::max(summary.ptx_isa, module->ptx_isa);
    if (module->cuda) summary.toolkits.insert(module->cuda);
    if (module->relocatable && !module->ptx.empty())
      kernels_with_ptx.insert(module->kernels.begin(), module->kernels.end());
  }
  // After a device link, the PTX is with the link's inputs.
  summary.has_ptx = share_of(modules, [&](const DeviceModule* module) {
    return !module->ptx.empty() || (!module->kernels.empty() && kernels_with_ptx.contains(*module->kernels.begin()));
  });
  summary.has_line_info = share_of(modules, [](const DeviceModule* module) { return module->has_line_info; });
  summary.has_debug_info = share_of(modules, [](const DeviceModule* module) { return module->has_debug_info; });

  std::set<int> gpus;
  for (const ArchSupport& arch : architectures()) gpus.insert(arch.number);
  // sm_101 is the old name of sm_110.
  gpus.erase(101);
  for (const Arch arch : summary.machine_code) gpus.insert(arch.number);
  for (const int gpu : gpus) {
    const auto native =
        share_of(loaded, [&](const DeviceModule* module) { return has_machine_code_for(*module, gpu); });
    const auto at_all = share_of(loaded, [&](const DeviceModule* module) { return module->runs_on(gpu); });
    if (native == ImageSummary::Share::kAll) {
      summary.runs_on.push_back(gpu);
    } else if (at_all != ImageSummary::Share::kNone) {
      (at_all == ImageSummary::Share::kAll ? summary.runs_from_ptx : summary.runs_partly).push_back(gpu);
    }
  }
  return summary;
}

Runnability runnability(const Image& image) {
  using Share = ImageSummary::Share;
  const std::string rebuild = "; rebuild it under `warpgrind build --ptx`";
  const ImageSummary summary = summarize(image);
  if (image.is_for_other_processor) return {Share::kNone, "it is not built for x86-64"};
  if (image.is_static_program) return {Share::kNone, "it is linked with -static, so nothing can be loaded into it"};
  const bool old_runtime = std::ranges::any_of(image.needed, [](const std::string& library) {
    return library.starts_with("libcudart") && leading_number(text_after(library, ".so.")).value_or(12) < 12;
  });
  if (old_runtime || (image.static_cudart && !summary.toolkits.empty() && summary.toolkits.rbegin()->major < 12))
    return {Share::kNone, "it uses a CUDA runtime older than 12; rebuild it with CUDA 12 or 13"};
  if (image.hides_cudart)
    return {Share::kNone, "its CUDA runtime is static, and has been stripped of its symbols" + rebuild};

  const int gpu = default_gpu();
  const Share share = share_that_runs(image, gpu);
  if (share == Share::kAll) return {};
  for (const int later : posable_gpus()) {
    if (later <= gpu || share_that_runs(image, later) != Share::kAll) continue;
    return {.gpu = Arch::fullest(later)};
  }
  const char* subject = share == Share::kNone ? "it has" : "the others have";
  if (summary.ptx.empty()) return {share, fmt::format("{} no PTX{}", subject, rebuild)};
  return {share, fmt::format("{} no PTX for sm_{} or earlier{}", subject, gpu, rebuild)};
}

}  // namespace wg::builds

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "builds/inspect/inspect.h"
#include "builds/machine/files.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

using Share = ImageSummary::Share;

constexpr size_t kMostListed = 20, kWidestKernel = 160;

std::string field(std::string_view label, std::string_view value) { return fmt::format("  {:<14}{}\n", label, value); }

std::string listed(const std::set<Arch>& architectures, std::string_view prefix) {
  Words names;
  for (const Arch arch : architectures) names.push_back(std::string(prefix) + arch.text());
  return names.empty() ? "none" : joined(names);
}

std::string gpu_list(const std::vector<int>& gpus) {
  Words names;
  for (const int gpu : gpus) {
    const std::string_view cards = find_arch({gpu}).value_or(ArchSupport{}).gpus;
    names.push_back(cards.empty() ? fmt::format("sm_{}", gpu) : fmt::format("sm_{} ({})", gpu, cards));
  }
  return joined(names);
}

std::string gpu_fields(const ImageSummary& summary) {
  std::string text = field("runs on", summary.runs_on.empty() ? "no GPU as it is" : gpu_list(summary.runs_on));
  if (!summary.runs_from_ptx.empty()) {
    Words names;
    for (const int gpu : summary.runs_from_ptx) names.push_back(fmt::format("sm_{}", gpu));
    const Toolkit* reader = summary.ptx_isa ? oldest_toolkit_with_ptx(summary.ptx_isa) : nullptr;
    const std::string driver =
        reader != nullptr ? "a driver for CUDA " + reader->cuda.text() + " or later" : "the driver";
    text += field("", fmt::format("{}, once {} has compiled its PTX", joined(names), driver));
  }
  if (!summary.runs_partly.empty()) text += field("", gpu_list(summary.runs_partly) + ": only some of its kernels");
  return text;
}

std::string_view abi_text(CxxAbi abi) {
  switch (abi) {
    case CxxAbi::kOld:
      return "old (_GLIBCXX_USE_CXX11_ABI=0)";
    case CxxAbi::kNew:
      return "C++11 (_GLIBCXX_USE_CXX11_ABI=1)";
    case CxxAbi::kMixed:
      return "both the old and the C++11 std::string";
    default:
      return "either: none of its symbols depends on it";
  }
}

std::string section(std::string_view title, const Words& items, bool all) {
  std::string text = fmt::format("  {} ({})\n", title, items.size());
  for (const std::string& item : std::span(items).first(all ? items.size() : std::min(items.size(), kMostListed))) {
    const bool cut = !all && item.size() > kWidestKernel;
    text += fmt::format("    {}{}\n", printable(cut ? item.substr(0, kWidestKernel) : item), cut ? "..." : "");
  }
  if (!all && items.size() > kMostListed)
    text += fmt::format("    and {} more; --all lists them\n", items.size() - kMostListed);
  return text;
}

std::string runnability_text(const Image& image) {
  const auto [share, reason, gpu] = runnability(image);
  if (share != Share::kAll)
    return (share == Share::kNone ? "cannot run it: " : "can run only some of its kernels: ") + reason;
  std::string verdict = gpu ? "can run it as sm_" + gpu->text() : "can run it";
  if (std::ranges::none_of(image.modules, &DeviceModule::deferred)) return verdict;
  const std::string files =
      image.deferred_files == 0
          ? ""
          : fmt::format(" ({} not listed below)",
                        counted(image.deferred_files, "file's kernels are", "files' kernels are"));
  return verdict + ", and compiles its kernels when they are first needed" + files;
}

std::string device_fields(const Image& image) {
  const ImageSummary summary = summarize(image);
  std::string text = field("machine code", listed(summary.machine_code, "sm_"));
  text += field("PTX",
                listed(summary.ptx, "compute_") + (summary.has_ptx == Share::kSome ? ", for some kernels only" : ""));
  std::string lines = summary.has_line_info == Share::kAll ? "yes" : "for some kernels only";
  if (summary.has_debug_info != Share::kNone)
    lines += summary.has_debug_info == Share::kAll ? ", with variables (-G)" : ", some with variables (-G)";
  text += field("line info", summary.has_line_info == Share::kNone ? "no" : lines);
  if (summary.has_ptx != Share::kAll || summary.has_line_info != Share::kAll)
    text += field("", "`warpgrind build --ptx` adds PTX and line info");
  text += gpu_fields(summary);
  text += field("warpgrind", runnability_text(image));

  Words toolkits;
  for (const Version version : summary.toolkits) toolkits.push_back(version.text());
  if (!toolkits.empty()) text += field("compiled by", "CUDA " + joined(toolkits));
  return text;
}

std::string image_text(const Image& image, bool all) {
  std::string text = fmt::format("{}: {}{}\n", printable(image.name), image.kind, image.stripped ? ", stripped" : "");
  text += image.modules.empty() ? field("device code", "none") : device_fields(image);
  Words libraries;
  if (image.static_cudart) libraries.emplace_back("the CUDA runtime (static)");
  for (const std::string& library : image.needed) {
    if (library.starts_with("libcu") || library.starts_with("libnv") || library.starts_with("libnccl") ||
        library.starts_with("libtorch") || library.starts_with("libc10")) {
      libraries.push_back(printable(library));
    }
  }
  if (!libraries.empty()) text += field("uses", joined(libraries));
  if (image.kind != "cubin" && image.kind != "fatbin" && image.kind != "PTX")
    text += field("C++ ABI", abi_text(image.abi));
  Words kernels = image.kernels();
  // Names that are too long for the demangler would otherwise fill the short list.
  std::ranges::stable_partition(kernels, [](const std::string& name) { return !name.starts_with("_Z"); });
  if (!image.modules.empty()) text += section("kernels", kernels, all);

  Words sources = image.source_list();
  std::ranges::stable_partition(sources, [](const std::string& path) { return path.ends_with(".cu"); });
  return text + (sources.empty() ? field("sources", "not named; -lineinfo or `warpgrind build` records them")
                                 : section("sources", sources, all));
}

std::string_view relation_text(std::string_view relation) {
  if (relation == "identical") return " (the same contents as yours, for now)";
  if (relation == "different") return " (its contents differ from yours)";
  return relation == "missing" ? " (not on this machine now)" : "";
}

}  // namespace

std::string render_text(const Inspection& inspection, bool all) {
  if (inspection.collection.empty()) return image_text(inspection.images.front(), all);
  const auto with_code = static_cast<size_t>(
      std::ranges::count_if(inspection.images, [](const Image& image) { return !image.modules.empty(); }));
  std::string text =
      fmt::format("{}: {} with {}, {} with device code\n", printable(inspection.path), inspection.collection,
                  counted(inspection.images.size(), "binary", "binaries"), with_code);
  for (const Image& image : inspection.images) {
    if (all || with_code == 0 || !image.modules.empty()) text += "\n" + image_text(image, all);
  }
  return text;
}

std::string render_text(const Inspection& inspection, const SourceAnswer& answer) {
  constexpr std::array kHeadlines{"yes: {} is compiled into {}", "probably: {} seems to be compiled into {}",
                                  "no: {} is newer than what is in {}", "no: {} is not in {}",
                                  "cannot tell whether {} is in {}"};
  std::string text = fmt::format(fmt::runtime(kHeadlines.at(static_cast<size_t>(answer.verdict))),
                                 short_path(answer.path), printable(inspection.path));
  text += "\n  " + answer.reason + "\n";
  for (const SimilarSource& other : answer.similar) {
    text += fmt::format("  it was built from {}{}\n", short_path(other.path), relation_text(other.relation));
  }
  return text;
}

}  // namespace wg::builds

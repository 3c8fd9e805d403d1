// Only a checksum proves that an edit was compiled. Times can disprove it, but not prove it: an object may have been
// linked long after it was made, and ptxas notes a source's time at the end of a compile, not when the source was read.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "builds/inspect/inspect.h"
#include "builds/machine/files.h"
#include "support/printable.h"
#include "support/spelling.h"

namespace wg::builds {
namespace {

using Basis = SourceMention::Basis;
using Verdict = SourceAnswer::Verdict;
using Mentions = std::vector<const SourceMention*>;

constexpr const char* kHowToBeSure = "For a sure answer, build under `warpgrind build`.";

bool is_translation_unit(std::string_view path) {
  constexpr std::array kExtensions{".cu", ".cpp", ".cc", ".cxx", ".c"};
  return std::ranges::find(kExtensions, extension_of(path)) != kExtensions.end();
}

/// Whether one is the other with something added, as in kernel_old.cu, kernel (1).cu, kernel.cuh and kernel.cu.bak.
bool is_variant(std::string_view first, std::string_view second) {
  first = first.substr(0, first.find('.', 1));
  second = second.substr(0, second.find('.', 1));
  if (first.size() > second.size()) std::swap(first, second);
  return first == second || (first.size() > 2 && (second.starts_with(first) || second.ends_with(first)));
}

class SourceCheck {
 public:
  SourceCheck(const Inspection& inspection, const std::string& source)
      : inspection_(inspection), path_(full_path(source)) {
    const std::optional<FileStatus> status = status_of(source);
    if (!status || access(source.c_str(), R_OK) != 0)
      throw InputError("cannot read " + printable(source) + ": " + std::strerror(errno));
    if (!status->is_file) throw InputError(printable(source) + " is not a file");
    status_ = *status;
    checksum_ = Checksum::of_file(source);
    for (const Image& image : inspection.images) {
      for (const SourceMention& mention : image.sources) {
        by_path_[mention.basis == Basis::kName ? mention.path : full_path(mention.path)].push_back(&mention);
      }
    }
  }

  SourceAnswer answer() const {
    const auto own = by_path_.find(path_);
    SourceAnswer answer = own != by_path_.end() ? with_own_path(own->second) : without_own_path();
    answer.path = path_;
    return answer;
  }

 private:
  bool matches(const SourceMention* mention) const { return mention->checksum == checksum_; }

  SourceAnswer with_own_path(const Mentions& mentions) const {
    const auto any = [&](auto test) { return std::ranges::any_of(mentions, test); };
    const bool proved = any([&](auto* mention) { return matches(mention); });
    if (any([&](auto* mention) {
          return (mention->checksum && !matches(mention)) || (mention->seconds != 0 && mention->size != status_.size);
        })) {
      return {.verdict = Verdict::kNewer,
              .reason = proved ? "Some objects have its present contents, but others have earlier ones: the build does "
                                 "not know that they depend on it. Build from clean."
                               : "Its contents have changed since it was compiled. Build again."};
    }
    if (any([](auto* mention) { return mention->basis == Basis::kRecord && !mention->checksum; })) {
      return {.reason = "It was changed while it was being compiled. Touch it and build again."};
    }
    if (proved && (is_translation_unit(path_) || all_units_recorded())) {
      return {.verdict = Verdict::kCompiledIn,
              .reason = "Its checksum is the one that was recorded when it was compiled."};
    }
    if (proved) {
      return {.verdict = Verdict::kProbable,
              .reason =
                  "Its checksum is the recorded one, but not every object has a record of its headers. Some "
                  "may hold an earlier version."};
    }
    const int64_t seconds = status_.modified / kNanosecondsPerSecond;
    if (any([&](auto* mention) { return mention->seconds != 0 && mention->seconds != seconds; })) {
      return {.verdict = Verdict::kNewer, .reason = "It has been saved again since it was compiled. Build again."};
    }
    if (is_newer_than_binary()) return newer();
    const bool stamped = any([](auto* mention) { return mention->seconds != 0; });
    return {
        .verdict = Verdict::kProbable,
        .reason = fmt::format("{} {}",
                              stamped ? "The line tables name this path, with its present size and modification time."
                                      : "The line tables name this path, and it is older than the binary.",
                              kHowToBeSure)};
  }

  SourceAnswer without_own_path() const {
    SourceAnswer answer{.verdict = Verdict::kAbsent, .similar = namesakes()};
    const auto any_with = [&](std::string_view relation) {
      return std::ranges::find(answer.similar, relation, &SimilarSource::relation) != answer.similar.end();
    };
    if (is_moved_copy(answer.similar)) {
      answer.verdict = Verdict::kCompiledIn;
      answer.reason = "It was compiled in a folder that is not here, and its checksum is the one that was recorded.";
    } else if (has_unplaced_unit(answer.similar) || (any_with("missing") && !is_recorded(answer.similar))) {
      answer.verdict = Verdict::kUnknown;
      answer.reason = fmt::format(
          "A file of this name was compiled, but the binary does not show that it was this one. {}", kHowToBeSure);
      if (is_newer_than_binary()) answer = newer();
    } else if (!answer.similar.empty()) {
      answer.reason = "Another file of the same name was compiled, so edits to this one have no effect.";
    } else if (std::optional<std::string> reason = evidence_of_absence()) {
      answer.reason = std::move(*reason);
      answer.similar = near_names();
    } else if (is_newer_than_binary()) {
      answer = newer();
    } else {
      answer = {.reason = fmt::format("The binary does not list all the files of this kind that it was built from. {}",
                                      kHowToBeSure),
                .similar = near_names()};
    }
    return answer;
  }

  bool is_newer_than_binary() const { return status_.modified > inspection_.modified; }

  SourceAnswer newer() const {
    const double lead = static_cast<double>(status_.modified - inspection_.modified) / kNanosecondsPerSecond;
    return {.verdict = Verdict::kNewer,
            .reason = fmt::format("It was saved {} after the binary was written. Build again.", duration_text(lead))};
  }

  SimilarSource compared(const std::string& other) const {
    if (!other.starts_with('/')) return {other, "unknown"};
    if (!is_file(other)) return {other, "missing"};
    return {other, Checksum::of_file(other) == checksum_ ? "identical" : "different"};
  }

  /// The files of the same name, at full paths.
  std::vector<SimilarSource> namesakes() const {
    std::vector<SimilarSource> found;
    for (const auto& [other, mentions] : by_path_) {
      if (other.starts_with('/') && base_name(other) == base_name(path_) && !is_installed_header(other))
        found.push_back(compared(other));
    }
    return found;
  }

  std::vector<SimilarSource> near_names() const {
    Words paths, names;
    for (const Image& image : inspection_.images) {
      for (std::string& path : image.source_list()) {
        names.emplace_back(base_name(path));
        paths.push_back(std::move(path));
      }
    }
    const std::string nearest = nearest_spelling(base_name(path_), names);
    std::vector<SimilarSource> found;
    for (size_t at = 0; at < paths.size() && found.size() < 5; ++at) {
      if (names[at] == nearest || is_variant(names[at], base_name(path_))) found.push_back(compared(paths[at]));
    }
    return found;
  }

  bool is_recorded(const std::vector<SimilarSource>& files) const {
    return std::ranges::all_of(files, [&](const SimilarSource& file) {
      return std::ranges::any_of(by_path_.at(file.path), [](auto* mention) { return mention->checksum.has_value(); });
    });
  }

  /// pip builds in a temporary copy of the tree, and a wheel may come from another machine.
  bool is_moved_copy(const std::vector<SimilarSource>& files) const {
    return std::ranges::any_of(files, [&](const SimilarSource& file) {
      const Mentions& mentions = by_path_.at(file.path);
      const auto agrees = [&](auto* mention) { return mention->basis != Basis::kRecord || matches(mention); };
      return file.relation == "missing" && is_recorded({file}) && std::ranges::all_of(mentions, agrees);
    });
  }

  /// Whether a unit of this name is known by its name alone. Of a .cpp file that nvcc compiled, only the stem is kept.
  bool has_unplaced_unit(const std::vector<SimilarSource>& placed) const {
    const bool named = by_path_.contains(std::string(base_name(path_))) ||
                       (is_translation_unit(path_) && by_path_.contains(std::string(stem_of(path_)) + ".cu") &&
                        !all_have_line_info() && !all_units_recorded());
    return named && (placed.empty() || (!all_have_line_info() && !all_units_recorded()));
  }

  bool all_units_recorded(Headers headers = Headers::kUser) const {
    const auto is_covered = [&](const Image& image) {
      const auto with_kernels = [&](bool relocatable) {
        return static_cast<size_t>(std::ranges::count_if(image.modules, [&](const DeviceModule& module) {
          return !module.kernels.empty() && module.relocatable == relocatable;
        }));
      };
      // A device link's result is one more module, but no unit.
      const size_t inputs = with_kernels(true), whole = with_kernels(false);
      const size_t units = inputs + whole - (inputs != 0 && whole != 0 ? 1 : 0);
      return image.recorded_headers >= headers && !image.has_unrecorded_unit && image.recorded_cuda_units >= units;
    };
    return std::ranges::all_of(inspection_.images, is_covered) &&
           std::ranges::any_of(inspection_.images, [](const Image& image) { return image.recorded_units != 0; });
  }

  bool all_have_line_info() const {
    bool any = false;
    for (const Image& image : inspection_.images) {
      if (image.modules.empty()) continue;
      if (summarize(image).has_line_info != ImageSummary::Share::kAll) return false;
      any = true;
    }
    return any;
  }

  std::optional<std::string> evidence_of_absence() const {
    if (is_installed_header(path_) || !inspection_.damaged.empty()) return std::nullopt;
    if (all_units_recorded(Headers::kAll)) return "None of the recorded compiles read it.";
    if (all_units_recorded()) return "None of the recorded compiles read it, unless as a system header.";
    const bool has_all_names =
        !inspection_.images.empty() && std::ranges::none_of(inspection_.images, [](const Image& image) {
          return image.stripped || image.sources.empty() || image.has_nameless_unit;
        });
    if (is_translation_unit(path_) && has_all_names)
      return "No file of this name was compiled, unless another source includes it.";
    if (all_have_line_info() && (extension_of(path_) == ".cu" || !is_translation_unit(path_))) {
      return "No device code comes from it. Line tables do not list a header that holds only macros and types.";
    }
    return std::nullopt;
  }

  const Inspection& inspection_;
  std::string path_;
  FileStatus status_;
  Checksum checksum_;
  std::map<std::string, Mentions> by_path_;
};

}  // namespace

SourceAnswer check_source(const Inspection& inspection, const std::string& source) {
  return SourceCheck(inspection, source).answer();
}

}  // namespace wg::builds

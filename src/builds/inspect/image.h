// What is known of one binary.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "builds/compat/compat.h"
#include "builds/machine/words.h"
#include "builds/provenance/record.h"

namespace wg::builds {

/// The device code of one translation unit.
struct DeviceModule {
  std::set<Arch> machine_code, ptx;
  std::set<std::string> kernels;  // mangled
  bool has_line_info = false, has_debug_info = false;
  bool relocatable = false;
  bool deferred = false;  // a run compiles it
  Version ptx_isa;
  Version cuda;  // the toolkit that compiled it

  bool runs_on(int gpu) const;
};

/// One place where the binary names a source.
struct SourceMention {
  enum class Basis : uint8_t {
    kName,       // the file's name, but not its folder
    kLineTable,  // its full path
    kRecord,     // its full path and checksum, from `warpgrind build`
  };

  std::string path;
  Basis basis = Basis::kName;
  std::optional<Checksum> checksum;
  uint64_t size = 0;    // ptxas writes these two into its line tables; otherwise both are 0
  int64_t seconds = 0;  // the modification time

  auto key() const {
    return std::tuple(std::string_view(path), basis, checksum.has_value(), checksum.value_or(Checksum{}).crc, size,
                      seconds);
  }
  friend bool operator<(const SourceMention& left, const SourceMention& right) { return left.key() < right.key(); }
};

/// Which std::string its symbols use: _GLIBCXX_USE_CXX11_ABI.
enum class CxxAbi : uint8_t { kEither, kOld, kNew, kMixed };

/// One file, or one library or program of a wheel. The objects of an archive count as one.
struct Image {
  std::string name, kind;
  std::vector<DeviceModule> modules;
  CxxAbi abi = CxxAbi::kEither;
  Words needed;
  bool static_cudart = false, stripped = false;
  bool hides_cudart = false;  // it is static, and its symbols are gone
  bool is_static_program = false, is_for_other_processor = false;
  size_t deferred_files = 0;
  std::set<SourceMention> sources;
  size_t recorded_units = 0, recorded_cuda_units = 0;
  Headers recorded_headers = Headers::kAll;  // the least of any record
  bool has_unrecorded_unit = false;          // as far as the symbol table shows
  bool has_nameless_unit = false;            // among those

  /// The modules that hold kernels, or all if none does. After a device link, that link's result and not its inputs.
  std::vector<const DeviceModule*> loaded_modules() const;
  /// Demangled and sorted.
  Words kernels() const;
  /// The project's own files, each once, by full path where that is known.
  Words source_list() const;
};

/// What holds for an image as a whole.
struct ImageSummary {
  enum class Share : uint8_t { kNone, kSome, kAll };

  std::set<Arch> machine_code, ptx;
  std::set<Version> toolkits;
  Version ptx_isa;  // the newest
  Share has_ptx = Share::kNone, has_line_info = Share::kNone, has_debug_info = Share::kNone;
  /// Compute capabilities: with machine code for every kernel, with the driver compiling some PTX, with some missing.
  std::vector<int> runs_on, runs_from_ptx, runs_partly;
};
ImageSummary summarize(const Image& image);

/// Whether warpgrind can run an image's kernels on the CPU.
struct Runnability {
  ImageSummary::Share share = ImageSummary::Share::kAll;
  std::string reason;       // why not all, and what to do about it
  std::optional<Arch> gpu;  // as which, if not the default one
};
Runnability runnability(const Image& image);

}  // namespace wg::builds

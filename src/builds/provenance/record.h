// What `warpgrind build` writes into each object that it compiles: the flags that it added, and a checksum of each
// source. A record with no files is that of a link.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.h"
#include "builds/provenance/checksum.h"

namespace wg::builds {

/// What was done to a compile's flags.
enum class Flavor : uint8_t { kPlain, kPtx, kDebug, kPtxOnly };
/// "plain", "ptx", "debug" or "ptx-only"
std::string_view name_of(Flavor flavor);
Flavor flavor_named(std::string_view name);

/// Whether a build outside warpgrind would be wrong to reuse what was compiled so.
constexpr bool lacks_machine_code(Flavor flavor) { return flavor == Flavor::kDebug || flavor == Flavor::kPtxOnly; }

struct RecordedFile {
  std::string path;
  std::optional<Checksum> checksum;  // none if the file changed while it was being compiled
  bool is_main = false;              // named on the command line, not included
};

/// Which headers a record lists, apart from those of is_installed_header.
enum class Headers : uint8_t {
  kNone,
  kUser,  // not those found through -isystem, which -MMD leaves out
  kAll,
};

struct CompileRecord {
  Flavor flavor = Flavor::kPlain;
  bool by_nvcc = false;
  Headers headers = Headers::kNone;
  std::vector<RecordedFile> files;
  std::string variant;     // one word for the options that refine the flavor; empty for their defaults
  std::string command_id;  // of the build, for commands.h; may be empty
};

/// Whether `path` is a header of the system, a compiler, CUDA or PyTorch. Records leave these out.
bool is_installed_header(std::string_view path);

/// Adds the record to an ELF file. Returns false, with the file as it was, if it is something else or cannot be
/// written.
bool add_record(const std::string& path, const CompileRecord& record);

/// Skips records that are damaged or of a later format.
std::vector<CompileRecord> read_records(const binary::Elf& elf);

}  // namespace wg::builds

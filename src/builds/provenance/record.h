// What `warpgrind build` writes into each object that it compiles: the flags that it added, and a checksum of each
// source. The record sits in a section that is not loaded. Linkers join such sections and strip keeps them, so the
// records of all objects reach the executable, the library and the wheel.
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
enum class Flavor : uint8_t { kPlain, kPtx, kDebug };
/// "plain", "ptx" or "debug"
std::string_view name_of(Flavor flavor);
Flavor flavor_named(std::string_view name);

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
};

/// Whether `path` is a header of the system, a compiler, CUDA or PyTorch. Records leave these out.
bool is_installed_header(std::string_view path);

/// Adds the record to an ELF file. Returns false, with the file as it was, if it is something else or cannot be
/// written.
bool add_record(const std::string& path, const CompileRecord& record);

/// Skips records that are damaged or of a later format.
std::vector<CompileRecord> read_records(const binary::Elf& elf);

}  // namespace wg::builds

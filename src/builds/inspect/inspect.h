// What an executable, library, object, archive or wheel holds, and what it was built from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "builds/inspect/image.h"

namespace wg::builds {

CxxAbi cxx_abi_of(const binary::Elf& elf);

struct Inspection {
  std::string path;
  std::string_view collection;  // "wheel" or "package"; empty for a single file
  int64_t modified = 0;
  std::vector<Image> images;
  Words damaged;  // what could not be read, and why
};

/// Throws InputError, naming `path`, if it is unreadable, damaged or of another kind. A damaged part of a wheel or an
/// archive is only noted.
Inspection inspect(const std::string& path);
/// The binaries of a package that `python` has installed, by the name that it is installed or imported under. Nothing
/// of it is imported. Throws InputError if there is none.
Inspection inspect_package(const std::string& name, const std::string& python);

struct SimilarSource {
  std::string path;
  std::string_view relation;  // to the file asked about: "identical", "different", "missing" or "unknown"
};

struct SourceAnswer {
  enum class Verdict : uint8_t {
    kCompiledIn,  // proved by a checksum
    kProbable,    // its path is there, and the times agree
    kNewer,
    kAbsent,
    kUnknown,
  };

  std::string path;
  Verdict verdict = Verdict::kUnknown;
  std::string reason;
  std::vector<SimilarSource> similar;

  bool is_problem() const { return verdict != Verdict::kCompiledIn && verdict != Verdict::kProbable; }
};

/// Whether the present contents of `source` went into the binary. Throws InputError if `source` cannot be read.
SourceAnswer check_source(const Inspection& inspection, const std::string& source);

/// Long lists are cut unless `all`.
std::string render_text(const Inspection& inspection, bool all);
std::string render_text(const Inspection& inspection, const SourceAnswer& answer);
std::string render_json(const Inspection& inspection, const std::vector<SourceAnswer>& answers);

}  // namespace wg::builds

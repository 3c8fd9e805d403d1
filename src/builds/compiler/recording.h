// Finding out which files a compile read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "builds/compiler/invocation.h"
#include "builds/provenance/record.h"

namespace wg::builds {

/// The prerequisites in a make rule as compilers write it, each once.
Words parse_dependencies(std::string_view rules);

/// A path as a word of such a rule.
std::string make_word(std::string_view path);
/// The file that the build asked for such a rule in; empty if it did not.
std::string own_dependency_file(const Invocation& call);

/// Whether a header in `listing` is kGuardHeader, or a temporary file of the compile, which lie beside the listing.
bool is_generated_header(const std::string& header, const std::string& listing);

/// The record of a compile that began at file time `started` and has just succeeded. `listing` is the file that gcc
/// was asked to list the headers in. If it did not, the build's own dependency file serves.
CompileRecord record_of(const Invocation& call, Flavor flavor, const std::string& listing, int64_t started);

}  // namespace wg::builds

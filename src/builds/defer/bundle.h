// A copy of the headers that a compile read, from which it can be done again after they have been edited or deleted.
//
// The copy is laid out below a temporary root with the same folders and links as the originals, so that each #include
// finds what it found before. Each file starts with a #line that gives its old path, so that line tables, __FILE__ and
// error messages name the user's own files. Of the compilers' own headers, only a checksum is kept.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "builds/compiler/invocation.h"
#include "builds/machine/files.h"
#include "builds/provenance/recipe.h"

namespace wg::builds {

/// The recipe for an nvcc compile of one source, as far as its command tells. `call` has one architecture.
Recipe recipe_for(const Invocation& call);

/// The bundle for `recipe`, of the headers in `listing`. Nothing if there is no listing, or a header has changed since
/// file time `started`.
std::optional<std::string> make_bundle(const Recipe& recipe, const std::string& listing, int64_t started);

/// A recipe's sources on disk, for as long as the object lives.
class RestoredSources {
 public:
  /// Throws InputError if the recipe is damaged, or TMPDIR is full.
  explicit RestoredSources(const Recipe& recipe);

  /// Where to compile, and the recipe's options and source as they must be spelt there.
  const std::string& folder() const { return folder_; }
  const Words& arguments() const { return arguments_; }

  /// The first header in `listing` that was read from outside the copy, and is not as it was at the build.
  std::optional<std::string> changed_header(const std::string& listing) const;

 private:
  ScratchFolder root_;
  std::string folder_;
  Words arguments_;
  std::set<std::pair<std::string, std::string>> checksums_;  // by base name, since a toolkit may have moved
};

/// The directive that gives the next line this place.
std::string line_directive(const std::string& path, size_t line = 1);

/// nvcc with the options of `recipe`, and no others.
Invocation invocation_of(const Recipe& recipe);

}  // namespace wg::builds

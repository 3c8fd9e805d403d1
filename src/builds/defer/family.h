// Finding out, without compiling them, what the link needs from a family of sources: those in one folder that include
// the same headers and then only instantiate function templates.
//
// A deferred file's object must define its symbols, run its static initialisers, and make the linker bring in what it
// calls. Two compiles, which instantiate no device code, tell that for the whole family:
//
//  1. The headers, followed by every member with its functions hollowed out. A label in each function shows which
//     member a symbol belongs to. What else is in the object comes from the headers, static initialisers included, and
//     goes into each member's object, just as it would if the member were compiled. If the headers declare the
//     functions as `extern template`, they cannot be hollowed out. Each member then has a section of pointers to its
//     functions, and the relocations name them.
//  2. The host side of one member as it is. That shows what the members call, and whether instantiating these templates
//     brings static initialisers of its own.
//
// If anything is not as expected, the family is compiled as other sources are. This can miss a static initialiser, or a
// call into a static library, that only some other member's template arguments bring. The first then runs when the file
// is loaded, as C++ allows, and the second makes that load fail by name.
#pragma once

#include <optional>
#include <string>

#include "builds/provenance/recipe.h"

namespace wg::builds {

struct FamilyMember {
  Words strong, weak;  // the functions that it defines
  Words imports;
  std::string shared_object;  // what the headers give
  std::string listing;        // of the headers
  std::string bundle;
};

/// What the survey of its family says of the recipe's source, or nothing if that must be compiled. The first to ask
/// does the survey, in a folder below `build_folder`, while the others wait. `guard` is the path of kGuardHeader.
std::optional<FamilyMember> find_in_family(const Recipe& recipe, const std::string& build_folder,
                                           const std::string& guard);

}  // namespace wg::builds

// How to do a compile that `warpgrind build --ptx-only` has put off. The recipe is in the binary, with the text of the
// sources, so it holds whatever happens to the build's folder or to the sources afterwards.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.h"
#include "builds/machine/words.h"

namespace wg::builds {

/// The header of warpgrind's that a compile under --ptx-only includes.
constexpr std::string_view kGuardHeader = "warpgrind_deferred_guard.h";

struct Recipe {
  // What the result depends on.
  std::string compiler;  // nvcc's path
  std::string folder;    // where it ran
  std::string source;    // as the command named it
  std::string source_text;
  std::string arch;    // "90a"
  Words options;       // without inputs, outputs and architectures
  Words environment;   // "NAME=value"
  std::string bundle;  // the headers, for defer/bundle.h

  // If only the device code was put off: what the host code calls it.
  std::string module_id;  // nvcc's name for the unit, which is a part of the names of its private kernels and variables
  Words kernels;
  // If the whole file was put off: the functions that it defines.
  Words functions;

  /// The same for all recipes that compile to the same code.
  std::string key() const;
  /// By which the host code refers to the recipe.
  std::string id() const;
};

/// Throws InputError.
void add_recipe(const std::string& path, const Recipe& recipe);
/// Skips those that are damaged or of a later format.
std::vector<Recipe> read_recipes(const binary::Elf& elf);
/// Reads no more than it needs.
std::optional<Recipe> find_recipe(const binary::Elf& elf, const std::string& id);
bool has_recipes(const binary::Elf& elf);

}  // namespace wg::builds

// A recipe is two zstd frames: its small fields, and then the bundle, which is compressed already.
#include "builds/provenance/recipe.h"

#include "binary/fatbin.h"
#include "builds/provenance/fingerprint.h"
#include "builds/provenance/sections.h"
#include "support/function_ref.h"
#include "support/stable_hash.h"

namespace wg::builds {
namespace {

constexpr std::string_view kRecipeSection = ".warpgrind.deferred";
constexpr const char* kRecipeFormat = "1";

std::vector<Recipe> recipes_where(const binary::Elf& elf, FunctionRef<bool(const std::string& id)> wanted) {
  std::vector<Recipe> recipes;
  const std::vector<std::string_view> frames = frames_in(elf, kRecipeSection);
  for (size_t at = 0; at + 1 < frames.size(); at += 2) {
    const Words fields = unpack_words(decompress(frames[at], kGiB).value_or(""));
    if (fields.size() != 12 || fields[0] != kRecipeFormat || !wanted(fields[1])) continue;
    recipes.push_back({fields[2], fields[3], fields[4], fields[5], fields[6], unpack_words(fields[7]),
                       unpack_words(fields[8]), std::string(frames[at + 1]), fields[9], unpack_words(fields[10]),
                       unpack_words(fields[11])});
  }
  return recipes;
}

}  // namespace

std::string Recipe::key() const {
  return fingerprint(
      {compiler, folder, source, source_text, arch, pack_words(options), pack_words(environment), bundle});
}

std::string Recipe::id() const {
  // There is little room, so each character holds six bits.
  constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+_";
  std::string id;
  for (uint64_t bits = stable_hash(key() + module_id); id.size() < binary::kDeferredIdSize; bits /= kDigits.size())
    id += kDigits[bits % kDigits.size()];
  return id;
}

void add_recipe(const std::string& path, const Recipe& recipe) {
  const Words fields{kRecipeFormat,
                     recipe.id(),
                     recipe.compiler,
                     recipe.folder,
                     recipe.source,
                     recipe.source_text,
                     recipe.arch,
                     pack_words(recipe.options),
                     pack_words(recipe.environment),
                     recipe.module_id,
                     pack_words(recipe.kernels),
                     pack_words(recipe.functions)};
  if (!add_section(path, kRecipeSection, compress(pack_words(fields)) + recipe.bundle))
    throw InputError("cannot write " + path);
}

std::vector<Recipe> read_recipes(const binary::Elf& elf) {
  return recipes_where(elf, [](const std::string& /*id*/) { return true; });
}

std::optional<Recipe> find_recipe(const binary::Elf& elf, const std::string& id) {
  std::vector<Recipe> found = recipes_where(elf, [&](const std::string& other) { return other == id; });
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

bool has_recipes(const binary::Elf& elf) { return elf.section(kRecipeSection) != nullptr; }

}  // namespace wg::builds

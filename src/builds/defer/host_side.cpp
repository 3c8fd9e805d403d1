#include "builds/defer/host_side.h"

#include "binary/fatbin.h"
#include "builds/machine/files.h"
#include "builds/provenance/sections.h"
#include "builds/provenance/units.h"

namespace wg::builds {
namespace {

std::string kept_file(const std::string& folder, std::string_view pattern) {
  const Words paths = paths_matching(folder, pattern);
  return paths.size() == 1 ? file_text(paths.front()) : "";
}

/// From the calls `__cudaRegisterEntry(handle, stub, NAME, (-1));`.
Words registered_kernels(std::string_view stubs) {
  constexpr std::string_view kCall = "__cudaRegisterEntry(";
  Words kernels;
  for (size_t at = stubs.find(kCall); at != std::string_view::npos; at = stubs.find(kCall, at + 1)) {
    const Words arguments = split_any(stubs.substr(at, stubs.find(';', at) - at), ", ");
    if (arguments.size() >= 4) kernels.push_back(arguments[arguments.size() - 2]);
  }
  return kernels;
}

/// The .version, .target and .address_size lines of PTX that has nothing else; otherwise empty.
std::string header_of_empty_ptx(const binary::FatbinEntry& entry) {
  if (entry.kind != binary::FatbinEntry::Kind::kPtx || entry.compression != binary::FatbinEntry::Compression::kNone)
    return {};
  const Words lines = split_any(entry.contents(), "\n");
  return lines.size() == 3 ? joined(lines, "\n") + "\n" : "";
}

}  // namespace

Words host_side_options(const std::string& folder) {
  return {"-fdevice-syntax-only", "--no-compress", "--keep", "--keep-dir", folder};
}

std::string module_id_in(const std::string& folder) { return kept_file(folder, "*.module_id"); }

bool attach_recipe(const std::string& output, Recipe recipe, const std::string& folder) {
  recipe.module_id = module_id_in(folder);
  recipe.kernels = registered_kernels(kept_file(folder, "*.stub.c"));
  recipe.functions = {};
  const binary::Elf elf = binary::Elf::open(output);
  std::vector<std::pair<binary::Bytes, std::string>> placeholders;
  for (const EmbeddedFatbin& fatbin : embedded_fatbins(elf)) {
    for (const binary::FatbinEntry& entry : binary::read_fatbin(fatbin.bytes)) {
      if (const std::string header = header_of_empty_ptx(entry); !header.empty())
        placeholders.emplace_back(entry.payload, header + "//" + recipe.id());
    }
  }
  if (recipe.module_id.empty() || placeholders.size() != 1) return false;
  auto& [room, text] = placeholders.front();
  if (text.size() >= room.size()) return false;
  text.resize(room.size());
  overwrite(output, elf, room.data(), text);
  add_recipe(output, recipe);
  return true;
}

}  // namespace wg::builds

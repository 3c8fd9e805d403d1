#include "builds/provenance/runtime_symbols.h"

#include <elf.h>

#include <algorithm>

#include "builds/provenance/sections.h"

namespace wg::builds {

using binary::Elf;

bool shows_static_runtime(const Elf& elf) {
  return elf.type() != ET_REL &&
         std::ranges::any_of(elf.symbols(Elf::Table::kStatic, "__cudaPopCallConfiguration"), &Elf::Symbol::defined);
}

void save_runtime_symbols(const std::string& path) {
  const Elf elf = Elf::open(path);
  std::vector<Elf::Symbol> functions;
  // The static cuBLAS and cuFFT are found in the same way.
  for (const char* prefix : {"__cuda", "cuda", "cublas", "cufft"}) {
    std::ranges::copy_if(elf.symbols(Elf::Table::kStatic, prefix), std::back_inserter(functions),
                         [](const Elf::Symbol& symbol) { return symbol.defined() && symbol.is_function(); });
  }
  if (!functions.empty()) add_section(path, Elf::kSavedSymbols, Elf::encode_saved_symbols(functions));
}

}  // namespace wg::builds

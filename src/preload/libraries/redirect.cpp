#include "preload/libraries/redirect.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "preload/jumps.h"
#include "preload/libraries/registry.h"
#include "preload/signals.h"
#include "support/soname.h"

namespace wg::preload::libraries {
namespace {

using binary::Elf;

int major_version(std::string_view soname) {
  int major = 0;
  const size_t suffix = soname.find(".so.");
  if (suffix != std::string_view::npos) std::from_chars(soname.begin() + suffix + 4, soname.end(), major);
  return major;
}

/// Keeps the defined functions whose names fit, and sends them to their entries.
void send_functions(const LoadedObject& object, const Elf& elf, std::vector<Elf::Symbol> functions,
                    const StandIn& stand_in, bool (StandIn::*fits)(std::string_view) const) {
  std::erase_if(functions, [&](const Elf::Symbol& symbol) {
    return !symbol.defined() || !symbol.is_function() || !(stand_in.*fits)(symbol.name) ||
           stand_in.table().keeps(symbol.name, object.bias + symbol.value);
  });
  if (functions.empty()) return;
  keep_faults_deliverable();
  write_jumps(object, elf, functions, Jump::kThrough,
              [&](std::string_view name) -> const void* { return &stand_in.table().entry(name); });
}

report::Gap failure(const LoadedObject& object, const StandIn& stand_in, const std::exception& error) {
  return {.message = fmt::format("the {} in {} could not be redirected: {}", stand_in.title, object.shown_name(),
                                 error.what())};
}

/// All that the library exports, so that what a later release adds fails by name too.
std::optional<report::Gap> redirect_shared(const LoadedObject& object, const StandIn& stand_in) try {
  if (stand_in.is_fallback && !object.mentions("libwarpgrind.so")) return std::nullopt;
  const Elf elf = Elf::open(object.path());
  stand_in.table().major = major_version(object.soname());
  send_functions(object, elf, elf.symbols(Elf::Table::kDynamic), stand_in, &StandIn::may_export);
  return std::nullopt;
} catch (const std::exception& error) {
  return failure(object, stand_in, error);
}

/// Only known names, since the program may have a `cublasCheck` of its own.
std::optional<report::Gap> redirect_static(const LoadedObject& object) {
  // The libraries register device code, with a runtime that is linked in too or with a shared one.
  if (!object.may_hold_runtime() && !object.mentions("__cudaRegisterFatBinary")) return std::nullopt;
  std::optional<Elf> elf;
  for (const StandIn& stand_in : stand_ins()) {
    // This spares PyTorch's large library a search of its symbols, since it asks for each shared library.
    if (!stand_in.may_be_static || object.mentions(fmt::format("{}.so.", stand_in.library))) continue;
    std::vector<Elf::Symbol> candidates;
    try {
      if (!elf) elf.emplace(Elf::open(object.path()));
      candidates = elf->symbols(Elf::Table::kStatic, stand_in.prefix);
      send_functions(object, *elf, candidates, stand_in, &StandIn::is_known_to_export);
    } catch (const std::exception& error) {
      // Nothing says that a file which cannot be read holds a library.
      return candidates.empty() ? std::nullopt : std::optional(failure(object, stand_in, error));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<report::Gap> redirect(const LoadedObject& object) {
  const auto stand_in = std::ranges::find(stand_ins(), library_name(object.soname()), &StandIn::library);
  return stand_in != stand_ins().end() ? redirect_shared(object, *stand_in) : redirect_static(object);
}

}  // namespace wg::preload::libraries

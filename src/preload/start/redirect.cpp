// nvcc links its runtime statically, and a library's RPATH can name NVIDIA's shared one, so neither the preload nor
// the library path is enough. Instead the first bytes of each of the runtime's functions, found by name in the object's
// symbol table, are overwritten in memory with a jump.
#include "preload/start/redirect.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/elf.h"
#include "preload/cpu/dispatch.h"
#include "preload/jumps.h"

namespace wg::preload {
namespace {

using binary::Elf;

std::vector<Elf::Symbol> runtime_functions(const Elf& elf, Elf::Table table) {
  std::vector<Elf::Symbol> symbols = elf.symbols(table, "__cuda");
  const auto is_ours = [](const Elf::Symbol& symbol) {
    return symbol.defined() && symbol.name == "__cudaPopCallConfiguration";
  };
  if (std::ranges::none_of(symbols, is_ours)) return {};
  const std::vector<Elf::Symbol> documented = elf.symbols(table, "cuda");
  symbols.insert(symbols.end(), documented.begin(), documented.end());
  std::erase_if(symbols, [](const Elf::Symbol& symbol) { return !symbol.defined() || !symbol.is_function(); });
  return symbols;
}

int major_version(const std::vector<Elf::Symbol>& functions) {
  const auto has = [&](std::string_view name) { return std::ranges::count(functions, name, &Elf::Symbol::name) != 0; };
  if (has("cudaGetDeviceProperties_v2")) return 12;
  return has("cudaThreadSynchronize") ? 11 : 13;
}

/// Whether it has kernels, and a runtime of its own to launch them with.
bool hides_runtime(const Elf& elf) {
  return elf.section(".nvFatBinSegment") != nullptr &&
         elf.symbols(Elf::Table::kDynamic, "__cudaRegisterFatBinary").empty();
}

}  // namespace

std::optional<report::Gap> redirect_runtime(const LoadedObject& object) {
  if (!object.may_hold_runtime()) return std::nullopt;
  std::vector<Elf::Symbol> functions;
  try {
    const Elf elf = Elf::open(object.path());
    functions = runtime_functions(elf, Elf::Table::kStatic);
    if (functions.empty()) functions = runtime_functions(elf, Elf::Table::kDynamic);
    if (functions.empty()) {
      // A library such as cuDNN may be loaded and never used. If it is used, it is refused when it calls the driver.
      if (object.position != 0 || !hides_runtime(elf)) return std::nullopt;
      return report::Gap{
          .message = fmt::format("{} has the CUDA runtime linked in and its symbols stripped, so its calls "
                                 "cannot be redirected",
                                 object.shown_name()),
          .help = "build it under `warpgrind build --ptx`, link it with `-cudart shared`, or do not strip it"};
    }
    const int major = major_version(functions);
    if (major < 12) {
      return report::Gap{.message = fmt::format("{} uses a CUDA runtime older than 12", object.shown_name()),
                         .help = "rebuild it with CUDA 12 or 13"};
    }
    write_jumps(object, elf, functions, Jump::kDirect,
                [&](std::string_view name) -> const void* { return on_cpu::runtime_entry(name, major); });
  } catch (const std::exception& error) {
    if (functions.empty()) return std::nullopt;
    return report::Gap{
        .message = fmt::format("the CUDA runtime in {} could not be redirected: {}", object.shown_name(), error.what()),
        .help = "link it with `-cudart shared`"};
  }
  return std::nullopt;
}

}  // namespace wg::preload

// What a kernel's text says of running it in two places.
#pragma once

#include <string_view>
#include <vector>

#include "ptx/linker.h"

namespace wg::ptx {

/// Of a kernel and of all that it can call.
struct Traits {
  bool inexact = false;       // the manual leaves the last bits of some result open
  bool unrepeatable = false;  // it can see clocks, SM numbers, or addresses that no caller chose
  bool uses_atomics = false;
  bool uses_textures = false;  // or surfaces
  bool uses_tensor_maps = false;
};

/// Throws InputError.
Traits traits_of(const Linker& linker, const Definition& kernel);

/// The global and constant variables that the host can name, each name once.
std::vector<const Variable*> host_variables(const Linker& linker);
/// Whether its initial value holds an address.
bool starts_with_addresses(const Linker& linker, const Variable& variable);

}  // namespace wg::ptx

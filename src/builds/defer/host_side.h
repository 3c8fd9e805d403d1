// Compiling the host side of a source alone. nvcc still checks the device code's syntax, since the host's stubs for the
// kernels come from that step, but it generates no code, and embeds empty PTX.
#pragma once

#include <string>

#include "builds/provenance/recipe.h"

namespace wg::builds {

/// The options for that, which also leave nvcc's temporary files in `folder`.
Words host_side_options(const std::string& folder);
/// nvcc's name for the unit, from those files. Empty if it is not there.
std::string module_id_in(const std::string& folder);

/// Completes `recipe` from those files, adds it to `output`, and puts its id in the empty PTX. Returns false if nvcc
/// has not left what is needed. Throws InputError if `output` cannot be written.
bool attach_recipe(const std::string& output, Recipe recipe, const std::string& folder);

}  // namespace wg::builds

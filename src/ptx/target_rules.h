// What ptxas asks of a unit's `.target`, for PTX that no compiler has yet seen.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/arch.h"

namespace wg::ptx {

/// Reads only as far as the directive. Nothing if the text has none. Throws InputError.
std::optional<Arch> target_of(std::string_view text);

/// Names the first instruction, with its line, that the target lacks. It knows the instructions that came with sm_90
/// or later, and not every modifier of theirs. Throws InputError.
std::optional<std::string> find_lacking_feature(std::string_view text, Arch target);

}  // namespace wg::ptx

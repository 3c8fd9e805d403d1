// PTX ISA, "Special Registers".
#pragma once

#include <optional>
#include <string_view>

#include "engine/isa/function_builder.h"

namespace wg::engine {

/// The width of the special register `name`, if there is one.
std::optional<Width> special_register_width(std::string_view name);
void emit_special_register(FunctionBuilder& builder, Reg to, std::string_view name);

}  // namespace wg::engine

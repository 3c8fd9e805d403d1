// Declarations of variables, parameters and registers, which look the same at every level.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace wg::ptx {

bool starts_declaration(const Token& token);
/// What the names of one declaration share: `.global .align 8 .v2 .u32`.
Variable parse_declaration_head(Lexer& lexer);
/// A name with its dimensions and initializer.
Variable parse_declarator(Lexer& lexer, const Variable& head);

/// Writes a variable's initial value over zeroed `bytes`. `address_of` resolves the symbols that it names.
void evaluate_initializer(const Variable& variable, std::span<uint8_t> bytes,
                          const std::function<uint64_t(std::string_view)>& address_of);

}  // namespace wg::ptx

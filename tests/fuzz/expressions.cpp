// Evaluates any text as a debugger's expression, and shows its value in every format. Text that starts with a
// quote is given to printf.
#include "debugger/four_cells.h"
#include "debugger/values/expression.h"
#include "debugger/values/format.h"
#include "debugger/values/printf.h"
#include "fuzz/target.h"

void wg::fuzz::try_input(std::string_view input) {
  using namespace wg::debugger;
  FourCells scope;
  if (input.starts_with('"')) {
    format_like_printf(input, scope);
    return require(scope.read(FourCells::kAddress, 16).data == FourCells().read(FourCells::kAddress, 16).data,
                   "printf changed memory");
  }
  const Expression expression = parse_expression(input);
  const Value value = evaluate(expression, scope);
  require(!format_type(*value.type).empty(), "its type has no name");
  for (const char letter : {'\0', 'x', 'd', 'u', 'o', 't', 'c', 'f'}) {
    const std::string text = format_value(value, scope, letter);
    require(!text.empty() && is_safe_to_print(text), "its value cannot be printed");
  }
  require(expression.assigns() ||
              scope.read(FourCells::kAddress, 16).data == FourCells().read(FourCells::kAddress, 16).data,
          "it changed memory without an assignment");
}

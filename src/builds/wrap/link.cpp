#include "builds/wrap/link.h"

#include <algorithm>

#include "builds/compiler/rewrite.h"
#include "builds/machine/files.h"
#include "builds/provenance/recipe.h"
#include "builds/provenance/runtime_symbols.h"

namespace wg::builds {
namespace {

bool is_deferred_file(const std::string& object) try {
  const auto defers_functions = [](const Recipe& recipe) { return !recipe.functions.empty(); };
  return std::ranges::any_of(read_recipes(binary::Elf::open(object)), defers_functions);
} catch (const InputError&) {
  return false;
}

}  // namespace

Invocation prepared_link(Invocation call, const Order& order) {
  if (order.flavor == Flavor::kPlain || !call.links()) return call;
  const bool unhide = order.defer && std::ranges::any_of(call.objects(), is_deferred_file);
  return without_stripping(order.defer ? with_exported_symbols(std::move(call), unhide) : std::move(call));
}

void complete_link(const Invocation& call, const Order& order, int64_t started) try {
  // The clock of files lags a little behind the real one.
  const int64_t earliest = started - kNanosecondsPerSecond;
  const std::string output = call.elf_output();
  if (order.flavor == Flavor::kPlain || !call.links() || status_of(output).value_or(FileStatus{}).changed < earliest)
    return;
  save_runtime_symbols(output);
  if (!read_records(binary::Elf::open(output)).empty()) add_record(output, {.command_id = order.command_id});
} catch (const InputError&) {
  return;  // it has written something else, or to /dev/null
}

}  // namespace wg::builds

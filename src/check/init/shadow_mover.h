// Moves shadow bits as an operation moves bits, by running the operation on the shadows.
#pragma once

#include <vector>

#include "check/init/register_shadow.h"
#include "support/function_ref.h"

namespace wg::check {

/// Whether each result is all of one source's value, or all the sources and all the results make one value.
bool moves_whole_values(const engine::Instr& instr, const engine::Detail& detail);

class ShadowMover {
 public:
  /// Gives the origin of a result that is more than a copy. `chosen`: a shadowed predicate picked it among clean
  /// values.
  using Computed = FunctionRef<Origin(Origin, bool chosen)>;

  /// For an operation whose rule is kMove or kCustom, before it runs.
  void run(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
           RegisterShadow& shadow, Computed computed);

 private:
  std::vector<engine::CacheLine> scratch_;
  std::vector<engine::Row> rows_;
  std::vector<RegisterShadow::Value> values_;
};

}  // namespace wg::check

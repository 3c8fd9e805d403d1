// The answers that need no rule.
#pragma once

#include <span>

#include "builds/explain/digest.h"

namespace wg::builds::logs {

/// Quotes the first of `errors` in `explanation`, and says where the first arose.
void quote_unexplained(std::span<const ErrorLine> errors, Explanation& explanation);

/// The answer for a log in which no rule found a cause. `errors` are those that did not pass without harm.
Explanation explain_without_rule(const RuleBook& book, const Digest& digest, std::span<const ErrorLine> errors);

}  // namespace wg::builds::logs

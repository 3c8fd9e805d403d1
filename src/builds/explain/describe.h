// Puts a rule's match into words: its place, the lines that show it, and the fix.
#pragma once

#include "builds/explain/digest.h"

namespace wg::builds::logs {

Cause describe(const Hit& hit, const Rule& rule, const RuleBook& book, const Digest& digest);

}  // namespace wg::builds::logs

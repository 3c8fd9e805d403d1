// Decides which of the things found in a log is the root cause.
#pragma once

#include "builds/explain/digest.h"

namespace wg::builds::logs {

struct Verdict {
  Explanation explanation;
  const Rule* root_rule = nullptr;  // null if no rule gave the first cause
};

Verdict judge(const RuleBook& book, const Digest& digest);

}  // namespace wg::builds::logs

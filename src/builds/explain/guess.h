// Reads an error that no rule knows by its vocabulary: what it speaks of, and what it says is wrong with that.
#pragma once

#include "builds/explain/digest.h"

namespace wg::builds::logs {

struct Guess {
  const Rule* rule = nullptr;  // one of the book's guesses, or a rule that fits only loosely
  Hit hit;
};

/// The best reading of the `unknown` errors, or else of a complaint among the last lines of the log.
std::optional<Guess> guess_at_failure(const RuleBook& book, const Digest& digest, std::span<const ErrorLine> unknown);

/// A reading that is not vague, of an error for which a rule has only a vague answer or of the `unknown` ones.
std::optional<Guess> better_guess(const RuleBook& book, const Digest& digest, const ErrorLine& error,
                                  std::span<const ErrorLine> unknown);

/// Whether one of the last lines of ordinary output may report a failure.
bool ends_with_complaint(const RuleBook& book, const Digest& digest);

}  // namespace wg::builds::logs

// A build reports its root cause first and its consequences after, so the earliest error wins. Three things bend
// that: a cause goes before those that it `explains`, a hint needs a failure that it could account for, and a symptom
// yields to everything else. Where the rules have nothing, or only something vague, a guess may do better.
//
// A message proves only what it says. "`x` is not declared" is true, but the cause may be a typing mistake or a library
// that dropped `x`. So a rule whose message has several causes is certain only if the log has one of its `proofs`, and
// any answer loses its certainty if the rest of the log speaks against it.
#include "builds/explain/verdict.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "builds/explain/describe.h"
#include "builds/explain/guess.h"
#include "builds/explain/log_reader.h"
#include "builds/explain/no_rule.h"
#include "builds/explain/scope.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kMostCauses = 3;
constexpr uint64_t kNearLines = 4;  // errors this close together come from one run of a tool

struct Candidate {
  const Hit* hit;
  const Rule* rule;
  const CauseKind* cause;
  Rank rank;
};

// Each diagnostic, and each other line, goes to the first rule that fits it. Rules for symptoms come last.
std::vector<Candidate> candidates_in(const RuleBook& book, const Digest& digest) {
  std::vector<const Hit*> hits;
  hits.reserve(digest.hits.size());
  for (const Hit& hit : digest.hits) hits.push_back(&hit);
  std::ranges::stable_sort(hits, {}, [&](const Hit* hit) {
    return std::pair(book.rules[book.uses[hit->pattern].index].rank == Rank::kSymptom, hit->pattern);
  });
  std::set<std::pair<const Message*, size_t>> taken;
  std::vector<Candidate> candidates;
  for (const Hit* hit : hits) {
    const Rule& rule = book.rules[book.uses[hit->pattern].index];
    const std::pair unit{hit->message.get(), hit->message->kind == Message::Kind::kCompileError ? 0 : hit->first};
    if ((hit->in_warning && !rule.in_warnings) || taken.contains(unit) ||
        !Scope(book, digest, *hit).meets(rule.conditions))
      continue;
    taken.insert(unit);
    const Rank rank = hit->in_warning ? std::max(rule.rank, Rank::kHint) : rule.rank;
    candidates.push_back({hit, &rule, &book.causes[rule.cause], rank});
  }
  // Hits are stored in the order of the log. What a running program merely printed yields to what stopped it.
  std::ranges::sort(candidates, {}, [](const Candidate& c) {
    return std::tuple(c.rank, c.rule->vague, !c.hit->message->is_error() && !c.hit->message->during_build, c.hit);
  });
  return candidates;
}

std::vector<ErrorLine> unexplained_errors(const Digest& digest, std::span<const Candidate> candidates) {
  std::vector<ErrorLine> errors;
  for (const ErrorLine& error : digest.errors) {
    const Message& message = *error.message;
    const bool explained =
        std::ranges::any_of(candidates, [&](const Candidate& c) { return c.hit->message == error.message; });
    // Tools print "error:" for things that they survive.
    const uint64_t line = message.lines[error.index].number;
    const bool went_on = (digest.outcome == Outcome::kFinished && line < digest.outcome_lines[0].number) ||
                         (!message.job && digest.last_job && line < digest.last_job->shown_at.number);
    const bool survived = (message.kind == Message::Kind::kToolError || !message.is_error()) && went_on;
    if (!explained && !survived) errors.push_back(error);
  }
  return errors;
}

bool concerns_gpu(const ErrorLine& error) {
  return std::ranges::any_of(std::span(error.message->lines).subspan(error.index), [](const Evidence& line) {
    return occurs("(?i)cuda|gpu|device|nvidia|cublas|cudnn|nccl|kernel|nvrtc|_C\\b", line.text);
  });
}

// A hint needs a failure that it could account for, or a log that has nothing else to say.
bool hints_count(const Digest& digest, std::span<const Candidate> candidates, std::span<const ErrorLine> unknown) {
  if (std::ranges::any_of(candidates,
                          [](const Candidate& c) { return c.rank == Rank::kSymptom && c.hit->message->is_error(); }))
    return false;
  return unknown.empty() ? !digest.has_build : std::ranges::any_of(unknown, concerns_gpu);
}

bool explains(const Candidate& root, const Candidate& other) {
  return std::ranges::count(root.cause->explains, other.cause->id) != 0 ||
         std::ranges::count(other.rule->follows, root.cause->id) != 0;
}

// One fault often gives several errors on its line, and the one that names it need not be the first.
bool names_the_fault(const Candidate& other, const Candidate& general) {
  const Message &first = *general.hit->message, &later = *other.hit->message;
  return general.cause->general && !other.cause->general && first.line != 0 && first.line == later.line &&
         first.file == later.file;
}

// A linker reports each of its errors on a plain line, so those of a build are separate errors.
bool is_same_error(const Hit& a, const Hit& b) {
  return a.message == b.message && (a.first == b.first || a.message->is_error() || !a.message->during_build);
}

// Leaves the root cause first, then the independent ones.
std::vector<Candidate> choose(const std::vector<Candidate>& all, bool hints_count) {
  std::vector<Candidate> chosen;
  for (Candidate candidate : all) {
    if (candidate.rank == Rank::kHint && !hints_count && std::ranges::none_of(all, [&](const Candidate& other) {
          return other.rank == Rank::kSymptom && explains(candidate, other);
        })) {
      continue;
    }
    const bool secondary = !chosen.empty();
    if (secondary && (candidate.rank != Rank::kCause || candidate.hit->message->follows_error)) continue;
    // The bound ends a cycle in the rules.
    for (size_t step = 0; step < kMostCauses; ++step) {
      const auto root = std::ranges::find_if(all, [&](const Candidate& other) {
        return other.rank != Rank::kSymptom && (explains(other, candidate) || names_the_fault(other, candidate));
      });
      if (root != all.end()) candidate = *root;
    }
    const bool known = std::ranges::any_of(chosen, [&](const Candidate& c) {
      return c.cause->id == candidate.cause->id || is_same_error(*c.hit, *candidate.hit);
    });
    if (!known && chosen.size() < kMostCauses) chosen.push_back(candidate);
  }
  return chosen;
}

struct Choice {
  std::vector<Candidate> causes;
  std::vector<Candidate> candidates;  // all that a rule fits, chosen or not
  std::vector<ErrorLine> unknown;
};

uint64_t line_of(const Hit& hit) { return hit.message->lines[hit.first].number; }

// The program printed this and went on, and then stopped on something else.
bool was_survived(const Candidate& candidate, const Choice& choice, const Digest& digest) {
  const Message& message = *candidate.hit->message;
  if (message.is_error() && !candidate.hit->in_warning) return false;
  if (candidate.hit->in_warning && !choice.unknown.empty()) return true;
  if (message.during_build) return false;
  const uint64_t line = line_of(*candidate.hit);
  const auto stops_later = [&](const Message& other) {
    return other.kind == Message::Kind::kException && other.lines[0].number > line;
  };
  const auto has_other_cause = [&](const Candidate& other) {
    return other.cause != candidate.cause && !explains(candidate, other);
  };
  return digest.open_traceback > line ||
         std::ranges::any_of(
             choice.unknown,
             [&](const ErrorLine& error) { return stops_later(*error.message) && !concerns_gpu(error); }) ||
         std::ranges::any_of(choice.candidates, [&](const Candidate& other) {
           return stops_later(*other.hit->message) && has_other_cause(other) && !concerns_gpu({other.hit->message});
         });
}

// A tool's first error is the cause of its others, so one that no rule knows casts doubt on those after it.
bool follows_unknown_error(const Candidate& candidate, std::span<const ErrorLine> unknown) {
  const Message& message = *candidate.hit->message;
  const bool from_cmake = message.kind == Message::Kind::kCMakeError;
  if (!from_cmake && message.kind != Message::Kind::kToolError) return false;
  return std::ranges::any_of(unknown, [&](const ErrorLine& error) {
    const uint64_t earlier = error.message->lines[error.index].number, line = line_of(*candidate.hit);
    return error.message->kind == message.kind && error.message->job == message.job && earlier < line &&
           (from_cmake || line - earlier <= kNearLines);
  });
}

Choice choose_by_rules(const RuleBook& book, const Digest& digest) {
  std::vector<Candidate> candidates = candidates_in(book, digest);
  std::vector<ErrorLine> unknown = unexplained_errors(digest, candidates);
  // A vague warning about the GPU says nothing of an error that has no bearing on it.
  if (!unknown.empty() && !digest.has_build && std::ranges::none_of(unknown, concerns_gpu))
    std::erase_if(candidates, [](const Candidate& c) { return c.rank == Rank::kSymptom && c.hit->in_warning; });
  std::vector<Candidate> causes = choose(candidates, hints_count(digest, candidates, unknown));
  return {std::move(causes), std::move(candidates), std::move(unknown)};
}

// The guess's own answer, or that of the rule for what it takes the error to mean.
std::optional<Verdict> verdict_of(Guess guess, const RuleBook& book, const Digest& digest) {
  const Rule* rule = guess.rule;
  if (!rule->means.empty()) {
    Digest meant = read_log(Scope(book, digest, guess.hit).fill(rule->means).value_or(""));
    meant.facts.insert(digest.facts.begin(), digest.facts.end());
    const Choice choice = choose_by_rules(book, meant);
    if (choice.causes.empty()) return std::nullopt;
    rule = choice.causes[0].rule;
    guess.hit.captures = choice.causes[0].hit->captures;
    guess.hit.captures["words"] = Scope(book, meant, *choice.causes[0].hit).get("words");
  }
  Verdict verdict{{.causes = {describe(guess.hit, *rule, book, digest)}}, guess.rule};
  verdict.explanation.causes[0].certain = false;
  return verdict;
}

std::optional<Verdict> guess_verdict(const RuleBook& book, const Digest& digest, const Choice& choice) {
  std::optional<Guess> guess;
  if (choice.causes.empty()) {
    guess = guess_at_failure(book, digest, choice.unknown);
  } else if (const Candidate& root = choice.causes[0]; root.rule->vague) {
    guess = better_guess(book, digest, {root.hit->message, root.hit->first}, choice.unknown);
  }
  return guess ? verdict_of(std::move(*guess), book, digest) : std::nullopt;
}

}  // namespace

Verdict judge(const RuleBook& book, const Digest& digest) {
  if (digest.is_binary) return {{.why_none = "the input is binary data, not text; unpack a compressed log first"}};
  const Choice choice = choose_by_rules(book, digest);
  if (std::optional<Verdict> guessed = guess_verdict(book, digest, choice)) return std::move(*guessed);
  if (choice.causes.empty()) return {explain_without_rule(book, digest, choice.unknown)};
  Verdict verdict{.root_rule = choice.causes[0].rule};
  Explanation& explanation = verdict.explanation;
  for (const Candidate& candidate : choice.causes) {
    explanation.causes.push_back(describe(*candidate.hit, *candidate.rule, book, digest));
    explanation.causes.back().certain &=
        !was_survived(candidate, choice, digest) && !follows_unknown_error(candidate, choice.unknown);
  }
  if (!explanation.causes[0].certain) quote_unexplained(choice.unknown, explanation);
  return verdict;
}

}  // namespace wg::builds::logs

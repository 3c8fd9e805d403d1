// A build reports its root cause first and its consequences after, so the earliest error wins. Three things bend
// that: a cause goes before those that it `explains`, a hint needs a failure that it could account for, and a symptom
// yields to everything else.
#include "builds/explain/verdict.h"

#include <fmt/format.h>

#include <charconv>
#include <set>
#include <tuple>

#include "builds/explain/scope.h"
#include "builds/explain/strings.h"
#include "builds/explain/syntax.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kMostCauses = 3, kMostEvidence = 5, kLongestRepeatedCommand = 400;

struct Candidate {
  const Hit* hit;
  const Rule* rule;
  const CauseKind* cause;
  Rank rank;
};

bool holds(const Rule& rule, const Scope& scope) {
  return std::ranges::all_of(rule.conditions, [&](const Condition& condition) {
    return occurs(condition.pattern, scope.get(condition.variable)) == condition.wanted;
  });
}

// Each diagnostic, and each other line, goes to the first rule that fits it.
std::vector<Candidate> candidates_in(const RuleBook& book, const Digest& digest) {
  std::vector<const Hit*> hits;
  hits.reserve(digest.hits.size());
  for (const Hit& hit : digest.hits) hits.push_back(&hit);
  std::ranges::stable_sort(hits, {}, &Hit::pattern);
  std::set<std::pair<const Message*, size_t>> taken;
  std::vector<Candidate> candidates;
  for (const Hit* hit : hits) {
    const Rule& rule = book.rules[book.uses[hit->pattern].index];
    const std::pair unit{hit->message.get(), hit->message->kind == Message::Kind::kCompileError ? 0 : hit->first};
    if ((hit->in_warning && !rule.in_warnings) || taken.contains(unit) || !holds(rule, Scope(book, digest, *hit)))
      continue;
    taken.insert(unit);
    const Rank rank = hit->in_warning ? std::max(rule.rank, Rank::kHint) : rule.rank;
    candidates.push_back({hit, &rule, &book.causes[rule.cause], rank});
  }
  // Hits are stored in the order of the log. What a running program merely printed yields to what stopped it.
  std::ranges::sort(candidates, {}, [](const Candidate& c) {
    return std::tuple(c.rank, !c.hit->message->is_error() && !c.hit->message->during_build, c.hit);
  });
  return candidates;
}

std::vector<const Message*> unexplained_errors(const Digest& digest, std::span<const Candidate> candidates) {
  std::vector<const Message*> errors;
  for (const auto& error : digest.errors) {
    const bool explained = std::ranges::any_of(candidates, [&](const Candidate& c) { return c.hit->message == error; });
    // Tools print "error:" for things that they survive.
    const uint64_t line = error->lines[0].number;
    const bool went_on = (digest.outcome == Outcome::kFinished && line < digest.outcome_lines[0].number) ||
                         (!error->job && digest.last_job && line < digest.last_job->shown_at.number);
    const bool survived = error->kind == Message::Kind::kToolError && went_on;
    if (!explained && !survived) errors.push_back(error.get());
  }
  return errors;
}

bool concerns_gpu(const Message* error) {
  return std::ranges::any_of(error->lines, [](const Evidence& line) {
    return occurs("(?i)cuda|gpu|device|nvidia|cublas|cudnn|nccl|kernel|nvrtc|_C\\b", line.text);
  });
}

// A hint needs a failure that it could account for, or a log that has nothing else to say.
bool hints_count(const Digest& digest, std::span<const Candidate> candidates, std::span<const Message* const> unknown) {
  if (std::ranges::any_of(candidates,
                          [](const Candidate& c) { return c.rank == Rank::kSymptom && c.hit->message->is_error(); }))
    return false;
  return unknown.empty() ? !digest.has_build : std::ranges::any_of(unknown, concerns_gpu);
}

bool explains(const Candidate& root, const Candidate& other) {
  return std::ranges::count(root.cause->explains, other.cause->id) != 0;
}

// One fault often gives several errors on its line, and the one that names it need not be the first.
bool names_the_fault(const Candidate& other, const Candidate& general) {
  const Message &first = *general.hit->message, &later = *other.hit->message;
  return general.cause->general && !other.cause->general && first.line != 0 && first.line == later.line &&
         first.file == later.file;
}

// Leaves the root cause first, then the independent ones.
std::vector<Candidate> choose(std::vector<Candidate> all, bool hints_count) {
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
      return c.cause->id == candidate.cause->id || c.hit->message == candidate.hit->message;
    });
    if (!known && chosen.size() < kMostCauses) chosen.push_back(candidate);
  }
  return chosen;
}

void locate(const Candidate& candidate, const Scope& scope, Cause& cause) {
  const Message& message = *candidate.hit->message;
  const std::string file = scope.get("file"), source = scope.get("source");
  const bool in_project = !file.empty() && !is_foreign_path(file);
  if (candidate.cause->blames_source && !source.empty()) {
    cause.file = source;
  } else if (in_project) {
    cause.file = file;
    cause.line = message.line;
    const std::string captured = scope.get("line");
    std::from_chars(captured.data(), captured.data() + captured.size(), cause.line);
  } else if (!message.used_in_file.empty() && !is_foreign_path(message.used_in_file)) {
    cause.file = message.used_in_file;
    cause.line = message.used_in_line;
  } else if (message.kind == Message::Kind::kCompileError && file.empty()) {
    cause.file = source;
  }
}

std::vector<Evidence> evidence_for(const Candidate& candidate, const Digest& digest) {
  const Hit& hit = *candidate.hit;
  const Message& message = *hit.message;
  std::vector<Evidence> lines;
  const auto add = [&](const Evidence& line) {
    const bool shown =
        std::ranges::any_of(lines, [&](const Evidence& e) { return e.number == line.number && e.text == line.text; });
    if (!shown && lines.size() < kMostEvidence) lines.push_back(line);
  };
  if (message.kind == Message::Kind::kCompileError || message.kind == Message::Kind::kCMakeError) add(message.lines[0]);
  for (size_t i = hit.first; i <= hit.last; ++i) add(message.lines[i]);
  if (message.kind == Message::Kind::kCompileError && !message.details.empty()) add(message.details[0]);
  if (candidate.cause->blames_source && message.job && message.file.empty()) add(message.job->shown_at);
  for (const Condition& condition : candidate.rule->conditions) {
    const auto fact = digest.facts.find(condition.variable);
    if (condition.wanted && fact != digest.facts.end()) add(fact->second.shown_at);
  }
  std::ranges::stable_sort(lines, {}, &Evidence::number);
  return lines;
}

Cause describe(const Candidate& candidate, const RuleBook& book, const Digest& digest) {
  const Scope scope(book, digest, *candidate.hit);
  Cause cause;
  cause.id = candidate.cause->id;
  locate(candidate, scope, cause);
  cause.summary = scope.fill(candidate.rule->summary).value_or(scope.get("text"));
  cause.evidence = evidence_for(candidate, digest);
  for (const std::string& step : candidate.rule->fix) {
    if (const auto filled = scope.fill(step)) cause.fix += (cause.fix.empty() ? "" : "\n") + *filled;
  }
  return cause;
}

std::string_view rerun_command(const Digest& digest) {
  const auto saw = [&](std::string_view fact) { return digest.facts.contains(fact); };
  if (saw("uses_uv")) return "MAX_JOBS=1 uv pip install -v --no-build-isolation . 2>&1 | tee build.log";
  if (saw("uses_pip")) return "MAX_JOBS=1 pip install -v --no-build-isolation . 2>&1 | tee build.log";
  if (saw("uses_setuptools")) return "MAX_JOBS=1 python setup.py build_ext 2>&1 | tee build.log";
  if (saw("uses_cmake")) return "cmake --build build -j 1 --verbose 2>&1 | tee build.log";
  if (saw("uses_make")) return "make -j1 2>&1 | tee build.log";
  return "MAX_JOBS=1 YOUR_COMMAND 2>&1 | tee build.log";
}

Cause error_not_in_log(const Digest& digest) {
  const bool failed = digest.outcome == Outcome::kFailed;
  const Job* job = (digest.failed_job ? digest.failed_job : digest.last_job).get();
  Cause cause;
  cause.id = "error-not-in-log";
  cause.summary = failed ? "the build failed, but the error itself is not in this log"
                         : "the log stops in the middle of the build, with no error";
  if (failed) cause.evidence = digest.outcome_lines;
  if (job != nullptr && !(job->source.empty() && job->object.empty())) {
    cause.file = job->source;
    const std::string_view name = base_name(job->source.empty() ? job->object : job->source);
    cause.summary += digest.failed_job
                         ? fmt::format("; the job that failed was {}", name)
                         : fmt::format("; the last source shown is {}, though another job may be at fault", name);
    if (std::ranges::count(cause.evidence, job->shown_at.number, &Evidence::number) == 0)
      cause.evidence.push_back(job->shown_at);
    std::ranges::sort(cause.evidence, {}, &Evidence::number);
    if (occurs("(^|/|\\s)nvcc\\s.*\\s-G\\s", job->command))
      cause.fix += "That compile has -G, which can take hours on a large kernel.\n";
    if (!job->command.empty() && job->command.size() <= kLongestRepeatedCommand &&
        classify(job->command).kind == LineKind::kCommand) {
      cause.fix += fmt::format("Repeat that compile alone, in the folder where it ran:\n$ {}\n", job->command);
    }
  }
  cause.fix += fmt::format(
      "Run the build again with one job and keep all of its output, then explain that:\n$ {}\n"
      "$ warpgrind explain build.log",
      rerun_command(digest));
  return cause;
}

}  // namespace

Verdict judge(const RuleBook& book, const Digest& digest) {
  if (digest.is_binary) return {{.why_none = "the input is binary data, not text; unpack a compressed log first"}};
  const std::vector<Candidate> candidates = candidates_in(book, digest);
  const std::vector<const Message*> unknown = unexplained_errors(digest, candidates);
  Verdict verdict;
  Explanation& explanation = verdict.explanation;
  for (const Candidate& candidate : choose(candidates, hints_count(digest, candidates, unknown))) {
    if (verdict.root_rule == nullptr) verdict.root_rule = candidate.rule;
    explanation.causes.push_back(describe(candidate, book, digest));
  }
  if (!explanation.causes.empty()) return verdict;

  if (!unknown.empty()) {
    explanation.why_none = "the log has an error, but none of the causes that warpgrind knows";
    for (const Message* error : std::span(unknown).first(std::min(unknown.size(), kMostCauses))) {
      const bool heading_only = error->lines[0].text.ends_with(':');
      std::ranges::copy_n(error->lines.begin(),
                          std::min<std::ptrdiff_t>(std::ssize(error->lines), heading_only ? 3 : 1),
                          std::back_inserter(explanation.unexplained));
    }
  } else if (!digest.has_build) {
    explanation.why_none =
        digest.has_text ? "the log shows no build, and no error that warpgrind knows" : "the log is empty";
    explanation.unexplained = digest.outcome_lines;
  } else if (digest.outcome == Outcome::kFinished) {
    explanation.causes.push_back({"no-failure", "", 0, "the build finished", digest.outcome_lines, "Nothing to fix."});
  } else {
    explanation.causes.push_back(error_not_in_log(digest));
  }
  return verdict;
}

}  // namespace wg::builds::logs

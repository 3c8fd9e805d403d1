#include "builds/explain/no_rule.h"

#include <fmt/format.h>

#include "builds/explain/guess.h"
#include "builds/explain/strings.h"
#include "builds/explain/syntax.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kMostQuotedErrors = 3, kMostLinesOfError = 3, kLongestRepeatedCommand = 400;

std::string_view rerun_command(const Digest& digest) {
  const auto saw = [&](std::string_view fact) { return digest.facts.contains(fact); };
  if (saw("uv")) return "MAX_JOBS=1 uv pip install -v --no-build-isolation . 2>&1 | tee build.log";
  if (saw("pip")) return "MAX_JOBS=1 pip install -v --no-build-isolation . 2>&1 | tee build.log";
  if (saw("setuptools")) return "MAX_JOBS=1 python setup.py build_ext 2>&1 | tee build.log";
  if (saw("cmake")) return "cmake --build build -j 1 --verbose 2>&1 | tee build.log";
  if (saw("make")) return "make -j1 2>&1 | tee build.log";
  return "MAX_JOBS=1 YOUR_COMMAND 2>&1 | tee build.log";
}

std::string rerun_steps(const Digest& digest) {
  return fmt::format(
      "Run the build again with one job and keep all of its output, then explain that:\n$ {}\n"
      "$ warpgrind explain build.log",
      rerun_command(digest));
}

// make and ninja print nothing after a last link that succeeds, so such a log may also be whole.
Cause cut_off_at_link(const Digest& digest) {
  return {.id = "error-not-in-log",
          .summary = "the log is cut off: it ends at a link command, with no error and no sign that the link finished",
          .evidence = digest.outcome_lines,
          .fix = "If the build's exit status was 0, it finished, and there is nothing to fix.\n" + rerun_steps(digest),
          .certain = false};
}

Cause error_not_in_log(const RuleBook& book, const Digest& digest) {
  const bool failed = digest.outcome == Outcome::kFailed;
  const Job* job = (digest.failed_job ? digest.failed_job : digest.last_job).get();
  Cause cause;
  cause.id = "error-not-in-log";
  cause.summary = failed ? "the error that stopped the build is not in this log"
                         : "the log is cut off: it stops in the middle of the build, with no error";
  // That the error is absent is proved only by a report of failure, with no complaint near it that could be the error.
  cause.certain = failed && !ends_with_complaint(book, digest);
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
  cause.fix += rerun_steps(digest);
  return cause;
}

// The error's line, and the next ones if it is only a heading.
std::span<const Evidence> lines_of(const ErrorLine& error) {
  const auto lines = std::span<const Evidence>(error.message->lines).subspan(error.index);
  const bool heading_only = lines[0].text.ends_with(':') || lines[0].text.starts_with("terminate called");
  return lines.first(std::min(lines.size(), heading_only ? kMostLinesOfError : 1));
}

SourceLine origin_of(const ErrorLine& error) {
  const Message& message = *error.message;
  if (!message.traceback.innermost.file.empty()) return message.traceback.innermost;
  for (const Evidence& line : lines_of(error)) {
    if (const Place place = place_in(line.text); place.line != 0) return {std::string(place.file), place.line};
  }
  return {message.job && message.job_is_certain ? message.job->source : ""};
}

}  // namespace

void quote_unexplained(std::span<const ErrorLine> errors, Explanation& explanation) {
  if (errors.empty()) return;
  std::vector<Evidence>& quoted = explanation.unexplained;
  size_t count = 0;
  for (const ErrorLine& error : errors) {
    // Each process of a job may print the same error.
    const std::span<const Evidence> lines = lines_of(error);
    if (std::ranges::count(quoted, lines.back().text, &Evidence::text) != 0) continue;
    quoted.insert(quoted.end(), lines.begin(), lines.end());
    if (++count == kMostQuotedErrors) break;
  }
  explanation.arose_at = origin_of(errors[0]);
  const SourceLine& own = errors[0].message->traceback.innermost_own;
  if (own != explanation.arose_at) explanation.called_from = own;
}

Explanation explain_without_rule(const RuleBook& book, const Digest& digest, std::span<const ErrorLine> errors) {
  Explanation explanation;
  if (!errors.empty()) {
    explanation.why_none = "warpgrind has no rule for this failure. This is the first error in the log";
    quote_unexplained(errors, explanation);
  } else if (!digest.has_build) {
    explanation.why_none =
        digest.has_text ? "the log shows no build, and no error that warpgrind knows" : "the log is empty";
    explanation.unexplained = digest.outcome_lines;
  } else if (digest.ends_at_link) {
    explanation.causes.push_back(cut_off_at_link(digest));
  } else if (digest.outcome == Outcome::kFinished) {
    explanation.causes.push_back({"no-failure", "", 0, "the build finished", digest.outcome_lines, "Nothing to fix."});
  } else {
    explanation.causes.push_back(error_not_in_log(book, digest));
  }
  return explanation;
}

}  // namespace wg::builds::logs

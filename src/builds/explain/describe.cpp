#include "builds/explain/describe.h"

#include <algorithm>
#include <charconv>

#include "builds/explain/scope.h"
#include "builds/explain/syntax.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kMostEvidence = 5;

void locate(const Message& message, const CauseKind& kind, const Scope& scope, Cause& cause) {
  const std::string file = scope.get("file"), source = scope.get("source");
  const bool in_project = !file.empty() && !is_foreign_path(file);
  if (kind.blames_source && !source.empty()) {
    cause.file = source;
  } else if (in_project) {
    cause.file = file;
    cause.line = message.line;
    const std::string captured = scope.get("line");
    std::from_chars(captured.data(), captured.data() + captured.size(), cause.line);
  } else if (!message.used_in_file.empty() && !is_foreign_path(message.used_in_file)) {
    cause.file = message.used_in_file;
    cause.line = message.used_in_line;
  } else if (kind.blames_caller) {
    cause.file = message.traceback.innermost_own.file;
    cause.line = message.traceback.innermost_own.line;
  } else if (message.kind == Message::Kind::kCompileError && file.empty()) {
    cause.file = source;
  }
}

std::vector<Evidence> evidence_for(const Hit& hit, const Rule& rule, const CauseKind& kind, const Digest& digest) {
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
  if (kind.blames_source && message.job && message.file.empty()) add(message.job->shown_at);
  for (const Condition& condition : rule.conditions) {
    const auto fact = digest.facts.find(condition.variable);
    if (condition.wanted && fact != digest.facts.end()) add(fact->second.shown_at);
  }
  std::ranges::stable_sort(lines, {}, &Evidence::number);
  return lines;
}

}  // namespace

Cause describe(const Hit& hit, const Rule& rule, const RuleBook& book, const Digest& digest) {
  const CauseKind& kind = book.causes[rule.cause];
  const Scope scope(book, digest, hit);
  Cause cause;
  cause.id = kind.id;
  locate(*hit.message, kind, scope, cause);
  cause.summary = scope.fill(rule.summary).value_or(scope.get("text"));
  cause.certain = rule.certain ||
                  std::ranges::any_of(rule.proofs, [&](const Condition& proof) { return scope.meets({&proof, 1}); });
  if (!cause.certain && !rule.likely.empty())
    cause.summary = scope.fill(rule.likely).value_or("") + ": " + cause.summary;
  cause.evidence = evidence_for(hit, rule, kind, digest);
  for (const Step& step : rule.fix) {
    if (!scope.meets(step.conditions)) continue;
    if (const auto filled = scope.fill(step.text)) cause.fix += (cause.fix.empty() ? "" : "\n") + *filled;
  }
  return cause;
}

}  // namespace wg::builds::logs

// Every project words its own errors, so no list of messages is ever complete. But the words are few. "No CUDA-capable
// device", "GPU not detected" and "found 0 devices" all name the GPU and say that it is absent. A guess is a rule over
// such words. That is too loose to search a whole log with, since healthy programs print the same words. So guesses
// read only lines that are already known to be errors, or that complain just before the log ends, and only when the
// rules have no answer. They therefore cost nothing for each line, and their patterns are compiled only when they are
// tried.
#include "builds/explain/guess.h"

#include <algorithm>

#include "builds/explain/scope.h"
#include "builds/explain/strings.h"

namespace wg::builds::logs {
namespace {

constexpr size_t kMostErrorsRead = 6, kMostLinesRead = 4, kMostCMakeLinesRead = 12;

// An error with the text that guesses search.
struct Suspect {
  ErrorLine error;
  size_t last = 0;  // of the message's lines in `text`
  std::string text;
  size_t written = 0;  // the length of what the log has, before the words that were taken out of names
};

// The words in the names of statuses and exceptions: "not supported" from NVML_ERROR_NOT_SUPPORTED or errNotSupported.
std::string words_in_names(std::string_view text) {
  std::string words;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::ranges::find_if_not(text.begin() + begin, text.end(), is_word) - text.begin();
    const std::string_view name = text.substr(begin, end - begin);
    if (!contains_any(lowered(name), {"err", "status", "exception"})) continue;
    std::string split;
    for (size_t i = 0; i < name.size(); ++i) {
      if (i > 0 && is_upper(name[i]) && is_letter(name[i - 1]) && !is_upper(name[i - 1])) split += ' ';
      split += name[i] == '_' ? ' ' : name[i];
    }
    // Two words are only a class, such as ValueError.
    if (std::ranges::count(split, ' ') > 1) words.append(split) += '\n';
  }
  return words;
}

Suspect suspect_of(const ErrorLine& error) {
  const Message& message = *error.message;
  const std::string& heading = message.lines[error.index].text;
  // Ordinary output goes on with other matters, unless the line is only a heading.
  const bool stands_alone = !message.is_error() && !heading.ends_with(':') &&
                            !contains_any(heading, {"terminate called", "panicked at", "Fatal error"});
  const size_t most = message.kind == Message::Kind::kCMakeError ? kMostCMakeLinesRead : kMostLinesRead;
  Suspect suspect{error, std::min(message.lines.size(), error.index + (stands_alone ? 1 : most)) - 1};
  for (size_t i = error.index; i <= suspect.last; ++i) suspect.text.append(message.lines[i].text) += '\n';
  // The condition is all that many an assertion has to say.
  if (heading.starts_with("AssertionError")) suspect.text.append(message.traceback.statement) += '\n';
  suspect.written = suspect.text.size();
  suspect.text += words_in_names(suspect.text);
  return suspect;
}

std::vector<Suspect> suspects_among(std::span<const ErrorLine> errors) {
  std::vector<Suspect> suspects;
  for (const ErrorLine& error : errors) {
    Suspect suspect = suspect_of(error);
    // Each process of a job may print the same error.
    if (std::ranges::count(suspects, suspect.text, &Suspect::text) == 0) suspects.push_back(std::move(suspect));
    if (suspects.size() == kMostErrorsRead) break;
  }
  return suspects;
}

// Many programs report a failure as a plain sentence, and exit.
std::vector<Suspect> last_complaints(const RuleBook& book, const Digest& digest, bool warnings) {
  std::vector<Evidence> lines = digest.last_output;
  std::ranges::sort(lines, {}, &Evidence::number);
  std::vector<ErrorLine> complaints;
  for (const Evidence& line : lines) {
    if (!occurs(book.complaint, line.text) || occurs(book.aside, line.text) ||
        occurs(book.warning, line.text) != warnings) {
      continue;
    }
    complaints.push_back({std::make_shared<Message>(Message{.lines = {line}, .during_build = digest.has_build})});
  }
  return suspects_among(complaints);
}

std::optional<Guess> try_guess(const Rule& rule, const Suspect& suspect, std::string_view text, const RuleBook& book,
                               const Digest& digest) {
  const Message::Kind kind = suspect.error.message->kind;
  for (const std::string& pattern : rule.patterns) {
    std::optional<Match> match = first_match("(?i)" + pattern, text);
    if (!match) continue;
    const size_t first = suspect.error.index;
    const size_t breaks = std::ranges::count(text.substr(0, match->end), '\n');
    Hit hit{0, suspect.error.message, first, std::min(first + breaks, suspect.last), false, std::move(match->captures)};
    hit.captures["error"] = text;
    // A program that catches an exception often prints it without its class.
    if (kind == Message::Kind::kOutput || kind == Message::Kind::kToolError) hit.captures["kind"] = "exception";
    if (Scope(book, digest, hit).meets(rule.conditions)) return Guess{&rule, std::move(hit)};
  }
  return std::nullopt;
}

// The earliest suspect that anything of this vagueness fits. A message that was retyped or passed on may have escaped
// its rule only by its case or its form, so the rules get a second try.
std::optional<Guess> first_guess(std::span<const Suspect> suspects, bool vague, const RuleBook& book,
                                 const Digest& digest) {
  for (const Suspect& suspect : suspects) {
    for (const std::vector<Rule>* rules : {&book.rules, &book.guesses}) {
      const std::string_view text(suspect.text.data(), rules == &book.rules ? suspect.written : suspect.text.size());
      for (const Rule& rule : *rules) {
        if (rule.vague != vague || rule.compile_only) continue;
        if (std::optional<Guess> guess = try_guess(rule, suspect, text, book, digest)) return guess;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

bool ends_with_complaint(const RuleBook& book, const Digest& digest) {
  return !last_complaints(book, digest, false).empty();
}

std::optional<Guess> guess_at_failure(const RuleBook& book, const Digest& digest, std::span<const ErrorLine> unknown) {
  const std::vector<Suspect> errors = suspects_among(unknown);
  if (auto guess = first_guess(errors, false, book, digest)) return guess;
  // An exception says for itself why the program stopped.
  const bool raised = std::ranges::any_of(
      unknown, [](const ErrorLine& error) { return error.message->kind == Message::Kind::kException; });
  const std::vector<Suspect> complaints =
      raised || digest.outcome == Outcome::kFinished ? std::vector<Suspect>() : last_complaints(book, digest, false);
  if (auto guess = first_guess(complaints, false, book, digest)) return guess;
  if (!errors.empty() || digest.has_build) return first_guess(errors, true, book, digest);
  if (auto guess = first_guess(complaints, true, book, digest)) return guess;
  // With no error at all, the trouble is what the program warned of, such as a GPU that it could not use.
  return first_guess(last_complaints(book, digest, true), false, book, digest);
}

std::optional<Guess> better_guess(const RuleBook& book, const Digest& digest, const ErrorLine& error,
                                  std::span<const ErrorLine> unknown) {
  // The errors after it are more likely to follow from it than to explain it.
  const auto number_of = [](const ErrorLine& line) { return line.message->lines[line.index].number; };
  std::vector<ErrorLine> errors;
  std::ranges::copy_if(unknown, std::back_inserter(errors),
                       [&](const ErrorLine& other) { return number_of(other) < number_of(error); });
  errors.push_back(error);
  return first_guess(suspects_among(errors), false, book, digest);
}

}  // namespace wg::builds::logs

#include "builds/explain/scanner.h"

#include <utility>

#include "builds/explain/strings.h"

namespace wg::builds::logs {
namespace {

using Kind = Message::Kind;

// These bound memory and time for any log. A root cause is an early one of its kind, so they lose next to nothing.
constexpr size_t kMostHitsOfPattern = 24, kMostErrors = 64, kMostErrorsOfJob = 12, kMostJobs = 512;
constexpr size_t kMostLines = 12, kMostCMakeLines = 40, kMostDetails = 16, kMostOutcomeLines = 3, kMostLastOutput = 24;
constexpr size_t kLongestDraft = 4096, kLongestKeptLine = 1000, kLongestCommand = 32 << 10;

// The start of a long line and its end, where linkers and loaders put the symbol.
Evidence evidence_of(uint64_t number, std::string_view text) {
  if (text.size() <= kLongestKeptLine) return {number, std::string(text)};
  size_t head = kLongestKeptLine / 2, tail = text.size() - kLongestKeptLine / 2;
  while (head > 0 && is_utf8_tail(text[head])) --head;
  while (tail < text.size() && is_utf8_tail(text[tail])) ++tail;
  return {number, std::string(text.substr(0, head)).append(" ... ").append(text.substr(tail))};
}

// A program that a configuration step compiles to see whether it can. One in CUDA tests the compiler itself.
bool is_probe(std::string_view path) {
  return contains_any(path, {"cmTC_", "/CMakeTmp/", "/CMakeScratch/", "conftest.c", "testfile.c"}) &&
         !contains(path, "main.cu");
}

// "[9/9] ..."
bool is_last_step(std::string_view text) {
  const size_t end = match_shape(text, "[9/9]"), slash = text.find('/');
  return end != 0 && text.substr(1, slash - 1) == text.substr(slash + 1, end - slash - 2);
}

}  // namespace

std::string_view Scanner::Draft::line(size_t index) const {
  const size_t end = index + 1 < lines.size() ? lines[index + 1].begin : text.size();
  return std::string_view(text).substr(lines[index].begin, end - lines[index].begin - 1);
}

size_t Scanner::Draft::line_at(size_t offset) const {
  return std::ranges::upper_bound(lines, offset, {}, &Line::begin) - lines.begin() - 1;
}

Scanner::Scanner(const RuleBook& book)
    : book_(book),
      filter_(*book.patterns),
      hit_counts_(book.uses.size()),
      best_patterns_(book.facts.size(), kNowhere) {}

void Scanner::add(uint64_t number, std::string_view line) {
  const std::string_view text = trim(line);
  digest_.has_text |= !text.empty();
  if (!held_place_.empty()) {
    const std::string place = std::exchange(held_place_, {});
    if (starts_with_any(text, {"error", "fatal", "warning", "note"})) {
      return read(held_number_, place + ' ' + std::string(text), 0);
    }
    read(held_number_, place, 0);
  }
  if (awaits_severity(text)) {
    held_place_ = text;
    held_number_ = number;
  } else {
    read(number, text, text.data() - line.data());
  }
}

Digest Scanner::finish() {
  if (!held_place_.empty()) read(held_number_, held_place_, 0);
  close();
  return std::move(digest_);
}

void Scanner::read(uint64_t number, std::string_view text, size_t indent) {
  LineForm form = classify(text);
  if (form.kind != LineKind::kBlank) digest_.ends_at_link = false;
  // A notebook's traceback starts so, and has frames of many forms.
  if (text.ends_with("Traceback (most recent call last)")) digest_.open_traceback = number;
  if (in_traceback_ && form.kind == LineKind::kPlain && names_a_class(text)) form.kind = LineKind::kException;
  if (continues_traceback(form.kind, text, indent)) {
    close();
    if (form.kind == LineKind::kFrame) {
      learn_from(number, text);
      digest_.open_traceback = number;
    }
    previous_ = form.kind;
    return;
  }
  // One blank line ends few errors: CMake's have paragraphs, and some pastes double every line break.
  if (form.kind == LineKind::kBlank) {
    if (draft_.message.kind == Kind::kOutput || draft_.message.kind == Kind::kToolError || ++blanks_ > 1) close();
    return;
  }
  blanks_ = 0;
  if (starts_with_any(text, {"-- ", "Call Stack"})) in_cmake_error_ = false;
  switch (form.kind) {
    case LineKind::kPlain:
      // A command that was wrapped between its arguments.
      if (previous_ == LineKind::kCommand && job_ && job_->command.size() < kLongestCommand &&
          continues_command(text)) {
        return read_command(job_->shown_at.number, job_->command + ' ' + std::string(text));
      }
      read_plain(number, text);
      if (draft_.message.kind == Kind::kOutput && !in_probe_) keep_as_last(number, text);
      break;
    case LineKind::kExcerpt:
    case LineKind::kCaret:
    case LineKind::kContext:
      read_detail(number, text, form);
      break;
    case LineKind::kError:
      read_error(number, text, form);
      break;
    case LineKind::kException:
      open(Kind::kException, number, text);
      draft_.message.traceback = std::exchange(traceback_, {});
      digest_.open_traceback = 0;
      break;
    case LineKind::kCMakeError:
    case LineKind::kCMakeWarning:
      open(form.kind == LineKind::kCMakeError ? Kind::kCMakeError : Kind::kWarning, number, text);
      in_cmake_error_ = form.kind == LineKind::kCMakeError;
      in_probe_ = false;
      break;
    case LineKind::kPrompt:
      read_prompt(number, form.body);
      break;
    case LineKind::kStep:
      read_step(number, text, form.body);
      if (job_ && !job_->command.empty()) {
        previous_ = LineKind::kCommand;
        return;
      }
      break;
    case LineKind::kCommand:
      read_command(number, text);
      break;
    case LineKind::kFailedJob:
      close();
      settle();
      job_ = job_named(job_files(form.body), number, text);
      job_->shown_at = evidence_of(number, text);
      job_failed_ = true;
      errors_in_job_ = 0;
      if (!digest_.failed_job) digest_.failed_job = job_;
      mark(Role::kBuildFailed, number, text);
      // From version 1.13, ninja adds the job's exit status.
      if (form.body.starts_with("[code=")) open(Kind::kOutput, number, text);
      break;
    case LineKind::kCompilerWarning:
      close();
      digest_.has_build = true;
      if (digest_.outcome == Outcome::kUnknown) mark_building();
      break;
    case LineKind::kBlank:
    case LineKind::kFrame:
      break;
  }
  previous_ = form.kind;
}

// The source lines of a traceback quote messages that were never raised, so they are context only.
bool Scanner::continues_traceback(LineKind kind, std::string_view text, size_t indent) {
  if (kind == LineKind::kFrame) {
    frame_indent_ = indent;
    in_traceback_ = true;
  } else if (!in_traceback_) {
    return false;
  } else if (kind == LineKind::kException || kind == LineKind::kPrompt) {
    return in_traceback_ = false;
  } else if (kind != LineKind::kBlank && kind != LineKind::kCaret && kind != LineKind::kExcerpt) {
    const bool numbered = match_shape(text, "9 ") != 0;
    const bool only_line = previous_ == LineKind::kFrame && indent >= frame_indent_ && !contains(text, ": ");
    if (kind != LineKind::kPlain || (indent <= frame_indent_ && !numbered && !only_line)) return in_traceback_ = false;
  }
  traceback_.add(text, kind == LineKind::kFrame);
  return true;
}

void Scanner::read_plain(uint64_t number, std::string_view text) {
  const Kind kind = draft_.message.kind;
  const bool is_block = kind == Kind::kCMakeError || kind == Kind::kWarning;
  const bool is_full =
      draft_.lines.size() >= (is_block ? kMostCMakeLines : kMostLines) || draft_.text.size() > kLongestDraft;
  const bool ends_message = kind != Kind::kOutput && (text.starts_with("-- ") || starts_a_record(text, true));
  if (draft_.lines.empty() || ends_message) return open(Kind::kOutput, number, text);
  if (is_full) {
    // The last line moves on to the next message, in case it is the first half of a wrapped one.
    const Draft::Line last = draft_.lines.back();
    const std::string carried(draft_.line(draft_.lines.size() - 1));
    if (draft_.lines.size() == 1 || ends_with_any(carried, {".", "]"})) return open(Kind::kOutput, number, text);
    draft_.lines.pop_back();
    draft_.text.resize(last.begin);
    open(kind == Kind::kWarning ? kind : Kind::kOutput, last.number, carried);
  }
  append(number, text);
}

// Nearly every line of a long log passes through here, so the oldest line's buffer is used again.
void Scanner::keep_as_last(uint64_t number, std::string_view text) {
  if (text.size() > kLongestKeptLine) return;
  if (digest_.last_output.size() < kMostLastOutput) digest_.last_output.emplace_back();
  Evidence& oldest = digest_.last_output[output_lines_++ % kMostLastOutput];
  oldest.number = number;
  oldest.text = text;
}

void Scanner::read_detail(uint64_t number, std::string_view text, const LineForm& form) {
  Message& message = draft_.message;
  const bool wanted = message.is_error() && message.details.size() < kMostDetails;
  if (form.kind == LineKind::kCaret && previous_ == LineKind::kPlain &&
      draft_.lines.size() > (message.is_error() ? 1 : 0)) {
    const Draft::Line code = draft_.lines.back();
    if (wanted) message.details.push_back(evidence_of(code.number, draft_.line(draft_.lines.size() - 1)));
    draft_.lines.pop_back();
    draft_.text.resize(code.begin);
  } else if (wanted && form.kind != LineKind::kCaret) {
    message.details.push_back(evidence_of(number, text));
  }
  if (form.place.line != 0 && digest_.outcome == Outcome::kUnknown) mark_building();
  if (form.place.line == 0 || !(message.is_error() || form.body.starts_with("required from here"))) return;
  // gcc names the project's use of a template before the error, and nvcc and clang after it.
  if (form.body.starts_with("required from here")) {
    close();
    message.used_in_file = form.place.file;
    message.used_in_line = form.place.line;
  } else if (message.used_in_file.empty() && contains(form.body, "instantiation") &&
             !is_foreign_path(form.place.file)) {
    message.used_in_file = form.place.file;
    message.used_in_line = form.place.line;
  }
}

void Scanner::read_error(uint64_t number, std::string_view text, const LineForm& form) {
  // A warning of CMake may quote the errors of a probe.
  if (draft_.message.kind == Kind::kWarning) return append(number, text);
  const bool in_source = form.place.line != 0 && !ends_with_any(form.place.file, {".targets", ".vcxproj", ".props"});
  const bool compiles = in_source || (text.starts_with("ptxas ") && contains(text, ", line "));
  open(compiles ? Kind::kCompileError : Kind::kToolError, number, text);
  Message& message = draft_.message;
  message.words = evidence_of(number, form.body).text;
  if (in_source) {
    message.file = form.place.file;
    message.line = form.place.line;
  }
  if (compiles) message.follows_error = errors_in_job_++ > 0;
}

void Scanner::read_prompt(uint64_t number, std::string_view typed) {
  close();
  learn_from(number, typed);
  typed_ = typed.substr(0, kLongestKeptLine);
  // The shell is back, and nothing has complained.
  if (digest_.outcome == Outcome::kUnfinished && job_)
    mark(Role::kFinished, job_->shown_at.number, job_->shown_at.text);
  settle();
  job_ = nullptr;
  job_failed_ = in_probe_ = false;
  building_ = contains_any(typed, {"make", "ninja", "pip install", "setup.py", "pip wheel"});
  if (classify(typed).kind == LineKind::kCommand) read_command(number, typed);
}

void Scanner::read_step(uint64_t number, std::string_view text, std::string_view body) {
  close();
  job_failed_ = in_probe_ = false;
  if (classify(body).kind == LineKind::kCommand) {
    read_command(number, body);
  } else if (!body.starts_with("Built target")) {
    mark_building();
    errors_in_job_ = 0;
    job_ = job_named(job_files(body), number, text);
    if (!job_->source.empty()) digest_.last_job = job_;
  }
  // After a last compile, setuptools has yet to link.
  if (text.starts_with("[100%] Built")) {
    mark(Role::kFinished, number, text);
  } else if (is_last_step(text) && job_ && job_->source.empty()) {
    mark_link(number, text);
  }
}

void Scanner::read_command(uint64_t number, std::string_view command) {
  close();
  learn_from(number, command);
  const JobFiles files = job_files(command);
  const bool links =
      !contains_any(command, {" -c ", " /c ", " -dc ", " --compile ", " -E ", " -M ", " -MF ", "-with-compile "}) &&
      !command.ends_with(" -c");
  // A link names the objects of other jobs, which must keep their own commands.
  const bool keep_job = job_failed_ && job_ && (files.source.empty() || job_->object.empty());
  if (!keep_job) job_ = job_named(files.source.empty() ? JobFiles{} : files, number, command);
  if (!files.source.empty()) {
    job_->source = files.source;
    digest_.last_job = job_;
  }
  job_->command = command;
  if (!job_failed_) job_->shown_at = evidence_of(number, command);
  in_probe_ = !in_cmake_error_ && (is_probe(files.source) || is_probe(files.object));
  errors_in_job_ = 0;
  mark_building();
  if (links && !in_probe_ && contains_any(command, {" -o", " /OUT"})) mark_link(number, command);
}

// The known job with these files, or a new one.
std::shared_ptr<Job> Scanner::job_named(const JobFiles& files, uint64_t number, std::string_view line) {
  if (jobs_.size() > kMostJobs) jobs_.clear();
  const std::string_view stem = job_stem(files.source.empty() ? files.object : files.source);
  std::shared_ptr<Job> unnamed;
  std::shared_ptr<Job>& job = stem.empty() ? unnamed : jobs_[std::string(stem)];
  const std::string source = files.source.empty() ? source_of_object(files.object) : std::string(files.source);
  // "a.cpp" and "a.cu" often sit side by side.
  if (!job || (!source.empty() && base_name(source) != base_name(job->source) && !contains(source, "tmpxft_"))) {
    job = std::make_shared<Job>(Job{source, std::string(files.object), {}, evidence_of(number, line)});
  }
  return job;
}

void Scanner::open(Kind kind, uint64_t number, std::string_view text) {
  if (!draft_.lines.empty()) close();
  draft_.message.kind = kind;
  append(number, text);
}

void Scanner::append(uint64_t number, std::string_view text) {
  draft_.lines.push_back({number, draft_.text.size()});
  draft_.text.append(text) += '\n';
}

void Scanner::close() {
  if (draft_.lines.empty()) return;
  Message& message = draft_.message;
  const bool is_cascade =
      message.kind == Kind::kCompileError && errors_in_job_ > kMostErrorsOfJob && draft_.lines.size() == 1;
  if (!is_cascade) {
    std::vector<LineMatch> matches = search_draft();
    if (!matches.empty() || message.is_error()) record(matches);
  }
  if (message.kind != Kind::kOutput) message = {};
  draft_.lines.clear();
  draft_.text.clear();
}

// Learns the facts in the draft, and returns all else that is in it, by line.
std::vector<Scanner::LineMatch> Scanner::search_draft() {
  std::vector<LineMatch> matches;
  for (const size_t pattern : filter_.candidates(draft_.text)) {
    const Role role = book_.uses[pattern].role;
    if (!wants(pattern)) continue;
    for (size_t from = 0; auto match = book_.patterns->find(pattern, draft_.text, from);) {
      const size_t first = draft_.line_at(match->begin);
      if (role == Role::kFact) {
        learn(pattern, *match, draft_.lines[first].number, draft_.line(first));
        break;
      }
      const size_t last = draft_.line_at(std::max(match->end, match->begin + 1) - 1);
      matches.push_back({pattern, first, last, std::move(match->captures)});
      if (first + 1 == draft_.lines.size()) break;
      from = draft_.lines[first + 1].begin;
    }
  }
  std::ranges::stable_sort(matches, {}, &LineMatch::first);
  return matches;
}

std::shared_ptr<Message> Scanner::keep_draft() {
  auto message = std::make_shared<Message>(draft_.message);
  for (size_t i = 0; i < draft_.lines.size(); ++i) {
    message->lines.push_back(evidence_of(draft_.lines[i].number, draft_.line(i)));
  }
  message->typed = typed_;
  message->job = job_;
  message->job_is_certain = job_failed_;
  message->during_build = building_;
  // ptxas names its input after the source.
  const std::string_view head = draft_.line(0);
  if (const size_t at = head.find("tmpxft_"); at != kNowhere && !job_failed_ && contains(head, ".ptx")) {
    message->job = job_named({{}, head.substr(at, head.find(".ptx") + 4 - at)}, draft_.lines[0].number, head);
    message->job_is_certain = true;
  }
  return message;
}

void Scanner::record(std::vector<LineMatch>& matches) {
  const auto line_has = [&](size_t line, std::initializer_list<Role> roles) {
    return std::ranges::any_of(matches, [&](const LineMatch& m) {
      return m.first == line && std::ranges::count(roles, book_.uses[m.pattern].role) != 0;
    });
  };
  const Kind kind = draft_.message.kind;
  const bool is_error = draft_.message.is_error();
  const bool ignored = (is_error && line_has(0, {Role::kHarmless})) ||
                       (kind != Kind::kException && kind != Kind::kCMakeError &&
                        (in_probe_ || (!in_cmake_error_ && is_probe(draft_.message.file))));
  std::shared_ptr<Message> message;
  if (is_error && !ignored && digest_.errors.size() < kMostErrors &&
      !line_has(0, {Role::kBuilding, Role::kBuildFailed, Role::kFailed})) {
    digest_.errors.push_back({message = keep_draft()});
  }
  // A line's hits come before its marks, so that "make: *** [a.o] Killed" is tied to its own job.
  for (auto line = matches.begin(); line != matches.end();) {
    const size_t index = line->first;
    const auto end = std::find_if(line, matches.end(), [&](const LineMatch& m) { return m.first != index; });
    const bool harmless = line_has(index, {Role::kHarmless});
    for (LineMatch& found : std::span(line, end)) {
      if (book_.uses[found.pattern].role != Role::kRule || harmless || (ignored && (index == 0 || in_probe_))) continue;
      if (!message) message = keep_draft();
      message->during_build |= building_ || line_has(index, {Role::kBuilding});
      // Python puts a long warning on the lines after its heading.
      const bool under_heading = index > 0 && draft_.line(index - 1).ends_with("Warning:");
      const bool in_warning =
          kind == Kind::kWarning || under_heading ||
          ((!is_error || (index > 0 && kind != Kind::kCMakeError)) && is_advisory(draft_.line(index)));
      ++hit_counts_[found.pattern];
      digest_.hits.push_back({found.pattern, message, index, found.last, in_warning, std::move(found.captures)});
    }
    for (const LineMatch& found : std::span(line, end)) {
      const Role role = book_.uses[found.pattern].role;
      if (harmless || role == Role::kRule) continue;
      if (role == Role::kError) {
        if (in_probe_ || is_advisory(draft_.line(index)) || line_has(index, {Role::kBuildFailed, Role::kFailed}))
          continue;
        if (!message) message = keep_draft();
        if (digest_.errors.empty() || digest_.errors.back().message != message)
          digest_.errors.push_back({message, index});
        continue;
      }
      if (role == Role::kBuildFailed && !in_probe_) blame_job(draft_.lines[index].number, draft_.line(index));
      if (!in_probe_ || role == Role::kSucceeded || kind == Kind::kException)
        mark(role, draft_.lines[index].number, draft_.line(index));
    }
    line = end;
  }
}

// Whether a match of the pattern in the draft could still change the digest.
bool Scanner::wants(size_t pattern) const {
  const PatternUse use = book_.uses[pattern];
  switch (use.role) {
    case Role::kRule:
      return hit_counts_[pattern] < kMostHitsOfPattern &&
             (draft_.message.kind == Kind::kCompileError || !book_.rules[use.index].compile_only);
    case Role::kFact:
      return pattern < best_patterns_[use.index];
    case Role::kError:
      return draft_.message.kind == Kind::kOutput && digest_.errors.size() < kMostErrors;
    default:
      return true;
  }
}

void Scanner::learn(size_t pattern, const Match& match, uint64_t number, std::string_view line) {
  const size_t fact = book_.uses[pattern].index;
  best_patterns_[fact] = pattern;
  const auto value = match.captures.find("value");
  digest_.facts[book_.facts[fact]] = {value == match.captures.end() ? "yes" : value->second, evidence_of(number, line)};
}

void Scanner::learn_from(uint64_t number, std::string_view line) {
  for (const size_t pattern : filter_.candidates(line)) {
    if (book_.uses[pattern].role != Role::kFact || !wants(pattern)) continue;
    if (const auto match = book_.patterns->find(pattern, line)) learn(pattern, *match, number, line);
  }
}

void Scanner::mark(Role role, uint64_t number, std::string_view line) {
  if (role == Role::kBuilding) return mark_building();
  const bool failed = role == Role::kBuildFailed || role == Role::kFailed;
  // Other jobs finish after one has failed.
  if (role == Role::kFinished && digest_.outcome == Outcome::kFailed) return;
  if (role == Role::kSucceeded) {
    forget_recovered();
    building_ = in_probe_ = job_failed_ = false;
    job_ = nullptr;
    digest_.failed_job = nullptr;
  }
  digest_.has_build |= role != Role::kFailed;
  // pip and uv report a failed build before they show its output.
  building_ |= role == Role::kBuildFailed;
  if (failed) {
    settle();
    // A line that only passes on a failure is no complaint of its own.
    for (Evidence& output : digest_.last_output) {
      if (output.number == number) output.text.clear();
    }
  }
  if (!failed || digest_.outcome != Outcome::kFailed) digest_.outcome_lines.clear();
  digest_.outcome = failed ? Outcome::kFailed : Outcome::kFinished;
  std::vector<Evidence>& lines = digest_.outcome_lines;
  if (lines.size() < kMostOutcomeLines && (lines.empty() || lines.back().number != number)) {
    lines.push_back(evidence_of(number, line));
  }
}

// Tools print a command before its errors, so only what comes after a link shows that it succeeded.
void Scanner::mark_link(uint64_t number, std::string_view line) {
  mark(Role::kFinished, number, line);
  digest_.ends_at_link = digest_.outcome == Outcome::kFinished;
}

void Scanner::mark_building() {
  building_ = digest_.has_build = true;
  if (digest_.outcome != Outcome::kFailed) digest_.outcome = Outcome::kUnfinished;
}

// make and others name a failed job only after its output.
void Scanner::blame_job(uint64_t number, std::string_view line) {
  const JobFiles files = job_files(line);
  std::shared_ptr<Job> job;
  if (!job_failed_ && (!files.source.empty() || !files.object.empty())) {
    job = job_named(files, number, line);
    if (job->command.empty() && contains(line, "nvcc") && contains(line, "-o")) job->command = line;
    if (!digest_.failed_job) digest_.failed_job = job;
  }
  for (const Hit& hit : std::span(digest_.hits).subspan(settled_hits_)) {
    hit.message->during_build = true;
    if (job && !std::exchange(hit.message->job_is_certain, true)) hit.message->job = job;
  }
  errors_in_job_ = 0;
}

void Scanner::forget_recovered() {
  // A hint tells of the machine, which a success does not change.
  const auto recovered = std::ranges::remove_if(digest_.hits.begin() + static_cast<std::ptrdiff_t>(settled_hits_),
                                                digest_.hits.end(), [&](const Hit& hit) {
                                                  if (book_.rules[book_.uses[hit.pattern].index].rank == Rank::kHint)
                                                    return false;
                                                  --hit_counts_[hit.pattern];
                                                  return true;
                                                });
  digest_.hits.erase(recovered.begin(), recovered.end());
  digest_.errors.resize(settled_errors_);
}

void Scanner::settle() {
  settled_hits_ = digest_.hits.size();
  settled_errors_ = digest_.errors.size();
}

}  // namespace wg::builds::logs

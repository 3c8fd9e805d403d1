// What is kept of a log of any size: the messages that matter, the jobs that printed them, and how it all ended.
#pragma once

#include "builds/explain/explanation.h"
#include "builds/explain/rules.h"
#include "builds/explain/traceback.h"

namespace wg::builds::logs {

/// One compile or link. Each part is empty if the log does not show it.
struct Job {
  std::string source, object, command;
  Evidence shown_at;
};

/// An error with the lines that continue it, or a run of ordinary lines.
struct Message {
  enum class Kind : uint8_t { kOutput, kWarning, kCompileError, kToolError, kException, kCMakeError };

  Kind kind = Kind::kOutput;
  std::vector<Evidence> lines;
  std::vector<Evidence> details;  // quoted source, notes and instantiations
  Traceback traceback;            // of an exception
  std::string typed;              // the last command at a prompt before it
  std::string words;              // of a diagnostic, after its place
  std::string file;               // of a diagnostic
  uint64_t line = 0;
  std::string used_in_file;  // the project's line that instantiated the template of a foreign header
  uint64_t used_in_line = 0;
  std::shared_ptr<const Job> job;
  bool job_is_certain = false;  // false while it is only the job that started last
  bool during_build = false;
  bool follows_error = false;  // an earlier error of the same job may have caused it

  bool is_error() const { return kind > Kind::kWarning; }
};

/// A rule's pattern, found in a message. Its conditions are checked once the whole log is known.
struct Hit {
  size_t pattern = 0;
  std::shared_ptr<Message> message;
  size_t first = 0, last = 0;  // indices into the message's lines
  bool in_warning = false;
  Variables captures;
};

/// The line of a message that reports an error.
struct ErrorLine {
  std::shared_ptr<Message> message;
  size_t index = 0;  // into the message's lines
};

struct Fact {
  std::string value;
  Evidence shown_at;
};

enum class Outcome : uint8_t { kUnknown, kUnfinished, kFinished, kFailed };

struct Digest {
  bool is_binary = false, has_text = false, has_build = false;
  std::vector<Hit> hits;
  std::vector<ErrorLine> errors;      // the first ones that are more than a wrapper's report
  std::vector<Evidence> last_output;  // the last few lines that have the form of no message, in no order
  std::map<std::string, Fact, std::less<>> facts;
  uint64_t open_traceback = 0;  // a line of a traceback whose exception is cut off
  Outcome outcome = Outcome::kUnknown;
  std::vector<Evidence> outcome_lines;
  bool ends_at_link = false;  // nothing follows a link command, so the link may have failed or not
  std::shared_ptr<const Job> last_job, failed_job;
};

}  // namespace wg::builds::logs

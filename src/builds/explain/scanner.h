// Reads the structure of a log in one pass: groups lines into messages, ties them to jobs, and follows the outcome.
#pragma once

#include <unordered_map>

#include "builds/explain/digest.h"
#include "builds/explain/syntax.h"

namespace wg::builds::logs {

class Scanner {
 public:
  explicit Scanner(const RuleBook& book);

  /// Takes the next line, without prefixes.
  void add(uint64_t number, std::string_view line);
  Digest finish();

 private:
  /// The message being read. Most are dropped unmatched, so its lines share one buffer.
  struct Draft {
    struct Line {
      uint64_t number;
      size_t begin;
    };
    std::string text;  // each line ends in a newline
    std::vector<Line> lines;
    Message message;

    std::string_view line(size_t index) const;
    size_t line_at(size_t offset) const;
  };

  /// One pattern, found in the draft.
  struct LineMatch {
    size_t pattern, first, last;
    Variables captures;
  };

  void read(uint64_t number, std::string_view text, size_t indent);
  bool continues_traceback(LineKind kind, std::string_view text, size_t indent);
  void read_plain(uint64_t number, std::string_view text);
  void keep_as_last(uint64_t number, std::string_view text);
  void read_detail(uint64_t number, std::string_view text, const LineForm& form);
  void read_error(uint64_t number, std::string_view text, const LineForm& form);
  void read_prompt(uint64_t number, std::string_view typed);
  void read_step(uint64_t number, std::string_view text, std::string_view body);
  void read_command(uint64_t number, std::string_view command);

  void open(Message::Kind kind, uint64_t number, std::string_view text);
  void append(uint64_t number, std::string_view text);
  void close();
  std::vector<LineMatch> search_draft();
  std::shared_ptr<Message> keep_draft();
  void record(std::vector<LineMatch>& matches);
  bool wants(size_t pattern) const;
  void learn(size_t pattern, const Match& match, uint64_t number, std::string_view line);
  void learn_from(uint64_t number, std::string_view line);

  void mark(Role role, uint64_t number, std::string_view line);
  void mark_link(uint64_t number, std::string_view line);
  void mark_building();
  void blame_job(uint64_t number, std::string_view line);
  void forget_recovered();
  void settle();
  std::shared_ptr<Job> job_named(const JobFiles& files, uint64_t number, std::string_view line);

  const RuleBook& book_;
  PatternSet::Filter filter_;
  Digest digest_;
  Draft draft_;
  std::vector<uint32_t> hit_counts_;   // for each pattern
  std::vector<size_t> best_patterns_;  // for each fact

  std::string held_place_;
  uint64_t held_number_ = 0;
  LineKind previous_ = LineKind::kBlank;
  size_t blanks_ = 0, output_lines_ = 0;
  std::string typed_;
  Traceback traceback_;
  size_t frame_indent_ = 0;
  bool in_traceback_ = false;

  std::unordered_map<std::string, std::shared_ptr<Job>> jobs_;  // by stem
  std::shared_ptr<Job> job_;
  bool job_failed_ = false;      // ninja has said that the output to come is job_'s
  bool in_probe_ = false;        // job_ is a test that a configuration step expects to fail at times
  bool in_cmake_error_ = false;  // a probe quoted here is what stopped CMake
  bool building_ = false;
  size_t errors_in_job_ = 0;
  // The hits and errors from these on have not been followed by any report of failure.
  size_t settled_hits_ = 0, settled_errors_ = 0;
};

}  // namespace wg::builds::logs

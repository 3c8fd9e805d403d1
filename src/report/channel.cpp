#include "report/channel.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <unordered_set>
#include <utility>

#include "report/scope.h"
#include "report/spool.h"
#include "support/c_strings.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/process_table.h"
#include "support/resource_limits.h"
#include "support/stable_hash.h"

namespace wg::report {
namespace {

void say(std::string_view text) {
  const SizeLimitAsError guard;
  write_all(STDERR_FILENO, fmt::format("warpgrind: {}\n", printable(text)));
}

/// The last resort, with no collector: better a bare line than silence.
void say(const Record& record) {
  if (const auto* first = std::get_if<FirstFinding>(&record)) {
    const Finding& finding = first->finding;
    say(fmt::format("{}[{}]: {}", name_of(finding.severity), name_of(finding.kind), finding.message));
    for (const Site& site : finding.sites) {
      if (site.stack.empty() || site.stack[0].file.empty()) continue;
      say(fmt::format("  {}:{}: {}", site.stack[0].file, site.stack[0].line, site.label));
    }
  }
  if (const auto* gap = std::get_if<ScopedGap>(&record)) say("incomplete: " + gap->gap.message);
  if (const auto* note = std::get_if<Note>(&record)) say("note: " + note->text);
}

/// Equal for findings that are sure to fold into one, so that a repeat costs a few bytes.
uint64_t identity(const Finding& finding) {
  Finding essence{.kind = finding.kind, .severity = finding.severity, .kernel = finding.kernel};
  for (const Site& site : finding.sites) {
    essence.sites.push_back({.role = site.role, .stack = site.stack});
    if (site.stack.empty()) essence.message = finding.message;
  }
  if (finding.sites.empty()) essence.message = finding.message;
  return stable_hash(encode(FirstFinding{0, std::move(essence)}));
}

/// Runs `command` with a new spool. It leaves a detached collector behind, so the program never sees an extra child.
std::optional<SpoolWriter> start_collector(std::vector<std::string> command) try {
  const Spool spool = Spool::create();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, spool.fd(), kCollectorSpoolFd);
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.emplace_back(*variable);
  }
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, nullptr, c_strings(command).data(),
                                c_strings(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return std::nullopt;
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return SpoolWriter::open(fmt::format("/proc/{}/fd/{}", spool.header().collector.load(), kCollectorSpoolFd),
                           spool.header().token);
} catch (const std::system_error&) {
  return std::nullopt;
}

void wake_collector(const SpoolHeader& header) {
  if (is_running(header.collector)) kill(header.collector, SIGCHLD);
}

std::optional<std::vector<Remark>> ask(const SpoolWriter& collector, uint64_t scope, const std::string& test) try {
  Spool reply = Spool::create();
  SpoolHeader& header = collector.header();
  const uint64_t lost = header.lost_records;  // grows if the collector cannot reach us
  ++header.questions;
  if (!collector.write(Question{scope, shared_path(reply.fd()), reply.header().token, test, getpid()}))
    return std::nullopt;
  wake_collector(header);
  std::optional<std::vector<Remark>> remarks;
  while (!remarks) {
    if (reply.read([&](Record record) { remarks = std::move(std::get<Answer>(record).remarks); })) continue;
    if (header.lost_records != lost || !collector.is_open()) break;
    usleep(200);
  }
  return remarks;
} catch (const std::system_error&) {
  return std::nullopt;
}

bool has_sink = false;

class ProcessSink final : public Sink {
 public:
  /// Never destroyed: programs call CUDA from their own destructors.
  static ProcessSink& instance() {
    static auto* const sink = new ProcessSink;
    return *sink;
  }

  /// Makes this process known to its collector, once.
  void enter() {
    if (entered_.load(std::memory_order_acquire)) return;
    const std::scoped_lock lock(mutex_);
    if (entered_) return;
    connect();
    pid_ = getpid();
    write(Hello{own_witness(), own_executable()});
    entered_.store(true, std::memory_order_release);
  }

  void finding(Finding finding) override {
    const uint64_t id = identity(finding);
    enter();
    const std::scoped_lock lock(mutex_);
    if (is_new(id)) {
      write_remark(FirstFinding{id, std::move(finding), destination_.scope, pid_});
    } else {
      write(Repeat{id, finding.count, destination_.scope});
    }
  }

  void gap(Gap gap) override {
    enter();
    const std::scoped_lock lock(mutex_);
    const Record record = ScopedGap{std::move(gap), destination_.scope};
    if (is_new(stable_hash(encode(record)))) write_remark(record);
  }

  void note(std::string text) override { write_once(Note{std::move(text)}); }
  void skipped(std::string what) override { write_once(Skipped{std::move(what)}); }
  void ran_on_gpu(std::string name, int architecture) override { write_once(RanOnGpu{std::move(name), architecture}); }
  void captured(std::string draft) override { write_once(Captured{std::move(draft)}); }

  void add_stats(const Stats& delta) override {
    enter();
    if (!spool_) return;
    die_if_orphaned();
    SpoolHeader& header = spool_->header();
    header.launches += delta.launches;
    header.thread_instructions += delta.thread_instructions;
    header.unchecked_launches += delta.unchecked_launches;
    header.unchecked_blocks += delta.unchecked_blocks;
    header.deep_launches += delta.deep_launches;
    header.compared_launches += delta.compared_launches;
    header.partly_deep_launches += delta.partly_deep_launches;
    header.kernels += delta.kernels;
    header.deep_kernels += delta.deep_kernels;
  }

  void ran_on_host(const std::string& name, uint64_t count) override {
    enter();
    write(RanOnHost{name, count});
  }

  void allowance(std::string_view rule, uint64_t count) override {
    enter();
    if (count != 0) write(Allowance{std::string(rule), count});
  }

  void progress(const std::string& kernel, uint64_t blocks_done, uint64_t blocks) override {
    enter();
    const std::shared_ptr<const std::string> name = test;
    write(Progress{kernel, blocks_done, blocks, name ? *name : ""});
  }

  std::atomic<std::shared_ptr<const std::string>> test;

  activity::Wanted wanted() {
    enter();
    return spool_ ? spool_->header().wanted : activity::Wanted{};
  }

  void send(std::vector<activity::Item> items) {
    enter();
    if (!items.empty()) write(activity::Batch{getpid(), std::move(items)});
  }

  void sample(std::string what) { write_once(Skipped{std::move(what), true}); }

  void add_pending_work(int change) {
    if (!spool_ || closed_) return;
    pending_work_ += change;
    spool_->header().pending_work += change;
  }

  int status_at_abrupt_exit(int status) {
    // The child of vfork shares this object with its parent.
    if (!entered_ || pid_ != getpid() || !spool_ || !has_own_collector() || closed_.exchange(true)) return status;
    spool_->header().abrupt_status = status & 0xFF;
    const int judged = verdict();
    return judged == SpoolHeader::kProgramsOwn ? status : judged;
  }

  void close() {
    if (!entered_ || closed_.exchange(true)) return;
    if (spool_) spool_->header().pending_work -= pending_work_;  // a normal exit has named what it leaves behind
    write(Goodbye{getpid(), exit_code_});
    const int status = verdict();
    if (status == SpoolHeader::kProgramsOwn || status == exit_code_) return;
    std::fflush(nullptr);
    _exit(status);
  }

  /// Returns false if no collector will hear them.
  bool leave_last_words(std::string_view words) const {
    if (!entered_ || !spool_) return false;
    SpoolHeader& header = spool_->header();
    if (!header.abandoned.exchange(true)) words.copy(header.last_words.data(), header.last_words.size() - 1);
    return true;
  }

  std::optional<std::string> open_scope() {
    if (has_own_collector()) enter();  // which lives from this process's hello to its goodbye
    const std::scoped_lock lock(mutex_);
    connect();
    if (!spool_) return std::nullopt;
    outer_scopes_.push_back(destination_.scope);
    return move_to_scope(++spool_->header().scopes);
  }

  std::string close_scope() {
    const std::scoped_lock lock(mutex_);
    if (outer_scopes_.empty()) return encode(destination_);
    const uint64_t outer = outer_scopes_.back();
    outer_scopes_.pop_back();
    return move_to_scope(outer);
  }

  uint64_t scope() {
    const std::scoped_lock lock(mutex_);
    return destination_.scope;
  }

  std::optional<std::vector<Remark>> take_remarks(const std::string& test) {
    if (!spool_) return std::nullopt;
    const uint64_t remarks = spool_->header().remarks;
    if (remarks_seen_.exchange(remarks) == remarks) return std::vector<Remark>();
    return ask(*spool_, scope(), test);
  }

  void excuse(uint64_t id) { write(Excuse{scope(), id}); }

  uint64_t launches_so_far() {
    const std::scoped_lock lock(mutex_);
    if (!has_own_collector()) connect();
    return spool_ ? spool_->header().launches.load() : 0;
  }

 private:
  ProcessSink() {
    has_sink = true;
    const char* text = std::getenv(own_variables().destination);
    if (text == nullptr || !decode(text, destination_)) destination_ = {};
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().become_child(); });
    on_exit([](int code, void*) { instance().exit_code_ = code & 0xFF; }, nullptr);
  }

  bool has_own_collector() const { return destination_.spool.empty() && !destination_.collector.empty(); }

  int verdict() const {
    // Findings that should have reached a collector and did not must not pass for a clean run.
    if (!spool_)
      return destination_.spool.empty() && destination_.collector.empty() ? SpoolHeader::kProgramsOwn : kFailureStatus;
    if (!has_own_collector()) return SpoolHeader::kProgramsOwn;
    SpoolHeader& header = spool_->header();
    header.awaits_verdict = true;
    wake_collector(header);
    while (header.verdict == SpoolHeader::kPending && is_running(header.collector)) usleep(500);
    return header.verdict == SpoolHeader::kPending ? kFailureStatus : header.verdict.load();
  }

  void connect() {
    if (spool_) return;
    spool_ = has_own_collector() ? start_collector(destination_.collector)
                                 : SpoolWriter::open(destination_.spool, destination_.token);
    if (spool_) return;
    say(fmt::format(
        "process {} cannot reach `warpgrind run` or `warpgrind env`, so its findings appear only here, in brief",
        getpid()));
  }

  /// A forked child is a process of its own, from its first CUDA call.
  void become_child() {
    entered_ = false;
    closed_ = false;
    pending_work_ = 0;
    sent_.clear();  // so that the report names the child too
    if (has_own_collector() && destination_.scope != 0) {
      destination_ = for_children();
    } else if (has_own_collector()) {
      spool_.reset();
    }
    mutex_.unlock();
  }

  /// Linux kills the program along with `warpgrind run`, but not the program's children.
  void die_if_orphaned() const {
    if (spool_ && spool_->is_orphaned()) kill(getpid(), SIGKILL);
  }

  void write(const Record& record) const {
    die_if_orphaned();
    const int saved = errno;
    if (!spool_ || !spool_->write(record)) say(record);
    errno = saved;
  }

  void write_once(const Record& record) {
    enter();
    const std::scoped_lock lock(mutex_);
    if (is_new(stable_hash(encode(record)))) write(record);
  }

  void write_remark(const Record& record) const {
    write(record);
    if (spool_ && destination_.scope != 0) ++spool_->header().remarks;
  }

  /// After a question, the next test must hear of the same bug again, and with its own sizes and threads.
  bool is_new(uint64_t id) {
    const uint64_t questions = spool_ && destination_.scope != 0 ? spool_->header().questions.load() : 0;
    if (std::exchange(questions_seen_, questions) != questions) sent_.clear();
    return sent_.insert(id).second;
  }

  /// In a scope, children report to this process's collector, even where each would start its own.
  Destination for_children() const {
    if (destination_.scope == 0) return destination_;
    return {.spool = spool_->path(), .token = spool_->header().token, .scope = destination_.scope};
  }

  std::string move_to_scope(uint64_t scope) {
    destination_.scope = scope;
    sent_.clear();
    remarks_seen_ = 0;
    return encode(for_children());
  }

  std::mutex mutex_;
  Destination destination_;
  std::optional<SpoolWriter> spool_;  // fixed once entered_
  std::atomic<bool> entered_ = false, closed_ = false;
  std::atomic<int64_t> pending_work_ = 0;
  int pid_ = 0;
  std::optional<int> exit_code_;
  std::unordered_set<uint64_t> sent_;
  std::vector<uint64_t> outer_scopes_;
  uint64_t questions_seen_ = 0;
  std::atomic<uint64_t> remarks_seen_ = 0;
};

}  // namespace

[[gnu::weak]] VariableNames own_variables() { return kCpuVariables; }

const RunOptions& process_options() {
  static const RunOptions* const options = [] {
    auto* read = new RunOptions;
    const char* text = std::getenv(own_variables().options);
    if (text != nullptr && !decode(text, *read)) {
      *read = {};
      process_sink().gap(
          {.message = fmt::format("{} is unreadable, so the default options were used", own_variables().options),
           .help = "set the variables again with this release's `warpgrind env`"});
    }
    return read;
  }();
  return *options;
}

Sink& process_sink() {
  ProcessSink& sink = ProcessSink::instance();
  sink.enter();
  return sink;
}

void close_process_sink() {
  if (has_sink) ProcessSink::instance().close();
}

void add_pending_work(int change) { ProcessSink::instance().add_pending_work(change); }
void report_sample(std::string what) { ProcessSink::instance().sample(std::move(what)); }
int status_at_abrupt_exit(int status) {
  return has_sink ? ProcessSink::instance().status_at_abrupt_exit(status) : status;
}

void abandon_process() {
  // A second thread that exited at once could cut the first one's words short.
  static std::mutex first;
  first.lock();
  const char* cause = "an internal error";
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    cause = SpoolHeader::kNoMemory;
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {
    cause = "an exception from the program's own code";
  }
  if (!has_sink || !ProcessSink::instance().leave_last_words(cause)) {
    for (const char* part : {"warpgrind: cannot go on: ", cause, "\n"}) write_all(STDERR_FILENO, part);
  }
  _exit(kFailureStatus);
}

std::optional<std::string> open_scope() { return ProcessSink::instance().open_scope(); }
std::string close_scope() { return ProcessSink::instance().close_scope(); }
bool in_scope() { return ProcessSink::instance().scope() != 0; }
std::optional<std::vector<Remark>> take_remarks(const std::string& test) {
  return ProcessSink::instance().take_remarks(test);
}
void name_test(std::string test) {
  ProcessSink::instance().test = std::make_shared<const std::string>(std::move(test));
}
void excuse(uint64_t id) { ProcessSink::instance().excuse(id); }
uint64_t launches_so_far() { return ProcessSink::instance().launches_so_far(); }

activity::Wanted activity::wanted() { return ProcessSink::instance().wanted(); }
void activity::send(std::vector<Item> items) { ProcessSink::instance().send(std::move(items)); }
uint64_t activity::identity_of(const Finding& finding) { return identity(finding); }

}  // namespace wg::report

// Starting other programs, and making sure that they end.
#pragma once

#include <csignal>
#include <initializer_list>
#include <limits>
#include <string>

#include "builds/machine/words.h"
#include "support/file_descriptor.h"
#include "support/function_ref.h"

namespace wg::builds {

/// Seconds on a clock that never jumps.
double seconds_now();

/// The status that a shell would report for this result of waitpid: the exit code, or 128 plus the signal.
int shell_status(int wait_status);

/// Ends this process as the one with this result of waitpid ended, by the same signal if there was one.
[[noreturn]] void end_like(int wait_status);

/// Replaces this process, searching PATH. If that fails, it says why and exits with 127 or 126, as a shell does.
[[noreturn]] void become(const std::string& program, Words arguments);

/// Runs `work` in a child that shares this process's output and dies with it. Returns the result of waitpid.
int run_in_child(FunctionRef<void()> work);

/// Blocks `signals`, and returns a descriptor to read them from. Those that are ignored, as under nohup, stay so.
FileDescriptor catch_signals(std::initializer_list<int> signals);
/// For a child of the caller of catch_signals.
void unblock_signals();

/// Holds back the signals that ask this process to end, for a scope that has something to clean up. A Question gives up
/// when one has come, and it takes effect as the scope ends.
class DeferredEnd {
 public:
  DeferredEnd();
  DeferredEnd(const DeferredEnd&) = delete;
  DeferredEnd& operator=(const DeferredEnd&) = delete;
  ~DeferredEnd();

 private:
  sigset_t before_{};
};

/// Sends a signal to the children of this process, their children, and so on. Returns whether there was any.
bool signal_descendants(int signal);
/// Asks the descendants to end, and after `grace` seconds kills them. Only a subreaper sees those that were orphaned.
void end_descendants(double grace);

struct Answer {
  int status = 0;  // as a shell reports it
  bool timed_out = false;
  std::string output;  // standard output and error together; at most the first few megabytes

  bool ok() const { return status == 0 && !timed_out; }
};

/// A child in a process group of its own, whose output is collected. Several may run at once.
class Question {
 public:
  /// Runs `command` with the "NAME=value" words of `settings` added to the environment, in `folder` if one is given.
  explicit Question(const Words& command, const Words& settings = {}, const std::string& folder = {});
  /// Runs `work` in a forked child, which answers on standard output.
  explicit Question(FunctionRef<void()> work);
  Question(const Question&) = delete;
  Question& operator=(const Question&) = delete;
  ~Question();

  /// Waits until `timeout` seconds after the start, then kills the child's group. To be called once.
  Answer answer(double timeout);
  /// The same for a child that may take as long, and say as much, as it likes.
  Answer answer() { return answer(std::numeric_limits<double>::infinity()); }

 private:
  void start(FunctionRef<void()> work);

  int pid_ = -1;
  double started_ = seconds_now();
  FileDescriptor output_;
};

}  // namespace wg::builds

// The spool carries records from any number of processes to one collector. It is an anonymous file in memory: a page of
// shared counters, then a record on each line. The collector holds it open, and the processes reach it through the
// collector's /proc entry. So it needs no socket, is private to the user, leaves nothing behind, never makes the
// program wait, and keeps what a process wrote when that process is killed.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "report/sink.h"
#include "report/wire.h"
#include "support/file_descriptor.h"

namespace wg::report {

struct SpoolHeader {
  static constexpr int kPending = -2, kProgramsOwn = -1;
  static constexpr const char* kNoMemory = "out of memory";  // as last words

  uint64_t token = 0;  // tells this spool from whatever a later process with the collector's number has open
  std::atomic<uint64_t> launches = 0, thread_instructions = 0, unchecked_launches = 0, unchecked_blocks = 0;
  std::atomic<uint64_t> deep_launches = 0, compared_launches = 0, partly_deep_launches = 0, kernels = 0,
                        deep_kernels = 0;
  std::atomic<int64_t> pending_work = 0;  // of all processes; what is left at the end was lost
  std::atomic<uint64_t> lost_records = 0;
  std::atomic<int> loss_cause = 0;  // an errno
  std::atomic<uint64_t> scopes = 0, questions = 0;
  std::atomic<uint64_t> remarks = 0;  // findings and gaps written in scopes
  activity::Wanted wanted;            // set by the collector before a process can read it
  std::atomic<int> collector = 0;
  std::atomic<int> verdict = kPending;        // from a collector that serves one process: the status to exit with
  std::atomic<bool> awaits_verdict = false;   // that process has written all that it will
  std::atomic<int> abrupt_status = kPending;  // what it gave to _exit
  std::atomic<bool> abandoned = false;        // warpgrind has had to end a process, for this reason:
  std::array<char, 256> last_words{};
  pthread_mutex_t lifeline{};
};

/// A mapping of the header, which stays valid when the file is closed.
using MappedHeader = std::shared_ptr<SpoolHeader>;

/// The descriptor at which a collector that is started by a process finds their spool.
constexpr int kCollectorSpoolFd = 3;

/// The path by which other processes reach this process's descriptor `fd`.
std::string shared_path(int fd);

/// The collector's end.
class Spool {
 public:
  /// Both throw std::system_error.
  static Spool create();
  explicit Spool(FileDescriptor file);

  int fd() const { return file_.get(); }
  SpoolHeader& header() const { return *header_; }
  Stats stats() const;

  /// Hands over records that have arrived, a bounded batch at a time. Returns false if there were none.
  /// A record that was cut short by its writer's death counts as lost.
  bool read(const std::function<void(Record)>& take);

 private:
  FileDescriptor file_;
  MappedHeader header_;
  uint64_t offset_;
  std::string partial_;
};

/// Held by a command that runs the program. It is a robust mutex, which Linux marks if its holder is killed, so that
/// processes which are no children of the command can tell.
class Lifeline {
 public:
  explicit Lifeline(const Spool& spool);
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline();

 private:
  pthread_mutex_t& mutex_;
};

/// A process's end. It holds no descriptor, since programs close and reuse those that they do not know.
class SpoolWriter {
 public:
  /// Empty if there is no spool with this token at `path`.
  static std::optional<SpoolWriter> open(std::string path, uint64_t token);

  SpoolHeader& header() const { return *header_; }
  const std::string& path() const { return path_; }
  /// Whether the collector is still there.
  bool is_open() const;
  /// Whether the holder of the Lifeline has been killed.
  bool is_orphaned() const;
  /// On failure the record counts as lost.
  bool write(const Record& record) const;

 private:
  SpoolWriter(std::string path, MappedHeader header) : path_(std::move(path)), header_(std::move(header)) {}

  std::string path_;
  MappedHeader header_;
};

}  // namespace wg::report

// The file through which a process shares memory and events with others.
//
// A process has one such file (memory_file.h) however much it shares, and cuts pieces from it. A piece is never used
// again, so a stale handle is always recognised.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "device/memory/memory_file.h"

namespace wg::device {

/// Names a piece of a process's file. Handles carry it.
struct Piece {
  uint64_t nonce = 0;  // of the file
  uint64_t offset = 0;
  int64_t process = 0;
};

class ProcessFile {
 public:
  /// The first page, where a process tells the others of itself. Times are ticks of std::chrono::steady_clock.
  struct Board {
    uint64_t nonce;
    std::atomic<uint64_t> frees;                  // of exported allocations
    std::atomic<int64_t> stalled_at, hopeful_at;  // see queue/foreign_wait.h
  };

  /// This process's. It is made at the first call.
  static ProcessFile& own();
  /// Null if that process has ended, or has no such file.
  static std::shared_ptr<ProcessFile> of(int process);
  /// Null if the piece is in no file of a running process.
  static std::shared_ptr<ProcessFile> holding(const Piece& piece);

  ProcessFile(int process, FileDescriptor file);

  /// Zeroed pages at the end of this process's own file.
  Piece cut(uint64_t bytes);

  int process() const { return process_; }
  int descriptor() const { return file_.get(); }
  uint64_t size() const;
  Board& board() const { return *reinterpret_cast<Board*>(first_page_.get()); }

 private:
  int process_;
  FileDescriptor file_;
  std::shared_ptr<uint8_t> first_page_;
};

}  // namespace wg::device

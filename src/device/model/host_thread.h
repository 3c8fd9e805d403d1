#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "device/model/cuda_enums.h"
#include "device/model/status.h"

namespace wg::device {

class Context;
class Stream;

enum class CaptureMode : uint8_t {
  kGlobal = CU_STREAM_CAPTURE_MODE_GLOBAL,
  kThreadLocal = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
  kRelaxed = CU_STREAM_CAPTURE_MODE_RELAXED
};

/// What the APIs keep for each host thread. It stays usable in the thread's own destructors.
struct HostThread {
  std::vector<std::shared_ptr<Context>> contexts;  // the driver API's stack: the last is current
  CaptureMode capture_mode = CaptureMode::kGlobal;
  std::vector<std::shared_ptr<Stream>> default_streams;  // the per-thread ones, one for each context
  bool runs_callbacks = false;
  int times_held = 0;               // see queue/other_threads.h
  std::optional<bool> is_watchdog;  // see queue/watchdogs.h
  int number = 0;                   // from 1, in the order of their first calls

  Status error = Status::kSuccess;  // these two are for `last_error`
  uint64_t error_round = 0;

  /// That of the runtime API.
  Status& last_error();
  /// For all threads.
  static void forget_last_errors();

  static HostThread& current();
  /// How many threads have ever made a call.
  static int count();
};

}  // namespace wg::device

// One compile, from the moment that the build asks for it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "builds/provenance/record.h"
#include "builds/wrap/protocol.h"

namespace wg::builds {

/// The front end that splits host from device code, cudafe++, counts as host.
enum class Stage : uint8_t { kCicc, kPtxas, kHost };
constexpr std::array<std::string_view, 3> kStageNames{"cicc", "ptxas", "host"};

struct StageUse {
  double seconds = 0;  // summed over processes that run side by side
  uint64_t peak = 0;   // of one process
};

struct Job {
  enum class State : uint8_t { kWaiting, kRunning, kYielding, kDone };

  std::string source, output;
  bool by_nvcc = false, device_code = false;
  bool plain_debug = false;  // -G with machine code
  bool through_cache = false;
  bool runs_elsewhere = false;  // in a cache's server, where it cannot be measured
  Flavor flavor = Flavor::kPlain;
  int pid = 0;  // the wrapper's

  State state = State::kWaiting;
  uint64_t history_key = 0;
  uint64_t remembered_peak = 0;  // from an earlier build; 0 if there was none
  double remembered_seconds = 0;
  bool alone = false;
  int attempts = 0, yields = 0;
  int overtaken = 0;  // how many later compiles have started while it waited

  double queued = 0, started = 0;  // on the clock of seconds_now
  double waited = 0, seconds = 0, cpu_seconds = 0;
  uint64_t resident = 0;   // of all its processes now
  uint64_t anonymous = 0;  // the part of that which no file backs
  uint64_t peak = 0;
  std::array<StageUse, kStageNames.size()> stages;
  Stage stage = Stage::kHost;
  uint64_t cpu_ticks = 0;
  double last_progress = 0;  // when cpu_ticks last changed
  uint64_t ptx_bytes = 0;    // what ptxas was last seen to be given under plain -G
  bool warned_stall = false, warned_slow = false, warned_debug = false;

  Outcome outcome = Outcome::kInterrupted;
  int status = 0;
  std::string folder, repeat, diagnostics;
  std::string deferred;        // "kernels" or "file", if it put off either
  std::string fit, requested;  // see "targets" in protocol.h; empty for most

  bool is_active() const { return state == State::kRunning || state == State::kYielding; }
  bool failed() const {
    return outcome == Outcome::kFailed || outcome == Outcome::kOutOfMemory || outcome == Outcome::kCrashed;
  }
};

}  // namespace wg::builds

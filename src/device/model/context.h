// Devices, and the contexts on them.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "check/stream/stream_clock.h"
#include "device/model/cuda_enums.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "engine/isa/texture/table.h"
#include "engine/launch.h"

namespace wg::device {

class Call;
class Context;
class Stream;

struct Device {
  int ordinal = 0;
  std::shared_ptr<Context> primary;  // always there; a reset empties it
  bool primary_active = false;
  int primary_retains = 0;       // for the driver API to count
  bool runtime_retains = false;  // the runtime API holds the primary context too
  uint64_t used_bytes = 0;
};

class Context : public Object {
 public:
  static constexpr std::string_view kNoun = "context";
  static constexpr Status kBadHandle = Status::kInvalidContext;

  /// Use create_context.
  explicit Context(Device& device);

  /// `which` is a CUlimit or a cudaLimit, which have the same numbers.
  uint64_t limit(int which) const;
  void set_limit(int which, uint64_t value);

  /// The buffers that the launch of a kernel sets up for good, if it can call the functions that need them.
  struct Buffers {
    bool heap = false, printf = false;
  };
  void freeze_limits(Buffers used) { frozen_ = {frozen_.heap || used.heap, frozen_.printf || used.printf}; }

  /// Throws the sticky error, once the host has waited for the work that caused it.
  void check_health() const;
  /// Gives it the limits and the health of a new one.
  void restore_defaults();

  Device& device;
  engine::Gpu gpu;
  engine::TextureTable textures;
  unsigned flags = 0;
  int cache_config = 0, bank_config = 1;  // remembered, and without effect
  bool destroyed = false;
  uint64_t generation = 0;  // counts resets, each of which ends its streams and events and unloads its modules
  uint64_t peers = 0;       // bit d: its kernels may use the memory of device d

  std::shared_ptr<Stream> legacy_stream;
  check::StreamClock all_work, blocking_work;

  Status failure = Status::kSuccess;  // once it is set, the context's pending work is skipped
  bool failure_noticed = false;

  /// Each runs once, at the next reset or at the context's end, before leaks are looked for.
  std::vector<std::function<void(Call&)>> clean_ups;

 private:
  Buffers frozen_;
  std::array<uint64_t, CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1> limits_{};
};

}  // namespace wg::device

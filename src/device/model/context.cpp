#include "device/model/context.h"

#include <algorithm>

#include "device/model/run.h"
#include "device/model/status.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

constexpr uint64_t kMostStackBytes = 512 << 10;
constexpr uint64_t kFewestPendingLaunches = 32;  // as on an H100
constexpr uint64_t kPrintfBytesPerSm = 64 << 10;

void require_unfrozen(bool frozen, const char* callees) {
  if (!frozen) return;
  throw Error(Status::kInvalidValue,
              std::string("the limit is fixed once a kernel that can call ") + callees + " has been launched",
              "set the limit before the first launch of such a kernel");
}

}  // namespace

Context::Context(Device& device) : device(device) {
  gpu.ordinal = device.ordinal;
  gpu.textures = &textures;
  gpu.arch = posed_architecture().number;
  gpu.sm_count = posed_architecture().sm_count;
  restore_defaults();
}

void Context::restore_defaults() {
  const uint64_t persisting = posed_architecture().number >= 80 ? uint64_t{posed_architecture().l2_bytes} / 16 * 3 : 0;
  limits_ = {1024, kPrintfBytesPerSm * gpu.sm_count, 8 << 20, 2, 2048, 64, persisting};
  gpu.stack_bytes = limit(CU_LIMIT_STACK_SIZE);
  gpu.heap_bytes = limit(CU_LIMIT_MALLOC_HEAP_SIZE);
  gpu.heap_used = 0;
  frozen_ = {};
  peers = 0;
  failure = Status::kSuccess;
  failure_noticed = false;
}

uint64_t Context::limit(int which) const {
  if (which == CU_LIMIT_SHMEM_SIZE) return posed_architecture().most_shared_per_block();
  require(which >= 0 && which < static_cast<int>(limits_.size()), "there is no such limit");
  require(which != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH || gpu.arch < 90,
          "this limit exists only before compute capability 9.0", Status::kUnsupportedLimit);
  return limits_[which];
}

void Context::set_limit(int which, uint64_t value) {
  limit(which);
  require(which != CU_LIMIT_SHMEM_SIZE, "this limit cannot be changed");
  switch (which) {
    case CU_LIMIT_STACK_SIZE:
      require(value <= kMostStackBytes, "a thread's stack cannot exceed 512 KiB");
      gpu.stack_bytes = value = memory::round_up(value, 16);
      break;
    case CU_LIMIT_PRINTF_FIFO_SIZE:
      require_unfrozen(frozen_.printf, "`printf` or `assert`");
      break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
      require(
          gpu.arch < 80 ||
              value <=
                  static_cast<uint64_t>(
                      posed_architecture().attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, 0).value_or(0)),
          "the size exceeds the device's `persistingL2CacheMaxSize`");
      break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
      require_unfrozen(frozen_.heap, "`malloc` or `free`");
      require(value <= posed_architecture().memory_bytes, "the heap would exceed the device's memory",
              Status::kOutOfMemory);
      gpu.heap_bytes = value;
      break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
      require(value <= 128, "the granularity cannot exceed 128 bytes");
      break;
    case CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT:
      value = std::max(value, kFewestPendingLaunches);
      break;
    default:
      break;
  }
  limits_[which] = value;
}

void Context::check_health() const {
  if (failure_noticed) throw Error::quiet(failure);
}

}  // namespace wg::device

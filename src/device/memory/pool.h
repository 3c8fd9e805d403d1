// The pools of the stream-ordered allocator. They only count: each allocation still has addresses of its own.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/handles.h"
#include "device/model/status.h"

namespace wg::device {

class SharedRegion;

class MemoryPool : public Object {
 public:
  static constexpr std::string_view kNoun = "memory pool";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  enum class Sharing : uint8_t { kPrivate, kExportable, kImported };

  /// `on_host` makes a pool of pinned memory. `most_bytes` may be 0, for no limit.
  explicit MemoryPool(int device, bool on_host = false, uint64_t most_bytes = 0);

  /// By the number of a cudaMemPoolAttr or CUmemPool_attribute, with a value of the type that it has there.
  void get_attribute(int which, void* value) const;
  void set_attribute(int which, const void* value);
  /// `flags` is a CUmemAccess_flags.
  void set_access(int accessor, unsigned flags);
  unsigned access(int accessor) const;
  void trim(uint64_t keep_bytes);
  void trim_to_threshold() { trim(release_threshold_); }

  /// Throws if it is an imported one.
  void require_own() const { require(sharing != Sharing::kImported, "an imported pool cannot allocate"); }
  void take(uint64_t bytes);
  void give_back(uint64_t bytes);

  const int device;
  const bool on_host;
  const uint64_t most_bytes;
  uint64_t readers, writers;  // by device
  uint64_t used = 0, used_peak = 0, reserved = 0, reserved_peak = 0;
  Sharing sharing = Sharing::kPrivate;
  std::shared_ptr<SharedRegion> region;  // which only names it, once it is exported or imported

 private:
  uint64_t release_threshold_ = 0;
  std::array<int, 3> reuse_policies_ = {1, 1, 1};
};

struct DevicePools {
  std::shared_ptr<MemoryPool> default_pool, current_pool, graph_pool;
};
DevicePools& pools_of(const Device& device);

void destroy_pool(Call& call, MemoryPool& pool);

}  // namespace wg::device

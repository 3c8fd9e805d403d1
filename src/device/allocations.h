// Allocating and freeing, with the checks on both.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "check/stream/operation.h"
#include "device/call.h"
#include "device/work.h"
#include "memory/allocation.h"

namespace wg::device {

struct Device;
struct Slot;

class MemoryPool : public Object {
 public:
  static constexpr std::string_view kNoun = "memory pool";
  static constexpr Status kBadHandle = Status::kInvalidValue;

  /// `on_host` makes a pool of pinned memory. `most_bytes` may be 0, for no limit.
  explicit MemoryPool(int device, bool on_host = false, uint64_t most_bytes = 0);

  /// By the number of a cudaMemPoolAttr or CUmemPool_attribute, with a value of the type that it has there.
  void get_attribute(int which, void* value) const;
  void set_attribute(int which, const void* value);
  /// `flags` is 0 for no access, 1 to read and 3 to read and write.
  void set_access(Call& call, int accessor, unsigned flags);
  unsigned access(int accessor) const;
  void trim(uint64_t keep_bytes);
  void trim_to_threshold() { trim(release_threshold_); }

  void take(uint64_t bytes);
  void give_back(uint64_t bytes);

  const int device;
  const bool on_host;
  const uint64_t most_bytes;
  uint64_t readers, writers;  // by device
  uint64_t used = 0, used_peak = 0, reserved = 0, reserved_peak = 0;

 private:
  uint64_t release_threshold_ = 0;
  std::array<int, 3> reuse_policies_ = {1, 1, 1};
};

/// What the model knows of an allocation that a call made.
struct Details : memory::Attachment {
  /// Which calls may free it.
  enum class Owner : uint8_t {
    kProgram,  // free_device, free_host or unregister_host, as its kind says
    kOther,    // an array or a mapping: only `release`
  };

  Owner owner = Owner::kProgram;
  std::shared_ptr<Context> context;  // null if it outlives contexts, as pool memory does
  std::shared_ptr<MemoryPool> pool;
  unsigned flags = 0;    // as the call gave them
  bool counted = false;  // in Device::used_bytes
  bool may_leak = false;
  bool synchronous_operations = false;  // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: remembered, and without effect
  std::shared_ptr<const check::Operation> allocation, free;  // where they are ordered in a stream

  // Advice on managed memory, remembered for the whole allocation. Locations are ordinals, -1 the host, -2 none.
  bool read_mostly = false;
  int preferred_location = -2, last_prefetch = -2;
  std::vector<int> accessed_by;
};

/// Made on first use, for allocations that came straight from the address space.
Details& details_of(memory::Allocation& allocation);

/// Whether the allocation ends with the context.
bool belongs_to(memory::Allocation& allocation, const Context& context);

/// Device, managed or pinned memory of the current context. `bytes` is not 0. Throws kOutOfMemory.
memory::Allocation& allocate(Call& call, memory::Kind kind, uint64_t bytes, unsigned flags = 0);
/// Takes `bytes` from the device's memory with no allocation. Throws kOutOfMemory.
void charge(Call& call, Device& device, uint64_t bytes);
uint64_t free_bytes(Call& call, const Device& device);
uint64_t pitch_for(uint64_t width_bytes);

/// These three accept null where the real calls do, and report an `invalid-free` for what they cannot free.
void free_device(Call& call, Address at);
void free_host(Call& call, Address at);
void unregister_host(Call& call, Address at);
void register_host(Call& call, void* start, uint64_t bytes, unsigned flags);
/// Frees it now, without waiting: work that uses it, other than that in `after`, is a stream race or a use after free.
void release(Call& call, memory::Allocation& allocation, const order::Clock& after = {});

/// A null `pool` is the current one of the stream's device. 0 bytes give address 0.
Address allocate_async(Call& call, Stream& stream, uint64_t bytes, MemoryPool* pool = nullptr);
/// Makes a new allocation the pool's, from the slot on.
void enqueue_allocation(Slot& slot, memory::Allocation& allocation, const std::shared_ptr<MemoryPool>& pool);
void free_async(Call& call, Stream& stream, Address at);
void destroy_pool(Call& call, MemoryPool& pool);

/// The live allocation that holds the byte at `at`, or null. It stays in place until the call ends.
memory::Allocation* allocation_at(Call& call, Address at);

}  // namespace wg::device

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "binary/host_stack.h"
#include "report/finding.h"

namespace wg::memory {

/// An address as the program and its kernels see it.
using Address = uint64_t;

enum class Kind : uint8_t {
  kDevice,      // cudaMalloc, pitched, stream-ordered, or mapped with the virtual memory API
  kManaged,     // cudaMallocManaged and __managed__ variables
  kPinned,      // cudaMallocHost
  kRegistered,  // cudaHostRegister: the program's own memory
  kVariable,    // a __device__ variable
  kConstant,    // a __constant__ variable
  kHeap,        // malloc in a kernel
};

/// Where an allocation was made or freed.
struct Origin {
  std::string call;  // "cudaMalloc", "free"
  binary::HostStack host;
  std::shared_ptr<const report::Stack> device;  // set for malloc and free in a kernel
  int process = 0;                              // if another one freed it. With no `call`, that process has ended

  report::Stack stack() const { return device ? *device : host.frames(); }
};

/// State that a checker hangs on an allocation. It is dropped with the allocation's storage.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

/// One allocation, live or in quarantine.
struct Allocation {
  Address base = 0;
  uint64_t size = 0;
  /// The engine's view of the bytes: always readable and writable while the allocation is live, and congruent to `base`
  /// modulo 16. It is never protected, unlike the program's view of managed and pinned memory.
  uint8_t* storage = nullptr;
  uint64_t id = 0;  // from 1, never reused
  Kind kind = Kind::kDevice;
  int device = 0;
  int exporter = 0;  // the process that owns it, if that is another
  std::atomic<bool> live = true;
  std::atomic<bool> shared = false;  // other processes can change its bytes at any time
  /// Bit d is set if kernels on device d may read, and write, it.
  std::atomic<uint64_t> readers = 0, writers = 0;
  /// 0 only while the checks that follow values know of nothing in it to follow.
  std::atomic<uint64_t> shadowed = 1;
  std::string name;  // a variable's name in the source
  Origin made, freed;

  std::unique_ptr<Attachment> definedness;  // belongs to the init and race checks
  std::unique_ptr<Attachment> history;      // belongs to the stream check
  std::unique_ptr<Attachment> writes;       // who wrote which bytes last
  std::unique_ptr<Attachment> numbers;      // belongs to the numeric check, and is there once `has_numbers` is set
  std::atomic<bool> has_numbers = false;
  std::unique_ptr<Attachment> details;  // belongs to the device model, and lasts through the quarantine

  bool contains(Address at, uint64_t bytes) const { return at - base <= size && bytes <= size - (at - base); }
  bool host_visible() const { return kind == Kind::kManaged || kind == Kind::kPinned || kind == Kind::kRegistered; }
  /// Whether the program sees it through whole pages of its own at `base`, which may be protected.
  bool protectable() const { return host_visible() && reinterpret_cast<Address>(storage) != base; }
};

}  // namespace wg::memory

// What the engine tells its observers. An event covers a warp and describes an effect, never an opcode.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ir/memory_op.h"
#include "engine/simt/threads.h"
#include "memory/allocation.h"
#include "report/finding.h"

namespace wg::engine {

/// An mbarrier object.
struct Mbarrier {
  Block* block;
  uint32_t offset;
};

/// A valid access by some lanes to one allocation, one block's shared memory, or their own stacks.
struct Access {
  const Instr* instr;
  MemoryOp op;  // `space` is kGlobal (constant memory too), kShared, kLocal or kParam
  LaneMask lanes;
  uint32_t bytes;                  // for each lane
  uint32_t used;                   // bit b is clear if byte b is read only to make a load wider
  bool escapes;                    // the bytes leave the GPU as they are, as printf's arguments do
  bool contiguous;                 // each lane is `bytes` after the one before it; for kLocal, all have the same offset
  memory::Allocation* allocation;  // kGlobal
  Block* owner;                    // kShared
  uint64_t origin;                 // kGlobal: the offset in the allocation from which `offsets` count
  uint8_t* storage;                // what offset 0 refers to
  std::span<const Row> loaded, stored;  // an element each; empty where no register takes part
  /// For a bulk operation, the lanes that issued it. Its pieces then stand in `lanes` and `offsets`, and piece p moves
  /// through the worker's staging buffer at `staged_at + p * bytes`. 0 if each lane accesses memory for itself.
  LaneMask issuers;
  uint32_t staged_at;
  Mbarrier mbarrier;  // for Agent::kMbarrier
  alignas(64) std::array<uint32_t, kWarpSize> offsets;

  uint8_t* pointer(unsigned lane) const { return storage + offsets[lane]; }
};

/// An access that is not carried out. A load gives zero.
struct Fault {
  enum class Kind : uint8_t {
    kOutside,   // of `object`, or of everything if there is none
    kOverhang,  // a bulk read of the last bytes of an allocation and the rest of their 16. It is carried out
    kFreed,
    kMisaligned,
    kReadOnly,
    kForbidden,    // the memory of a device that is no peer
    kWrongSpace,   // such as a shared address in ld.global
    kDeadFrame,    // a local variable of a function that has returned
    kNoSuchBlock,  // a rank outside the cluster
    kExitedBlock,  // the shared memory of a block that has exited
    kStackOverflow,
    kBadTensorMap,  // the object's name says how
    kBadCall,       // through a pointer that names no function, or past the end of a branch table
    kBadObject,     // no texture or surface object, or a place outside a surface: see `text`
    kDestroyedObject,
  };

  Kind kind = Kind::kOutside;
  Where where;
  uint32_t count = 1;  // lanes with the same fault
  Use use = Use::kRead;
  ptx::Space space = ptx::Space::kGlobal;
  uint64_t address = 0, bytes = 0;
  uint32_t alignment = 1;

  struct Object {
    std::string_view name;
    uint64_t size = 0;
    int64_t offset = 0;  // of the access
    bool dynamic = false;
  };
  std::optional<Object> object;
  const memory::Allocation* allocation = nullptr;
  Where exit;                    // for kExitedBlock
  const Frame* frame = nullptr;  // these two are for an ordinary access
  const Instr* instr = nullptr;

  // For a texture or surface object.
  std::string text;
  const memory::Origin *made = nullptr, *destroyed = nullptr;
};

/// A barrier or warp collective that is used against its rules.
struct Misuse {
  enum class Kind : uint8_t {
    kOutsideMask,          // value: the mask
    kMaskMismatch,         // value and other_value: the masks
    kDivergentBarrier,     // lanes of one warp, or threads that do not come to the same number of barriers
    kBarriersApart,        // whole warps meet at different aligned barriers, and go on in step
    kUnevenBarriers,       // threads meet at different unaligned barriers, and some exit while others wait again
    kDivergentCollective,  // an .aligned instruction that only some lanes reach
    kBadBarrier,           // value: the number
    kBadCount,             // value: the count
    kCountMismatch,        // value and other_value: the counts
    kDescribed,            // see `text`
    kTolerated,            // the same, but a GPU is known to cope
    kInFlight,             // a register or memory that an asynchronous operation still owns; see `text`
    kAwaitedByCompiler,    // the same, but ptxas adds the wait
  };

  Kind kind = Kind::kDescribed;
  Where where;
  std::optional<Where> other;
  uint32_t count = 1;
  uint32_t value = 0, other_value = 0;
  std::string text, other_label, help;
};

/// A rule of tensor memory is broken.
struct Violation {
  struct Place {
    std::string role, label;
    Where where;
  };

  report::Kind kind;
  bool is_tolerated = false;  // a GPU is known to cope
  std::string text, help;
  std::optional<Place> other;
  Where where;
};

struct Fence {
  enum class Kind : uint8_t {
    kMemory,
    kSharedMemory,  // .sync_restrict
    kMbarrierInit,
    kAsyncProxy,
    kMatrixRegisters,  // wgmma.fence, which orders registers and no memory
  };

  Kind kind = Kind::kMemory;
  Order order = Order::kAcquireRelease;
  Scope scope = Scope::kGpu;
  ptx::Space space = ptx::Space::kGeneric;  // of kAsyncProxy, if it is for only one
};

/// A call of free in a kernel that cannot be carried out.
struct BadFree {
  Where where;
  uint64_t address = 0;
  const memory::Allocation* allocation = nullptr;
};

/// Lanes that will wait for ever.
struct Waiter {
  Where where;  // for a spin, the read that it polls with, if there is one
  LaneMask lanes = 0;
  std::string waits_for;                       // "at barrier 0, which 96 of 128 threads have reached"
  const memory::Allocation* polled = nullptr;  // if it reads global memory in a loop
  uint64_t polled_offset = 0;
};

struct Deadlock {
  std::vector<Waiter> waiters;
  uint64_t resident_blocks = 0, unstarted_blocks = 0;
};

}  // namespace wg::engine

// What an operation is and does, for all who must not run it to find out: analyses, passes and checks.
//
// There are far fewer opcodes than PTX instructions. An instruction has one of its own only where somebody treats it
// apart. Most are kCompute, and their meaning is all in their handler.
#pragma once

#include <cstdint>

#include "engine/ir/instr.h"
#include "engine/ir/memory_op.h"

namespace wg::engine {

/// A set of the constants below.
class Effects {
 public:
  constexpr Effects() = default;
  constexpr explicit Effects(unsigned bit) : bits_(1U << bit) {}

  /// Whether it has any of them.
  constexpr bool has(Effects some) const { return (bits_ & some.bits_) != 0; }
  constexpr Effects& operator|=(Effects more) {
    bits_ |= more.bits_;
    return *this;
  }
  friend constexpr Effects operator|(Effects a, Effects b) { return a |= b; }

 private:
  uint32_t bits_ = 0;
};

namespace effect {

inline constexpr Effects kMemory{0};        // it reaches memory, or passes its sources to code that may
inline constexpr Effects kStrong{1};        // the access is atomic, volatile, relaxed, acquiring or releasing
inline constexpr Effects kAtomic{2};        // it reads, changes and writes memory in one step
inline constexpr Effects kPolls{3};         // a strong read whose result is used, so a loop may wait on it
inline constexpr Effects kReleases{4};      // a release or a fence whose scope is wider than the block
inline constexpr Effects kAsynchronous{5};  // it ends later than the instruction that issues it
inline constexpr Effects kCollective{6};    // it waits for the lanes that its last source names, and runs once for all
inline constexpr Effects kParks{7};         // its lanes may stop in it or leave, so a guard becomes a branch around it
inline constexpr Effects kReadsClock{8};
inline constexpr Effects kUnrepeatable{9};  // it can see clocks, SM numbers, or addresses that no caller chose
inline constexpr Effects kInexact{10};      // the manual leaves the last bits of its result open
inline constexpr Effects kTextures{11};     // or surfaces
inline constexpr Effects kTensorMaps{12};
inline constexpr Effects kSpins{13};           // a volatile load on which the end of a loop depends
inline constexpr Effects kClusterAddress{14};  // a shared address that it takes may name any block of the cluster
inline constexpr Effects kHeap{15};            // malloc or free
inline constexpr Effects kSteeringLoad{16};    // see Provenance::load_bit
inline constexpr Effects kDeviceRuntime{17};   // a call of it, such as a launch
inline constexpr Effects kNarrowScope{18};     // a strong access or a fence that does not reach the whole GPU
inline constexpr Effects kSameInGrid{19};      // a kBlockValue that every block has
inline constexpr Effects kTensorMemory{24};

}  // namespace effect

/// Where control goes after an operation.
enum class Control : uint8_t { kNext, kJump, kBranch, kTable, kLeave, kAbort };

enum class Opcode : uint8_t {
  // Each lane's results are a function of that lane's sources.
  kCompute,
  kCopy,    // of one source, which a narrower result cuts
  kExtend,  // 32 bits to 64
  kAdd,
  kAddImmediate,  // `imm`
  kSubtract,
  kMultiply,  // the low half, or all of a wide product
  kMultiplyAdd,
  kShiftLeft,  // by `imm`

  // Values that come from elsewhere.
  kLoadParameter,  // `imm` is the offset in the kernel's parameters, and Operation::bytes the size
  kThreadIndex,    // `imm` is the axis
  kBlockValue,     // a special register that is the same in the whole block
  kThreadValue,    // anything else that depends on which thread asks, or when
  kCollective,     // its lanes exchange values
  kShuffle,
  kButterfly,  // a shuffle whose second source has the bits in which the two lanes differ
  kMatrixProduct,

  // Memory. In these four `imm` is a MemoryOp, and the first source the address.
  kLoad,
  kStore,
  kAtomic,
  kCompareAndSwap,  // the second source is compared
  kStackLoad,       // `imm` is a MemoryOp too, whose offset is in the frame
  kStackStore,
  kBulkCopy,  // the first source is where to, and the second where from
  kBulkReduce,
  kTensorLoad,  // the first source is an address in tensor memory
  kTensorStore,
  kOtherAccess,  // through a descriptor, a handle or a list of arguments

  // Synchronisation.
  kBarrier,
  kWarpBarrier,
  kFence,
  kMbarrier,
  kAsyncGroup,  // commits or waits
  kHint,        // changes only when things run
  kMoveStackTop,

  // Control.
  kJump,
  kBranch,
  kTable,
  kCall,  // `imm` is a CallOp, and an indirect call has its target as a source
  kLeave,
  kAbort,
  kUnsupported,  // stands for a statement that no family takes, and has all its registers as sources

  kNop,  // keeps the place of a statement that does nothing, until the code is ordered
  kInstrumentation,
  kCount
};

struct CallOp {
  uint32_t callee = 0;     // in Program::functions, for a direct call
  uint32_t arguments = 0;  // where they lie in the caller's frame
};

struct OpcodeInfo {
  Opcode opcode;
  Flow flow;  // unless the operation declares another
  Effects effects;
  Control control = Control::kNext;
  /// Bit s is set if the operation reads, or writes, the memory that source s points to.
  uint8_t reads_through = 0, writes_through = 0;
};

const OpcodeInfo& info_of(Opcode opcode);

/// Whether each lane's results are a function of that lane's sources, and nothing else happens.
constexpr bool is_lanewise(Opcode opcode) { return opcode <= Opcode::kShiftLeft; }

/// What an instruction family declares of an operation as it emits it. A Flow alone declares a kCompute.
struct Semantics {
  // NOLINTBEGIN(*-explicit-constructor)
  constexpr Semantics(Flow flow) : opcode(Opcode::kCompute), flow(flow) {}
  Semantics(Opcode opcode, Effects more = {}) : Semantics(opcode, info_of(opcode).flow, more) {}
  // NOLINTEND(*-explicit-constructor)
  Semantics(Opcode opcode, Flow flow, Effects more = {})
      : opcode(opcode), flow(flow), effects(info_of(opcode).effects | more) {}

  Opcode opcode;
  Flow flow;
  Effects effects;
};

/// What follows from the order and scope of an access or a fence. `polls` says whether it gives a result that is used.
Effects effects_of(Order order, Scope scope, bool polls);
/// The same for a whole access.
Effects effects_of(MemoryOp op, bool polls);

}  // namespace wg::engine

// What an operation asks of memory.
#pragma once

#include <cstdint>

#include "engine/ir/agents.h"
#include "engine/ir/spaces.h"

namespace wg::engine {

enum class Use : uint8_t { kRead, kWrite, kAtomic };
/// Volatile accesses are relaxed at system scope.
enum class Order : uint8_t { kWeak, kRelaxed, kAcquire, kRelease, kAcquireRelease };

constexpr bool acquires(Order order) { return order == Order::kAcquire || order == Order::kAcquireRelease; }
constexpr bool releases(Order order) { return order == Order::kRelease || order == Order::kAcquireRelease; }

/// What sets an access apart from others of its use and order.
enum class Trait : uint8_t {
  kNone,
  kVolatile,
  kUnpolled,    // a volatile load whose value is data, and no flag (passes/volatile_loads.h)
  kReadOnly,    // it goes through a cache that the launch's own writes do not update
  kFirstGuess,  // a plain load that counts as relaxed (passes/first_guesses.h)
  kSpare,       // some threads never use what they load (passes/spare_loads.h)
  kCounts,      // an atomic that gives each thread the next number, and so waits for nothing
  kMbarrierInit,
};

constexpr bool is_volatile(Trait trait) { return trait == Trait::kVolatile || trait == Trait::kUnpolled; }

/// It fits an operation's `imm`, with room for sixteen spaces and sixteen agents.
struct MemoryOp {
  int32_t offset : 25 = 0;  // a larger one is added by an operation of its own
  bool sign_extends : 1 = false;
  bool exchanges : 1 = false;  // an atomic whose new value does not depend on the old one
  bool rounds : 1 = false;     // an atomic whose result is rounded, and so depends on the order of such operations
  ptx::Space space : 4 = ptx::Space::kGeneric;
  Order order : 3 = Order::kWeak;
  Use use : 2 = Use::kRead;
  Trait trait : 3 = Trait::kNone;
  uint8_t element_bytes : 4 = 4;
  uint8_t elements : 4 = 1;  // one register each
  Scope scope : 2 = Scope::kSystem;
  uint8_t lane_octets : 2 = 0;  // if not 0, only this many groups of eight lanes take part
  Agent agent : 4 = Agent::kThread;
  uint8_t variant = 0;  // the instruction family's own

  uint32_t bytes() const { return uint32_t{element_bytes} * elements; }
  bool strong() const { return order != Order::kWeak; }
};
static_assert(sizeof(MemoryOp) == sizeof(uint64_t));

}  // namespace wg::engine

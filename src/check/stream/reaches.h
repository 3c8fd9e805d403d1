// The stream check's history on a real GPU, where the bytes that a kernel touches cannot be seen.
//
// A copy still has its rows. Of a kernel, only the pointers among its arguments are known, and each is taken to stand
// for the one byte that it points to. That misses kernels that meet further on, and leaves alone those that are each
// given their own part of a buffer.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/stream/history.h"
#include "engine/ir/opcode.h"
#include "engine/ir/pointer_use.h"
#include "support/function_ref.h"

namespace wg::check {

/// Knows what a kernel does through the pointers among its arguments. It is asked only when the answer matters.
class PointerUses {
 public:
  virtual ~PointerUses() = default;
  virtual engine::PointerUse use_at(uint32_t parameter_offset) = 0;
  /// None if they are not known.
  virtual engine::Effects effects() = 0;
};

struct Reach {
  MemorySpan span;
  bool partial = false;  // a copy or fill that leaves out some of the allocation

  // For a pointer among a kernel's arguments. `span.use` then means nothing.
  std::shared_ptr<PointerUses> kernel;
  uint32_t parameter_offset = 0;
  uint64_t arguments = 0;       // a hash of all of them
  const char* doubt = nullptr;  // why it may not be a buffer that the kernel computes with
};

class Reaches {
 public:
  using Filter = FunctionRef<bool(const Command&)>;

  struct Side {
    Accessor accessor;
    Use use = Use::kRead;
  };
  struct Clash {
    Side earlier, later;
    memory::Address at = 0;
  };

  /// Nothing for a pointer that the kernel never uses.
  static std::optional<Side> side_of(const CommandPtr& command, const Reach& reach);

  /// Returns its clashes with the earlier commands that pass `is_open`. Those in `settled` are dropped.
  std::vector<Clash> add(const CommandPtr& command, const Reach& reach, const StreamClock& settled, Filter is_open);
  /// Of the commands that pass `is_open`, the one that most surely uses the allocation.
  std::optional<Side> find_user(uint64_t allocation_id, Filter is_open) const;
  void forget(uint64_t allocation_id) { allocations_.erase(allocation_id); }
  void clear() { allocations_.clear(); }

 private:
  struct Entry {
    CommandPtr command;
    Reach reach;
  };
  struct Uses {
    std::vector<Entry> entries;
    bool shared_out = false;  // streams seem to be given parts of it by an offset, which no pointer shows
  };

  std::unordered_map<uint64_t, Uses> allocations_;
};

}  // namespace wg::check

// The bytes of global memory that a launch really touched.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "memory/allocation.h"
#include "report/finding.h"

namespace wg::check {

struct Footprint {
  static constexpr uint64_t kPageBytes = 4096;
  /// Bit b of word w stands for byte 64 * w + b of a page.
  using PageBits = std::array<uint64_t, kPageBytes / 64>;

  enum class Use : uint8_t { kRead, kWrite, kAtomic };

  /// Whether a flag that the launch sets can hand an access over to those who read the flag.
  enum class Release : uint8_t {
    kReleased,
    kUnfenced,  // a write that a flag follows, with no fence between them
    kLate,      // no flag follows it
    kNarrow,    // a write that is released, but by a launch with no fence of system scope
  };

  /// When an access was made. What a warp does counts for those that come after it through a barrier.
  struct Phase {
    bool unheard = false;    // its warp had not yet read a flag
    bool unwaited = false;   // its warp had not yet run griddepcontrol.wait
    bool triggered = false;  // its warp had run griddepcontrol.launch_dependents
    Release release = Release::kReleased;
  };

  /// What one instruction touched in one page of one allocation. Several may overlap.
  struct Touch {
    uint64_t allocation_id = 0;
    memory::Address page = 0;  // a multiple of kPageBytes
    uint32_t site = 0;
    Use use = Use::kRead;
    bool strong = false;  // atomic, volatile, relaxed, acquire or release, at GPU or system scope
    bool system = false;  // strong at system scope: may pair with the host or another device
    bool freed = false;   // the allocation had been freed, so the access was skipped
    Phase phase{};
    uint16_t begin = 0, end = kPageBytes;  // its bytes, unless it has `bits`
    const PageBits* bits = nullptr;        // they live as long as the footprint

    /// Calls `visit(first, end)` for its bytes, as offsets in the page. A run may go on in the next call.
    template <class Visit>
    void for_each_run(Visit visit) const {
      if (bits == nullptr) return visit(begin, end);
      for (uint64_t word = 0; word < bits->size(); ++word) {
        for (uint64_t rest = (*bits)[word]; rest != 0; rest &= rest + (rest & -rest)) {
          const uint64_t first = std::countr_zero(rest);
          visit(64 * word + first, 64 * word + first + std::countr_one(rest >> first));
        }
      }
    }
  };

  /// One step of a warp, for stream/flag_replay.h.
  struct Step {
    enum class Kind : uint8_t {
      kSetsFlag,
      kReadsFlag,
      kAccess,
      kFence,
      kPublishes,  // the warps of its cluster that catch up later come after this one
      kCatchesUp,
      kBarrier,  // every warp of the cluster does both
    };
    /// What the setting of a flag does to it.
    enum class Change : uint8_t { kOther, kClears, kRaises };

    uint64_t time = 0;  // on one clock for the whole process
    uint64_t allocation_id = 0;
    memory::Address at = 0;
    uint32_t bytes = 0, cluster = 0, site = 0;
    uint32_t lanes = 0;  // none if an agent works for them
    uint16_t warp = 0;   // in its cluster
    Kind kind = Kind::kAccess;
    Use use = Use::kRead;
    Change change = Change::kOther;
    bool system = false;                      // its scope
    bool releases = false, acquires = false;  // at system scope
    bool cached = false;                      // an ordinary read, which a cache of the SM may answer
    bool linear = false;                      // as in Span
    bool after_warp_sync = false;
  };

  [[gnu::always_inline]] static void set(PageBits& bits, uint64_t first, uint64_t end) {
    const uint64_t head = ~uint64_t{0} << (first % 64), tail = ~uint64_t{0} >> (63 - (end - 1) % 64);
    const uint64_t last_word = (end - 1) / 64;
    if (first / 64 == last_word) {
      bits[last_word] |= head & tail;
      return;
    }
    bits[first / 64] |= head;
    for (uint64_t word = first / 64 + 1; word < last_word; ++word) bits[word] = ~uint64_t{0};
    bits[last_word] |= tail;
  }

  std::vector<Touch> touches;
  size_t bit_pages = 0;                 // how many of them have bits
  bool fenced = true;                   // some thread ran a fence, an acquire or a release, at GPU or system scope
  bool fenced_system = false;           // the same, at system scope
  bool reads_atomics = true;            // some thread used the result of an atomic, and so may have polled with it
  bool launched_dependents = false;     // some thread ran griddepcontrol.launch_dependents
  bool triggered_unordered = false;     // every block ran that before it had waited or read a flag
  bool wrote_host_after_fence = false;  // a plain write to memory that the host sees followed a system fence
  /// All that the launch did to global memory, in each warp's order. None if it can wait for no flag and has no
  /// fence, or if it did too much.
  std::optional<std::vector<Step>> steps;
  bool had_too_many_steps = false;
  std::shared_ptr<const void> bits_owner;
  /// The device stack of a Touch::site. It may be kept after the footprint and the kernel's module are gone.
  std::function<report::Stack(uint32_t)> stack_of;
};

}  // namespace wg::check

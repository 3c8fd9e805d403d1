#include "check/race/deferred_accesses.h"

#include <algorithm>

#include "engine/simt/simd.h"
#include "support/unaligned.h"

namespace wg::check {
namespace {

constexpr size_t kLongestList = 4096;
constexpr uint32_t kWritten = 1 << 10, kSeveralReaders = 1 << 11, kPhaseShift = 12;

bool cannot_race(engine::MemoryOp a, engine::MemoryOp b) {
  return a.strong() ? b.strong() : !b.strong() && a.use == engine::Use::kRead && b.use == engine::Use::kRead;
}

using Quad [[gnu::vector_size(16)]] = uint32_t;

/// Enters a thread's access into a word, or into a Quad of them. The result is not 0 if another thread's is in its way.
template <bool Writes, class Words>
Words claim(Words& word, uint32_t thread, uint32_t phase) {
  // Only the running phase has the highest number, so a word that compares below it is untouched.
  const Words none{}, touched = word >= phase ? ~none : none;
  const Words others = (word & ~kWritten) != thread ? touched : none;
  const Words clashes = Writes ? others : others & word & kWritten;
  word = Writes ? none + (thread | kWritten) : (word & touched) | (thread & ~touched) | (others & kSeveralReaders);
  return clashes;
}

/// The same, with branches for the usual cases.
template <bool Writes>
uint32_t claim_one(uint32_t& word, uint32_t thread, uint32_t phase) {
  if (word >= phase && (word & ~kWritten) != thread) return claim<Writes>(word, thread, phase);
  if (Writes || word < phase) word = thread | (Writes ? kWritten : 0);
  return 0;
}

template <bool Writes>
bool claim_all(const DeferredAccesses::Listed& access, uint32_t* all_words, uint32_t phase) {
  const uint32_t count = (access.op.bytes() + 3) / 4, first = engine::first_lane(access.lanes);
  const uint32_t warp = phase | access.warp * engine::kWarpSize;
  uint32_t clashes = 0;
  if (access.contiguous && access.op.bytes() == 4) {
    uint32_t* words = all_words + access.offsets[first] / 4;
    const engine::LaneMask lanes = access.lanes >> first;
    for (uint32_t i = 0; i < engine::kWarpSize; ++i) {
      const uint32_t taking_part = -static_cast<uint32_t>((lanes & engine::kLaneBits[i]) != 0);
      uint32_t word = words[i];
      clashes |= claim<Writes>(word, warp + first + i, phase) & taking_part;
      words[i] = (word & taking_part) | (words[i] & ~taking_part);
    }
    return clashes == 0;
  }
  if (count == 1) {
    for (const unsigned lane : engine::lanes_of(access.lanes))
      clashes |= claim_one<Writes>(all_words[access.offsets[lane] / 4], warp | lane, phase);
    return clashes == 0;
  }
  Quad quad_clashes{};
  for (const unsigned lane : engine::lanes_of(access.lanes)) {
    uint32_t* words = all_words + access.offsets[lane] / 4;
    if (count == 4) {
      auto quad = read_unaligned<Quad>(words);
      quad_clashes |= claim<Writes>(quad, warp | lane, phase);
      write_unaligned(words, quad);
    } else {
      for (uint32_t i = 0; i < count; ++i) clashes |= claim_one<Writes>(words[i], warp | lane, phase);
    }
  }
  return (clashes | quad_clashes[0] | quad_clashes[1] | quad_clashes[2] | quad_clashes[3]) == 0;
}

/// Returns whether no other thread's access is in the way.
struct Claim {
  template <engine::Simd>
  static bool run(const DeferredAccesses::Listed& access, uint32_t* words, uint32_t phase) {
    return access.op.use == engine::Use::kRead ? claim_all<false>(access, words, phase)
                                               : claim_all<true>(access, words, phase);
  }
};

}  // namespace

void DeferredAccesses::clear() {
  if (claimed_ != 0 && ++phase_ == 1U << (32 - kPhaseShift)) {
    std::ranges::fill(words_, 0);
    phase_ = 1;
  }
  count_ = claimed_ = 0;
}

bool DeferredAccesses::add(const engine::Access& access, engine::Site site, uint32_t warp, uint32_t time) {
  if (count_ == listed_.size()) [[unlikely]] {
    if (count_ == kLongestList) return false;
    listed_.resize(std::max<size_t>(2 * count_, 16));
  }
  Listed& entry = listed_[count_];
  entry.offsets = access.offsets;
  entry.op = access.op;
  entry.site = site;
  entry.time = time;
  entry.warp = warp;
  entry.lanes = access.lanes;
  entry.contiguous = access.contiguous;
  entry.valued = !access.stored.empty();
  if (claimed_ != 0 || !cannot_race(access.op, listed_.front().op)) {
    static const auto claim = engine::SimdVariants<Claim, bool, const Listed&, uint32_t*, uint32_t>::best();
    while (claimed_ <= count_) {
      if (!claim(listed_[claimed_++], words_.data(), phase_ << kPhaseShift)) return false;
    }
  }
  ++count_;
  return true;
}

}  // namespace wg::check

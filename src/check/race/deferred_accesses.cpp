#include "check/race/deferred_accesses.h"

#include <algorithm>

#include "engine/simt/simd.h"

namespace wg::check {
namespace {

constexpr size_t kLongestList = 4096;
constexpr uint32_t kWritten = 1 << 10, kSeveralReaders = 1 << 11, kPhaseShift = 12;

bool cannot_race(engine::MemoryOp a, engine::MemoryOp b) {
  return a.strong() ? b.strong() : !b.strong() && a.use == engine::Use::kRead && b.use == engine::Use::kRead;
}

/// Enters an access into the words, and returns whether no other thread's is in its way.
struct Claim {
  template <engine::Simd>
  static bool run(const DeferredAccesses::Listed& access, uint32_t* all_words, uint32_t phase) {
    const uint32_t count = (access.op.bytes() + 3) / 4, first = engine::first_lane(access.lanes);
    const uint32_t warp = phase | access.warp * engine::kWarpSize;
    uint32_t clashes = 0;
    // Only the running phase has the highest number, so a word that compares below it is untouched.
    const auto claim = [&](uint32_t& word, uint32_t thread, bool writes, uint32_t taking_part) {
      const bool others = word >= phase && (word & ~kWritten) != thread;
      clashes |= static_cast<uint32_t>(others) & (writes ? 1 : word / kWritten) & taking_part;
      const uint32_t claimed = writes         ? thread | kWritten
                               : word < phase ? thread
                                              : word | (others ? kSeveralReaders : 0);
      word = (claimed & taking_part) | (word & ~taking_part);
    };
    const auto claim_all = [&](auto writes) {
      if (access.contiguous && access.op.bytes() == 4) {
        uint32_t* words = all_words + access.offsets[first] / 4;
        const engine::LaneMask lanes = access.lanes >> first;
        for (uint32_t i = 0; i < engine::kWarpSize; ++i)
          claim(words[i], warp + first + i, writes, -static_cast<uint32_t>((lanes & engine::kLaneBits[i]) != 0));
        return;
      }
      for (const unsigned lane : engine::lanes_of(access.lanes)) {
        uint32_t* words = all_words + access.offsets[lane] / 4;
        for (uint32_t i = 0; i < count; ++i) claim(words[i], warp | lane, writes, UINT32_MAX);
      }
    };
    access.op.use == engine::Use::kRead ? claim_all(std::false_type()) : claim_all(std::true_type());
    return clashes == 0;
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

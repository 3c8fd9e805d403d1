#include "check/race/deferred_accesses.h"

#include <algorithm>

namespace wg::check {
namespace {

constexpr size_t kLongestList = 4096;
constexpr uint32_t kWritten = 1 << 10, kSeveralReaders = 1 << 11, kPhaseShift = 12;

bool cannot_race(engine::MemoryOp a, engine::MemoryOp b) {
  return a.strong() ? b.strong() : !b.strong() && a.use == engine::Use::kRead && b.use == engine::Use::kRead;
}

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
    while (claimed_ <= count_) {
      if (!claim_words(listed_[claimed_++])) return false;
    }
  }
  ++count_;
  return true;
}

bool DeferredAccesses::claim_words(const Listed& access) {
  const uint32_t count = (access.op.bytes() + 3) / 4;
  const uint32_t phase = phase_ << kPhaseShift;
  const uint32_t warp = phase | access.warp * engine::kWarpSize;
  uint32_t clashes = 0;
  // Only the running phase has the highest number, so a word that compares below it is untouched.
  const auto claim = [&](uint32_t& word, uint32_t thread, bool writes) {
    const bool others = word >= phase && (word & ~kWritten) != thread;
    clashes |= static_cast<uint32_t>(others) & (writes ? 1 : word / kWritten);
    word = writes ? thread | kWritten : word < phase ? thread : word | (others ? kSeveralReaders : 0);
  };
  const auto claim_all = [&](auto writes) {
    if (access.contiguous && access.lanes == engine::kAllLanes && access.op.bytes() == 4) {
      uint32_t* words = &words_[access.offsets[0] / 4];
      for (uint32_t lane = 0; lane < engine::kWarpSize; ++lane) claim(words[lane], warp | lane, writes);
      return;
    }
    for (uint32_t i = 0; i < count; ++i) {
      uint32_t* words = words_.data() + i;
      for (const unsigned lane : engine::lanes_of(access.lanes))
        claim(words[access.offsets[lane] / 4], warp | lane, writes);
    }
  };
  access.op.use == engine::Use::kRead ? claim_all(std::false_type()) : claim_all(std::true_type());
  return clashes == 0;
}

}  // namespace wg::check

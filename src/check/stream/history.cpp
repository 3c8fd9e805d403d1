#include "check/stream/history.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace wg::check {
namespace {

constexpr uint64_t kPage = Footprint::kPageBytes;
constexpr size_t kWords = kPage / 64;
constexpr uint64_t kAll = ~uint64_t{0};

Mark::Strength strength_of(const Footprint::Touch& touch) {
  if (touch.system) return Mark::Strength::kSystem;
  return touch.strong ? Mark::Strength::kGpu : Mark::Strength::kPlain;
}

auto key_of(const Footprint::Touch& touch) {
  return std::tuple(touch.allocation_id, touch.page, touch.use, strength_of(touch), touch.phase.unheard,
                    touch.phase.release);
}

/// Whether whatever races with `old` on the bytes of `fresh`, which is ordered after it, races with `fresh` too.
bool stands_for(const Mark& fresh, const Mark& old) {
  if (fresh.accessor == old.accessor) return false;
  if (fresh.use == old.use && fresh.strength == old.strength) return true;
  // A strong mark may yet be the flag that explains an order, so only its like replaces it.
  return fresh.use == Use::kWrite && !fresh.strong() && !old.strong();
}

}  // namespace

Mark::Mark(std::shared_ptr<const Accessor> accessor, const Footprint::Touch& touch)
    : accessor(std::move(accessor)),
      allocation_id(touch.allocation_id),
      page(touch.page),
      use(touch.use),
      strength(strength_of(touch)),
      phase(touch.phase),
      first_site_(touch.site) {
  if (writes() && !strong() && !this->accessor->fenced_system && phase.release == Footprint::Release::kReleased)
    phase.release = this->accessor->fenced ? Footprint::Release::kNarrow : Footprint::Release::kUnfenced;
  add(touch);
}

Mark::Mark(std::shared_ptr<const Accessor> accessor, const MemorySpan& span, memory::Address page)
    : accessor(std::move(accessor)),
      allocation_id(span.allocation_id),
      page(page),
      use(span.use),
      strength(span.strong ? Strength::kSystem : Strength::kPlain) {}

Footprint::PageBits& Mark::own_bits() {
  if (!bits_) {
    bits_ = std::make_unique<Footprint::PageBits>();
    bits_->fill(whole_ ? kAll : 0);
    whole_ = false;
  }
  return *bits_;
}

void Mark::add(const Footprint::Touch& touch) {
  if (whole_) return;
  SiteTrace trace{kAll, kAll, touch.site};
  if (touch.bits == nullptr && touch.end - touch.begin == kPage) {
    bits_.reset();
    whole_ = true;
  } else {
    Footprint::PageBits range{};
    if (touch.bits == nullptr) Footprint::set(range, touch.begin, touch.end);
    const Footprint::PageBits& added = touch.bits != nullptr ? *touch.bits : range;
    uint64_t common = kAll;
    trace.words = trace.positions = 0;
    Footprint::PageBits& bits = own_bits();
    for (size_t index = 0; index < kWords; ++index) {
      const uint64_t fresh = added[index] & ~bits[index];
      trace.words |= static_cast<uint64_t>(fresh != 0) << index;
      trace.positions |= fresh;
      common &= bits[index] |= fresh;
    }
    whole_ = common == kAll;
    if (whole_) bits_.reset();
  }
  words_ |= trace.words;
  if (touch.site != first_site_ && trace.words != 0) other_sites_.push_back(trace);
}

void Mark::add(uint64_t begin, uint64_t end) {
  words_ |= (kAll << begin / 64) & (kAll >> (63 - (end - 1) / 64));
  if (end - begin == kPage) {
    bits_.reset();
    whole_ = true;
  }
  if (!whole_) Footprint::set(own_bits(), begin, end);
}

bool Mark::subtract(const Mark& other) {
  if (other.whole_) return false;
  if ((words_ & other.words_) == 0) return true;
  Footprint::PageBits& bits = own_bits();
  uint64_t left = 0;
  for (size_t index = 0; index < kWords; ++index) left |= bits[index] &= ~other.word(index);
  return left != 0;
}

std::optional<uint64_t> Mark::first_shared(const Mark& other) const {
  for (uint64_t common = words_ & other.words_; common != 0; common &= common - 1) {
    const size_t index = std::countr_zero(common);
    if (const uint64_t both = word(index) & other.word(index)) return index * 64 + std::countr_zero(both);
  }
  return std::nullopt;
}

uint32_t Mark::site_at(uint64_t offset) const {
  for (const SiteTrace& trace : other_sites_) {
    if ((trace.words >> (offset / 64) & trace.positions >> (offset % 64) & 1) != 0) return trace.site;
  }
  return first_site_;
}

std::vector<Mark> marks_of(const std::shared_ptr<const Accessor>& accessor, Footprint& footprint) {
  std::ranges::sort(footprint.touches, {}, [](const auto& touch) { return std::pair(key_of(touch), touch.site); });
  std::vector<Mark> marks;
  const Footprint::Touch* previous = nullptr;
  for (const Footprint::Touch& touch : footprint.touches) {
    if (previous != nullptr && key_of(*previous) == key_of(touch)) {
      marks.back().add(touch);
    } else {
      marks.emplace_back(accessor, touch);
    }
    previous = &touch;
  }
  return marks;
}

std::vector<Mark> marks_of(const std::shared_ptr<const Accessor>& accessor, const std::vector<MemorySpan>& spans) {
  std::vector<Mark> marks;
  for (const MemorySpan& span : spans) {
    const size_t earlier = marks.size();
    for (uint64_t row = 0; row < span.rows; ++row) {
      const memory::Address begin = span.first + row * span.pitch, end = begin + span.width;
      for (memory::Address page = begin - begin % kPage; page < end; page += kPage) {
        if (marks.size() == earlier || marks.back().page != page) marks.emplace_back(accessor, span, page);
        marks.back().add(std::max(begin, page) - page, std::min(end - page, kPage));
      }
    }
  }
  return marks;
}

const std::vector<Mark>* History::marks_on(uint64_t allocation_id, memory::Address page) const {
  const auto pages = allocations_.find(allocation_id);
  if (pages == allocations_.end()) return nullptr;
  const auto marks = pages->second.find(page);
  return marks == pages->second.end() ? nullptr : &marks->second;
}

void History::for_each_mark(uint64_t allocation_id, const std::function<bool(const Mark&)>& visit) const {
  const auto pages = allocations_.find(allocation_id);
  if (pages == allocations_.end()) return;
  for (const auto& [page, marks] : pages->second) {
    if (!std::ranges::all_of(marks, visit)) return;
  }
}

void History::add(Mark mark, const StreamClock& settled) {
  std::vector<Mark>& marks = allocations_[mark.allocation_id][mark.page];
  const StreamClock& after = mark.accessor->command->clock;
  mark.since = mark.accessor->command->stamp;
  size_t kept = 0;
  for (Mark& old : marks) {
    const CommandStamp stamp = old.accessor->command->stamp;
    if (settled.covers(stamp)) continue;
    if (after.covers(stamp) && stands_for(mark, old)) {
      const bool inherits = old.since.chain == mark.since.chain ? old.since.tick < mark.since.tick
                                                                : mark.since == mark.accessor->command->stamp;
      if (inherits && mark.first_shared(old)) mark.since = old.since;
      if (!old.subtract(mark)) continue;
    }
    if (&marks[kept] != &old) marks[kept] = std::move(old);
    ++kept;
  }
  marks.erase(marks.begin() + static_cast<ptrdiff_t>(kept), marks.end());
  marks.push_back(std::move(mark));
}

void History::clear() {
  if (!allocations_.empty()) allocations_ = decltype(allocations_)();
}

}  // namespace wg::check

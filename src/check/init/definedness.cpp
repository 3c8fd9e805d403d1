#include "check/init/definedness.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>

namespace wg::check {
namespace {

constexpr size_t whole_words(size_t bytes) { return (bytes + 3) / 4 * 4; }

uint32_t read_bits(const uint8_t* bits, size_t offset, size_t bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bits + offset / 4 * 4, sizeof word);
  return (word >> (offset % 4 * 8)) & (UINT32_MAX >> (32 - 8 * bytes));
}

/// The word's other bytes may be undefined for a dominant reason.
void write_origin(Origin& origin, const uint8_t* bits, size_t offset, size_t bytes, Origin value) {
  const uint32_t own = (UINT32_MAX >> (32 - 8 * bytes)) << (offset % 4 * 8);
  origin = (read_bits(bits, offset / 4 * 4, 4) & ~own) == 0 ? value : dominant(value, origin);
}

}  // namespace

void FlatShadow::reset(size_t bytes, uint8_t fill) {
  bits_.assign(whole_words(bytes), fill);
  origins_.clear();
}

void FlatShadow::grow(size_t bytes, uint8_t fill) {
  if (bytes <= bits_.size()) return;
  bits_.resize(whole_words(bytes), fill);
  if (!origins_.empty()) origins_.resize(bits_.size() / 4);
}

void FlatShadow::undefine(size_t offset, size_t bytes) {
  std::memset(&bits_[offset], 0xff, bytes);
  if (!origins_.empty()) std::fill_n(&origins_[offset / 4], bytes / 4, 0);
}

Undefined FlatShadow::read(size_t offset, size_t bytes) const {
  return {read_bits(bits_.data(), offset, bytes), origins_.empty() ? 0 : origins_[offset / 4]};
}

void FlatShadow::write(size_t offset, size_t bytes, Undefined value) {
  if (value.bits != 0) {
    origins_.resize(bits_.size() / 4);
    write_origin(origins_[offset / 4], bits_.data(), offset, bytes, value.origin);
  }
  std::memcpy(&bits_[offset], &value.bits, bytes);
}

Definedness& Definedness::of(memory::Allocation& allocation) {
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  if (!allocation.definedness) {
    const bool undefined = allocation.kind == memory::Kind::kDevice || allocation.kind == memory::Kind::kHeap;
    allocation.definedness = std::make_unique<Definedness>(allocation, !undefined || allocation.shared);
    --allocation.shadowed;  // until now nothing was known
  }
  return static_cast<Definedness&>(
      *allocation.definedness);  // NOLINT(*-static-cast-downcast): nothing else is put there
}

// calloc leaves a large table untouched.
Definedness::Definedness(memory::Allocation& allocation, bool defined)
    : size_(allocation.size),
      starts_defined_(defined),
      pages_(static_cast<std::atomic<Page*>*>(std::calloc(size_ / kPageBytes + 1, sizeof(Page*)))),
      shadowed_(allocation.shadowed),
      shared_(allocation.shared) {
  if (pages_ == nullptr) throw std::bad_alloc();
  if (!defined) count_doubtful(static_cast<int64_t>((size_ + kPageBytes - 1) / kPageBytes));
}

void Definedness::count_doubtful(int64_t pages) {
  doubtful_pages_ += pages;
  shadowed_ += pages;
}

Definedness::~Definedness() {
  for (uint64_t index = 0; split_pages_ != 0; ++index) {
    const Page* page = pages_[index];
    if (page == nullptr || page == defined_page()) continue;
    delete page;
    --split_pages_;
  }
  std::free(static_cast<void*>(pages_));
}

Definedness::Page* Definedness::defined_page() { return std::bit_cast<Page*>(alignof(Page)); }

Definedness::Page& Definedness::split_page(uint64_t index) {
  Page* page = pages_[index].load(std::memory_order_acquire);
  while (page == nullptr || page == defined_page()) {
    auto made = std::make_unique<Page>();
    made->bits.assign(whole_words(bytes_in(index)), is_defined(page) ? 0 : 0xff);
    // Another worker may write to the page as soon as it is there, and a third must then see that.
    const int64_t doubts = is_defined(page) ? 1 : 0;
    count_doubtful(doubts);
    if (pages_[index].compare_exchange_strong(page, made.get())) {
      ++split_pages_;
      return *made.release();
    }
    count_doubtful(-doubts);
  }
  return *page;
}

bool Definedness::is_defined(uint64_t offset, uint64_t bytes) const {
  for (const uint64_t end = offset + bytes; offset < end;) {
    const uint64_t stop = std::min(end, (offset / kPageBytes + 1) * kPageBytes);
    const Page* page = pages_[offset / kPageBytes].load(std::memory_order_acquire);
    if (!is_defined(page) && (page == nullptr || !all_zero(&page->bits[offset % kPageBytes], stop - offset)))
      return false;
    offset = stop;
  }
  return true;
}

void Definedness::define(uint64_t offset, uint64_t bytes, std::vector<std::pair<Definedness*, uint64_t>>* split) {
  for (const uint64_t end = offset + bytes; offset < end;) {
    const uint64_t index = offset / kPageBytes;
    const uint64_t stop = std::min(end, (index + 1) * kPageBytes);
    Page* page = pages_[index].load(std::memory_order_acquire);
    const bool whole = page == nullptr && stop - offset == bytes_in(index);
    if (!is_defined(page) && whole && pages_[index].compare_exchange_strong(page, defined_page())) {
      count_doubtful(-1);
    } else if (!is_defined(page)) {
      if (page == nullptr && split != nullptr) split->emplace_back(this, index);
      std::memset(&split_page(index).bits[offset % kPageBytes], 0, stop - offset);
    }
    offset = stop;
  }
}

Undefined Definedness::read(uint64_t offset, uint32_t bytes) const {
  const Page* page = offset < size_ ? pages_[offset / kPageBytes].load(std::memory_order_acquire) : defined_page();
  if (is_defined(page)) return {};
  if (page == nullptr) return {UINT32_MAX >> (32 - 8 * bytes), 0};
  const Origin* origins = page->origins.load(std::memory_order_acquire);
  return {read_bits(page->bits.data(), offset % kPageBytes, bytes),
          origins == nullptr ? 0 : origins[offset % kPageBytes / 4]};
}

Origin* Definedness::Page::origins_for(Origin origin) {
  Origin* known = origins.load(std::memory_order_acquire);
  if (known != nullptr || origin == 0) return known;
  auto* made = new Origin[bits.size() / 4]();
  if (origins.compare_exchange_strong(known, made)) return made;
  delete[] made;
  return known;
}

void Definedness::fill(uint64_t offset, uint64_t bytes, Origin origin) {
  if (shared_) return;
  for (const uint64_t end = offset + bytes; offset < end;) {
    const uint64_t at = offset % kPageBytes;
    const uint64_t count = at % 4 == 0 ? std::min(end - offset, kPageBytes - at) / 4 * 4 : 0;
    if (count == 0) {
      write(offset++, 1, {0xff, origin});
      continue;
    }
    Page& page = split_page(offset / kPageBytes);
    if (Origin* origins = page.origins_for(origin)) std::fill_n(origins + at / 4, count / 4, origin);
    std::memset(&page.bits[at], 0xff, count);
    offset += count;
  }
}

void Definedness::write(uint64_t offset, uint32_t bytes, Undefined value) {
  if (value.bits == 0 || shared_) return define(offset, bytes);
  Page& page = split_page(offset / kPageBytes);
  Origin* origins = page.origins_for(value.origin);
  const size_t at = offset % kPageBytes;
  if (origins != nullptr) write_origin(origins[at / 4], page.bits.data(), at, bytes, value.origin);
  std::memcpy(&page.bits[at], &value.bits, bytes);
}

bool Definedness::try_unwrite(uint64_t page) {
  Page* expected = defined_page();
  if (is_unwritten(page)) return true;
  if (starts_defined_ || shared_ || !pages_[page].compare_exchange_strong(expected, nullptr)) return false;
  count_doubtful(1);
  return true;
}

void Definedness::unwrite(uint64_t offset, uint64_t bytes) {
  if (shared_) return;
  for (const uint64_t end = offset + bytes; offset < end;) {
    const uint64_t index = offset / kPageBytes, at = offset % kPageBytes;
    const uint64_t count = std::min(end - offset, kPageBytes - at);
    if (!is_unwritten(index) && !(count == bytes_in(index) && try_unwrite(index))) {
      Page& page = split_page(index);
      std::memset(&page.bits[at], 0xff, count);
      if (Origin* origins = page.origins) std::fill(origins + at / 4, origins + (at + count + 3) / 4, 0);
    }
    offset += count;
  }
}

void Definedness::settle(uint64_t index) {
  const Page* page = pages_[index];
  if (page == nullptr || page == defined_page() || !all_zero(page->bits.data(), bytes_in(index))) return;
  pages_[index] = defined_page();
  delete page;
  --split_pages_;
  count_doubtful(-1);
}

}  // namespace wg::check

#include "device/host/registered_pages.h"

#include <sys/mman.h>

#include <algorithm>

#include "memory/storage.h"

namespace wg::device {
namespace {

using Range = RegisteredPages::Range;

// Each use pays for closing its own pages 16 times, or a few pages some hundred times.
constexpr uint64_t kCreditForAUse = 4096, kCreditForAPage = 16, kCostOfClosing = 16;

Range whole_pages_of(const memory::Allocation& allocation) {
  return {memory::round_up(allocation.base, memory::kPageBytes),
          memory::round_down(allocation.base + allocation.size, memory::kPageBytes)};
}

uint64_t page_count(Range range) { return (range.end - range.begin) / memory::kPageBytes; }

bool set_protection(Range range, int protection) {
  return mprotect(reinterpret_cast<void*>(range.begin), range.end - range.begin, protection) == 0;
}

}  // namespace

bool RegisteredPages::can_close(const memory::Allocation& allocation) {
  const Range whole = whole_pages_of(allocation);
  return allocation.kind == memory::Kind::kRegistered && whole.begin < whole.end;
}

void RegisteredPages::add(const memory::Allocation& allocation, memory::Address at, uint64_t bytes) {
  const Range whole = whole_pages_of(allocation);
  const Range pages{std::max(whole.begin, memory::round_down(at, memory::kPageBytes)),
                    std::min(whole.end, memory::round_up(at + bytes, memory::kPageBytes))};
  if (pages.begin >= pages.end) return;
  // Pages that cannot be opened again, such as those of a read-only file, are left alone.
  if (!used_.contains(allocation.id) && !set_protection(pages, PROT_READ | PROT_WRITE)) return;
  Used& used = used_.try_emplace(allocation.id, Used{pages}).first->second;
  used.pages = {std::min(used.pages.begin, pages.begin), std::max(used.pages.end, pages.end)};
  used.credit = std::max(used.credit, kCreditForAUse) + kCreditForAPage * page_count(pages);
  lowest_ = std::min<memory::Address>(lowest_, allocation.base);
  highest_ = std::max<memory::Address>(highest_, allocation.base + allocation.size);
}

void RegisteredPages::forget(const memory::Allocation& allocation) {
  const auto used = used_.extract(allocation.id);
  if (used && used.mapped().closed) set_protection(used.mapped().pages, PROT_READ | PROT_WRITE);
}

void RegisteredPages::close() {
  if (used_.empty()) return;
  // A system call counts itself and then looks at `closed_`, so one of the two sides sees the other.
  closed_ = true;
  if (transfers != 0) return open();
  for (auto& [id, used] : used_) {
    const uint64_t cost = kCostOfClosing + page_count(used.pages);
    if (used.credit < cost) continue;
    used.credit -= cost;
    used.closed = true;
    set_protection(used.pages, PROT_NONE);
  }
}

void RegisteredPages::open() {
  if (!closed_) return;
  for (auto& [id, used] : used_) {
    if (std::exchange(used.closed, false)) set_protection(used.pages, PROT_READ | PROT_WRITE);
  }
  closed_ = false;
}

Range RegisteredPages::closed_range(const memory::Allocation& allocation) const {
  const auto used = used_.find(allocation.id);
  return used != used_.end() && used->second.closed ? used->second.pages : Range{};
}

}  // namespace wg::device

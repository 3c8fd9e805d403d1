#include "check/init/undo_log.h"

#include <algorithm>

namespace wg::check {

UndoLog::Page& UndoLog::page_at(memory::Allocation& allocation, uint64_t start) {
  if (recent_ != nullptr && recent_->first == Key(&allocation, start)) return recent_->second;
  const auto [entry, added] = pages_.try_emplace({&allocation, start});
  Page& page = (recent_ = &*entry)->second;
  if (!added) return page;
  const uint64_t size = std::min(kPageBytes, allocation.size - start);
  page.bytes.assign(allocation.storage + start, allocation.storage + start + size);
  const Definedness& shadow = Definedness::of(allocation);
  page.unwritten = shadow.is_unwritten(start / kPageBytes);
  if (page.unwritten || shadow.is_defined(start, size)) return page;
  for (uint64_t at = 0; at < size; at += 4) page.words.push_back(shadow.read(start + at, 4));
  return page;
}

void UndoLog::save(memory::Allocation& allocation, uint64_t offset, uint64_t bytes) {
  for (const uint64_t end = std::min(offset + bytes, allocation.size); offset < end;) {
    const uint64_t start = offset / kPageBytes * kPageBytes;
    Page& page = page_at(allocation, start);
    for (; offset < std::min(end, start + kPageBytes); ++offset) page.overwritten[offset - start] = true;
  }
}

void UndoLog::restore() const {
  for (const auto& [key, page] : pages_) {
    const auto [allocation, start] = key;
    if (!allocation->live) continue;
    Definedness& shadow = Definedness::of(*allocation);
    for (uint64_t at = 0; at < page.bytes.size(); ++at) {
      if (!page.overwritten[at]) continue;
      allocation->storage[start + at] = page.bytes[at];
      const Undefined word = page.words.empty() ? Undefined{page.unwritten ? UINT32_MAX : 0} : page.words[at / 4];
      shadow.write(start + at, 1, {word.bits >> 8 * (at % 4) & 0xff, word.origin});
    }
  }
}

}  // namespace wg::check

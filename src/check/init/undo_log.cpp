#include "check/init/undo_log.h"

#include <algorithm>

#include "check/common/spans.h"

namespace wg::check {

UndoLog::Page& UndoLog::page_at(memory::Allocation& allocation, uint64_t start) {
  Page& page = pages_[allocation.base + start];
  if (page.allocation != nullptr) return page;
  page.allocation = &allocation;
  page.start = start;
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
    const uint64_t stop = std::min(end, start + kPageBytes);
    Footprint::set(page.overwritten, offset - start, stop - start);
    offset = stop;
  }
}

void UndoLog::save(const engine::Access& access) {
  for (const Span span : Spans(access.offsets, access.lanes, access.bytes, access.contiguous))
    save(*access.allocation, access.origin + span.offset, span.bytes);
}

void UndoLog::restore() const {
  for (const auto& entry : pages_) {
    const Page& page = entry.second;
    if (!page.allocation->live) continue;
    Definedness& shadow = Definedness::of(*page.allocation);
    Footprint::Touch{.bits = &page.overwritten}.for_each_run([&](uint64_t first, uint64_t end) {
      for (uint64_t at = first; at < end; ++at) {
        page.allocation->storage[page.start + at] = page.bytes[at];
        const Undefined word = page.words.empty() ? Undefined{page.unwritten ? UINT32_MAX : 0} : page.words[at / 4];
        shadow.write(page.start + at, 1, {word.bits >> 8 * (at % 4) & 0xff, word.origin});
      }
    });
  }
}

}  // namespace wg::check

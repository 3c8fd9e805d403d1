// RaceChecker: accesses whose lanes lie all over global memory, as in a scatter or a hash table.
#include "check/race/race_checker.h"
#include "check/race/records.h"

namespace wg::check {

void RaceChecker::enter_scattered(Current& current, const Spans& spans) {
  constexpr uint32_t kPageBytes = GlobalHistory::kPageBytes;
  // A page with so few is not worth its cells.
  constexpr uint16_t kFewListed = 24;
  const engine::Access& access = *current.access;
  const auto cell_of = [&](const GlobalHistory::Page& page, unsigned lane) {
    return page.cells.cells + (access.offsets[lane] % kPageBytes >> page.cells.shift);
  };

  // Each lane would otherwise wait for the cache twice.
  std::array<GlobalHistory::Page*, engine::kWarpSize> pages;
  for (const unsigned lane : engine::lanes_of(spans.lanes())) {
    GlobalHistory::Page& page = global_.page(*access.allocation, (access.origin + access.offsets[lane]) / kPageBytes);
    pages[lane] = &page;
    const std::unique_lock lock = lock_page(page);
    if (page.cells.cells != nullptr) __builtin_prefetch(cell_of(page, lane));
  }
  for (const unsigned lane : engine::lanes_of(spans.lanes())) {
    const std::unique_lock lock = lock_page(*pages[lane]);
    const RecordId head = pages[lane]->cells.cells != nullptr ? *cell_of(*pages[lane], lane) : 0;
    if (head != 0 && !lane_marks::is_one(head)) __builtin_prefetch(&global_.store[head]);
  }

  RecordId whole = 0;
  for (const Span span : spans) {
    if (!std::has_single_bit(span.lanes)) {
      enter_span(current, span, nullptr);
      continue;
    }
    const unsigned lane = engine::first_lane(span.lanes);
    const uint32_t first = span.offset % kPageBytes, end = first + span.bytes, start = span.offset - first;
    aim(current.record, span, access.bytes, 0);
    current.record.differed = false;
    GlobalHistory::Page& page = *pages[lane];
    const std::unique_lock lock = lock_page(page);
    if (page.listed_count < kFewListed && page.try_to_list(current.record, first, end, global_.store)) continue;
    if (page.listed != 0) enter_listed(page, start);
    CellPage& cells = global_.split_keeping_marks(page, first, end);
    const std::span own(cell_of(page, lane), ((span.bytes - 1) >> cells.shift) + 1);
    if (own.size() == 1 && own[0] == 0 && page.marks != GlobalHistory::Page::Marks::kOver) {
      if (whole == 0) {
        (global_.store.draft() = current.record).covers = !current.record.reads();
        whole = global_.store.keep_draft();
      }
      if (whole < lane_marks::kMostRecords) {
        own[0] = lane_marks::make(whole, lane);
        page.marks = GlobalHistory::Page::Marks::kSome;
        continue;
      }
    }
    lane_marks::replace_with_records(own, global_.store);
    enter_global_cells(current, cells, start, span.offset, span.offset + span.bytes);
  }
}

}  // namespace wg::check

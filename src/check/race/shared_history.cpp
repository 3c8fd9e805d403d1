#include "check/race/shared_history.h"

namespace wg::check {

void SharedHistory::reset(uint32_t bytes) {
  pages_.resize((bytes + kPageBytes - 1) / kPageBytes, {.bytes = kPageBytes});
  deferred.resize(bytes);
  forget();
}

void SharedHistory::forget() {
  store.base += static_cast<RecordId>(store.records.size());
  store.records.clear();
  deferred.clear();
  if (store.base < UINT32_MAX / 2) return;
  store.base = 0;
  for (const CellPage& page : pages_) std::ranges::fill(page.all(), 0);
}

void SharedHistory::compact_if_large() {
  if (store.records.size() < compact_at_) return;
  Store smaller;
  smaller.records.reserve(compact_at_);
  Compactor compactor(store, smaller);
  for (const CellPage& page : pages_) compactor.move(page);
  store = std::move(smaller);
  compact_at_ = std::max(kSmallest, 8 * store.records.size());
}

}  // namespace wg::check

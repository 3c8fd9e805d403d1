#include "gpu/slots.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "memory/storage.h"

namespace wg::gpu {
namespace {

using memory::round_up;

constexpr uint64_t kArenaBytes = uint64_t{64} << 30;
constexpr size_t kKeptArenas = 16;
constexpr uint64_t kRestInFrees = 256;
constexpr size_t kMostLookedAt = 48;  // of the free slots of a class
/// The default for each of the two budgets is this part of the device's memory.
constexpr uint64_t kBudgetShare = 16;

}  // namespace

/// Reserved addresses, each of which is mapped at most once.
struct Arena {
  explicit Arena(uint64_t bytes) : bytes(bytes) {
    require_success(WG_DRIVER(cuMemAddressReserve)(&base, bytes, 0, 0, 0), "reserve addresses for guard ranges");
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { WG_DRIVER(cuMemAddressFree)(base, bytes); }  // NOLINT(bugprone-exception-escape): it comes with the other

  CUdeviceptr base = 0;
  const uint64_t bytes;
  uint64_t used = 0;
};

Address Slot::base_for(uint64_t size) const {
  return guarded ? start + bytes - round_up(size, kAlignment) : start + kAlignment;
}

SlotPool::SlotPool(CUdevice device, uint64_t memory_bytes, std::optional<uint64_t> guard_budget)
    : idle_budget_(memory_bytes / kBudgetShare), guard_budget_(guard_budget.value_or(memory_bytes / kBudgetShare)) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  require_success(WG_DRIVER(cuMemGetAllocationGranularity)(&granule_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
                  "ask for the size of a mapping");
}

SlotPool::Class SlotPool::class_for(uint64_t size) const {
  if (is_small(size) && (small_guarded_ + 1) * granule_ > guard_budget_)
    return {false, std::bit_ceil(size + 2 * kAlignment)};
  // Eight steps to each doubling: sizes that creep up, as a growing sequence's do, find the slots of the last ones.
  return {true, round_up(size, std::max<uint64_t>(granule_, std::bit_floor(size) / 8))};
}

SlotPtr SlotPool::reuse(Class wanted, uint64_t size, const check::StreamClock& after, uint64_t least_rest) {
  std::deque<SlotPtr>& free = idle_[wanted];
  auto best = free.end();
  auto slot = free.begin();
  for (; slot != free.end() && slot - free.begin() < ptrdiff_t{kMostLookedAt}; ++slot) {
    if (frees_ - (*slot)->freed_at < least_rest) break;
    if (!after.covers((*slot)->busy)) continue;
    if (best == free.end() || (*slot)->armed_for == size) best = slot;
    if ((*slot)->armed_for == size) break;
  }
  if (best == free.end()) return nullptr;
  // Small sizes share a class. A few more slots let each find its own canaries in place, on every step of a loop.
  const bool few_to_choose_from = least_rest != 0 && slot - free.begin() < ptrdiff_t{kMostLookedAt};
  if (wanted.first && is_small(size) && few_to_choose_from && (*best)->armed_for != size) return nullptr;
  SlotPtr taken = std::move(*best);
  free.erase(best);
  if (taken->guarded) idle_bytes_ -= taken->bytes;
  return taken;
}

SlotPtr SlotPool::take(uint64_t size, const check::StreamClock& after, const check::StreamClock& done) {
  const Class wanted = class_for(size);
  SlotPtr slot = reuse(wanted, size, after, kRestInFrees);
  // What the program needed at its peak it will need again, so only what lies beyond that is held to the budget.
  const uint64_t live = live_bytes_ + wanted.second, room = std::max(peak_bytes_, live) - live + idle_budget_;
  const bool crowded = idle_bytes_ > room;
  if (!slot && crowded) slot = reuse(wanted, size, after, 0);
  if (!slot && crowded) trim(room - idle_budget_ / 2, done);
  if (!slot) slot = make(wanted);
  if (!slot) slot = reuse(wanted, size, after, 0);
  if (!slot) return nullptr;
  ++slot->tenant;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_ += slot->bytes);
  if (slot->guarded && is_small(size)) ++small_guarded_;
  return slot;
}

void SlotPool::give_back(const SlotPtr& slot, uint64_t size) {
  slot->freed_at = ++frees_;
  live_bytes_ -= slot->bytes;
  if (slot->guarded) idle_bytes_ += slot->bytes;
  if (slot->guarded && is_small(size)) --small_guarded_;
  idle_[{slot->guarded, slot->bytes}].push_back(slot);
}

SlotPtr SlotPool::make(Class wanted) {
  const auto [guarded, bytes] = wanted;
  if (guarded) return map_slot(bytes);
  if (!shared_ || shared_used_ + bytes > shared_->bytes) {
    shared_ = map_slot(granule_);
    shared_used_ = 0;
    if (!shared_) return nullptr;
  }
  shared_used_ += bytes;
  return std::make_shared<Slot>(Slot{.start = shared_->start + shared_used_ - bytes, .bytes = bytes, .guarded = false});
}

SlotPtr SlotPool::map_slot(uint64_t bytes) {
  const uint64_t span = bytes + 2 * kGuardBytes;
  if (arenas_.empty() || arenas_.back()->used + span > arenas_.back()->bytes) {
    if (arenas_.size() == kKeptArenas) arenas_.pop_front();
    arenas_.push_back(std::make_shared<Arena>(std::max(kArenaBytes, span)));
  }
  CUmemGenericAllocationHandle memory = 0;
  CUresult result = WG_DRIVER(cuMemCreate)(&memory, bytes, &properties_, 0);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  require_success(result, "allocate guarded memory");
  Arena& arena = *arenas_.back();
  auto slot =
      std::make_shared<Slot>(Slot{.start = arena.base + std::exchange(arena.used, arena.used + span) + kGuardBytes,
                                  .bytes = bytes,
                                  .arena = arenas_.back()});
  result = WG_DRIVER(cuMemMap)(slot->start, bytes, 0, memory, 0);
  WG_DRIVER(cuMemRelease)(memory);  // the mapping keeps it
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  require_success(result, "map guarded memory");
  allow(*slot, properties_.location.id);
  for (const CUdevice peer : peers_) allow(*slot, peer);
  mapped_.insert(slot);
  return slot;
}

void SlotPool::allow(const Slot& slot,
                     CUdevice device) const {  // NOLINT(readability-convert-member-functions-to-static)
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  require_success(WG_DRIVER(cuMemSetAccess)(slot.start, slot.bytes, &access, 1), "give access to guarded memory");
}

void SlotPool::share_with(CUdevice peer) {
  if (peer == properties_.location.id || !peers_.insert(peer).second) return;
  for (const SlotPtr& slot : mapped_) allow(*slot, peer);
}

void SlotPool::withdraw(const SlotPtr& slot) {
  const SlotPtr kept = slot;  // NOLINT(performance-unnecessary-copy-initialization): it may be the list's own entry
  if (std::erase(idle_[{true, kept->bytes}], kept) == 0) return;
  idle_bytes_ -= kept->bytes;
  unmap(kept);
  kept->arena.reset();
}

void SlotPool::hollow_out(const SlotPtr& slot) {
  live_bytes_ -= slot->bytes;
  unmap(slot);
}

void SlotPool::unmap(const SlotPtr& slot) {
  mapped_.erase(slot);
  slot->mapped = false;
  require_success(WG_DRIVER(cuMemUnmap)(slot->start, slot->bytes), "unmap unused memory");
}

void SlotPool::trim(uint64_t keep, const check::StreamClock& done) {
  std::vector<SlotPtr> unused;
  for (const auto& [kind, slots] : idle_) {
    std::ranges::copy_if(slots, std::back_inserter(unused),
                         [&](const SlotPtr& slot) { return slot->guarded && done.covers(slot->busy); });
  }
  std::ranges::sort(unused, {}, &Slot::freed_at);
  for (const SlotPtr& slot : unused) {
    if (idle_bytes_ > keep) withdraw(slot);
  }
}

}  // namespace wg::gpu

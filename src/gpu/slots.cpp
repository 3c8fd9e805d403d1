#include "gpu/slots.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "gpu/buffer.h"
#include "memory/storage.h"

namespace wg::gpu {
namespace {

using memory::round_up;

constexpr uint64_t kArenaBytes = uint64_t{64} << 30;
constexpr size_t kKeptArenas = 16;
constexpr uint64_t kRestInFrees = 256;
constexpr uint64_t kFreesAtFirst = 4096;
constexpr int kSmallSlotsOfOneLine = 3;
constexpr size_t kMostLookedAt = 8, kMostPassed = 256;  // of the free slots of a class
constexpr size_t kMostUnmappedSizes = 1024;
/// Guards for small allocations, and free large slots, may each take this much beside a part of the program's peak.
constexpr uint64_t kLeastBudget = 64 << 20;
constexpr uint64_t kMostRestingCellBytes = 2 << 20;  // of one class
constexpr uint64_t kLargestExactCell = 1024;

/// Sizes that creep up, as a growing sequence's do, find the slots of the last ones.
uint64_t rounded(uint64_t size, uint64_t unit, uint64_t steps_per_doubling) {
  constexpr uint64_t kLargestStep = 16 << 20;
  return round_up(size, std::max(unit, std::min(std::bit_floor(size) / steps_per_doubling, kLargestStep)));
}

bool has_attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  return WG_DRIVER(cuDeviceGetAttribute)(&value, which, device) == CUDA_SUCCESS && value != 0;
}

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

void allow_access(Address start, uint64_t bytes, CUdevice device) {
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  require_success(WG_DRIVER(cuMemSetAccess)(start, bytes, &access, 1), "give access to guarded memory");
}

SlotPool::SlotPool(CUdevice device, std::optional<uint64_t> guard_budget) : guard_budget_(guard_budget) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  // What cudaMalloc gives can be shared with other processes and with network cards.
  if (has_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
    properties_.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  properties_.allocFlags.gpuDirectRDMACapable =
      has_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
  require_success(WG_DRIVER(cuMemGetAllocationGranularity)(&granule_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
                  "ask for the size of a mapping");
}

SlotPool::Queue& SlotPool::queue_for(Slot::Kind kind, uint64_t bytes, uint64_t size) {
  // The smallest cells are kept apart by the sizes of their tenants, so that their canaries never have to move.
  const uint64_t key = kind == Slot::Kind::kCell && size <= kLargestExactCell ? size : bytes;
  Queue*& queue = queues_[Likeness() << key << static_cast<uint64_t>(kind)];
  if (queue == nullptr) queue = &idle_[{kind, key}];
  return *queue;
}

Slot* SlotPool::reuse(Queue& free, const Wish& wish, uint64_t least_rest) {
  const auto is_ready = [&](const Slot* slot) {
    return slot->unsent <= (slot->batch == wish.open_batch ? 1 : 0) &&
           (slot->busy.is_before(wish.after) || slot->busy.is_before(wish.done));
  };
  // Those that other streams still have go to the back, so that no search has to pass them all.
  for (size_t moved = 0; moved < kMostLookedAt && free.size() > kMostPassed && !is_ready(free.front()); ++moved) {
    free.push_back(free.front());
    free.pop_front();
  }
  auto best = free.end();
  size_t passed = 0, looked_at = 0;
  for (auto each = free.begin(); each != free.end() && passed++ < kMostPassed && looked_at < kMostLookedAt; ++each) {
    const Slot& slot = **each;
    if (frees_ - slot.freed_at < least_rest) break;
    if (!is_ready(&slot)) continue;
    ++looked_at;
    if ((best == free.end() && !wish.needs_no_driver) || slot.tenant.size == wish.size) best = each;
    if (slot.tenant.size == wish.size) break;
  }
  if (best == free.end()) return nullptr;
  Slot* taken = *best;
  best == free.begin() ? free.pop_front() : void(free.erase(best));
  if (!free.empty()) __builtin_prefetch(&free.front()->busy);
  if (taken->guarded()) idle_bytes_ -= taken->bytes;
  return taken;
}

uint64_t SlotPool::most_small_slots() const {
  return guard_budget_.value_or(kLeastBudget + peak_bytes_ / 32) / granule_;
}

bool SlotPool::gets_small_slot(const Wish& wish) {
  const bool is_half_free = 2 * live_small_slots_ < most_small_slots();
  // A line that keeps what it allocates, as one that loads weights does, must not take them all.
  if (wish.is_novel) return is_half_free || small_slots_of_lines_[Likeness() << wish.made.id()] < kSmallSlotsOfOneLine;
  // The canaries have to move for nearly each tenant, so a long run spends that time only if the user asks.
  return is_half_free && (guard_budget_ || frees_ < kFreesAtFirst);
}

Slot* SlotPool::take_small(const Wish& wish) {
  Queue& free = idle_[{Slot::Kind::kSmall, granule_}];
  Slot* slot = reuse(free, wish, kRestInFrees);
  if (slot == nullptr && small_slots_ < most_small_slots()) slot = map_slot(Slot::Kind::kSmall, granule_);
  return slot != nullptr || !wish.is_novel ? slot : reuse(free, wish, 0);
}

Slot* SlotPool::take_cell(const Wish& wish) {
  const uint64_t bytes = rounded(wish.size + 2 * kAlignment, kAlignment, 8);
  Queue& free = queue_for(Slot::Kind::kCell, bytes, wish.size);
  if (Slot* slot = reuse(free, wish, free.size() * bytes < kMostRestingCellBytes ? kRestInFrees : 0)) return slot;
  if (wish.needs_no_driver) return nullptr;
  if (shared_.empty() || shared_used_ + bytes > granule_) {
    std::optional<Mapping> mapping = map_memory(granule_);
    if (!mapping) return reuse(free, wish, 0);
    shared_.push_back(*std::move(mapping));
    shared_used_ = 0;
  }
  return shared_.back().cells.emplace_back(
      new_slot(Slot::Kind::kCell, shared_.back().start + std::exchange(shared_used_, shared_used_ + bytes), bytes));
}

Slot* SlotPool::reuse_large(uint64_t least_bytes, uint64_t most_bytes, const Wish& wish, uint64_t least_rest) {
  for (auto each = idle_.lower_bound({Slot::Kind::kLarge, least_bytes});
       each != idle_.end() && each->first.second <= most_bytes; ++each) {
    if (Slot* slot = reuse(each->second, wish, least_rest)) return slot;
  }
  return nullptr;
}

Slot* SlotPool::take_large(const Wish& wish) {
  const uint64_t bytes = rounded(wish.size, granule_, 32);
  if (Slot* slot = reuse_large(bytes, bytes + bytes / 8, wish, kRestInFrees)) return slot;
  // What the program needed at its peak it will need again, and so it is with what was unmapped in vain.
  const uint64_t peak = std::max(peak_bytes_, live_bytes_ + bytes);
  const uint64_t room = peak + kLeastBudget + std::min(missed_bytes_, peak / 2);
  // A slot that rests is a luxury, which must not take the room that other sizes are about to need.
  if (idle_bytes_ > kLeastBudget + peak / 32 || large_bytes_ + bytes > room) {
    if (Slot* slot = reuse_large(bytes, bytes + bytes / 8, wish, 0)) return slot;
  }
  if (wish.needs_no_driver) return nullptr;
  if (large_bytes_ + bytes > room) {
    if (Slot* slot = reuse_large(bytes, 2 * bytes, wish, 0)) return slot;
    if (unmapped_sizes_.extract(bytes)) {
      missed_bytes_ += bytes;
    } else {
      trim(idle_bytes_ - std::min(idle_bytes_, large_bytes_ + bytes - room) + 1, wish.done);
    }
  }
  Slot* slot = map_slot(Slot::Kind::kLarge, bytes);
  return slot != nullptr ? slot : reuse_large(bytes, UINT64_MAX, wish, 0);
}

Slot* SlotPool::take(const Wish& wish) {
  const bool is_small = wish.size + 2 * kAlignment <= granule_ / 2;
  const bool is_guarded = is_small && gets_small_slot(wish);
  if (is_guarded && wish.needs_no_driver) return nullptr;
  Slot* slot = is_guarded ? take_small(wish) : is_small ? nullptr : take_large(wish);
  if (slot == nullptr && is_small) slot = take_cell(wish);
  if (slot == nullptr) return nullptr;
  if (slot->kind == Slot::Kind::kSmall) {
    ++live_small_slots_;
    ++small_slots_of_lines_[Likeness() << wish.made.id()];
  }
  earlier_peak_bytes_ = peak_bytes_;
  if (slot->kind == Slot::Kind::kLarge) peak_bytes_ = std::max(peak_bytes_, live_bytes_ += slot->bytes);
  return slot;
}

void SlotPool::give_back(Slot& slot) {
  slot.live = false;
  slot.freed_at = ++frees_;
  if (slot.kind == Slot::Kind::kSmall) {
    --live_small_slots_;
    --small_slots_of_lines_[Likeness() << slot.tenant.made.id()];
  }
  if (slot.kind == Slot::Kind::kLarge) live_bytes_ -= slot.bytes;
  if (slot.guarded()) idle_bytes_ += slot.bytes;
  queue_for(slot.kind, slot.bytes, slot.tenant.size).push_back(&slot);
}

std::optional<SlotPool::Mapping> SlotPool::map_memory(uint64_t bytes) {
  const uint64_t span = bytes + 2 * kGuardBytes;
  if (arenas_.empty() || arenas_.back()->used + span > arenas_.back()->bytes) {
    if (arenas_.size() == kKeptArenas) arenas_.pop_front();
    arenas_.push_back(std::make_shared<Arena>(std::max(kArenaBytes, span)));
  }
  CUmemGenericAllocationHandle memory = 0;
  CUresult result = WG_DRIVER(cuMemCreate)(&memory, bytes, &properties_, 0);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
  require_success(result, "allocate guarded memory");
  Arena& arena = *arenas_.back();
  const Address start = arena.base + std::exchange(arena.used, arena.used + span) + kGuardBytes;
  result = WG_DRIVER(cuMemMap)(start, bytes, 0, memory, 0);
  WG_DRIVER(cuMemRelease)(memory);  // the mapping keeps it
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
  require_success(result, "map guarded memory");
  allow_access(start, bytes, properties_.location.id);
  for (const CUdevice peer : peers_) allow_access(start, bytes, peer);
  UsedAddresses::by_slots.add(start, bytes);
  return Mapping{start, arenas_.back()};
}

Slot* SlotPool::map_slot(Slot::Kind kind, uint64_t bytes) {
  const std::optional<Mapping> mapping = map_memory(bytes);
  if (!mapping) return nullptr;
  Slot* slot = new_slot(kind, mapping->start, bytes);
  slot->arena = mapping->arena;
  mapped_.insert(slot);
  if (kind == Slot::Kind::kSmall) ++small_slots_;
  if (kind == Slot::Kind::kLarge) large_bytes_ += bytes;
  return slot;
}

void SlotPool::share_with(CUdevice peer) {
  if (peer == properties_.location.id || !peers_.insert(peer).second) return;
  for (const Slot* slot : mapped_) allow_access(slot->start, slot->bytes, peer);
  for (const Mapping& mapping : shared_) allow_access(mapping.start, granule_, peer);
}

void SlotPool::withdraw(Slot& slot) {
  if (slot.unsent != 0 || std::erase(idle_[{slot.kind, slot.bytes}], &slot) == 0) return;
  if (unmapped_sizes_.size() == kMostUnmappedSizes) unmapped_sizes_.clear();
  unmapped_sizes_.insert(slot.bytes);
  idle_bytes_ -= slot.bytes;
  unmap(slot);
  slot.arena.reset();
}

void SlotPool::hollow_out(Slot& slot) {
  live_bytes_ -= slot.bytes;
  peak_bytes_ = std::max(live_bytes_, earlier_peak_bytes_);
  slot.live = false;
  slot.context = nullptr;
  slot.tenant = {};
  unmap(slot);
}

void SlotPool::unmap(Slot& slot) {
  mapped_.erase(&slot);
  if (slot.kind == Slot::Kind::kSmall) --small_slots_;
  if (slot.kind == Slot::Kind::kLarge) large_bytes_ -= slot.bytes;
  slot.mapped = false;
  require_success(WG_DRIVER(cuMemUnmap)(slot.start, slot.bytes), "unmap unused memory");
}

uint64_t SlotPool::idle_bytes() const {
  const auto is_idle = [](const Mapping& granule) { return std::ranges::none_of(granule.cells, &Slot::live); };
  return idle_bytes_ + granule_ * std::ranges::count_if(shared_, is_idle);
}

void SlotPool::trim_cells(const check::StreamClock& done) {
  const auto is_unused = [&](const Slot* cell) {
    return !cell->live && cell->unsent == 0 && cell->busy.is_before(done);
  };
  std::erase_if(shared_, [&](const Mapping& granule) {
    if (!std::ranges::all_of(granule.cells, is_unused)) return false;
    for (Slot* cell : granule.cells) cell->mapped = false;
    WG_DRIVER(cuMemUnmap)(granule.start, granule_);
    shared_used_ = granule_;
    return true;
  });
  for (auto& [kind, slots] : idle_) std::erase_if(slots, [](const Slot* slot) { return !slot->mapped; });
}

void SlotPool::trim(uint64_t keep, const check::StreamClock& done) {
  if (keep == 0) trim_cells(done);
  std::vector<Slot*> unused;
  for (const auto& [kind, slots] : idle_) {
    std::ranges::copy_if(slots, std::back_inserter(unused), [&](const Slot* slot) {
      return slot->guarded() && (keep == 0 || slot->kind == Slot::Kind::kLarge) && slot->busy.is_before(done);
    });
  }
  std::ranges::sort(unused, {}, &Slot::freed_at);
  for (Slot* slot : unused) {
    if (idle_bytes_ > keep) withdraw(*slot);
  }
}

}  // namespace wg::gpu

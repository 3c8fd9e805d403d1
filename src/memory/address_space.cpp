// Device addresses are numbers that no mapping backs, in a range that Linux's mmap layouts and the sanitizers all
// leave alone. So they count against neither vm.max_map_count nor `ulimit -v`, and the host faults if it follows one.
//
// The range is cut into tiers of equal slots, with one allocation near the middle of each, so that `find` is a shift
// and a look-up, and an address that has strayed still names its allocation. Wide slots are used first. Registered
// memory and mappings have addresses that we do not choose, and are kept in an ordered map instead.
#include "memory/address_space.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <new>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "memory/storage.h"
#include "support/zero_pages.h"

namespace wg::memory {
namespace {

constexpr unsigned kTebibyteShift = 40;
constexpr Address kFirstAddress = 0x3000'0000'0000;

struct TierShape {
  unsigned shift, tebibytes;
};

constexpr std::array<TierShape, 5> kTierShapes = {{
    {39, 4},   // only for what fits nowhere else
    {35, 12},  // 16 GiB each way: beyond the reach of a 32-bit index into doubles
    {30, 8},
    {24, 2},
    {19, 2},
}};
constexpr size_t kHugeTier = 0, kWideTier = 1, kNarrowestTier = kTierShapes.size() - 1;
constexpr unsigned kSlotTebibytes = 28, kReservableTebibytes = 4;
constexpr Address kFirstReservable = kFirstAddress + (Address{kSlotTebibytes} << kTebibyteShift);
constexpr Address kLastAddress = kFirstReservable + (Address{kReservableTebibytes} << kTebibyteShift);

constexpr size_t kQuarantineRecords = 1 << 16;
constexpr size_t kMostViews = 12'000;  // two mappings each, and more while protected, of Linux's 65,530
constexpr uint64_t kStrayBytes = 256;  // how far from an allocation in the map an address still belongs to it
constexpr uint64_t kReservationGap = uint64_t{1} << 30;
constexpr uint64_t kEveryDevice = ~uint64_t{0};

struct Record : Allocation {
  std::shared_ptr<uint8_t> bytes, former_bytes;
  Address whole = 0;  // if it is an alias
  bool has_view = false, placed = false;
  uint64_t margin = kStrayBytes;  // if it is placed
  uint64_t freed_at = 0;
};

struct Tier {
  Address first = 0;
  unsigned shift = 0;
  uint32_t slots = 0, used = 0;
  ZeroPages table;
  std::deque<uint32_t> vacant;
  std::deque<Record*> quarantine;

  std::atomic_ref<Record*> entry(Address at) const {
    return std::atomic_ref(table.data<Record*>()[(at - first) >> shift]);
  }
  bool fits(uint64_t size) const { return size <= uint64_t{1} << (shift - 1); }
  bool has_room() const { return used < slots || !vacant.empty(); }

  /// Slots are staggered, so that a stride of a power of two does not lead from one allocation into another.
  Address take(uint64_t size) {
    uint32_t slot = used;
    if (used < slots) {
      ++used;
    } else {
      slot = vacant.front();
      vacant.pop_front();
    }
    const uint64_t width = uint64_t{1} << shift;
    const uint64_t stagger = (width >> 12) * (slot * 97 % 256);
    return first + slot * width + round_down((width - size) / 2 - stagger, std::min<uint64_t>(width >> 7, 2 << 20));
  }
};

/// What is left of an allocation until the holds that may know of it have ended.
struct Retired {
  uint64_t ticket = 0;
  Record* record = nullptr;
  bool whole = false;  // the record goes too, not only its storage
};

/// Collects what is destroyed once the lock is released, since an attachment's destructor may call back.
using Litter = std::vector<std::shared_ptr<void>>;

}  // namespace

struct AddressSpace::State {
  std::array<Tier, kTierShapes.size()> tiers;
  std::array<Tier*, kSlotTebibytes> tier_at{};

  std::mutex mutex;
  uint64_t last_id = 0, frees = 0;
  size_t views = 0, quarantined = 0;
  uint64_t next_ticket = 0;
  std::vector<uint64_t> holds;  // ascending
  std::deque<Retired> retired;

  // Written with both locks held, read with either.
  std::shared_mutex placed_mutex;
  std::map<Address, Record*> placed;  // never overlapping
  std::deque<Record*> placed_quarantine;
  std::map<Address, uint64_t> reservations;
  std::atomic<bool> has_strangers = false;  // some of `placed` lie among the slots

  Tier* tier_of(Address at) const {
    const uint64_t index = (at - kFirstAddress) >> kTebibyteShift;
    return index < kSlotTebibytes ? tier_at[index] : nullptr;
  }

  Tier* tier_of(const Record& record) const { return record.placed ? nullptr : tier_of(record.base); }

  std::unique_ptr<Record> new_record(Kind kind, uint64_t size, int device, Origin origin) {
    auto record = std::make_unique<Record>();
    record->size = size;
    record->id = ++last_id;
    record->kind = kind;
    record->device = device;
    record->readers = record->writers = record->host_visible() ? kEveryDevice : uint64_t{1} << device;
    record->made = std::move(origin);
    return record;
  }

  /// Ends the quarantine of the oldest record in `queue`.
  void forget_oldest(std::deque<Record*>& queue) {
    Record* record = queue.front();
    queue.pop_front();
    --quarantined;
    if (Tier* tier = tier_of(*record)) {
      tier->entry(record->base).store(nullptr, std::memory_order_release);
      tier->vacant.push_back(static_cast<uint32_t>((record->base - tier->first) >> tier->shift));
    } else {
      unplace(*record);
    }
    retired.push_back({next_ticket, record, true});
  }

  void unplace(const Record& record) {
    const std::scoped_lock lock(placed_mutex);
    const auto found = placed.find(record.base);
    if (found != placed.end() && found->second == &record) placed.erase(found);
  }

  /// Keeps `allocate` out of the slots that these addresses are in.
  void skip_slots(Address start, uint64_t size) {
    for (Tier& tier : tiers) {
      if (start + size < tier.first || start >= tier.first + (uint64_t{tier.slots} << tier.shift)) continue;
      const uint64_t next = ((start + size - tier.first) >> tier.shift) + 1;
      tier.used = std::max(tier.used, static_cast<uint32_t>(std::min<uint64_t>(next, tier.slots)));
      has_strangers = true;
    }
  }

  void trim_quarantine() {
    if (quarantined <= kQuarantineRecords) return;
    std::deque<Record*>* oldest = &placed_quarantine;
    for (Tier& tier : tiers) {
      if (tier.quarantine.empty()) continue;
      if (oldest->empty() || tier.quarantine.front()->freed_at < oldest->front()->freed_at) oldest = &tier.quarantine;
    }
    forget_oldest(*oldest);
  }

  Tier& tier_with_room(Kind kind, uint64_t size) {
    std::array<size_t, kTierShapes.size()> order = {kWideTier, kWideTier + 1, kWideTier + 2, kNarrowestTier, kHugeTier};
    if (kind == Kind::kHeap) std::reverse(order.begin(), order.end() - 1);
    for (const size_t index : order) {
      const bool reserved_for_larger = index == kHugeTier && tiers[kWideTier].fits(size);
      if (!reserved_for_larger && tiers[index].fits(size) && tiers[index].has_room()) return tiers[index];
    }
    for (size_t index = tiers.size(); index-- > 0;) {
      if (!tiers[index].fits(size) || tiers[index].quarantine.empty()) continue;
      forget_oldest(tiers[index].quarantine);
      return tiers[index];
    }
    throw std::bad_alloc();
  }

  std::map<Address, Record*>::iterator first_placed_overlap(Address start) {
    auto found = placed.upper_bound(start);
    if (found != placed.begin() && std::prev(found)->second->contains(start, 1)) --found;
    return found;
  }

  bool overlaps_live(Address start, uint64_t size) {
    for (auto at = first_placed_overlap(start); at != placed.end() && at->first < start + size; ++at) {
      if (at->second->live) return true;
    }
    return false;
  }

  /// Freed records in the way lose their place, and stay in their queue.
  Record* place(std::unique_ptr<Record> record) {
    const std::scoped_lock lock(placed_mutex);
    placed.erase(first_placed_overlap(record->base),
                 placed.lower_bound(record->base + std::max<uint64_t>(record->size, 1)));
    const Address base = record->base;
    record->placed = true;
    return placed[base] = record.release();
  }

  Record* find_placed(Address at) {
    const std::shared_lock lock(placed_mutex);
    const auto after = placed.upper_bound(at);
    Record* before = after == placed.begin() ? nullptr : std::prev(after)->second;
    const bool precedes = after != placed.end() && after->first - at <= after->second->margin;
    if (before != nullptr && at - before->base < before->size + before->margin) {
      const uint64_t past = at - std::min(at, before->base + before->size);
      if (!precedes || past < kStrayBytes || past <= after->first - at) return before;
    }
    if (precedes) return after->second;
    const auto reservation = reservation_around(at);
    if (reservation == reservations.end()) return nullptr;
    return before != nullptr && before->base >= reservation->first ? before : nullptr;
  }

  std::map<Address, uint64_t>::iterator reservation_around(Address at) {
    auto found = reservations.upper_bound(at);
    if (found == reservations.begin()) return reservations.end();
    --found;
    return at - found->first < found->second ? found : reservations.end();
  }

  bool is_reserved(Address start, uint64_t size) {
    for (Address at = start; at - start < size;) {
      const auto found = reservation_around(at);
      if (found == reservations.end()) return false;
      at = found->first + found->second;
    }
    return true;
  }

  bool can_reserve(Address start, uint64_t size) {
    if (start < kFirstReservable || start >= kLastAddress || size > kLastAddress - start) return false;
    const auto next = reservations.lower_bound(start);
    return reservation_around(start) == reservations.end() &&
           (next == reservations.end() || next->first - start >= size);
  }

  void collect(Litter& litter) {
    while (!retired.empty() && (holds.empty() || holds.front() >= retired.front().ticket)) {
      Record* record = retired.front().record;
      if (retired.front().whole) {
        litter.push_back(std::shared_ptr<Record>(record));
      } else {
        record->storage = nullptr;
        litter.push_back(std::move(record->bytes));
        if (record->former_bytes) litter.push_back(std::move(record->former_bytes));
        record->shadowed = 1;
        if (record->definedness) litter.emplace_back(std::move(record->definedness));
        record->has_numbers = false;
        if (record->numbers) litter.emplace_back(std::move(record->numbers));
        if (record->writes) litter.emplace_back(std::move(record->writes));
        if (record->history) litter.emplace_back(std::move(record->history));
      }
      retired.pop_front();
    }
  }

  std::vector<Record*> live_records() const {
    std::vector<Record*> records;
    for (const Tier& tier : tiers) {
      for (uint32_t slot = 0; slot < tier.used; ++slot) {
        Record* record = tier.table.data<Record*>()[slot];
        if (record != nullptr && record->live) records.push_back(record);
      }
    }
    for (const auto& [base, record] : placed) {
      if (record->live) records.push_back(record);
    }
    return records;
  }
};

AddressSpace::AddressSpace() : state_(std::make_unique<State>()) {
  unsigned tebibyte = 0;
  for (size_t index = 0; index < kTierShapes.size(); ++index) {
    const auto [shift, tebibytes] = kTierShapes[index];
    Tier& tier = state_->tiers[index];
    tier.first = kFirstAddress + (Address{tebibyte} << kTebibyteShift);
    tier.shift = shift;
    tier.slots = tebibytes << (kTebibyteShift - shift);
    tier.table = ZeroPages(tier.slots * sizeof(void*));
    std::fill_n(state_->tier_at.begin() + tebibyte, tebibytes, &tier);
    tebibyte += tebibytes;
  }
}

AddressSpace::~AddressSpace() {
  for (Record* record : state_->live_records()) release(*record, {});
  for (Tier& tier : state_->tiers) {
    while (!tier.quarantine.empty()) state_->forget_oldest(tier.quarantine);
  }
  while (!state_->placed_quarantine.empty()) state_->forget_oldest(state_->placed_quarantine);
  Litter litter;
  state_->collect(litter);
}

Allocation& AddressSpace::allocate(Kind kind, uint64_t size, int device, Origin origin) {
  State& state = *state_;
  if (!state.tiers[kHugeTier].fits(size)) throw std::bad_alloc();
  const bool host_visible = kind == Kind::kManaged || kind == Kind::kPinned;
  const bool is_raw = kind == Kind::kDevice || kind == Kind::kHeap;
  std::shared_ptr<uint8_t> bytes = host_visible ? nullptr : is_raw ? unwritten_storage(size) : zeroed_storage(size);

  const std::scoped_lock lock(state.mutex);
  std::unique_ptr<Record> record = state.new_record(kind, size, device, std::move(origin));
  Tier& tier = state.tier_with_room(kind, size);
  record->base = tier.take(size);
  if (host_visible && state.views < kMostViews) bytes = shared_storage(record->base, std::max<uint64_t>(size, 1));
  if (bytes == nullptr) {
    // With no view of its own, the program shares the engine's, which has a margin on both sides.
    tier.vacant.push_back(static_cast<uint32_t>((record->base - tier.first) >> tier.shift));
    record->bytes = zeroed_storage(size + 3 * kStrayBytes);
    record->base = round_up(reinterpret_cast<Address>(record->bytes.get()) + kStrayBytes, 256);
    record->storage = reinterpret_cast<uint8_t*>(record->base);
    return *state.place(std::move(record));
  }
  record->has_view = host_visible;
  state.views += host_visible ? 1 : 0;
  record->storage = bytes.get();
  record->bytes = std::move(bytes);
  tier.entry(record->base).store(record.get(), std::memory_order_release);
  return *record.release();
}

Allocation& AddressSpace::alias(const Allocation& whole, Address at, uint64_t size, Origin origin) {
  const std::shared_ptr<uint8_t> part(static_cast<const Record&>(whole).bytes, whole.storage + (at - whole.base));
  auto& record = static_cast<Record&>(attach(part, size, whole.device, std::move(origin)));
  record.whole = whole.base;
  record.shared = whole.shared.load();
  return record;
}

Allocation& AddressSpace::whole_of(Allocation& allocation) const {
  const Address base = static_cast<const Record&>(allocation).whole;
  Allocation* whole = base != 0 ? find(base) : nullptr;
  return whole != nullptr && whole->live && whole->base == base ? *whole : allocation;
}

Allocation& AddressSpace::attach(std::shared_ptr<uint8_t> storage, uint64_t size, int device, Origin origin) {
  const std::scoped_lock lock(state_->mutex);
  std::unique_ptr<Record> record = state_->new_record(Kind::kDevice, size, device, std::move(origin));
  Tier& tier = state_->tier_with_room(Kind::kDevice, size);
  record->base = tier.take(size);
  record->storage = storage.get();
  record->bytes = std::move(storage);
  tier.entry(record->base).store(record.get(), std::memory_order_release);
  return *record.release();
}

void AddressSpace::move_storage(Allocation& allocation, std::shared_ptr<uint8_t> storage) {
  const std::scoped_lock lock(state_->mutex);
  auto& record = static_cast<Record&>(allocation);
  record.storage = storage.get();
  record.former_bytes = std::exchange(record.bytes, std::move(storage));
}

Allocation* AddressSpace::adopt(void* start, uint64_t size, int device, Origin origin) {
  const auto base = reinterpret_cast<Address>(start);
  const std::scoped_lock lock(state_->mutex);
  if (is_device_address(base) || state_->overlaps_live(base, size)) return nullptr;
  std::unique_ptr<Record> record = state_->new_record(Kind::kRegistered, size, device, std::move(origin));
  record->base = base;
  record->storage = static_cast<uint8_t*>(start);
  return state_->place(std::move(record));
}

Allocation& AddressSpace::place(const Placement& placement, std::shared_ptr<uint8_t> storage, Origin origin) {
  State& state = *state_;
  const Hold hold(*this);
  std::unique_lock lock(state.mutex);
  std::vector<Record*> in_the_way;
  const Address end = placement.base + std::max<uint64_t>(placement.size, 1);
  for (auto at = state.first_placed_overlap(placement.base); at != state.placed.end() && at->first < end; ++at) {
    if (at->second->live) in_the_way.push_back(at->second);
  }
  std::unique_ptr<Record> record =
      state.new_record(placement.kind, placement.size, placement.device, std::move(origin));
  record->base = placement.base;
  record->margin = placement.margin;
  record->readers = record->writers = kEveryDevice;
  record->storage = storage.get();
  record->bytes = std::move(storage);
  state.skip_slots(placement.base, placement.size);
  Allocation& placed = *state.place(std::move(record));
  lock.unlock();
  for (Record* old : in_the_way) release(*old, {});
  return placed;
}

void AddressSpace::forget(Allocation& allocation) {
  const Hold hold(*this);
  release(allocation, {});
  const std::scoped_lock lock(state_->mutex);
  state_->unplace(static_cast<Record&>(allocation));
}

Address AddressSpace::reserve(uint64_t size, uint64_t alignment, Address wanted) {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex, state.placed_mutex);
  const auto grant = [&](Address start) {
    return start % alignment == 0 && state.can_reserve(start, size) && state.reservations.emplace(start, size).second;
  };
  if (grant(wanted)) return wanted;
  if (const Address start = round_up(kFirstReservable + kReservationGap, alignment); grant(start)) return start;
  for (const auto& [other, other_size] : state.reservations) {
    if (const Address start = round_up(other + other_size + kReservationGap, alignment); grant(start)) return start;
  }
  throw std::bad_alloc();
}

bool AddressSpace::unreserve(Address start, uint64_t size) {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex, state.placed_mutex);
  const auto found = state.reservations.find(start);
  if (found == state.reservations.end() || found->second != size || state.overlaps_live(start, size)) return false;
  state.reservations.erase(found);
  return true;
}

Allocation* AddressSpace::map(Address start, uint64_t size, std::shared_ptr<uint8_t> storage, int device,
                              Origin origin) {
  const std::scoped_lock lock(state_->mutex);
  if (size == 0 || !state_->is_reserved(start, size) || state_->overlaps_live(start, size)) return nullptr;
  std::unique_ptr<Record> record = state_->new_record(Kind::kDevice, size, device, std::move(origin));
  record->base = start;
  record->readers = record->writers = 0;
  record->storage = storage.get();
  record->bytes = std::move(storage);
  return state_->place(std::move(record));
}

bool AddressSpace::is_device_address(Address at) { return kFirstAddress <= at && at < kLastAddress; }

void AddressSpace::release(Allocation& allocation, Origin origin) {
  State& state = *state_;
  auto& record = static_cast<Record&>(allocation);
  Litter litter;
  const std::scoped_lock lock(state.mutex);
  if (!record.live) return;
  record.freed = std::move(origin);
  record.freed_at = ++state.frees;
  record.live = false;
  if (record.has_view) {
    close_view(record.base, std::max<uint64_t>(record.size, 1));
    --state.views;
  }
  Tier* tier = state.tier_of(record);
  (tier != nullptr ? tier->quarantine : state.placed_quarantine).push_back(&record);
  ++state.quarantined;
  state.retired.push_back({state.next_ticket, &record, false});
  state.trim_quarantine();
  state.collect(litter);
}

Allocation* AddressSpace::find(Address at) const {
  if (const Tier* tier = state_->tier_of(at)) {
    Record* record = tier->entry(at).load(std::memory_order_acquire);
    if (record != nullptr || !state_->has_strangers.load(std::memory_order_relaxed)) return record;
  }
  return state_->find_placed(at);
}

void AddressSpace::for_each_live(const std::function<void(Allocation&)>& visit) const {
  const Hold hold(const_cast<AddressSpace&>(*this));
  std::unique_lock lock(state_->mutex);
  std::vector<Record*> records = state_->live_records();
  lock.unlock();
  std::ranges::sort(records, {}, &Record::id);
  for (Record* record : records) {
    if (record->live) visit(*record);
  }
}

AddressSpace::Hold::Hold(AddressSpace& space) : space_(space) {
  State& state = *space_.state_;
  const std::scoped_lock lock(state.mutex);
  ticket_ = state.next_ticket++;
  state.holds.push_back(ticket_);
}

AddressSpace::Hold::~Hold() {
  State& state = *space_.state_;
  Litter litter;
  const std::scoped_lock lock(state.mutex);
  state.holds.erase(std::ranges::lower_bound(state.holds, ticket_));
  state.collect(litter);
}

}  // namespace wg::memory

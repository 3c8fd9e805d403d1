#include "check/memory/pools.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "support/error.h"
#include "support/printable.h"

namespace wg::check {
namespace {

memory::Origin origin_of(const HostCall& call) { return {std::string(call.name), call.stack}; }

std::string noun_with_size(std::string_view noun, const std::string& name, Pools::Bytes bytes) {
  const std::string size = counted(bytes.end - bytes.first, "byte");
  return name.empty() ? fmt::format("a {} of {}", noun, size) : fmt::format("the {} `{}` of {}", noun, name, size);
}

}  // namespace

Pools::Heap& Pools::heap_named(uint64_t id) {
  const auto found = heaps_.find(id);
  if (found == heaps_.end()) throw InputError("no such pool is registered");
  ++version_;
  return found->second;
}

std::pair<Pools::Heap&, Pools::Region&> Pools::region_named(uint64_t id) {
  const auto found = places_.find(id);
  if (found == places_.end()) throw InputError("no such region is registered, or it has been freed already");
  Heap& heap = heap_named(found->second.first);
  return {heap, heap.regions.at(found->second.second)};
}

const std::pair<const uint64_t, Pools::Heap>& Pools::innermost(memory::Address at, uint64_t allocation) const {
  // A heap is registered after those around it. One whose allocation has gone is nobody's concern.
  return *std::find_if(heaps_.rbegin(), std::prev(heaps_.rend()), [&](const auto& entry) {
    const Heap& heap = entry.second;
    return heap.bytes.holds(at) && (heap.allocation == 0 || allocation == 0 || heap.allocation == allocation);
  });
}

const Pools::Region* Pools::region_before(const Heap& heap, memory::Address at) {
  const auto after = heap.regions.upper_bound(at);
  return after != heap.regions.begin() ? &std::prev(after)->second : nullptr;
}

void Pools::forget_overlaps(Heap& heap, Bytes bytes) {
  const Region* before = region_before(heap, bytes.first);
  auto at = heap.regions.lower_bound(before != nullptr && before->bytes.end > bytes.first ? before->bytes.first
                                                                                          : bytes.first);
  while (at != heap.regions.end() && at->first < std::max(bytes.end, bytes.first + 1)) {
    places_.erase(at->second.id);
    at = heap.regions.erase(at);
  }
}

uint64_t Pools::add_heap(Bytes bytes, uint64_t allocation, bool closed, std::string name, const HostCall& call) {
  const std::lock_guard lock(mutex_);
  ++version_;
  heaps_[next_id_] = {bytes, allocation, closed, std::move(name), origin_of(call)};
  return next_id_++;
}

std::vector<Pools::Bytes> Pools::clear_heap(uint64_t id, bool remove, const HostCall& call) {
  const std::lock_guard lock(mutex_);
  Heap& heap = heap_named(id);
  std::vector<Bytes> released;
  for (auto& [first, region] : heap.regions) {
    if (!std::exchange(region.live, false)) continue;
    region.freed = origin_of(call);
    places_.erase(region.id);
    if (heap.closed && !remove) released.push_back(region.bytes);
  }
  if (remove && id != 0) heaps_.erase(id);
  return released;
}

Pools::Bytes Pools::remove_region(uint64_t id, const HostCall& call) {
  const std::lock_guard lock(mutex_);
  const auto [heap, region] = region_named(id);
  region.live = false;
  region.freed = origin_of(call);
  places_.erase(id);
  for (auto& [number, set] : permissions_) set.regions.erase(id);
  return heap.closed ? region.bytes : Bytes();
}

Pools::Bytes Pools::resize_region(uint64_t id, uint64_t size) {
  const std::lock_guard lock(mutex_);
  const auto [heap, region] = region_named(id);
  if (size > heap.bytes.end - region.bytes.first) throw InputError("the region would run over the end of its pool");
  const memory::Address end = region.bytes.first + size, old_end = region.bytes.end;
  if (end > old_end) forget_overlaps(heap, {std::max(old_end, region.bytes.first + 1), end});
  region.bytes.end = end;
  return heap.closed && end < old_end ? Bytes{end, old_end} : Bytes();
}

uint64_t Pools::heap_at(memory::Address at) const {
  const std::shared_lock lock(mutex_);
  return innermost(at, 0).first;
}

uint64_t Pools::add_region(uint64_t heap_id, Bytes bytes, const HostCall& call) {
  const std::lock_guard lock(mutex_);
  Heap& heap = heap_named(heap_id);
  if (bytes.first < heap.bytes.first || bytes.end > heap.bytes.end || bytes.end < bytes.first)
    throw InputError(fmt::format("the region does not lie inside {}", noun_with_size("pool", heap.name, heap.bytes)));
  forget_overlaps(heap, bytes);
  heap.regions[bytes.first] = {.id = next_id_, .bytes = bytes, .made = origin_of(call)};
  places_[next_id_] = {heap_id, bytes.first};
  return next_id_++;
}

uint64_t Pools::region_at(memory::Address first) const {
  const std::shared_lock lock(mutex_);
  for (auto heap = heaps_.rbegin(); heap != heaps_.rend(); ++heap) {
    const auto found = heap->second.regions.find(first);
    if (found != heap->second.regions.end() && found->second.live) return found->second.id;
  }
  throw InputError("no region starts at this address, or it has been freed already");
}

void Pools::name_region(uint64_t region, std::string name) {
  const std::lock_guard lock(mutex_);
  region_named(region).second.name = std::move(name);
}

uint64_t Pools::add_permissions(Permissions::Rights inherited) {
  const std::lock_guard lock(mutex_);
  permissions_[next_id_].inherited = inherited;
  return next_id_++;
}

void Pools::remove_permissions(uint64_t set) {
  const std::lock_guard lock(mutex_);
  if (set < kFirstId || permissions_.erase(set) == 0) throw InputError("no such set of permissions has been created");
}

void Pools::with_permissions(uint64_t set, FunctionRef<void(Permissions&)> use) {
  const std::lock_guard lock(mutex_);
  if (set >= kFirstId && !permissions_.contains(set)) throw InputError("no such set of permissions has been created");
  ++version_;
  use(permissions_[set]);
}

Permissions::Rights Pools::rights_in(const Region* region, const Access& access) const {
  const auto of_region = [&](const Permissions& set) -> std::optional<Permissions::Rights> {
    const auto found = region != nullptr ? set.regions.find(region->id) : set.regions.end();
    return found != set.regions.end() ? std::optional(found->second) : std::nullopt;
  };
  const auto of_peer = [&](const Permissions& set) -> std::optional<Permissions::Rights> {
    if (access.allocation.device == access.device || access.allocation.host_visible()) return std::nullopt;
    auto found = set.peers.find(access.allocation.device);
    if (found == set.peers.end()) found = set.peers.find(Permissions::kEveryPeer);
    return found != set.peers.end() ? std::optional(found->second) : std::nullopt;
  };
  // The narrower scope wins, and a region's own rights win over those for its device.
  std::optional<Permissions::Rights> own, peer;
  for (const uint64_t id : {of_device(access.device), kOfProcess}) {
    const auto set = permissions_.find(id);
    if (set != permissions_.end() && !own) own = of_region(set->second);
    if (set != permissions_.end() && !peer) peer = of_peer(set->second);
  }
  const Permissions::Rights general = own.value_or(peer.value_or(Permissions::kAll));
  if (access.bound == nullptr) return general;
  return of_region(*access.bound).value_or(of_peer(*access.bound).value_or(general & access.bound->inherited));
}

report::Finding Pools::describe(const Region& region, memory::Address at) {
  const std::string name = noun_with_size("region", region.name, region.bytes);
  report::Finding finding{.kind = report::Kind::kOutOfBounds};
  if (region.bytes.holds(at)) {
    finding.message = fmt::format("at byte {} of {}", at - region.bytes.first, name);
  } else if (at < region.bytes.first) {
    finding.message = fmt::format("{} before the start of {}", counted(region.bytes.first - at, "byte"), name);
  } else {
    const uint64_t past = at - region.bytes.end;
    finding.message = fmt::format("{} past the end of {}", past == 0 ? "just" : counted(past, "byte"), name);
  }
  finding.sites.push_back({"allocation", "the region is handed out here", region.made.stack()});
  if (!region.live) finding.sites.push_back({"free", "it is taken back here", region.freed.stack()});
  return finding;
}

Pools::Verdict Pools::judge_byte(const Access& access, memory::Address at) const {
  const Heap& heap = innermost(at, access.allocation.id).second;
  const Region* before = region_before(heap, at);
  const Region* region = before != nullptr && before->live && before->bytes.holds(at) ? before : nullptr;
  if (region == nullptr && heap.closed) {
    if (before != nullptr && before->bytes.holds(at)) {
      report::Finding finding = describe(*before, at);
      finding.kind = report::Kind::kUseAfterFree;
      finding.message += ", which has gone back to its pool";
      return {.fault = std::move(finding)};
    }
    if (before != nullptr && before->live) return {.fault = describe(*before, at)};
    return {.fault =
                report::Finding{.kind = report::Kind::kOutOfBounds,
                                .message = fmt::format("at byte {} of {}, which is in no region", at - heap.bytes.first,
                                                       noun_with_size("pool", heap.name, heap.bytes)),
                                .sites = {{"allocation", "the pool is registered here", heap.made.stack()}}}};
  }
  if ((rights_in(region, access) >> static_cast<unsigned>(access.use) & 1) == 0) {
    constexpr std::array kVerbs{"read", "write", "update atomically"};
    report::Finding finding = region != nullptr ? describe(*region, at)
                                                : report::Finding{.kind = report::Kind::kOutOfBounds,
                                                                  .message = "of memory that is in no region"};
    finding.message += fmt::format(", which it has no permission to {}", kVerbs[static_cast<size_t>(access.use)]);
    return {.fault = std::move(finding)};
  }
  Bytes allowed = region != nullptr ? region->bytes : heap.bytes;
  if (region == nullptr) {
    const auto after = heap.regions.upper_bound(at);
    if (before != nullptr) allowed.first = std::min(before->bytes.end, at);
    if (after != heap.regions.end()) allowed.end = after->first;
  }
  for (const auto& [id, inner] : heaps_) {
    if (inner.bytes.first > at) allowed.end = std::min(allowed.end, inner.bytes.first);
    if (inner.bytes.end <= at) allowed.first = std::max(allowed.first, inner.bytes.end);
  }
  return {allowed};
}

Pools::Verdict Pools::judge(const Access& access, bool in_one_region) const {
  const std::shared_lock lock(mutex_);
  // A pool may clear or move all of itself at once.
  const Heap& heap = innermost(access.bytes.first, access.allocation.id).second;
  if (!in_one_region && access.bytes.first == heap.bytes.first && access.bytes.end >= heap.bytes.end)
    return {access.bytes};
  Verdict verdict = judge_byte(access, access.bytes.first);
  const Region* region = region_before(heap, access.bytes.first);
  if (!verdict.fault && in_one_region && heap.closed && access.bytes.end > region->bytes.end)
    return {.fault = describe(*region, region->bytes.end)};
  for (Bytes reached = verdict.allowed; !verdict.fault && reached.end < access.bytes.end;) {
    Verdict next = judge_byte(access, reached.end);
    if (next.fault) return next;
    reached = next.allowed;
  }
  return verdict;
}

std::optional<Pools::Bytes> Pools::own_region(const memory::Allocation& allocation, memory::Address pointer) const {
  const std::shared_lock lock(mutex_);
  const Heap& heap = innermost(pointer, allocation.id).second;
  const Region* region = region_before(heap, pointer);
  const bool inside = heap.closed && region != nullptr && region->live && region->bytes.holds(pointer);
  return inside ? std::optional(region->bytes) : std::nullopt;
}

report::Finding Pools::describe_stray(memory::Address first, memory::Address at) const {
  const std::shared_lock lock(mutex_);
  const Region* region = region_before(innermost(first, 0).second, first);
  return region != nullptr ? describe(*region, at) : report::Finding{.message = "outside its region"};
}

}  // namespace wg::check

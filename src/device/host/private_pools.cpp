#include "device/host/private_pools.h"

#include <algorithm>

#include "check/kernel_checks.h"
#include "device/memory/kernel_checks.h"
#include "device/model/capture.h"
#include "device/model/run.h"

namespace wg::device {
namespace {

using check::Footprint;

binary::HostStack own_stack(const check::Command& command) {
  return command.node_stack ? command.node_stack : command.stack;
}

void report_concurrent_replays(const check::Command& earlier, const check::Command& later) {
  run_sink().finding(
      {.kind = report::Kind::kStreamRace,
       .message = "two graphs that share a memory pool are replayed with nothing to order them",
       .sites = {{"launch", "(2) this replay writes a tensor of the pool", later.stack.frames()},
                 {"launch", "(1) this one writes another tensor in the same bytes", earlier.stack.frames()}},
       .why = "the graphs of one pool take turns with its memory, and on a GPU these two may run at the same time.",
       .help = "replay them on one stream, or give each a pool of its own"});
}

}  // namespace

PrivatePools& private_pools() {
  static auto* const pools = new PrivatePools;
  return *pools;
}

PrivatePools::Tenant* PrivatePools::find(uint64_t allocation_id) {
  const auto found = tenants_.find(allocation_id);
  return found != tenants_.end() ? &found->second : nullptr;
}

void PrivatePools::add(memory::Allocation& allocation, Address block) {
  tenants_.emplace(allocation.id, Tenant{&allocation, by_block_.emplace(block, allocation.id), captures_begun,
                                         !open_captures().empty()});
}

void PrivatePools::keep(const memory::Allocation& allocation) {
  if (Tenant* tenant = find(allocation.id)) tenant->kept = true;
}

void PrivatePools::set_apart(const memory::Allocation& allocation) {
  if (Tenant* tenant = find(allocation.id)) tenant->apart = true;
}

bool PrivatePools::outlives_free(const memory::Allocation& allocation) {
  const Tenant* tenant = find(allocation.id);
  return tenant != nullptr && (tenant->kept || tenant->captures_before != captures_begun);
}

std::vector<memory::Allocation*> PrivatePools::tenants_in(Address first, uint64_t bytes) const {
  std::vector<memory::Allocation*> found;
  for (auto at = by_block_.lower_bound(first); at != by_block_.end() && at->first < first + bytes; ++at)
    found.push_back(tenants_.at(at->second).allocation);
  return found;
}

void PrivatePools::freed(const check::CommandPtr& /*command*/, const memory::Allocation& allocation) {
  if (const auto tenant = tenants_.extract(allocation.id)) by_block_.erase(tenant.mapped().place);
  if (tenants_.empty()) runs_.clear();
}

void PrivatePools::kernel_ran(const check::CommandPtr& command, Footprint* footprint, bool /*stalled*/) {
  if (footprint == nullptr || tenants_.empty()) return;
  for (const Footprint::Touch& touch : footprint->touches) {
    const Tenant* tenant = touch.use != check::Use::kRead ? find(touch.allocation_id) : nullptr;
    if (tenant == nullptr) continue;
    touch.for_each_run([&](uint64_t first, uint64_t end) { write(*tenant, command, touch.page + first, end - first); });
  }
}

void PrivatePools::touched(const check::CommandPtr& command, const Touched& what) {
  for (const check::MemorySpan& span : what.spans) {
    const Tenant* tenant = span.use != check::Use::kRead ? find(span.allocation_id) : nullptr;
    for (uint64_t row = 0; tenant != nullptr && row < span.rows; ++row)
      write(*tenant, command, span.first + row * span.pitch, span.width);
  }
}

void PrivatePools::split_at(Address at) {
  auto run = runs_.lower_bound(at);
  if (run == runs_.begin()) return;
  --run;
  if (run->second.end <= at) return;
  runs_.emplace(at, run->second);
  run->second.end = at;
}

void PrivatePools::write(const Tenant& tenant, const check::CommandPtr& command, Address at, uint64_t bytes) {
  if (tenant.apart) return;
  const uint64_t id = tenant.allocation->id;
  const Address first = tenant.block() + (at - tenant.allocation->base), end = first + bytes;
  split_at(first);
  split_at(end);
  auto run = runs_.lower_bound(first);
  for (; run != runs_.end() && run->first < end; run = runs_.erase(run)) {
    if (run->second.tenant != id) evict(run->first, run->second, tenant, *command);
  }
  Run* before = run != runs_.begin() ? &std::prev(run)->second : nullptr;
  if (before != nullptr && before->end == first && before->tenant == id && before->command == command) {
    before->end = end;
  } else {
    runs_.emplace_hint(run, first, Run{end, id, command});
  }
}

void PrivatePools::evict(Address first, const Run& run, const Tenant& by, const check::Command& command) {
  const Tenant* old = find(run.tenant);
  if (old == nullptr || old->apart) return;
  const check::Command& earlier = *run.command;
  const bool two_replays =
      earlier.graph_launch != 0 && command.graph_launch != 0 && earlier.graph_launch != command.graph_launch;
  if (two_replays && !command.clock.covers(earlier.stamp)) return report_concurrent_replays(earlier, command);
  kernel_checks().lost({old->allocation, first - old->block(), run.end - first},
                       {.written = own_stack(command),
                        .replayed = command.node_stack ? command.stack : binary::HostStack(),
                        .other_made = by.allocation->made.host});
}

}  // namespace wg::device

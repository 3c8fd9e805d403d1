#include "device/queue/exports.h"

#include <exception>
#include <map>
#include <memory>
#include <utility>

#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/shared_region.h"
#include "device/model/devices.h"
#include "device/queue/executor.h"
#include "memory/storage.h"
#include "support/function_ref.h"

namespace wg::device {
namespace {

class InterludeTask final : public Task {
 public:
  InterludeTask(FunctionRef<void()> action, std::exception_ptr& failure)
      : Task(Affinity::kAnyThread), action_(action), failure_(failure) {}

  void finish() override {
    try {
      action_();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  }

 private:
  FunctionRef<void()> action_;
  std::exception_ptr& failure_;
};

/// Runs `action` with the lock, while no task is in a slice. It orders the host after nothing.
void between_slices(FunctionRef<void()> action) {
  std::exception_ptr failure;
  auto task = std::make_unique<InterludeTask>(action, failure);
  const auto command = task->command = std::make_shared<check::Command>();
  command->clock = executor().host_clock();
  executor().enqueue(std::move(task));
  executor().wait_for(command->clock);
  executor().learn(command->clock);
  if (failure) std::rethrow_exception(failure);
}

/// By the allocation's id.
std::map<uint64_t, std::shared_ptr<SharedRegion>>& exported_regions() {
  static auto* const regions = new std::map<uint64_t, std::shared_ptr<SharedRegion>>;
  return *regions;
}

void move_to_region(memory::Allocation& allocation) {
  if (!allocation.live || allocation.shared) return;  // another thread has been quicker
  auto region = SharedRegion::create({.device = allocation.device, .bytes = allocation.size});
  region->fill_from(allocation.storage);
  if (memory::has_own_pages(allocation.size)) {
    region->replace_pages(allocation.storage);
  } else {
    address_space().move_storage(allocation, region->storage());
    mark_shared(allocation);
  }
  exported_regions()[allocation.id] = std::move(region);
}

MemoryHandle handle_for(memory::Allocation& allocation) {
  memory::Allocation& whole = address_space().whole_of(allocation);
  const auto first = static_cast<uint64_t>(allocation.storage - whole.storage);
  if (!whole.shared) between_slices([&] { move_to_region(whole); });
  const auto found = exported_regions().find(whole.id);
  require(found != exported_regions().end(), "the memory has been freed");
  return {.region = found->second->piece(), .first = first, .bytes = allocation.size};
}

}  // namespace

bool is_exportable(memory::Allocation& allocation) {
  memory::Allocation& whole = address_space().whole_of(allocation);
  const Details& details = details_of(whole);
  return whole.kind == memory::Kind::kDevice && whole.exporter == 0 && details.context && !details.pool;
}

MemoryHandle export_allocation(Call& call, Address at) {
  call.context();
  memory::Allocation* allocation = allocation_at(call, at);
  if (allocation == nullptr || !is_exportable(*allocation)) {
    throw Error(Status::kInvalidValue, "the pointer is not to live memory that this process has from `cudaMalloc`");
  }
  return handle_for(*allocation);
}

MemoryHandle export_from_pool(Call& call, Address at) {
  memory::Allocation* allocation = allocation_at(call, at);
  const std::shared_ptr<MemoryPool> pool = allocation != nullptr ? details_of(*allocation).pool : nullptr;
  if (!pool || pool->sharing != MemoryPool::Sharing::kExportable || !pool->region)
    throw Error(Status::kInvalidValue, "the pointer is not to live memory from a pool that this process has exported");
  MemoryHandle handle = handle_for(*allocation);
  handle.pool = pool->region->piece();
  return handle;
}

int export_physical(PhysicalMemory& memory) {
  const std::shared_ptr<PhysicalMemory> kept = share(memory);
  const auto move = [&] {
    if (memory.region) return;  // another thread has been quicker
    auto region =
        SharedRegion::create({SharedRegion::Kind::kPhysical, memory.device.ordinal, memory.bytes, memory.properties});
    region->fill_from(memory.storage.get());
    region->replace_pages(memory.storage.get());
    memory.region = std::move(region);
  };
  if (!memory.region) between_slices(move);
  return memory.region->new_descriptor();
}

int export_pool(MemoryPool& pool) {
  require(pool.sharing == MemoryPool::Sharing::kExportable, "the pool was not created with that type of handle");
  if (!pool.region) pool.region = SharedRegion::create({.kind = SharedRegion::Kind::kPool, .device = pool.device});
  return pool.region->new_descriptor();
}

void end_export(const memory::Allocation& allocation, const memory::Origin& free) {
  if (const auto found = exported_regions().extract(allocation.id)) found.mapped()->mark_freed(free);
}

}  // namespace wg::device

#include "device/queue/frees.h"

#include <memory>
#include <utility>
#include <vector>

#include "device/memory/allocations.h"
#include "device/memory/deallocation.h"
#include "device/memory/details.h"
#include "device/memory/imports.h"
#include "device/memory/virtual_memory.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "device/model/work.h"
#include "device/queue/executor.h"
#include "device/queue/waits.h"

namespace wg::device {
namespace {

using memory::Allocation;

/// Frees as the synchronous calls do: after all work that could use the memory has ended.
void wait_and_free(Call& call, Address at, Freer freer) {
  Context& context = call.context();
  forbid_during_captures(call);
  if (at == 0) return;
  Allocation& allocation = freeable(call, at, freer);
  if (!details_of(allocation).pool) {
    check::StreamClock users = context.all_work;
    for (const auto& other : all_contexts()) {
      const bool peer = (other->peers >> allocation.device & 1) != 0;
      if (allocation.host_visible() || other->device.ordinal == allocation.device || peer) users.join(other->all_work);
    }
    synchronize(call, std::move(users), context);
  } else {
    // This does not wait on a GPU either. Letting the work run first only keeps the race from spoiling its results.
    executor().wait_until_quiet();
  }
  release(call, freeable(call, at, freer));  // another thread may have freed it meanwhile
}

void free_texels(Call& call, TexelStore& store) {
  const std::shared_ptr<TexelStore> kept = share(store);
  forbid_during_captures(call);
  synchronize(call, store.context->all_work, *store.context);
  if (memory::Allocation* allocation = allocation_at(call, store.base)) release(call, *allocation);
  call.handles.remove(store);
}

}  // namespace

void release(Call& call, Allocation& allocation, const check::StreamClock& after) {
  Details& details = details_of(allocation);
  if (!allocation.live || details.free) return;
  auto command = std::make_shared<check::Command>();
  command->kind = check::Command::Kind::kFree;
  command->call = call.name();
  command->stack = call.stack();
  executor().stamp_host_action(*command);
  command->clock.join(after);
  details.free = std::move(command);
  refund(allocation);
  end_life(allocation);
  executor().review();
}

void free_device(Call& call, Address at) { wait_and_free(call, at, Freer::kDevice); }

void free_host(Call& call, Address at) { wait_and_free(call, at, Freer::kHost); }

void unregister_host(Call& call, Address at) {
  require(at != 0, "the pointer is null");
  wait_and_free(call, at, Freer::kRegistry);
}

void close_import(Call& call, Address at) {
  Context& context = call.context();
  if (drop_import(call, at) == nullptr) return;
  forbid_during_captures(call);
  synchronize(call, context.all_work, context);
  // Its owner may have ended it meanwhile.
  if (Allocation* allocation = drop_import(call, at)) release(call, *allocation);
}

void destroy(Call& call, Array& array) {
  if (!array.is_level) free_texels(call, array);  // a level lasts as long as its mipmapped array
}

void destroy(Call& call, MipmappedArray& array) {
  const std::vector<std::shared_ptr<Array>> levels = array.levels;
  free_texels(call, array);
  for (const auto& level : levels) call.handles.remove(*level);
}

void unmap(Call& call, Address at, uint64_t bytes) {
  if (mappings_in(call, at, bytes, true).empty()) return;
  check::StreamClock users;
  for (const auto& context : all_contexts()) users.join(context->all_work);
  executor().wait_for(users);
  executor().learn(users);
  for (Allocation* allocation : mappings_in(call, at, bytes, true)) {
    release(call, *allocation);
    detach_mapping(call, *allocation);
  }
}

}  // namespace wg::device

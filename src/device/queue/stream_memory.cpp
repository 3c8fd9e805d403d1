#include "device/queue/stream_memory.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "device/memory/allocations.h"
#include "device/memory/deallocation.h"
#include "device/memory/details.h"
#include "device/memory/graph_memory.h"
#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/listener.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"
#include "device/queue/watchdogs.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

using CommandKind = check::Command::Kind;

class FreeTask final : public Task {
 public:
  explicit FreeTask(Allocation& allocation) : Task(Affinity::kAnyThread), allocation_(allocation) {}

  bool start() override { return true; }
  void finish() override { end_life(allocation_); }

 private:
  Allocation& allocation_;  // nothing else frees it once Details::free is set
};

void enqueue_free(Submission& submission, Allocation& allocation) {
  auto task = std::make_unique<FreeTask>(allocation);
  details_of(allocation).free = task->command = std::make_shared<check::Command>();
  refund(allocation);
  enqueue_task(submission, CommandKind::kFree, std::move(task));
}

}  // namespace

void enqueue_allocation(Submission& submission, Allocation& allocation, const std::shared_ptr<MemoryPool>& pool) {
  Details& details = details_of(allocation);
  details.pool = pool;
  details.counted = !pool->on_host;
  details.may_leak = true;
  pool->take(allocation.size);
  details.allocation =
      enqueue_task(submission, CommandKind::kAllocate, std::make_unique<Task>(Task::Affinity::kAnyThread));
  // A framework's usual pool hands memory out at once, so another stream may use it without waiting.
  if (!allocation.made.host.framework().pools_memory)
    notify(&Listener::allocated_in_stream, details.allocation, allocation);
}

Address allocate_async(Call& call, Stream& stream, uint64_t bytes, MemoryPool* pool) {
  if (pool == nullptr) pool = pools_of(stream.context.device).current_pool.get();
  pool->require_own();
  if (bytes == 0) return 0;
  if (stream.capture) {
    const auto memory = std::make_shared<GraphMemory>(pool->device, bytes);
    memory->accessors = pool->writers;
    stream.capture->add(call, stream, AllocateWork{memory});
    return memory->base;
  }
  forbid_during_captures(call);
  require(pool->most_bytes == 0 || bytes <= pool->most_bytes - pool->used, "the pool would exceed its largest size",
          Status::kOutOfMemory);
  Submission submission = next_submission(call, stream);
  Allocation& allocation =
      charge_and_allocate(call, device_at(pool->device), pool->on_host ? Kind::kPinned : Kind::kDevice, bytes);
  allocation.readers = pool->readers;
  allocation.writers = pool->writers;
  enqueue_allocation(submission, allocation, share(*pool));
  advance(stream, submission.clock);
  return allocation.base;
}

void free_async(Call& call, Stream& stream, Address at) {
  if (at == 0) return;
  if (stream.capture) return stream.capture->add(call, stream, FreeWork{at});
  forbid_during_captures(call);
  Allocation& allocation = freeable_in_stream(call, at);
  Submission submission = next_submission(call, stream);
  // A framework may keep a graph's arrays in a pool of the graph's own, where nothing else can get them.
  const bool is_graphs = details_of(allocation).pool == pools_of(device_at(allocation.device)).graph_pool;
  if (is_graphs && call.stack().framework().pools_graph_memory) submission.clock.join(stream.context.all_work);
  enqueue_free(submission, allocation);
  advance(stream, submission.clock);
}

Stream* find_stream(Call& call, const Context& context, const void* handle) {
  constexpr uintptr_t kLegacy = 1;
  if (reinterpret_cast<uintptr_t>(handle) <= kLegacy) return context.legacy_stream.get();
  return call.handles.find<Stream>(handle);
}

void free_after_streams(Call& call, Allocation& allocation, std::span<Stream* const> users) {
  const bool are_known = !users.empty() && std::ranges::count(users, nullptr) == 0;
  Stream& own = are_known ? *users.front() : *details_of(allocation).context->legacy_stream;
  Submission submission{call, own, next_place(own)};
  if (are_known && users.size() == 1 && submission.clock.covers(seen_by_watchdogs())) {
    enqueue_free(submission, allocation);
    return advance(own, submission.clock);
  }
  // Frees with the same users follow each other, so that each does not start a new chain of the clocks.
  static auto* const latest_frees = new std::map<std::vector<uint64_t>, check::StreamClock>;
  std::vector<uint64_t> ids;
  for (const Stream* user : are_known ? users : users.first(0)) {
    ids.push_back(user->label->id);
    submission.clock.join(next_place(*user));
  }
  check::StreamClock& latest = (*latest_frees)[ids];
  submission.clock.join(are_known ? latest : executor().enqueued());
  submission.clock.join(seen_by_watchdogs());
  enqueue_free(submission, allocation);
  latest = submission.clock;
}

void enqueue(Submission& submission, const AllocateWork& work) {
  GraphMemory& memory = *work.memory;
  std::shared_ptr<uint8_t> storage = memory::unwritten_storage(memory.bytes);
  Device& device = device_at(memory.device);
  charge(device, memory.bytes);
  Allocation& allocation = deref(address_space().map(memory.base, memory.bytes, std::move(storage), memory.device,
                                                     {.call = submission.call.name(), .host = submission.node_stack}));
  allocation.readers = allocation.writers = memory.accessors;
  details_of(allocation).owner = Details::Owner::kProgram;
  memory.self = work.memory;
  enqueue_allocation(submission, allocation, pools_of(device).graph_pool);
}

void enqueue(Submission& submission, const FreeWork& work) {
  enqueue_free(submission, freeable(submission.call, work.at, Freer::kDevice));
}

}  // namespace wg::device

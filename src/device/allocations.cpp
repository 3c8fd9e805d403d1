#include "device/allocations.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "check/stream/stream_check.h"
#include "device/context.h"
#include "device/graph.h"
#include "device/host_watch.h"
#include "device/platform.h"
#include "device/registered_sources.h"
#include "device/tasks.h"
#include "memory/description.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;
using OperationKind = check::Operation::Kind;

constexpr unsigned kRegisterReadOnly = 8;

/// Who is asked to free a pointer.
enum class Freer : uint8_t { kDevice, kHost, kRegistry };

std::optional<Freer> freer_of(Allocation& allocation) {
  if (!allocation.details || details_of(allocation).owner != Details::Owner::kProgram || !allocation.name.empty())
    return {};
  if (allocation.kind == Kind::kDevice || allocation.kind == Kind::kManaged || details_of(allocation).pool)
    return Freer::kDevice;
  if (allocation.kind == Kind::kPinned) return Freer::kHost;
  if (allocation.kind == Kind::kRegistered) return Freer::kRegistry;
  return {};
}

std::string right_call(const Call& call, Allocation& allocation) {
  if (allocation.kind == Kind::kHeap) return "memory from `malloc` in a kernel is freed by `free` in a kernel";
  if (!allocation.name.empty()) return "a variable is never freed";
  const std::optional<Freer> freer = freer_of(allocation);
  if (!freer) return {};
  constexpr std::array kRuntime = {"cudaFree", "cudaFreeHost", "cudaHostUnregister"};
  constexpr std::array kDriver = {"cuMemFree", "cuMemFreeHost", "cuMemHostUnregister"};
  return fmt::format("call `{}` instead",
                     (call.api() == Api::kRuntime ? kRuntime : kDriver)[static_cast<size_t>(*freer)]);
}

[[noreturn]] void refuse_free(Call& call, Status status, const std::string& fault, const Allocation* allocation,
                              std::string help = {}) {
  if (!call.platform.options.checks.memory) throw Error(status, "it was given " + fault, std::move(help));
  report::Finding finding{.kind = report::Kind::kInvalidFree,
                          .message = fmt::format("`{}` is given {}", call.name(), fault),
                          .sites = {{.role = "free", .label = "this call fails", .stack = call.stack().frames()}},
                          .help = std::move(help)};
  if (allocation != nullptr) {
    memory::add_life_story(finding.sites, *allocation);
    const auto* details = static_cast<const Details*>(allocation->details.get());
    if (allocation->live && details != nullptr && details->free) {
      finding.sites.push_back({.role = "free",
                               .label = fmt::format("freed by `{}`", details->free->call),
                               .stack = details->free->stack.frames()});
    }
  }
  call.platform.sink.finding(std::move(finding));
  throw Error::quiet(status);
}

/// The allocation that starts at `at`, if `freer` may free it.
Allocation& freeable(Call& call, Address at, Freer freer) {
  call.hold_memory();
  Allocation* allocation = call.platform.memory.find(at);
  const bool near =
      allocation != nullptr && (allocation->contains(at, 1) || memory::AddressSpace::is_device_address(at));
  if (!near) {
    const Status status = freer == Freer::kRegistry ? Status::kNotRegistered : Status::kInvalidValue;
    refuse_free(
        call, status,
        freer == Freer::kRegistry ? "host memory that is not registered" : "a pointer that no CUDA call allocated",
        nullptr);
  }
  const std::string what = memory::describe(*allocation);
  if (at != allocation->base) {
    const bool inside = allocation->contains(at, 1);
    const std::string where = at < allocation->base ? counted(allocation->base - at, "byte") + " before"
                              : inside ? counted(at - allocation->base, "byte") + " into"
                                       : counted(at - allocation->base - allocation->size, "byte") + " past the end of";
    refuse_free(call, Status::kInvalidValue, fmt::format("a pointer {} {}", where, what), allocation,
                "pass the pointer exactly as it was returned");
  }
  if (!allocation->live || (allocation->details && details_of(*allocation).free)) {
    refuse_free(call, freer == Freer::kRegistry ? Status::kNotRegistered : Status::kInvalidValue,
                fmt::format("{} that has been freed already", what), allocation);
  }
  if (freer_of(*allocation) != freer) {
    // The mistake has been told: that it is then never freed is no news.
    if (allocation->details && call.platform.options.checks.memory) details_of(*allocation).may_leak = false;
    refuse_free(call, Status::kInvalidValue, fmt::format("{}, which it cannot free", what), allocation,
                right_call(call, *allocation));
  }
  return *allocation;
}

/// The program may count on the memory being its to allocate again from the moment it asks for the free.
void refund(Platform& platform, Allocation& allocation) {
  Details& details = details_of(allocation);
  if (std::exchange(details.counted, false)) platform.devices[allocation.device].used_bytes -= allocation.size;
  if (details.pool) details.pool->give_back(allocation.size);
}

/// The host can write unhindered to the rest of an allocation's last page, which nothing else ever changes from zero.
void check_slack(Platform& platform, const Allocation& allocation, const check::Operation& free) {
  const std::span slack(allocation.storage + allocation.size,
                        memory::round_up(allocation.size, memory::kPageBytes) - allocation.size);
  const auto written = std::ranges::find_if(slack, [](uint8_t byte) { return byte != 0; });
  if (written == slack.end()) return;
  report::Finding finding{
      .kind = report::Kind::kOutOfBounds,
      .message = fmt::format("host code has written byte {} of {}", &*written - allocation.storage,
                             memory::describe(allocation)),
      .sites = {{.role = "free", .label = "the write is noticed here", .stack = free.stack.frames()}}};
  memory::add_life_story(finding.sites, allocation);
  platform.sink.finding(std::move(finding));
}

void end_life(Platform& platform, Allocation& allocation) {
  const std::shared_ptr<const check::Operation> free = details_of(allocation).free;
  if (platform.stream_check) platform.stream_check->freed(free, allocation);
  platform.host_watch->forget(allocation);
  platform.registered_sources->drop(allocation.id);
  if (allocation.protectable() && platform.options.checks.memory) check_slack(platform, allocation, *free);
  const Address base = allocation.base;
  platform.memory.release(allocation, {.call = free->call, .host = free->node_stack ? free->node_stack : free->stack});
  if (const auto found = platform.graph_memory.find(base); found != platform.graph_memory.end()) {
    const std::shared_ptr<GraphMemory> last = std::move(found->second->self);
  }
}

class FreeTask final : public Task {
 public:
  FreeTask(Platform& platform, Allocation& allocation)
      : Task(Seat::kAnywhere), platform_(platform), allocation_(allocation) {}

  bool start() override { return true; }
  void finish() override { end_life(platform_, allocation_); }

 private:
  Platform& platform_;
  Allocation& allocation_;  // nothing else frees it once Details::free is set
};

void enqueue_free(Slot& slot, Allocation& allocation) {
  auto task = std::make_unique<FreeTask>(slot.call.platform, allocation);
  details_of(allocation).free = task->operation = std::make_shared<check::Operation>();
  refund(slot.call.platform, allocation);
  enqueue_task(slot, OperationKind::kFree, std::move(task));
}

/// Frees as the synchronous calls do: after all work that could use the memory has ended.
void wait_and_free(Call& call, Address at, Freer freer) {
  Context& context = call.context();
  forbid_during_captures(call);
  if (at == 0) return;
  Allocation& allocation = freeable(call, at, freer);
  if (!details_of(allocation).pool) {
    order::Clock users = context.all_work;
    for (const auto& other : call.platform.contexts) {
      const bool peer = (other->peers >> allocation.device & 1) != 0;
      if (allocation.host_visible() || other->device.ordinal == allocation.device || peer) users.join(other->all_work);
    }
    call.synchronize(std::move(users), context);
  } else {
    // This does not wait on a GPU either. Letting the work run first only keeps the race from spoiling its results.
    call.platform.executor->wait_until_quiet();
  }
  release(call, freeable(call, at, freer));  // another thread may have freed it meanwhile
}

}  // namespace

Details& details_of(Allocation& allocation) {
  if (!allocation.details) {
    auto details = std::make_unique<Details>();
    details->owner = Details::Owner::kOther;
    allocation.details = std::move(details);
  }
  return static_cast<Details&>(*allocation.details);
}

bool belongs_to(Allocation& allocation, const Context& context) {
  if (allocation.kind == Kind::kHeap)
    return context.device.primary.get() == &context && allocation.device == context.device.ordinal;
  return allocation.details && details_of(allocation).context.get() == &context;
}

void charge(Call& call, Device& device, uint64_t bytes) {
  const uint64_t left = free_bytes(call, device);
  if (bytes > left) {
    throw Error(
        Status::kOutOfMemory,
        fmt::format("it asks for {}, and the device has {} free", counted(bytes, "byte"), counted(left, "byte")),
        static_cast<int64_t>(bytes) < 0 ? "the size is a negative number, converted to size_t" : "");
  }
  device.used_bytes += bytes;
}

uint64_t free_bytes(Call& call, const Device& device) {
  return call.platform.architecture.memory_bytes - device.used_bytes;
}

uint64_t pitch_for(uint64_t width_bytes) { return memory::round_up(width_bytes, kPitchAlignment); }

namespace {

Allocation& charge_and_allocate(Call& call, Device& device, Kind kind, uint64_t bytes) {
  const uint64_t charged = kind == Kind::kDevice ? bytes : 0;
  require(charged != 0 || bytes < uint64_t{1} << 38, "the size is beyond any machine's memory", Status::kOutOfMemory);
  charge(call, device, charged);
  try {
    Allocation& allocation = call.platform.memory.allocate(kind, bytes, device.ordinal, call.origin());
    details_of(allocation).owner = Details::Owner::kProgram;
    details_of(allocation).counted = charged != 0;
    return allocation;
  } catch (const std::bad_alloc&) {
    device.used_bytes -= charged;
    throw;
  }
}

}  // namespace

Allocation& allocate(Call& call, Kind kind, uint64_t bytes, unsigned flags) {
  Context& context = call.context();
  forbid_during_captures(call);
  Allocation& allocation = charge_and_allocate(call, context.device, kind, bytes);
  Details& details = details_of(allocation);
  details.context = share(context);
  details.flags = flags;
  details.may_leak = true;
  for (const auto& other : call.platform.contexts) {
    if ((other->peers >> allocation.device & 1) == 0) continue;
    allocation.writers = allocation.readers |= uint64_t{1} << other->device.ordinal;
  }
  if (allocation.host_visible() && !allocation.protectable() && call.platform.host_watch->active()) {
    call.platform.sink.note(
        "some pinned or managed memory could not be mapped twice, so the host's own accesses to it are not checked");
  }
  if (kind == Kind::kManaged) call.platform.host_watch->note_reachable(allocation);
  return allocation;
}

void release(Call& call, Allocation& allocation, const order::Clock& after) {
  Details& details = details_of(allocation);
  if (!allocation.live || details.free) return;
  auto operation = std::make_shared<check::Operation>();
  operation->kind = OperationKind::kFree;
  operation->call = call.name();
  operation->stack = call.stack();
  call.platform.executor->stamp_host_action(*operation);
  operation->clock.join(after);
  details.free = std::move(operation);
  refund(call.platform, allocation);
  end_life(call.platform, allocation);
  call.platform.executor->review();
}

void free_device(Call& call, Address at) { wait_and_free(call, at, Freer::kDevice); }

void free_host(Call& call, Address at) { wait_and_free(call, at, Freer::kHost); }

void unregister_host(Call& call, Address at) {
  require(at != 0, "the pointer is null");
  wait_and_free(call, at, Freer::kRegistry);
}

void register_host(Call& call, void* start, uint64_t bytes, unsigned flags) {
  Context& context = call.context();
  const auto at = reinterpret_cast<Address>(start);
  require(start != nullptr && bytes != 0 && at + bytes > at, "the range is empty");
  require(flags < 16, "the flags are not those of a registration");
  require(!memory::AddressSpace::is_device_address(at), "the memory was allocated by CUDA");
  const Address page = memory::round_down(at, memory::kPageBytes);
  require(msync(reinterpret_cast<void*>(page), at + bytes - page, MS_ASYNC) == 0, "part of the range is not mapped");
  Allocation* allocation = call.platform.memory.adopt(start, bytes, context.device.ordinal, call.origin());
  require(allocation != nullptr, "part of the range is registered already", Status::kAlreadyRegistered);
  if ((flags & kRegisterReadOnly) != 0) allocation->writers = 0;
  Details& details = details_of(*allocation);
  details.owner = Details::Owner::kProgram;
  details.context = share(context);
  details.flags = flags;
}

void enqueue_allocation(Slot& slot, Allocation& allocation, const std::shared_ptr<MemoryPool>& pool) {
  Details& details = details_of(allocation);
  details.pool = pool;
  details.counted = !pool->on_host;
  details.may_leak = true;
  pool->take(allocation.size);
  details.allocation = enqueue_task(slot, OperationKind::kAllocate, std::make_unique<Task>(Task::Seat::kAnywhere));
  // A framework's usual pool hands memory out at once, so another stream may use it without waiting.
  if (slot.call.platform.stream_check && allocation.made.host.framework() == Framework::kNone)
    slot.call.platform.stream_check->allocated(details.allocation, allocation);
}

Address allocate_async(Call& call, Stream& stream, uint64_t bytes, MemoryPool* pool) {
  if (pool == nullptr) pool = stream.context.device.current_pool.get();
  if (bytes == 0) return 0;
  if (stream.capture) {
    const auto memory = std::make_shared<GraphMemory>(call.platform, pool->device, bytes);
    memory->accessors = pool->writers;
    capture(call, stream, AllocateWork{memory});
    return memory->base;
  }
  forbid_during_captures(call);
  require(pool->most_bytes == 0 || bytes <= pool->most_bytes - pool->used, "the pool would exceed its largest size",
          Status::kOutOfMemory);
  Slot slot = next_slot(call, stream);
  Allocation& allocation = charge_and_allocate(call, call.platform.device(pool->device),
                                               pool->on_host ? Kind::kPinned : Kind::kDevice, bytes);
  allocation.readers = pool->readers;
  allocation.writers = pool->writers;
  enqueue_allocation(slot, allocation, share(*pool));
  advance(stream, slot.clock);
  return allocation.base;
}

void free_async(Call& call, Stream& stream, Address at) {
  if (at == 0) return;
  if (stream.capture) return capture(call, stream, prepare_free_node(call, *stream.capture->graph, at));
  forbid_during_captures(call);
  Allocation& allocation = freeable(call, at, Freer::kDevice);
  if (allocation.kind == Kind::kManaged) {
    refuse_free(call, Status::kNotSupported, memory::describe(allocation) + ", which it cannot free", &allocation,
                right_call(call, allocation));
  }
  Slot slot = next_slot(call, stream);
  // PyTorch's usual allocator keeps a graph's tensors in a pool of the graph's own, where nothing else can get them.
  const bool is_graphs = details_of(allocation).pool == call.platform.device(allocation.device).graph_pool;
  if (is_graphs && call.stack().framework() == Framework::kPyTorch) slot.clock.join(stream.context.all_work);
  enqueue_free(slot, allocation);
  advance(stream, slot.clock);
}

void enqueue(Slot& slot, const AllocateWork& work) {
  Platform& platform = slot.call.platform;
  GraphMemory& memory = *work.memory;
  std::shared_ptr<uint8_t> storage = memory::zeroed_storage(memory.bytes);
  Device& device = platform.device(memory.device);
  charge(slot.call, device, memory.bytes);
  Allocation& allocation = deref(platform.memory.map(memory.base, memory.bytes, std::move(storage), memory.device,
                                                     {.call = slot.call.name(), .host = slot.node_stack}));
  allocation.readers = allocation.writers = memory.accessors;
  details_of(allocation).owner = Details::Owner::kProgram;
  memory.self = work.memory;
  enqueue_allocation(slot, allocation, device.graph_pool);
}

void enqueue(Slot& slot, const FreeWork& work) { enqueue_free(slot, freeable(slot.call, work.at, Freer::kDevice)); }

Allocation* allocation_at(Call& call, Address at) {
  call.hold_memory();
  Allocation* allocation = call.platform.memory.find(at);
  return allocation != nullptr && allocation->live && allocation->contains(at, 1) ? allocation : nullptr;
}

}  // namespace wg::device

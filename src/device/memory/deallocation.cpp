#include "device/memory/deallocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "device/memory/details.h"
#include "device/memory/graph_memory.h"
#include "device/memory/pool.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/work.h"
#include "memory/description.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

using memory::Allocation;
using memory::Kind;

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
  if (!freer && allocation.exporter != 0)
    return call.api() == Api::kRuntime ? "call `cudaIpcCloseMemHandle` instead" : "call `cuIpcCloseMemHandle` instead";
  if (!freer) return {};
  constexpr std::array kRuntime = {"cudaFree", "cudaFreeHost", "cudaHostUnregister"};
  constexpr std::array kDriver = {"cuMemFree", "cuMemFreeHost", "cuMemHostUnregister"};
  return fmt::format("call `{}` instead",
                     (call.api() == Api::kRuntime ? kRuntime : kDriver)[static_cast<size_t>(*freer)]);
}

[[noreturn]] void refuse_free(Call& call, Status status, const std::string& fault, const Allocation* allocation,
                              std::string help = {}) {
  if (!run_options().checks.memory) throw Error(status, "it was given " + fault, std::move(help));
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
  run_sink().finding(std::move(finding));
  throw Error::quiet(status);
}

/// The host can write unhindered to the rest of an allocation's last page, which nothing else ever changes from zero.
void check_slack(const Allocation& allocation, const check::Command& free) {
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
  run_sink().finding(std::move(finding));
}

}  // namespace

Allocation& freeable(Call& call, Address at, Freer freer) {
  call.hold_memory();
  Allocation* allocation = address_space().find(at);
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
    if (allocation->details && run_options().checks.memory) details_of(*allocation).may_leak = false;
    refuse_free(call, Status::kInvalidValue, fmt::format("{}, which it cannot free", what), allocation,
                right_call(call, *allocation));
  }
  return *allocation;
}

Allocation& freeable_in_stream(Call& call, Address at) {
  Allocation& allocation = freeable(call, at, Freer::kDevice);
  if (allocation.kind == Kind::kManaged) {
    refuse_free(call, Status::kNotSupported, memory::describe(allocation) + ", which it cannot free", &allocation,
                right_call(call, allocation));
  }
  return allocation;
}

void refund(Allocation& allocation) {
  Details& details = details_of(allocation);
  if (std::exchange(details.counted, false)) all_devices()[allocation.device].used_bytes -= allocation.size;
  if (details.pool) details.pool->give_back(allocation.size);
}

void end_life(Allocation& allocation) {
  const check::CommandPtr free = details_of(allocation).free;
  notify(&Listener::freed, free, allocation);
  if (allocation.protectable() && run_options().checks.memory) check_slack(allocation, *free);
  const Address base = allocation.base;
  address_space().release(allocation, {.call = free->call, .host = free->node_stack ? free->node_stack : free->stack});
  GraphMemory::note_freed(base);
}

}  // namespace wg::device

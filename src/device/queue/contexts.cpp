#include "device/queue/contexts.h"

#include <fmt/core.h>

#include <memory>
#include <utility>
#include <vector>

#include "device/memory/details.h"
#include "device/memory/leaks.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/frees.h"
#include "device/queue/waits.h"

namespace wg::device {
namespace {

void set_peer_access(Context& context, const Device& peer, bool allowed) {
  const uint64_t bit = uint64_t{1} << context.device.ordinal;
  context.peers ^= uint64_t{1} << peer.ordinal;
  address_space().for_each_live([&](memory::Allocation& allocation) {
    // Pools and mappings have access lists of their own.
    if (allocation.device != peer.ordinal || allocation.host_visible()) return;
    if (allocation.kind == memory::Kind::kDevice && !details_of(allocation).context) return;
    for (auto* access : {&allocation.readers, &allocation.writers}) allowed ? * access |= bit : * access &= ~bit;
  });
}

}  // namespace

void reset(Call& call, Context& context) {
  for (const auto& capture : std::vector(open_captures())) {
    if (&capture->streams.front()->context == &context) capture->abandon(call);
  }
  bool failed = false;
  try {
    synchronize(call, context.all_work, context);
  } catch (const Error&) {
    failed = true;  // a reset is how a program recovers, and it could free nothing before
  }
  for (const auto& clean_up : std::exchange(context.clean_ups, {})) clean_up(call);
  if (!failed) report_leaks(&context, fmt::format("`{}` ends its context", call.name()));
  address_space().for_each_live([&](memory::Allocation& allocation) {
    if (belongs_to(allocation, context)) release(call, allocation);
  });
  for (const auto& other : all_contexts()) other->peers &= ~(uint64_t{1} << context.device.ordinal);
  ++context.generation;
  context.restore_defaults();
  context.legacy_stream = std::make_shared<Stream>(context, Stream::Kind::kLegacy, binary::HostStack());
  if (context.device.primary.get() == &context) context.device.primary_active = context.device.runtime_retains = false;
}

void destroy(Call& call, Context& context) {
  const std::shared_ptr<Context> kept = share(context);
  reset(call, context);
  context.destroyed = true;
  context.legacy_stream.reset();
  std::erase(all_contexts(), kept);
  call.handles.remove(context);
}

void enable_peer_access(Call& call, Device& peer) {
  Context& context = call.context();
  require(&peer != &context.device, "a device is not its own peer", Status::kPeerAccessUnsupported);
  // Libraries enable access without knowing whether another has, and expect this answer.
  if ((context.peers >> peer.ordinal & 1) != 0) throw Error::quiet(Status::kPeerAccessAlreadyEnabled);
  set_peer_access(context, peer, true);
}

void disable_peer_access(Call& call, Device& peer) {
  Context& context = call.context();
  require((context.peers >> peer.ordinal & 1) != 0, "access to that device is not enabled",
          Status::kPeerAccessNotEnabled);
  executor().wait_for(check::StreamClock(context.all_work));
  set_peer_access(context, peer, false);
}

}  // namespace wg::device

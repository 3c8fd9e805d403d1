// Both APIs have each copy and fill twice: as it is, and with a stream after the same arguments.
#pragma once

#include <type_traits>
#include <utility>

#include "device/memory/allocations.h"
#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/transfer.h"
#include "device/queue/waits.h"

namespace wg::preload {

template <class Work>
void carry_out(device::Call& call, device::Stream& stream, const Work& work, device::Blocking blocking) {
  bool always_waits = device::has_synchronous_operations(call, stream.context, work.to.first());
  if constexpr (std::is_same_v<Work, device::CopyWork>) {
    always_waits = always_waits || device::has_synchronous_operations(call, stream.context, work.from.first());
    if (!work.extent.empty()) device::forbid_kernel_heap(call, {work.to.first(), work.from.first()});
    device::copy(call, stream, work, blocking);
  } else {
    device::fill(call, stream, work, blocking);
  }
  if (always_waits && blocking == device::Blocking::kSynchronous && !stream.capture)
    device::synchronize(call, stream.clock, stream.context);
}

template <class Make, class Work, class... Arguments>
auto transfer_pair_of(Work (Make::* /*unused*/)(device::Call&, Arguments...) const) {
  return std::pair(
      [](device::Call& call, Arguments... arguments) {
        device::Stream& stream = call.default_stream();
        carry_out(call, stream, Make{}(call, arguments...), device::Blocking::kSynchronous);
      },
      [](device::Call& call, Arguments... arguments, device::Handle handle) {
        device::Stream& stream = call.stream(handle);
        carry_out(call, stream, Make{}(call, arguments...), device::Blocking::kAsynchronous);
      });
}

/// The bodies of the two calls, from a lambda that turns their arguments into work.
template <class Make>
auto transfer_pair(Make /*make*/) {
  return transfer_pair_of(&Make::operator());
}

}  // namespace wg::preload

// A thread's group of calls. A call outside any is a group of its own.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "device/model/call.h"
#include "preload/libraries/nccl/communicator.h"

namespace wg::preload::libraries::nccl {

/// An operation as it was called.
struct Order {
  std::shared_ptr<Communicator> communicator;
  Signature signature;
  memory::Address input = 0, output = 0;
  std::shared_ptr<device::Stream> stream;
  binary::HostStack stack;
  std::optional<Factor> factor;
  /// In place of device memory: the input, and then the output.
  std::shared_ptr<std::vector<uint8_t>> host_bytes;
};

/// The making of a communicator, which is asked until it says that it is done. It needs the device lock.
using Joining = std::function<bool(device::Call&)>;

void start_group();
/// The outermost end puts the operations into their streams, and waits until the communicators are made.
void end_group(device::Call& call);
void add_to_group(device::Call& call, Order order);
void add_to_group(device::Call& call, Joining joining);

/// Runs `action` with the communicator's device as the current one.
void on_device(device::Call& call, int device, FunctionRef<void()> action);

}  // namespace wg::preload::libraries::nccl

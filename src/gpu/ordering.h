// The calls that order streams with each other, and with the host.
#pragma once

#include <functional>
#include <span>

#include "check/stream/reaches.h"
#include "device/tasks.h"
#include "gpu/visit.h"

namespace wg::gpu {

using OperationPtr = std::shared_ptr<const check::Operation>;

/// Tells the model of work that the GPU is about to be given. `operation` may be null.
OperationPtr mirror_work(device::Slot& slot, check::Operation::Kind kind, std::shared_ptr<check::Operation> operation,
                         std::span<const check::Reach> reaches = {});
/// The same, for a place in the stream that holds nothing to check.
OperationPtr mirror_marker(Visit& visit, const GpuStream& stream,
                           check::Operation::Kind kind = check::Operation::Kind::kMarker);

void mirror_record(Visit& visit, device::Slot& slot, CUevent event);
void mirror_wait(Visit& visit, device::Slot& slot, CUevent event);

// Each of these passes the program's call on. A query is a wait that may fail.

void record_event(Visit& visit, CUevent event, CUstream stream);
void wait_for_event(Visit& visit, CUstream stream, CUevent event);
void await_stream(Visit& visit, CUstream stream);
void await_events(Visit& visit, std::initializer_list<CUevent> events);
void await_context(Visit& visit, CUcontext context);

/// The stream waits for a value or a semaphore, which anything so far may have set.
void wait_for_anything(Visit& visit, CUstream stream);
/// The host can see from here on how far the stream has come.
void signal_host(Visit& visit, CUstream stream);
/// The call may have waited for the whole context. That excuses races, and is not counted on otherwise.
void assume_synchronised(Visit& visit);

/// Returns what a host function on the stream must call first. Empty if the stream is being captured.
std::function<void()> announce_host_function(Visit& visit, CUstream stream);

}  // namespace wg::gpu

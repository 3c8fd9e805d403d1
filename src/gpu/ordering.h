// The calls that order streams with each other, and with the host.
#pragma once

#include <functional>

#include "device/model/work.h"
#include "gpu/driver.h"
#include "gpu/hooked_call.h"
#include "gpu/mirrored_work.h"

namespace wg::gpu {

void mirror_record(HookedCall& hooked, device::Submission& submission, CUevent event);
void mirror_wait(HookedCall& hooked, device::Submission& submission, CUevent event);

// Each of these passes the program's call on. A query is a wait that may fail.

void record_event(HookedCall& hooked, CUevent event, CUstream stream);
void wait_for_event(HookedCall& hooked, CUstream stream, CUevent event);
void await_stream(HookedCall& hooked, CUstream stream);
void await_events(HookedCall& hooked, std::initializer_list<CUevent> events);
void await_context(HookedCall& hooked, CUcontext context);

/// For work that touches nothing.
void take_place_in(HookedCall& hooked, CUstream stream);
/// The stream waits for a value or a semaphore, which anything so far may have set.
void wait_for_anything(HookedCall& hooked, CUstream stream);
/// The host can see from here on how far the stream has come.
void signal_host(HookedCall& hooked, CUstream stream);
/// Excuses the races of later work with what the stream has been given so far.
void assume_host_saw(HookedCall& hooked, CUstream stream);
/// The call may have waited for the whole context. That excuses races, and is not counted on otherwise.
void assume_synchronised();

/// Returns what a host function on the stream must call first. Empty if the stream is being captured.
std::function<void()> announce_host_function(HookedCall& hooked, CUstream stream);

}  // namespace wg::gpu

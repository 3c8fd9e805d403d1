#include "device/queue/contexts.h"
#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/queue/events.h"
#include "device/queue/executor.h"
#include "device/queue/waits.h"
#include "preload/driver/convert.h"
#include "support/error.h"

namespace wg::preload::driver {
namespace {

using device::Context;

/// CUctxCreateParams, which headers before CUDA 12.5 lack.
struct Creation {
  const void* affinities;
  int affinity_count;
  const void* graphics;
};

unsigned checked_flags(unsigned flags) {
  const unsigned schedule = flags & CU_CTX_SCHED_MASK;
  require(flags <= 0xff && (schedule & (schedule - 1)) == 0, "the flags are not those of a context");
  return flags;
}

Context& named_context(Call& call, Handle handle) {
  require(handle != nullptr, "the context is null");
  return call.handles.get<Context>(handle);
}

void create(Call& call, Handle* result, Creation creation, unsigned flags, int ordinal) {
  deref(result);
  if (creation.affinity_count != 0 || creation.graphics != nullptr)
    throw Unsupported("contexts with an affinity, or inside a graphics client, are not supported");
  Context& context = device::create_context(device::device_at(ordinal), checked_flags(flags));
  call.thread.contexts.push_back(share(context));
  *result = context.handle();
}

void destroy(Call& call, Handle handle) {
  const std::shared_ptr<Context> context = share(named_context(call, handle));
  require(context != context->device.primary, "a primary context is released, not destroyed", Status::kInvalidContext);
  device::destroy(call, *context);
  if (!call.thread.contexts.empty() && call.thread.contexts.back() == context) call.thread.contexts.pop_back();
}

void add_lifetime(Table& table) {
  table.add("cuCtxCreate_v2",
            [](Call& call, Handle* result, unsigned flags, int ordinal) { create(call, result, {}, flags, ordinal); });
  table.add("cuCtxCreate_v3", [](Call& call, Handle* result, const void* affinities, int count, unsigned flags,
                                 int ordinal) { create(call, result, {affinities, count, nullptr}, flags, ordinal); });
  table.add("cuCtxCreate_v4", [](Call& call, Handle* result, const Creation* creation, unsigned flags, int ordinal) {
    create(call, result, creation != nullptr ? *creation : Creation{}, flags, ordinal);
  });
  table.add({"cuCtxDestroy", "cuCtxDestroy_v2"}, [](Call& call, Handle context) { destroy(call, context); });
  // With cuCtxAttach refused, a context never has a second user.
  table.add("cuCtxDetach", [](Call& call, Handle context) { destroy(call, context); });
}

void add_primary(Table& table) {
  table.add("cuDevicePrimaryCtxRetain", [](Call& call, Handle* result, int ordinal) {
    deref(result);
    *result = device::primary_context(call, ordinal).handle();
    ++device::device_at(ordinal).primary_retains;
  });
  table.add({"cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2"}, [](Call& call, int ordinal) {
    device::Device& device = device::device_at(ordinal);
    require(device.primary_retains != 0 || device.runtime_retains, "the primary context has not been retained",
            Status::kInvalidContext);
    if (device.primary_retains != 0) {
      --device.primary_retains;
    } else {
      device.runtime_retains = false;
    }
    if (device.primary_retains == 0 && !device.runtime_retains) device::reset(call, *device.primary);
  });
  table.add({"cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2"},
            [](Call& call, int ordinal) { device::reset(call, *device::device_at(ordinal).primary); });
  table.add({"cuDevicePrimaryCtxSetFlags", "cuDevicePrimaryCtxSetFlags_v2"}, [](Call&, int ordinal, unsigned flags) {
    device::device_at(ordinal).primary->flags = checked_flags(flags);
  });
  table.add("cuDevicePrimaryCtxGetState", [](Call&, int ordinal, unsigned* flags, int* active) {
    const device::Device& device = device::device_at(ordinal);
    deref(flags) = device.primary->flags;
    deref(active) = device.primary_active ? 1 : 0;
  });
}

void add_stack(Table& table) {
  table.add({"cuCtxPushCurrent", "cuCtxPushCurrent_v2"},
            [](Call& call, Handle context) { call.thread.contexts.push_back(share(named_context(call, context))); });
  table.add({"cuCtxPopCurrent", "cuCtxPopCurrent_v2"}, [](Call& call, Handle* result) {
    require(!call.thread.contexts.empty(), "no context is current on this thread", Status::kInvalidContext);
    set_optional(result, call.thread.contexts.back()->handle());
    call.thread.contexts.pop_back();
  });
  table.add("cuCtxSetCurrent", [](Call& call, Handle context) {
    if (context != nullptr) return device::make_current(call, named_context(call, context));
    if (!call.thread.contexts.empty()) call.thread.contexts.pop_back();
  });
  table.add("cuCtxGetCurrent", [](Call& call, Handle* result) {
    deref(result) = call.thread.contexts.empty() ? nullptr : call.thread.contexts.back()->handle();
  });
}

void give_device(Call& call, int* ordinal, Handle context) {
  // Libraries ask this to learn whether there is a context.
  if (context == nullptr && call.thread.contexts.empty()) return call.answer(Status::kInvalidContext);
  deref(ordinal) = context_of(call, context).device.ordinal;
}

/// The event stands for all of the context's work so far, in whichever stream.
void record_context(Call& call, Context& context, device::Event& event) {
  require(&event.context == &context, "the event belongs to another context", Status::kInvalidHandle);
  for (const auto& capture : device::open_captures()) {
    if (&capture->streams.front()->context == &context)
      device::break_capture(*capture, Status::kCaptureUnsupported, "a stream of the context is being captured");
  }
  // No stream is advanced, since later work does not wait for the record.
  device::Submission submission{call, *context.legacy_stream, context.all_work};
  submission.clock.join(device::executor().host_clock());
  enqueue(submission, device::RecordWork{share(event)});
}

void add_state(Table& table) {
  table.add("cuCtxGetDevice", [](Call& call, int* ordinal) { give_device(call, ordinal, nullptr); });
  table.add("cuCtxGetDevice_v2", [](Call& call, int* ordinal, Handle context) { give_device(call, ordinal, context); });
  table.add("cuCtxGetFlags", [](Call& call, unsigned* flags) { deref(flags) = call.context().flags; });
  table.add("cuCtxSetFlags", [](Call& call, unsigned flags) { call.context().flags = checked_flags(flags); });
  table.add("cuCtxGetId", [](Call& call, Handle handle, uint64_t* id) {
    // A primary context keeps its handle through a reset, but becomes another context.
    const Context& context = context_of(call, handle);
    deref(id) = address_of(context.handle()) ^ context.generation << 48;
  });
  table.add("cuCtxGetApiVersion", [](Call& call, Handle context, unsigned* version) {
    // Libraries ask this to learn whether a context still exists.
    if (context != nullptr ? call.handles.find<Context>(context) == nullptr : call.thread.contexts.empty())
      return call.answer(Status::kInvalidContext);
    deref(version) = 3020;
  });
  table.add("cuCtxSynchronize_v2", [](Call& call, Handle context) {
    device::synchronize(call, context != nullptr ? context_of(call, context) : call.context());
  });
  table.add("cuCtxRecordEvent", [](Call& call, Handle context, Handle event) {
    record_context(call, context_of(call, context), device::event_of(call, event));
  });
  table.add("cuCtxEnablePeerAccess", [](Call& call, Handle peer, unsigned flags) {
    require(flags == 0, "the flags must be 0");
    device::enable_peer_access(call, call.handles.get<Context>(peer).device);
  });
  table.add("cuCtxDisablePeerAccess",
            [](Call& call, Handle peer) { device::disable_peer_access(call, call.handles.get<Context>(peer).device); });
}

}  // namespace

Context& context_of(Call& call, Handle handle) {
  return handle != nullptr ? call.handles.get<Context>(handle) : call.context_even_if_failed();
}

Context& context_on(Call& call, int ordinal) {
  device::Device& device = device::device_at(ordinal);
  Context* current = call.thread.contexts.empty() ? nullptr : call.thread.contexts.back().get();
  return current != nullptr && !current->destroyed && &current->device == &device ? *current : *device.primary;
}

Context& any_context(Call& call) {
  return context_on(call, call.thread.contexts.empty() ? 0 : call.thread.contexts.back()->device.ordinal);
}

void add_contexts(Table& table) {
  add_lifetime(table);
  add_primary(table);
  add_stack(table);
  add_state(table);
}

}  // namespace wg::preload::driver

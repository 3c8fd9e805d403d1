#include "device/model/call.h"

#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/host_thread.h"
#include "device/model/stream.h"

namespace wg::device {
namespace {

Stream& per_thread_stream(Call& call, Context& context) {
  std::vector<std::shared_ptr<Stream>>& streams = call.thread.default_streams;
  std::erase_if(streams, [](const auto& stream) { return stream->generation != stream->context.generation; });
  for (const auto& stream : streams) {
    if (&stream->context == &context) return *stream;
  }
  return *streams.emplace_back(std::make_shared<Stream>(context, Stream::Kind::kPerThread, binary::HostStack()));
}

}  // namespace

Call::Call(const EntryPoint& entry, HostThread& thread) : handles(all_handles()), thread(thread), entry_(entry) {}

binary::HostStack Call::stack() {
  if (!stack_) stack_ = binary::HostStack::capture();
  return stack_;
}

void Call::hold_memory() {
  if (!hold_) hold_.emplace(address_space());
}

void Call::afterwards(std::function<void()> action) { afterwards_.push_back(std::move(action)); }

Context& Call::context_even_if_failed() {
  if (thread.contexts.empty()) {
    if (implied_ != nullptr && api() == Api::kDriver) return *implied_;
    require(api() == Api::kRuntime, "no context is current on this thread", Status::kInvalidContext);
    make_current(*this, primary_context(*this, 0));
  }
  Context& context = *thread.contexts.back();
  require(!context.destroyed, "the current context has been destroyed", Status::kContextIsDestroyed);
  if (context.device.primary.get() != &context) return context;
  if (api() == Api::kRuntime) primary_context(*this, context.device.ordinal);
  require(context.device.primary_active, "the primary context has been released or reset", Status::kContextIsDestroyed);
  return context;
}

Context& Call::context() {
  require(!thread.runs_callbacks, "a host function or stream callback must not call CUDA", Status::kNotPermitted);
  Context& current = context_even_if_failed();
  current.check_health();
  return current;
}

Stream& Call::stream(const void* handle) {
  if (auto* named = thread.contexts.empty() ? handles.find<Stream>(handle) : nullptr) imply(named->context);
  Context& current = context();
  if (handle == CU_STREAM_PER_THREAD || (handle == nullptr && entry_.per_thread))
    return per_thread_stream(*this, current);
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return *current.legacy_stream;
  auto& found = handles.get<Stream>(handle);
  require(found.generation == found.context.generation, "the stream was made before its device was reset",
          Status::kContextIsDestroyed);
  found.context.check_health();
  return found;
}

Context& primary_context(Call& call, int ordinal) {
  Device& device = device_at(ordinal);
  device.primary_active = true;
  device.runtime_retains |= call.api() == Api::kRuntime;
  return *device.primary;
}

void make_current(Call& call, Context& context) {
  if (call.thread.contexts.empty()) call.thread.contexts.emplace_back();
  if (call.thread.contexts.back().get() != &context) call.thread.contexts.back() = share(context);
}

}  // namespace wg::device

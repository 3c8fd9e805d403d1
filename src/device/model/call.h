// One call of the program into either API. host/entry.h makes it, and holds the device lock for as long as it lasts.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "binary/host_stack.h"
#include "check/stream/stream_clock.h"
#include "device/model/context.h"
#include "device/model/host_thread.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "memory/address_space.h"
#include "support/function_ref.h"

namespace wg::device {

enum class Api : uint8_t { kRuntime, kDriver };

struct EntryPoint {
  const char* name = nullptr;  // without _ptsz or _ptds; lasts for ever
  Api api = Api::kRuntime;
  bool per_thread = false;                       // the null stream is the thread's own
  const char* (*status_name)(Status) = nullptr;  // as this API spells it
};

class Call {
 public:
  explicit Call(const EntryPoint& entry, HostThread& thread = HostThread::current());

  Handles& handles;
  HostThread& thread;

  const EntryPoint& entry() const { return entry_; }
  const char* name() const { return entry_.name; }
  Api api() const { return entry_.api; }
  binary::HostStack stack();
  /// For what was put off until now. An empty stack stands for the thread's own.
  void attribute_to(binary::HostStack stack) { stack_ = stack; }
  memory::Origin origin() { return {.call = name(), .host = stack()}; }

  /// The current context. If the thread has none, the runtime API takes the primary one of device 0, and the driver API
  /// throws kInvalidContext. Throws the context's sticky error.
  Context& context();
  /// The same, whatever its sticky error.
  Context& context_even_if_failed();

  /// An argument belongs to this context, so the driver API uses it if the thread has none.
  void imply(Context& context) { implied_ = &context; }

  /// By handle, the null, legacy and per-thread ones included. Throws the sticky error of its context.
  Stream& stream(const void* handle);
  Stream& default_stream() { return stream(nullptr); }

  /// Keeps every allocation that is found from now on in place, until the call ends.
  void hold_memory();

  /// Before the call returns, gives pending work a moment to run. That orders nothing.
  void let_work_run() { lets_work_run_ = true; }

  /// Ends the call with a status that is no failure, such as kNotReady, at less cost than an exception.
  void answer(Status status) { answer_ = status; }
  /// Runs once the lock is released: the program's own callbacks belong here.
  void afterwards(std::function<void()> action);

 private:
  friend Status run_call(const EntryPoint& entry, FunctionRef<void(Call&)> body) noexcept;

  const EntryPoint& entry_;
  Context* implied_ = nullptr;
  std::optional<memory::AddressSpace::Hold> hold_;
  binary::HostStack stack_;
  Status answer_ = Status::kSuccess;
  bool lets_work_run_ = false;
  std::vector<std::function<void()>> afterwards_;
};

/// The device's primary context, made active.
Context& primary_context(Call& call, int ordinal);

/// Replaces the top of the thread's stack.
void make_current(Call& call, Context& context);

}  // namespace wg::device

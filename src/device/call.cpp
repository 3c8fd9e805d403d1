#include "device/call.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cerrno>

#include "device/activity_observer.h"
#include "device/allocations.h"
#include "device/context.h"
#include "device/error_log.h"
#include "device/executor.h"
#include "device/platform.h"
#include "device/process_life.h"
#include "device/stream.h"
#include "report/channel.h"
#include "support/error.h"
#include "support/resource_limits.h"

namespace wg::device {
namespace {

constexpr uintptr_t kLegacyStream = 1, kPerThreadStream = 2;

thread_local HostThread* this_thread = nullptr;

/// pthread_cancel would unwind a call that waits, with the model half changed. It takes effect after the call.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

void report_failure(const EntryPoint& entry, const Error& error, binary::HostStack stack) {
  if (!error.reportable || !report::process_options().checks.api) return;
  // A framework turns every failure that matters into an exception.
  if (stack.framework() != Framework::kNone) return;
  const std::string subject = error.subject.empty() ? fmt::format("`{}`", entry.name) : error.subject;
  Platform* platform = Platform::if_running();
  report::Sink& sink = platform != nullptr ? platform->sink : report::process_sink();
  sink.finding({.kind = report::Kind::kApiError,
                .message = fmt::format("{} failed with {}: {}", subject, entry.status_name(error.status), error.what()),
                .sites = {{.role = "call",
                           .label = fmt::format("returns {}", entry.status_name(error.status)),
                           .stack = stack.frames()}},
                .help = error.help});
}

Stream& per_thread_stream(Call& call, Context& context) {
  std::vector<std::shared_ptr<Stream>>& streams = call.thread.default_streams;
  std::erase_if(streams, [](const auto& stream) { return stream->generation != stream->context.generation; });
  for (const auto& stream : streams) {
    if (&stream->context == &context) return *stream;
  }
  return *streams.emplace_back(std::make_shared<Stream>(context, Stream::Kind::kPerThread, binary::HostStack()));
}

}  // namespace

HostThread& HostThread::current() {
  if (this_thread != nullptr) return *this_thread;
  // A key's destructor runs after those of thread_local objects, and not at all for the thread that calls exit.
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    pthread_key_create(&made, [](void* thread) {
      this_thread = nullptr;
      Platform* platform = Platform::if_running();
      if (platform == nullptr) return;
      const std::scoped_lock lock(platform->lock);
      delete static_cast<HostThread*>(thread);
    });
    return made;
  }();
  static std::atomic<int> threads = 0;
  this_thread = new HostThread{.number = ++threads};
  pthread_setspecific(key, this_thread);
  return *this_thread;
}

Call::Call(const EntryPoint& entry, Platform& platform)
    : platform(platform), handles(platform.handles), thread(HostThread::current()), entry_(entry) {}

Status Call::run(const EntryPoint& entry, FunctionRef<void(Call&)> body) noexcept {
  const NoCancellation no_cancellation;
  if (Platform::forked()) {
    const Error error(Status::kNotInitialized, "this process was forked after its parent had started to use CUDA",
                      "fork before the first CUDA call, or start the child with exec (in Python, with \"spawn\")");
    report_failure(entry, error, binary::HostStack::capture());
    return error.status;
  }
  stay_out_of_exit();
  Platform* platform = nullptr;
  try {
    platform = &Platform::instance();
  } catch (const std::bad_alloc&) {
    report::process_sink().gap({.message = "the GPU could not be set up: " + out_of_memory_text()});
    return Status::kOutOfMemory;
  } catch (const std::exception& error) {
    report::process_sink().gap({.message = fmt::format("the GPU could not be set up: {}", error.what())});
    return Status::kNoDevice;
  }
  const int saved_errno = errno;
  Call call(entry, *platform);
  platform->lock.lock();
  if (ActivityObserver::installed != nullptr) ActivityObserver::installed->call_began();
  const Status status = call.attempt(body);
  call.hold_.reset();
  if (call.lets_work_run_) platform->executor->wait_until_quiet();
  platform->executor->throttle();
  if (ActivityObserver::installed != nullptr) ActivityObserver::installed->call_ended(call, call.stack_);
  platform->lock.unlock();
  for (const std::function<void()>& action : call.afterwards_) action();
  errno = saved_errno;
  return status;
}

Status Call::attempt(FunctionRef<void(Call&)> body) {
  try {
    body(*this);
    return answer_;
  } catch (const Error& error) {
    if (!error.reportable) return error.status;
    report_failure(entry_, error, stack());
    afterwards([text = fmt::format("{}: {}", name(), error.what())] { error_log::publish(text); });
    return error.status;
  } catch (const Unsupported& error) {
    platform.sink.gap({.message = fmt::format("`{}`: {}", name(), error.what()), .stack = stack().frames()});
    return Status::kNotSupported;
  } catch (const InputError& error) {
    platform.sink.gap({.message = fmt::format("`{}`: {}", name(), error.what()), .stack = stack().frames()});
    return Status::kInvalidImage;
  } catch (const std::bad_alloc&) {
    platform.sink.gap({.message = fmt::format("`{}`: {}", name(), out_of_memory_text()), .stack = stack().frames()});
    return Status::kOutOfMemory;
  } catch (const std::exception& error) {
    platform.sink.gap({.message = fmt::format("internal error of warpgrind in `{}`: {}", name(), error.what()),
                       .stack = stack().frames()});
    return Status::kUnknown;
  }
}

binary::HostStack Call::stack() {
  if (!stack_) stack_ = binary::HostStack::capture();
  return stack_;
}

void Call::hold_memory() {
  if (!hold_) hold_.emplace(platform.memory);
}

void Call::afterwards(std::function<void()> action) { afterwards_.push_back(std::move(action)); }

Context& Call::context_even_if_failed() {
  if (thread.contexts.empty()) {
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
  Context& current = context();
  const auto number = reinterpret_cast<uintptr_t>(handle);
  if (number == kPerThreadStream || (number == 0 && entry_.per_thread)) return per_thread_stream(*this, current);
  if (number <= kLegacyStream) return *current.legacy_stream;
  auto& found = handles.get<Stream>(handle);
  require(found.generation == found.context.generation, "the stream was made before its device was reset",
          Status::kContextIsDestroyed);
  found.context.check_health();
  return found;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller's clock may change while the lock is released
void Call::synchronize(order::Clock clock, Context& context) {
  const std::shared_ptr<Context> kept = share(context);
  platform.executor->wait_for(clock);
  catch_up(clock, context);
}

bool Call::query(const order::Clock& clock, Context& context) {
  if (platform.executor->has_run(clock)) {
    catch_up(clock, context);
    return true;
  }
  platform.executor->note_poll(clock);
  afterwards(sched_yield);  // a host that spins here takes a core from the kernel that it waits for
  return false;
}

void Call::catch_up(const order::Clock& clock, Context& context) {
  if (ActivityObserver::installed != nullptr) ActivityObserver::installed->host_waited(*this, clock);
  platform.executor->learn(clock);
  if (platform.executor->has_output()) afterwards(platform.executor->take_output());
  for (const auto& pool : {context.device.default_pool, context.device.current_pool}) pool->trim_to_threshold();
  context.failure_noticed = context.failure != Status::kSuccess;
  context.check_health();
}

}  // namespace wg::device

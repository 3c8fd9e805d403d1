#include "device/host/entry.h"

#include <fmt/core.h>
#include <pthread.h>

#include <cerrno>
#include <functional>
#include <optional>
#include <string>

#include "device/host/life_cycle.h"
#include "device/model/error_log.h"
#include "device/model/listener.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/queue/executor.h"
#include "report/channel.h"
#include "support/error.h"
#include "support/resource_limits.h"

namespace wg::device {
namespace {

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
  if (!error.reportable || !run_options().checks.api) return;
  // A framework's exception for a failed launch gives only the status, and not which limit was passed.
  if (stack.framework().checks_own_calls && error.subject.empty()) return;
  const std::string subject = error.subject.empty() ? fmt::format("`{}`", entry.name) : error.subject;
  report::Sink& sink = is_running() ? run_sink() : report::process_sink();
  sink.finding({.kind = report::Kind::kApiError,
                .message = fmt::format("{} failed with {}: {}", subject, entry.status_name(error.status), error.what()),
                .sites = {{.role = "call",
                           .label = fmt::format("returns {}", entry.status_name(error.status)),
                           .stack = stack.frames()}},
                .help = error.help});
}

/// Nothing if the call has not failed.
std::optional<Status> failure_of(Call& call, const EntryPoint& entry, FunctionRef<void(Call&)> body) {
  try {
    body(call);
    return std::nullopt;
  } catch (const Error& error) {
    if (!error.reportable) return error.status;
    report_failure(entry, error, call.stack());
    call.afterwards([text = fmt::format("{}: {}", call.name(), error.what())] { error_log::publish(text); });
    return error.status;
  } catch (const Unsupported& error) {
    report_refusal({.message = fmt::format("`{}`: {}", call.name(), error.what()), .stack = call.stack().frames()});
    return Status::kNotSupported;
  } catch (const InputError& error) {
    run_sink().gap({.message = fmt::format("`{}`: {}", call.name(), error.what()), .stack = call.stack().frames()});
    return Status::kInvalidImage;
  } catch (const std::bad_alloc&) {
    run_sink().gap(
        {.message = fmt::format("`{}`: {}", call.name(), out_of_memory_text()), .stack = call.stack().frames()});
    return Status::kOutOfMemory;
  } catch (const std::exception& error) {
    run_sink().gap({.message = fmt::format("internal error of warpgrind in `{}`: {}", call.name(), error.what()),
                    .stack = call.stack().frames()});
    return Status::kUnknown;
  }
}

}  // namespace

Status run_call(const EntryPoint& entry, FunctionRef<void(Call&)> body) noexcept {
  const NoCancellation no_cancellation;
  if (is_forked_child()) {
    const Error error(Status::kNotInitialized, "this process was forked after its parent had started to use CUDA",
                      "fork before the first CUDA call, or start the child with exec (in Python, with \"spawn\")");
    report_failure(entry, error, binary::HostStack::capture());
    return error.status;
  }
  stay_out_of_exit();
  try {
    start();
  } catch (const std::bad_alloc&) {
    report::process_sink().gap({.message = "the GPU could not be set up: " + out_of_memory_text()});
    return Status::kOutOfMemory;
  } catch (const std::exception& error) {
    report::process_sink().gap({.message = fmt::format("the GPU could not be set up: {}", error.what())});
    return Status::kNoDevice;
  }
  const int saved_errno = errno;
  Call call(entry);
  device_lock().lock();
  notify(&Listener::call_began);
  const std::optional<Status> failure = failure_of(call, entry, body);
  call.hold_.reset();
  if (call.lets_work_run_) executor().wait_until_quiet();
  executor().throttle();
  notify(&Listener::call_ended, call, call.stack_);
  device_lock().unlock();
  for (const std::function<void()>& action : call.afterwards_) action();
  errno = saved_errno;
  return failure.value_or(call.answer_);
}

}  // namespace wg::device

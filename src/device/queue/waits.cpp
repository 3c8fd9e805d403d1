#include "device/queue/waits.h"

#include <sched.h>

#include <memory>

#include "device/memory/pool.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/listener.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/other_threads.h"
#include "device/queue/watchdogs.h"

namespace wg::device {
namespace {

void catch_up(Call& call, const check::StreamClock& clock, Context& context) {
  notify(&Listener::host_waited, call, clock);
  executor().learn(clock);
  if (executor().has_output()) call.afterwards(executor().take_output());
  for (const auto& pool : {pools_of(context.device).default_pool, pools_of(context.device).current_pool})
    pool->trim_to_threshold();
  context.failure_noticed = context.failure != Status::kSuccess;
  context.check_health();
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller's clock may change while the lock is released
void synchronize(Call& call, check::StreamClock clock, Context& context) {
  const std::shared_ptr<Context> kept = share(context);
  executor().wait_for(clock);
  let_other_threads_overtake(call, clock, context);
  catch_up(call, clock, context);
}

bool query(Call& call, const check::StreamClock& clock, Context& context) {
  if (executor().has_run(clock)) {
    note_if_watchdog(call, clock) ? context.check_health() : catch_up(call, clock, context);
    return true;
  }
  executor().note_poll(clock);
  call.afterwards(sched_yield);  // a host that spins here takes a core from the kernel that it waits for
  return false;
}

check::StreamClock pending_work(Call& call, Stream& stream) {
  forbid_capture(stream);
  forbid_during_captures(call);
  check::StreamClock clock = stream.clock;
  if (stream.kind() == Stream::Kind::kLegacy) clock.join(stream.context.blocking_work);
  return clock;
}

void synchronize(Call& call, Stream& stream) { synchronize(call, pending_work(call, stream), stream.context); }

bool query(Call& call, Stream& stream) { return query(call, pending_work(call, stream), stream.context); }

void synchronize(Call& call, Context& context) {
  for (const auto& capture : open_captures()) {
    if (&capture->streams.front()->context != &context) continue;
    break_capture(*capture, Status::kCaptureUnsupported, "it would wait for a stream that is being captured");
  }
  synchronize(call, context.all_work, context);
}

}  // namespace wg::device

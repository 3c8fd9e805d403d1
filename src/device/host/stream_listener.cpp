#include "device/host/stream_listener.h"

#include <span>
#include <utility>

#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/queue/executor.h"

namespace wg::device {
namespace {

class StreamListener final : public Listener {
 public:
  StreamListener() : stream_check(address_space(), run_sink()) {
    stream_check.on_race = [](const check::Command& one, const check::Command& other, const report::Finding& finding) {
      notify(&Listener::raced, one, other, finding);
    };
  }

  void started(const check::Command& command) override {
    if (command.kind == check::Command::Kind::kKernel) stream_check.kernel_started(command);
  }

  void ended(const check::Command& command) override {
    if (command.kind == check::Command::Kind::kKernel) stream_check.kernel_ended(command);
  }

  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool stalled) override {
    if (footprint != nullptr) {
      stream_check.kernel_ran(command, std::move(*footprint), stalled, executor().host_clock());
    } else if (stalled) {
      stream_check.assume_waited(*command, executor().enqueued());
    }
  }

  void touched(const check::CommandPtr& command, const Touched& what) override {
    stream_check.ran(command, what.spans, what.changed_nothing);
  }

  void named(const check::CommandPtr& command, std::span<const check::Reach> reaches) override {
    stream_check.named(command, reaches);
  }

  void allocated_in_stream(const check::CommandPtr& command, const memory::Allocation& allocation) override {
    stream_check.allocated(command, allocation);
  }

  void freed(const check::CommandPtr& command, const memory::Allocation& allocation) override {
    stream_check.freed(command, allocation);
  }

  void may_have_waited(const check::Command& command, const check::StreamClock& released) override {
    stream_check.assume_waited(command, released);
  }

  void host_may_have_seen(const check::Command& command) override { stream_check.assume_host_saw(command); }
  void host_learned(const check::StreamClock& /*host*/) override { stream_check.settle(executor().settled()); }
  void between_launches() override { stream_check.report(); }

  check::StreamCheck stream_check;
};

}  // namespace

check::StreamCheck& subscribe_stream_check() {
  auto* listener = new StreamListener;
  subscribe(*listener);
  return listener->stream_check;
}

}  // namespace wg::device

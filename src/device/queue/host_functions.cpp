#include "device/queue/host_functions.h"

#include <memory>
#include <utility>

#include "device/model/capture.h"
#include "device/model/listener.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"

namespace wg::device {
namespace {

class HostTask final : public Task {
 public:
  explicit HostTask(HostWork work) : Task(Affinity::kCallbackThread), work_(std::move(work)) {}

  bool start() override {
    status_ = context ? context->failure : Status::kSuccess;
    return status_ == Status::kSuccess || work_.callback;
  }

  State run() override {
    work_.callback ? work_.callback(status_) : work_.function(work_.data);
    return State::kDone;
  }

  /// The function may have blocked until another thread let it go.
  void finish() override { notify(&Listener::may_have_waited, *command, executor().host_clock()); }

 private:
  HostWork work_;
  Status status_ = Status::kSuccess;
};

}  // namespace

void submit(Call& call, Stream& stream, HostWork work) {
  require(work.function != nullptr || work.callback, "the function is null");
  if (work.callback) forbid_capture(stream);
  submit<HostWork>(call, stream, std::move(work));
}

void enqueue(Submission& submission, HostWork work) {
  enqueue_task(submission, check::Command::Kind::kHostFunction, std::make_unique<HostTask>(std::move(work)));
}

void enqueue_callback(HostWork work) {
  auto task = std::make_unique<HostTask>(std::move(work));
  task->command = std::make_shared<check::Command>();
  task->command->clock = executor().host_clock();
  executor().enqueue(std::move(task));
}

}  // namespace wg::device

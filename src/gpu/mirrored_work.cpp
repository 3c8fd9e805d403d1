#include "gpu/mirrored_work.h"

#include "device/model/listener.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"

namespace wg::gpu {
namespace {

/// It runs as it is enqueued, since nothing is ever pending in the model.
class MirroredTask final : public device::Task {
 public:
  explicit MirroredTask(std::span<const check::Reach> reaches) : Task(Affinity::kAnyThread), reaches_(reaches) {}

  void finish() override {
    if (!reaches_.empty()) device::notify(&device::Listener::named, command, reaches_);
  }

 private:
  std::span<const check::Reach> reaches_;
};

}  // namespace

check::CommandPtr mirror_work(device::Submission& submission, check::Command::Kind kind,
                              std::shared_ptr<check::Command> command, std::span<const check::Reach> reaches) {
  auto task = std::make_unique<MirroredTask>(reaches);
  task->command = std::move(command);
  return enqueue_task(submission, kind, std::move(task));
}

check::CommandPtr mirror_marker(HookedCall& hooked, const GpuStream& stream, check::Command::Kind kind) {
  device::Submission submission = next_submission(hooked.call, stream.model);
  check::CommandPtr marker = mirror_work(submission, kind, nullptr);
  advance(stream.model, submission.clock);
  return marker;
}

}  // namespace wg::gpu

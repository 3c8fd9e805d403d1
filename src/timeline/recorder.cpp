#include "timeline/recorder.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <utility>
#include "support/thread.h"

namespace wg::timeline {
namespace {

constexpr size_t kLargestBatch = 512;
constexpr size_t kMostUnconnected = 1 << 17;
// A batch costs five system calls. Short programs can afford one at every chance.
constexpr uint64_t kEagerBatches = 4096;
constexpr activity::Time kLongestDelay = 2'000'000;

}  // namespace

Recorder& Recorder::instance() {
  static Recorder* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Recorder; });
    return new Recorder;
  }();
  return *current;
}

activity::Time Recorder::now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Recorder::connect(activity::Process process) {
  const std::scoped_lock lock(mutex_);
  items_.emplace(items_.begin(), std::move(process));
  connected_ = true;
  send();
}

void Recorder::add(activity::Item item) {
  const std::scoped_lock lock(mutex_);
  const bool repeats =
      std::holds_alternative<activity::Operation>(item) || std::holds_alternative<activity::Ended>(item);
  if (!connected_ && repeats && items_.size() >= kMostUnconnected) return;
  items_.push_back(std::move(item));
  if (items_.size() >= kLargestBatch) send();
}

void Recorder::flush_if_due() {
  const std::scoped_lock lock(mutex_);
  if (batches_ < kEagerBatches || now() - sent_at_ > kLongestDelay) send();
}

void Recorder::flush() {
  const std::scoped_lock lock(mutex_);
  send();
}

void Recorder::send() {
  if (!connected_ || items_.empty()) return;
  activity::send(std::exchange(items_, {}));
  ++batches_;
  sent_at_ = now();
}

activity::Id Recorder::add_once(const activity::Lane& lane) {
  const std::scoped_lock lock(mutex_);
  if (lanes_.insert(lane.id).second) items_.emplace_back(lane);
  return lane.id;
}

activity::Id Recorder::add_once(binary::HostStack stack) {
  const std::scoped_lock lock(mutex_);
  if (stack && stacks_.insert(stack.id()).second) items_.emplace_back(activity::HostStack{stack.id(), stack.frames()});
  return stack.id();
}

activity::Id Recorder::this_thread() {
  thread_local const Recorder* asked = nullptr;
  thread_local activity::Id lane = 0;
  if (std::exchange(asked, this) == this) return lane;
  const auto thread = static_cast<uint64_t>(system_thread_id());
  return lane = add_once({.id = lane_of_thread(thread), .number = thread});
}

}  // namespace wg::timeline

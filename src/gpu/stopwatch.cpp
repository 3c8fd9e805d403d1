#include "gpu/stopwatch.h"

#include <chrono>
#include <utility>

#include "device/model/listener.h"
#include "gpu/own_calls.h"

namespace wg::gpu {
namespace {

constexpr size_t kLapsBetweenHarvests = 256;
/// The driver gives milliseconds as a float, which at this distance is still good to 60 ns.
constexpr int64_t kFurthestFromAnchor = 1'000'000'000;

/// Nothing if either has yet to happen.
std::optional<int64_t> nanoseconds_between(CUevent from, CUevent to) {
  float milliseconds = 0;
  if (WG_DRIVER_AS("cuEventElapsedTime", float*, CUevent, CUevent)(&milliseconds, from, to) != CUDA_SUCCESS) return {};
  return static_cast<int64_t>(double{milliseconds} * 1e6);
}

}  // namespace

Stopwatch::Stopwatch(CUstream idle) {
  anchor_ = new_event();  // NOLINT(cppcoreguidelines-prefer-member-initializer): it needs `spare_`
  require_success(WG_DRIVER(cuEventRecord)(anchor_, idle), "record an event");
  require_success(WG_DRIVER(cuEventSynchronize)(anchor_), "wait for an event");
  anchor_time_ = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

CUevent Stopwatch::new_event() {
  if (spare_.empty()) require_success(WG_DRIVER(cuEventCreate)(&spare_.emplace_back(), 0), "create an event");
  CUevent event = spare_.back();
  spare_.pop_back();
  return event;
}

void Stopwatch::add(Lap lap) {
  laps_.push_back(std::move(lap));
  if (laps_.size() % kLapsBetweenHarvests == 0) harvest();
}

void Stopwatch::harvest() {
  if (captures_under_way != 0) return;  // asking about an event would end some captures
  for (; !laps_.empty(); laps_.pop_front()) {
    Lap& lap = laps_.front();
    const std::optional<int64_t> length = nanoseconds_between(lap.start, lap.end);
    const std::optional<int64_t> delay = length ? nanoseconds_between(anchor_, lap.start) : std::nullopt;
    if (!length || !delay) return;
    const int64_t start = anchor_time_ + *delay;
    for (const check::CommandPtr& command : lap.commands)
      device::notify(&device::Listener::timed, *command, start, start + *length);
    if (*delay > kFurthestFromAnchor) {
      std::swap(anchor_, lap.start);
      anchor_time_ = start;
    }
    spare_.insert(spare_.end(), {lap.start, lap.end});
  }
}

}  // namespace wg::gpu

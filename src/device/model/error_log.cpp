#include "device/model/error_log.h"

#include <map>
#include <mutex>
#include <utility>

#include "device/model/cuda_enums.h"

namespace wg::device::error_log {
namespace {

struct Subscribers {
  std::mutex mutex;
  uint64_t last_handle = 0;
  std::map<uint64_t, std::pair<Callback, void*>> all;
};

/// Never destroyed: calls fail in the program's own destructors too.
Subscribers& subscribers() {
  static auto* const instance = new Subscribers;
  return *instance;
}

}  // namespace

uint64_t subscribe(Callback callback, void* data) {
  Subscribers& known = subscribers();
  const std::scoped_lock lock(known.mutex);
  known.all[++known.last_handle] = {callback, data};
  return known.last_handle;
}

bool unsubscribe(uint64_t handle) {
  const std::scoped_lock lock(subscribers().mutex);
  return subscribers().all.erase(handle) != 0;
}

void publish(std::string message) {
  std::unique_lock lock(subscribers().mutex);
  const auto all = subscribers().all;
  lock.unlock();
  for (const auto& [handle, subscriber] : all)
    subscriber.first(subscriber.second, CU_LOG_LEVEL_ERROR, message.data(), message.size());
}

}  // namespace wg::device::error_log

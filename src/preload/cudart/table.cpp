#include "preload/cudart/table.h"

#include <algorithm>
#include <atomic>

#include "device/host/entry.h"
#include "device/model/host_thread.h"

namespace wg::preload::cudart {
namespace {

std::atomic<int> newest_major = 0;

}  // namespace

void note_runtime(int major) { newest_major = std::max(newest_major.load(), major); }

int runtime_major() { return newest_major; }

int error_code(Status status) {
  // CUDA 13 calls a launch of the wrong shape an invalid value, as the driver always has.
  if (status == Status::kInvalidConfiguration && newest_major >= 13) status = Status::kInvalidValue;
  return static_cast<int>(status);
}

int run(const char* name, bool per_thread, FunctionRef<void(Call&)> body) {
  const device::EntryPoint entry{name, device::Api::kRuntime, per_thread,
                                 [](Status status) { return error_name(error_code(status)); }};
  const Status status = device::run_call(entry, body);
  if (status != Status::kSuccess && status != Status::kNotReady) device::HostThread::current().last_error() = status;
  return error_code(status);
}

}  // namespace wg::preload::cudart

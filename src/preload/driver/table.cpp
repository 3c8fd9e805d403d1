#include "preload/driver/table.h"

#include <atomic>
#include <string_view>

#include "device/host/entry.h"
#include "preload/signals.h"

namespace wg::preload::driver {
namespace {

std::atomic<bool> initialised = false;

}  // namespace

int run(const char* name, bool per_thread, FunctionRef<void(Call&)> body) {
  [[maybe_unused]] static const bool prepared = (keep_faults_deliverable(), true);
  const device::EntryPoint entry{name, device::Api::kDriver, per_thread,
                                 [](Status status) { return result_name(result_of(status)); }};
  // The runtime starts the driver by itself.
  if (initialised || cudart::runtime_major() != 0) return result_of(device::run_call(entry, body));
  const std::string_view called = name;
  // Libraries ask these two to learn whether CUDA is in use.
  if (called == "cuCtxGetCurrent" || called == "cuCtxGetDevice") return result_of(Status::kNotInitialized);
  return result_of(device::run_call(entry, [&](Call& call) {
    require(called == "cuInit", "`cuInit` has not been called", Status::kNotInitialized);
    body(call);
  }));
}

void note_initialised() { initialised = true; }

}  // namespace wg::preload::driver

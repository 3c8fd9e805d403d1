// The start and end, in a process, of the library for a real GPU.
#include <cstdlib>
#include <string_view>

#include "device/host/life_cycle.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "gpu/endings.h"
#include "gpu/hooked_call.h"
#include "gpu/host_pages.h"
#include "preload/compilers/interpose.h"
#include "preload/hook.h"
#include "preload/signals.h"
#include "report/channel.h"
#include "report/wire.h"
#include "timeline/model_observer.h"

wg::report::VariableNames wg::report::own_variables() { return kGpuVariables; }

namespace wg::preload::on_gpu {
namespace {

bool wants_ptx = false;
size_t objects_at_start = 0;

const device::Stream* find_stream(const void* handle) {
  const gpu::Mirror& mirror = gpu::Mirror::instance();
  const auto known = mirror.streams.find(static_cast<CUstream>(const_cast<void*>(handle)));
  return known != mirror.streams.end() ? known->second.model.get() : nullptr;
}

void finish(int /*status*/, void* /*unused*/) {
  gpu::report_leaks_at_last();
  timeline::flush_observations();
  report::close_process_sink();
}

// This runs before every other constructor, so getenv does not work yet, and `finish` is the last thing that exit
// calls.
__attribute__((constructor)) void start(int /*count*/, char** /*arguments*/, char** variables) {
  device::on_start = [] {
    if (device::run_options().checks.stream) {
      device::HostGuard::installed = &gpu::HostPages::instance();
      device::subscribe(gpu::HostPages::instance());
      install_fault_handlers();
    }
    timeline::observe_devices();
  };
  keep_faults_deliverable();
  timeline::find_foreign_stream = find_stream;
  gpu::Mirror::on_first_context = gpu::finish_at_exit;
  on_exit(finish, nullptr);
  for (; *variables != nullptr; ++variables) {
    const std::string_view variable = *variables;
    wants_ptx |= variable.starts_with(report::kGpuPtxVariable) && variable.ends_with("=1");
  }
  if (!wants_ptx) return;
  const std::vector<LoadedObject> objects = loaded_objects();
  for (const LoadedObject& object : objects) compilers::interpose(object);
  objects_at_start = objects.size();
}

}  // namespace
}  // namespace wg::preload::on_gpu

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

/// As in preload/start/start.cpp.
WG_EXPORT void __gmon_start__() {
  using namespace wg::preload;
  start_before(__builtin_return_address(0));
  if (on_gpu::objects_at_start == 0) return;
  const std::optional<LoadedObject> object = loaded_object_at(__builtin_return_address(0));
  if (object && object->position >= on_gpu::objects_at_start) compilers::interpose(*object);
}

/// Python looks for this name, to choose its adapters.
WG_EXPORT bool warpgrindGpuWantsPtx() { return wg::preload::on_gpu::wants_ptx; }

/// Between the phases of a test.
WG_EXPORT void warpgrindFinishWork(bool /*last*/) {
  if (!wg::device::is_running()) return;
  wg::gpu::HookedCall::run(
      "the end of a test", false, [] { return CUDA_SUCCESS; },
      [](wg::gpu::HookedCall& hooked) { wg::gpu::finish_work(hooked, false); });
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

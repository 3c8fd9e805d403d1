// The library's start and end in a process. Most processes that load it never use CUDA, so it does little until then.
#include <cstdlib>
#include <exception>
#include <utility>
#include <vector>

#include "debugger/agent.h"
#include "device/host/life_cycle.h"
#include "device/host/work_listener.h"
#include "device/model/process_life.h"
#include "preload/compilers/child_tools.h"
#include "preload/compilers/interpose.h"
#include "preload/hook.h"
#include "preload/libraries/curand/generators.h"
#include "preload/libraries/redirect.h"
#include "preload/mpi/interpose.h"
#include "preload/signals.h"
#include "preload/start/redirect.h"
#include "report/channel.h"
#include "timeline/model_observer.h"

namespace wg::preload {
namespace {

size_t objects_at_start = 0;

std::vector<report::Gap>& unsent_gaps() {
  static std::vector<report::Gap> gaps;
  return gaps;
}

void send_gaps() {
  for (report::Gap& gap : std::exchange(unsent_gaps(), {})) report::process_sink().gap(std::move(gap));
}

void redirect(const LoadedObject& object) {
  compilers::interpose(object);
  libraries::curand::interpose(object);
  mpi::interpose(object);
  for (const auto attempt : {redirect_runtime, libraries::redirect}) {
    if (std::optional<report::Gap> gap = attempt(object)) unsent_gaps().push_back(std::move(*gap));
  }
}

void finish(int status, void* /*unused*/) {
  send_gaps();
  if (status == 0) compilers::carry_ptx_into_output();
  if (device::is_running()) device::shut_down(status & 0xff);
  timeline::flush_observations();
  report::close_process_sink();
}

// This runs before every other constructor, the C library's included, so there is no environment yet. It also makes
// `finish` the last thing that exit calls, after all destructors.
__attribute__((constructor)) void start() {
  device::on_start = [] {
    install_fault_handlers();
    device::follow_work_in_flight();
    debugger::attach();
    timeline::observe_devices();
  };
  on_exit(finish, nullptr);
  std::set_terminate(report::abandon_process);  // of our own C++ library, which the program does not share
  const std::vector<LoadedObject> objects = loaded_objects();
  for (const LoadedObject& object : objects) redirect(object);
  objects_at_start = objects.size();
}

}  // namespace
}  // namespace wg::preload

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

/// Every object's _init calls this profiling hook, if anything defines it, just before the object's constructors. That
/// is the moment to redirect a library that dlopen has loaded, and dlopen itself, whose search depends on its caller,
/// stays as it is.
WG_EXPORT void __gmon_start__() {
  using namespace wg::preload;
  start_before(__builtin_return_address(0));
  const std::optional<LoadedObject> object = loaded_object_at(__builtin_return_address(0));
  if (!object || object->segment_at(reinterpret_cast<uintptr_t>(&objects_at_start)) != nullptr) return;
  if (object->position == 0) compilers::ask_nvcc_for_lines();
  if (object->position >= objects_at_start) redirect(*object);
  if (objects_at_start != 0) send_gaps();
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

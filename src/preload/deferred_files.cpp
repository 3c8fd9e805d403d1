// Loading a source file that `warpgrind build --ptx-only` left uncompiled, at the first call of one of its functions.
// builds/defer/trampolines.cpp writes the code that calls this.
#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

#include "binary/host_stack.h"
#include "device/code/deferred.h"
#include "preload/hook.h"
#include "preload/loaded_object.h"
#include "report/activity.h"
#include "report/channel.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/process_table.h"

namespace wg::preload {
namespace {

struct DeferredFunction {
  std::atomic<void*> code;  // where its trampoline jumps
  const char* name;
  const char* recipe;
};

/// The caller is owed a result that nobody can give it.
[[noreturn]] void end_for_want_of_code(report::Gap gap) {
  if (gap.stack.empty()) gap.stack = binary::HostStack::capture().frames();
  report::process_sink().gap(std::move(gap));
  std::fflush(nullptr);
  _exit(kFailureStatus);
}

void load_deferred(DeferredFunction& function) {
  const LoadedObject host = loaded_object_at(&function).value();
  const bool is_executable = *host.name == '\0';
  const std::string binary = is_executable ? own_executable() : host.name;
  const auto cannot_load = [&](const std::string& why) {
    end_for_want_of_code({.message = fmt::format("`{}`, which the build of {} left uncompiled, cannot be loaded: {}",
                                                 demangle(function.name), binary, why),
                          .help = "build with `warpgrind build --ptx-only --eager`, which leaves nothing for the run"});
  };
  // Otherwise the file would get copies of its own of the variables that it should share.
  if (dlsym(dlopen(is_executable ? nullptr : host.name, RTLD_LAZY | RTLD_NOLOAD), function.name) == nullptr)
    cannot_load("the link has hidden the symbols that it needs");

  device::DeferredAnswer answer = device::deferred_library(binary, function.recipe, is_executable);
  if (answer.kind != device::DeferredAnswer::Kind::kLibrary) end_for_want_of_code(std::move(answer.gap));
  void* library = dlopen(answer.text.c_str(), RTLD_NOW | RTLD_NODELETE);
  void* code = library != nullptr ? dlsym(library, function.name) : nullptr;
  if (code == nullptr) cannot_load(dlerror());
  // The search goes on to the libraries that it needs, and would end at the trampoline.
  if (host.segment_at(reinterpret_cast<uintptr_t>(code)) != nullptr) cannot_load(answer.source + " does not define it");
  // So that the collector looks for edits that this binary lacks.
  report::activity::send({report::activity::KernelSources{binary, {answer.source}}});
  function.code = code;
}

}  // namespace
}  // namespace wg::preload

WG_EXPORT void warpgrindLoadDeferred(void* function) noexcept {
  const int callers_errno = errno;
  wg::preload::load_deferred(*static_cast<wg::preload::DeferredFunction*>(function));
  errno = callers_errno;
}

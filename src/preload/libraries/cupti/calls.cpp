// CUPTI, as far as a profiler needs it to start and stop. It records nothing, since the engine's times mean nothing.
#include <cstddef>
#include <cstdint>

#include "preload/libraries/table.h"
#include "report/channel.h"

namespace wg::preload::libraries::cupti {
namespace {

enum Result : uint8_t { CUPTI_SUCCESS = 0, CUPTI_ERROR_NOT_SUPPORTED = 27 };

constexpr uint32_t kVersion = 130000;

int status_code(Status status) { return status == Status::kSuccess ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_SUPPORTED; }

const char* status_name(Status status) {
  return status == Status::kSuccess ? "CUPTI_SUCCESS" : "CUPTI_ERROR_NOT_SUPPORTED";
}

/// For a function that stores `value` through its argument at `position`.
template <class T>
auto giving(int position, T value) {
  return [=](Arguments& arguments) -> uint64_t {
    for (int skipped = 0; skipped < position; ++skipped) arguments.take<uint64_t>();
    if (T* result = arguments.take<T*>()) *result = value;
    return CUPTI_SUCCESS;
  };
}

// A framework makes some of these calls while it is imported, so none of them counts as a use of CUDA.
Table* make_table() {
  auto* made = new Table(status_code, status_name);
  for (const char* name :
       {"cuptiActivityDisable", "cuptiActivityEnableCudaEventDeviceTimestamps", "cuptiActivityEnableDriverApi",
        "cuptiActivityEnableRuntimeApi", "cuptiActivityFlushAll", "cuptiActivityPushExternalCorrelationId",
        "cuptiActivityRegisterCallbacks", "cuptiActivityRegisterTimestampCallback", "cuptiActivitySetAttribute",
        "cuptiEnableCallback", "cuptiEnableDomain", "cuptiFinalize", "cuptiUnsubscribe"})
    made->add_plain(name, [](Arguments&) -> uint64_t { return CUPTI_SUCCESS; });
  made->add_plain("cuptiActivityEnable", [](Arguments&) -> uint64_t {
    report::process_sink().note("the program's profiler records nothing of the GPU; --timeline shows what ran there");
    return CUPTI_SUCCESS;
  });
  made->add_plain("cuptiActivityGetNumDroppedRecords", giving<size_t>(2, 0));
  made->add_plain("cuptiActivityPopExternalCorrelationId", giving<uint64_t>(1, 0));
  made->add_plain("cuptiGetCallbackName", giving(2, "unknown"));
  made->add_plain("cuptiGetResultString", giving(1, status_name(Status::kNotSupported)));
  made->add_plain("cuptiGetVersion", giving(0, kVersion));
  made->add_plain("cuptiSubscribe", giving<const void*>(0, made));
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::cupti

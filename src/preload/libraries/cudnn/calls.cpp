// cuDNN's handles, which frameworks make before they know whether they need it. Nothing of it is computed.
#include "preload/libraries/table.h"

namespace wg::preload::libraries::cudnn {
namespace {

enum Result : uint16_t { CUDNN_STATUS_SUCCESS = 0, CUDNN_STATUS_BAD_PARAM = 2000, CUDNN_STATUS_NOT_SUPPORTED = 3000 };

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "cuDNN handle";
  const void* stream = nullptr;
};

int status_code(Status status) {
  if (status == Status::kSuccess) return CUDNN_STATUS_SUCCESS;
  return status == Status::kNotSupported ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_BAD_PARAM;
}

const char* status_name(Status status) {
  return status == Status::kNotSupported ? "CUDNN_STATUS_NOT_SUPPORTED" : "CUDNN_STATUS_BAD_PARAM";
}

Table* make_table() {
  auto* made = new Table(status_code, status_name);
  made->add("cudnnCreate", [](Call& call, void** handle) {
    void*& variable = deref(handle);
    call.context();
    variable = call.handles.make<Handle>().handle();
  });
  made->add("cudnnDestroy",
            [](Call& call, const void* handle) { call.handles.remove(call.handles.get<Handle>(handle)); });
  made->add("cudnnSetStream", [](Call& call, const void* handle, const void* stream) {
    call.handles.get<Handle>(handle).stream = stream;
  });
  made->add("cudnnGetStream", [](Call& call, const void* handle, const void** stream) {
    deref(stream) = call.handles.get<Handle>(handle).stream;
  });
  made->keep({"cudnnGetCudartVersion", "cudnnGetErrorString", "cudnnGetLastErrorString", "cudnnGetMaxDeviceVersion",
              "cudnnGetProperty", "cudnnGetVersion"});
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::cudnn

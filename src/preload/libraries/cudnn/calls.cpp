// cuDNN's handles, which frameworks make before they know whether they need it. Nothing of it is computed.
#include "preload/libraries/handle.h"

namespace wg::preload::libraries::cudnn {
namespace {

constexpr StatusText kStatuses[] = {{0, "CUDNN_STATUS_SUCCESS", Status::kSuccess},
                                    {3000, "CUDNN_STATUS_NOT_SUPPORTED", Status::kNotSupported},
                                    {2000, "CUDNN_STATUS_BAD_PARAM"}};

struct Handle : LibraryHandle {
  static constexpr std::string_view kNoun = "cuDNN handle";
};

Table* make_table() {
  auto* made = new Table(status_code<kStatuses>, status_name<kStatuses>);
  const auto handles = HandleCalls::of<Handle>(*made, "cudnn");
  handles.add_lifetime(/*owns_memory=*/false);
  handles.add_streams();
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

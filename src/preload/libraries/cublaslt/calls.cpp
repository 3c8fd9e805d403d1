// cuBLASLt's handles. Nothing of it is computed, so its products fail by name, where NVIDIA's would fail obscurely.
#include "preload/libraries/cublas/status.h"
#include "preload/libraries/table.h"

namespace wg::preload::libraries::cublaslt {
namespace {

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "cuBLASLt handle";
};

Table* make_table() {
  auto* made = new Table(cublas::status_code, cublas::status_name);
  made->add("cublasLtCreate", [](Call& call, void** handle) {
    void*& variable = deref(handle);
    call.context();
    variable = call.handles.make<Handle>().handle();
  });
  made->add("cublasLtDestroy", [](Call& call, const void* handle) {
    call.handles.remove(call.handles.get<Handle>(handle));
    wait_for_device(call);
  });
  made->keep({"cublasLtGetCudartVersion", "cublasLtGetProperty", "cublasLtGetStatusName", "cublasLtGetStatusString",
              "cublasLtGetVersion"});
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::cublaslt

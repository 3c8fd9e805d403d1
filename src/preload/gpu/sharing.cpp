// Memory that is shared between processes.
#include "gpu/sharing.h"

#include "device/model/run.h"
#include "preload/gpu/table.h"

namespace wg::preload::on_gpu {
namespace {

void export_memory(HookedCall& hooked, CUipcMemHandle* handle, CUdeviceptr at) {
  if (handle == nullptr) return;
  // The allocator asks for its segment's handle, which is then replaced by the tensor's.
  const bool is_hollow = hooked.mirror.hollow_segments.contains(at);
  if (const std::optional<CUipcMemHandle> own = is_hollow ? CUipcMemHandle{} : gpu::export_tenant(at)) {
    *handle = *own;
    hooked.answer(CUDA_SUCCESS);
  }
}

void import_memory(HookedCall& hooked, CUdeviceptr* result, CUipcMemHandle handle) {
  gpu::import_memory(hooked, result, handle);
  if (hooked.has_result() ? hooked.result() == CUDA_SUCCESS : hooked.pass())
    device::run_sink().skipped("memory was shared between processes, and races between them are not checked");
}

}  // namespace

void add_sharing(Table& table) {
  table.add("cuIpcGetMemHandle", export_memory);
  table.add({"cuIpcOpenMemHandle", "cuIpcOpenMemHandle_v2"}, import_memory);
  table.add("cuIpcCloseMemHandle", gpu::close_import);
}

}  // namespace wg::preload::on_gpu

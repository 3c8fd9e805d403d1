// Loading code, and launching it.
#include <algorithm>

#include "device/memory/allocations.h"
#include "device/model/run.h"
#include "gpu/allocations.h"
#include "gpu/deep_checks.h"
#include "gpu/hooked_call.h"
#include "gpu/launches.h"
#include "preload/gpu/table.h"
#include "support/demangle.h"

namespace wg::preload::on_gpu {
namespace {

template <class Source>
void load(HookedCall& hooked, void** handle, Source source) {
  if (!hooked.pass()) return;
  using Kept = std::conditional_t<std::is_same_v<Source, const char*>, std::string, const void*>;
  hooked.mirror.kernels.loaded(*handle, std::make_shared<gpu::Image>(Kept(source)));
}

void unload(HookedCall& hooked, const void* handle) { hooked.mirror.kernels.unloaded(handle); }

void get_module(HookedCall& hooked, CUmodule* module, CUlibrary library) {
  if (hooked.pass()) hooked.mirror.kernels.is_part_of(*module, library);
}

void get_function(HookedCall& hooked, CUfunction* function, CUkernel kernel) {
  if (hooked.pass()) hooked.mirror.kernels.is_instance_of(*function, kernel);
}

template <memory::Kind Kind>
void get_variable(HookedCall& hooked, CUdeviceptr* at, size_t* bytes, void* /*module*/, const char* name) {
  if (!hooked.pass() || at == nullptr || bytes == nullptr) return;
  const memory::Allocation* known = device::allocation_at(hooked.call, *at);
  if (known != nullptr && known->base == *at && known->size == *bytes) return;
  if (memory::Allocation* variable = gpu::note_allocation(hooked, Kind, *at, *bytes))
    gpu::buffer_of(*variable)->story.name = variable->name = demangle(name);
}

void launch(HookedCall& hooked, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments,
            void** extra) {
  gpu::launch(hooked, stream,
              {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {arguments, extra}});
}

void launch_cooperative(HookedCall& hooked, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                        void** arguments) {
  gpu::launch(hooked, stream,
              {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {arguments}, true});
}

void launch_configured(HookedCall& hooked, const CUlaunchConfig* config, CUfunction function, void** arguments,
                       void** extra) {
  if (config == nullptr) return;
  gpu::launch(hooked, config->hStream,
              {.function = function,
               .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
               .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
               .dynamic_shared = config->sharedMemBytes,
               .arguments = {arguments, extra},
               .attributes = {config->attrs, config->attrs != nullptr ? config->numAttrs : 0}});
}

}  // namespace

void add_execution(Table& table) {
  table.add({"cuModuleLoad", "cuLibraryLoadFromFile"}, load<const char*>);
  table.add({"cuModuleLoadData", "cuModuleLoadFatBinary", "cuModuleLoadDataEx", "cuLibraryLoadData"},
            load<const void*>);
  table.add({"cuModuleUnload", "cuLibraryUnload"}, unload);
  table.add("cuLibraryGetModule", get_module);
  table.add("cuKernelGetFunction", get_function);
  table.add({"cuModuleGetGlobal_v2", "cuLibraryGetGlobal"}, get_variable<memory::Kind::kVariable>);
  table.add("cuLibraryGetManaged", get_variable<memory::Kind::kManaged>);
  table.add("cuLaunchKernel", launch);
  table.add("cuLaunchCooperativeKernel", launch_cooperative);
  table.add("cuLaunchKernelEx", launch_configured);
}

}  // namespace wg::preload::on_gpu

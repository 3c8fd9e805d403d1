// Loading code, and launching it.
#include <algorithm>

#include "device/memory/allocations.h"
#include "device/model/run.h"
#include "gpu/allocations.h"
#include "gpu/deep_checks.h"
#include "gpu/hooked_call.h"
#include "gpu/launches.h"
#include "preload/gpu/hook.h"
#include "support/demangle.h"

namespace wg::preload::on_gpu {
namespace {

template <class Source, class... Rest>
void load(HookedCall& hooked, void** handle, Source source, Rest... /*rest*/) {
  if (!hooked.pass()) return;
  using Kept = std::conditional_t<std::is_same_v<Source, const char*>, std::string, const void*>;
  hooked.mirror.kernels.loaded(*handle, std::make_shared<gpu::Image>(Kept(source)));
}
constexpr auto kLoadWithOptions = load<const void*, unsigned, void*, void*>;
template <class Source>
constexpr auto kLoadLibrary = load<Source, void*, void*, unsigned, void*, void*, unsigned>;
WG_HOOK(cuModuleLoad, load<const char*>);
WG_HOOK(cuModuleLoadData, load<const void*>);
WG_HOOK(cuModuleLoadFatBinary, load<const void*>);
WG_HOOK(cuModuleLoadDataEx, kLoadWithOptions);
WG_HOOK(cuLibraryLoadData, kLoadLibrary<const void*>);
WG_HOOK(cuLibraryLoadFromFile, kLoadLibrary<const char*>);

void unload(HookedCall& hooked, const void* handle) { hooked.mirror.kernels.unloaded(handle); }
WG_HOOK(cuModuleUnload, unload);
WG_HOOK(cuLibraryUnload, unload);

void get_module(HookedCall& hooked, CUmodule* module, CUlibrary library) {
  if (hooked.pass()) hooked.mirror.kernels.is_part_of(*module, library);
}
WG_HOOK(cuLibraryGetModule, get_module);

void get_function(HookedCall& hooked, CUfunction* function, CUkernel kernel) {
  if (hooked.pass()) hooked.mirror.kernels.is_instance_of(*function, kernel);
}
WG_HOOK(cuKernelGetFunction, get_function);

template <memory::Kind Kind>
void get_variable(HookedCall& hooked, CUdeviceptr* at, size_t* bytes, void* /*module*/, const char* name) {
  if (!hooked.pass() || at == nullptr || bytes == nullptr) return;
  const memory::Allocation* known = device::allocation_at(hooked.call, *at);
  if (known != nullptr && known->base == *at && known->size == *bytes) return;
  if (memory::Allocation* variable = gpu::note_allocation(hooked, Kind, *at, *bytes))
    gpu::buffer_of(*variable)->story.name = variable->name = demangle(name);
}
WG_HOOK(cuModuleGetGlobal_v2, get_variable<memory::Kind::kVariable>);
WG_HOOK(cuLibraryGetGlobal, get_variable<memory::Kind::kVariable>);
WG_HOOK(cuLibraryGetManaged, get_variable<memory::Kind::kManaged>);

void launch(HookedCall& hooked, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments,
            void** extra) {
  gpu::launch(hooked, stream,
              {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {arguments, extra}});
}
WG_HOOK_BOTH(cuLaunchKernel, _ptsz, launch);

void launch_cooperative(HookedCall& hooked, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                        void** arguments) {
  gpu::launch(hooked, stream,
              {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {arguments}, true});
}
WG_HOOK_BOTH(cuLaunchCooperativeKernel, _ptsz, launch_cooperative);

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
WG_HOOK_BOTH(cuLaunchKernelEx, _ptsz, launch_configured);

template <class... Arguments>
void launch_unseen(HookedCall& hooked, Arguments... /*arguments*/) {
  device::run_sink().gap({.message = std::string("launches by `") + hooked.call.name() + "` are not followed",
                          .stack = hooked.call.stack().frames()});
}
constexpr auto kLaunchGrid = launch_unseen<void*, int, int>;
constexpr auto kLaunchGridAsync = launch_unseen<void*, int, int, CUstream>;
constexpr auto kLaunchOnMany = launch_unseen<void*, unsigned, unsigned>;
WG_HOOK(cuLaunch, launch_unseen<void*>);
WG_HOOK(cuLaunchGrid, kLaunchGrid);
WG_HOOK(cuLaunchGridAsync, kLaunchGridAsync);
WG_HOOK(cuLaunchCooperativeKernelMultiDevice, kLaunchOnMany);

void encode_tensor_map(HookedCall& hooked, void* result, unsigned type, unsigned rank, memory::Address address,
                       const uint64_t* extents, const uint64_t* strides, const uint32_t* box, const uint32_t* steps,
                       unsigned interleave, unsigned swizzle, unsigned /*promotion*/, unsigned fill) {
  using engine::TensorMap;
  if (gpu::DeepChecks::instance() == nullptr || !hooked.pass() ||
      type > static_cast<unsigned>(TensorMap::Element::kTf32Ftz) || rank - 1 >= TensorMap::kMaxRank)
    return;
  TensorMap map{.address = address,
                .rank = static_cast<uint8_t>(rank),
                .element = static_cast<TensorMap::Element>(type),
                .interleave = static_cast<uint8_t>(interleave),
                .swizzle = static_cast<uint8_t>(swizzle),
                .fills_nan = fill != 0};
  std::copy_n(extents, rank, map.extents.begin());
  std::copy_n(strides, rank - 1, map.strides.begin());
  std::copy_n(box, rank, map.box.begin());
  std::copy_n(steps, rank, map.element_strides.begin());
  gpu::DeepChecks::instance()->tensor_maps.add(result, map);
}
WG_HOOK(cuTensorMapEncodeTiled, encode_tensor_map);

void replace_address(HookedCall& hooked, void* bytes, memory::Address address) {
  if (gpu::DeepChecks::instance() == nullptr || bytes == nullptr) return;
  std::optional<engine::TensorMap> map = gpu::DeepChecks::instance()->tensor_maps.find(bytes);
  if (!map || !hooked.pass()) return;
  map->address = address;
  gpu::DeepChecks::instance()->tensor_maps.add(bytes, *map);
}
WG_HOOK(cuTensorMapReplaceAddress, replace_address);

}  // namespace
}  // namespace wg::preload::on_gpu

// Launches, kernels' attributes, occupancy, and libraries of device code.
#include <algorithm>

#include "binary/mapped_file.h"
#include "device/code/code.h"
#include "device/code/function_attributes.h"
#include "device/code/jit_options.h"
#include "device/code/launch_rules.h"
#include "device/code/library.h"
#include "device/model/call.h"
#include "device/model/environment.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/executor.h"
#include "device/queue/launch.h"
#include "device/queue/waits.h"
#include "preload/cudart/convert.h"
#include "support/error.h"

namespace wg::preload::cudart {
namespace {

using device::Function;
using device::Handle;
using device::LaunchConfig;
using device::Library;

/// What stands between <<< and >>>. The arguments of one launch may hold another.
struct Chevrons {
  dim3 grid, block;
  size_t shared = 0;
  Handle stream = nullptr;
  Chevrons* outer = nullptr;
};

thread_local Chevrons* innermost = nullptr;

unsigned push_configuration(dim3 grid, dim3 block, size_t shared, Handle stream) {
  innermost = new Chevrons{grid, block, shared, stream, innermost};
  return 0;
}

int pop_configuration(dim3* grid, dim3* block, size_t* shared, Handle* stream) {
  if (innermost == nullptr) return cudaErrorMissingConfiguration;
  const std::unique_ptr<Chevrons> taken(std::exchange(innermost, innermost->outer));
  *grid = taken->grid;
  *block = taken->block;
  *shared = taken->shared;
  *stream = taken->stream;
  return 0;
}

LaunchConfig config_of(const cudaLaunchConfig_t& given) {
  LaunchConfig config{dim3_of(given.gridDim), dim3_of(given.blockDim), given.dynamicSmemBytes};
  device::add_launch_attributes(config, given.attrs, given.numAttrs);
  return config;
}

void add_launches(Table& table) {
  table.add("__cudaPushCallConfiguration", push_configuration);
  table.add("__cudaPopCallConfiguration", pop_configuration);
  const auto plain = [](Call& call, const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                        Handle stream) {
    launch(call, kernel, {dim3_of(grid), dim3_of(block), shared}, stream, {arguments});
  };
  table.add({"cudaLaunchKernel", "__cudaLaunchKernel"}, plain);
  table.add("cudaLaunchCooperativeKernel",
            [](Call& call, const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, Handle stream) {
              launch(call, kernel, {dim3_of(grid), dim3_of(block), shared, true}, stream, {arguments});
            });
  table.add("cudaLaunchKernelExC",
            [](Call& call, const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
              LaunchConfig converted = config_of(deref(config));
              launch(call, kernel, std::move(converted), config->stream, {arguments});
            });
}

void add_attributes(Table& table) {
  table.add("cudaFuncGetAttributes", [](Call& call, cudaFuncAttributes* result, const void* kernel) {
    Function& function = function_of(call, kernel);
    describe_kernel(call, deref(result), function, call.context());
  });
  table.add("cudaFuncSetAttribute", [](Call& call, const void* kernel, int which, int value) {
    set_function_attribute(call, function_of(call, kernel), call.context(), which, value);
  });
  table.add("cudaKernelSetAttributeForDevice", [](Call& call, const void* kernel, int which, int value, int ordinal) {
    set_function_attribute(call, function_of(call, kernel), device::primary_context(call, ordinal), which, value);
  });
  // Preferences that change only speed.
  table.add("cudaFuncSetCacheConfig", [](Call& call, const void* kernel, int config) {
    function_of(call, kernel).make_resident(call, call.context());
    require(config >= 0 && config <= cudaFuncCachePreferEqual, "there is no such cache configuration");
  });
  table.add("cudaFuncSetSharedMemConfig", [](Call& call, const void* kernel, int config) {
    function_of(call, kernel).make_resident(call, call.context());
    require(config >= 0 && config <= cudaSharedMemBankSizeEightByte, "there is no such bank size");
  });
  table.add("cudaFuncGetName", [](Call& call, const char** name, const void* kernel) {
    deref(name) = function_of(call, kernel).name.c_str();
  });
  table.add("cudaFuncGetParamInfo", [](Call& call, const void* kernel, size_t index, size_t* offset, size_t* size) {
    const auto loaded = function_of(call, kernel).in(call, call.context());
    // Asking until it fails is the only way to count the parameters.
    if (index >= loaded->info().parameters.size()) throw device::Error::quiet(Status::kInvalidValue);
    set_optional(offset, loaded->info().parameters[index].offset);
    set_optional(size, loaded->info().parameters[index].size);
  });
  table.add("cudaGetKernel",
            [](Call& call, Handle* result, const void* kernel) { deref(result) = function_of(call, kernel).handle(); });
  table.add("cudaGetFuncBySymbol", [](Call& call, Handle* result, const void* kernel) {
    const device::Context& context = call.context();
    function_of(call, kernel).make_resident(call, context);
    deref(result) = function_of(call, kernel).handle();
  });
}

void add_occupancy(Table& table) {
  table.add("cudaOccupancyMaxActiveBlocksPerMultiprocessor",
            [](Call& call, int* blocks, const void* kernel, int threads, size_t shared) {
              deref(blocks) = device::blocks_per_sm(call, function_of(call, kernel), threads, shared);
            });
  table.add("cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
            [](Call& call, int* blocks, const void* kernel, int threads, size_t shared, unsigned flags) {
              require(flags <= cudaOccupancyDisableCachingOverride, "the flags are not valid");
              deref(blocks) = device::blocks_per_sm(call, function_of(call, kernel), threads, shared);
            });
  table.add("cudaOccupancyAvailableDynamicSMemPerBlock",
            [](Call& call, size_t* shared, const void* kernel, int blocks, int threads) {
              deref(shared) = device::available_dynamic_shared(call, function_of(call, kernel), blocks, threads);
            });
  table.add("cudaOccupancyMaxActiveClusters",
            [](Call& call, int* clusters, const void* kernel, const cudaLaunchConfig_t* config) {
              deref(clusters) = device::most_active_clusters(call, function_of(call, kernel), config_of(deref(config)));
            });
  table.add("cudaOccupancyMaxPotentialClusterSize",
            [](Call& call, int* size, const void* kernel, const cudaLaunchConfig_t* config) {
              deref(size) = device::largest_cluster(call, function_of(call, kernel), config_of(deref(config)));
            });
}

void find_variable(Call& call, Address* at, size_t* bytes, Handle library, const char* name, bool managed) {
  const memory::Allocation* variable =
      call.handles.get<Library>(library).find_variable(call, call.context(), &deref(name));
  require(variable != nullptr && (!managed || variable->host_visible()), "the library has no such variable",
          Status::kNotFound);
  set_optional(at, variable->base);
  set_optional(bytes, variable->size);
}

void add_libraries(Table& table) {
  table.add("cudaLibraryLoadData",
            [](Call& call, Handle* library, const void* image, const int* options, void** values, unsigned count) {
              device::Code code;
              apply_jit_options(code, count, options, values);
              code.add_image(image);
              deref(library) = call.handles.make<Library>(std::move(code)).handle();
            });
  table.add("cudaLibraryLoadFromFile",
            [](Call& call, Handle* library, const char* path, const int* options, void** values, unsigned count) {
              device::Code code{.origin = &deref(path)};
              apply_jit_options(code, count, options, values);
              std::optional<binary::MappedFile> file;
              try {
                file.emplace(path);
              } catch (const InputError& error) {
                throw device::Error(Status::kFileNotFound, error.what());
              }
              code.add_image(file->bytes().data(), file->bytes().size());
              deref(library) = call.handles.make<Library>(std::move(code)).handle();
            });
  table.add("cudaLibraryUnload", [](Call& call, Handle library) { call.handles.get<Library>(library).unload(call); });
  table.add("cudaLibraryGetKernel", [](Call& call, Handle* kernel, Handle library, const char* name) {
    const Function* function = call.handles.get<Library>(library).find_function(call, call.context(), &deref(name));
    require(function != nullptr, "the library has no such kernel", Status::kNotFound);
    deref(kernel) = function->handle();
  });
  table.add("cudaLibraryGetGlobal", [](Call& call, Address* at, size_t* bytes, Handle library, const char* name) {
    find_variable(call, at, bytes, library, name, false);
  });
  table.add("cudaLibraryGetManaged", [](Call& call, Address* at, size_t* bytes, Handle library, const char* name) {
    find_variable(call, at, bytes, library, name, true);
  });
  table.add("cudaLibraryGetKernelCount", [](Call& call, unsigned* count, Handle library) {
    deref(count) = call.handles.get<Library>(library).in(call, call.context())->kernel_names().size();
  });
  table.add("cudaLibraryEnumerateKernels", [](Call& call, Handle* kernels, unsigned count, Handle handle) {
    auto& library = call.handles.get<Library>(handle);
    const std::vector<std::string> names = library.in(call, call.context())->kernel_names();
    for (size_t index = 0; index < std::min<size_t>(count, names.size()); ++index)
      (&deref(kernels))[index] = library.function(call, names[index]).handle();
  });
}

}  // namespace

void launch(Call& call, const void* kernel, LaunchConfig config, Handle handle, device::Arguments arguments) {
  device::Stream& stream = call.stream(handle);
  device::launch(call, stream, function_of(call, kernel), std::move(config), arguments);
  if (!device::launches_block() || stream.capture) return;
  // The variable is set to debug, and must not hide races: the host waits, but that orders nothing.
  const std::shared_ptr<device::Context> context = share(stream.context);
  device::executor().wait_for(check::StreamClock(stream.clock));
  device::synchronize(call, device::executor().host_clock(), *context);
}

void add_execution(Table& table) {
  add_launches(table);
  add_attributes(table);
  add_occupancy(table);
  add_libraries(table);
}

}  // namespace wg::preload::cudart

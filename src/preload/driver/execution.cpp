// Launches, kernels' attributes and occupancy.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "device/code/function_attributes.h"
#include "device/code/launch_rules.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/environment.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "preload/driver/convert.h"

namespace wg::preload::driver {
namespace {

using cudart::function_of;
using cudart::launch;
using device::Function;
using device::LaunchConfig;

LaunchConfig config_of(const CUlaunchConfig& given) {
  LaunchConfig config{{given.gridDimX, given.gridDimY, given.gridDimZ},
                      {given.blockDimX, given.blockDimY, given.blockDimZ},
                      given.sharedMemBytes};
  device::add_launch_attributes(config, given.attrs, given.numAttrs);
  return config;
}

void add_launches(Table& table) {
  table.add("cuLaunchKernel",
            [](Call& call, Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
               unsigned z, unsigned shared, Handle stream, void** arguments, void** extra) {
              launch(call, function, {{grid_x, grid_y, grid_z}, {x, y, z}, shared}, stream, {arguments, extra});
            });
  table.add("cuLaunchCooperativeKernel",
            [](Call& call, Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
               unsigned z, unsigned shared, Handle stream, void** arguments) {
              launch(call, function, {{grid_x, grid_y, grid_z}, {x, y, z}, shared, true}, stream, {arguments});
            });
  table.add("cuLaunchKernelEx",
            [](Call& call, const CUlaunchConfig* config, Handle function, void** arguments, void** extra) {
              LaunchConfig converted = config_of(deref(config));
              launch(call, function, std::move(converted), config->hStream, {arguments, extra});
            });
}

/// What the calls from before cuLaunchKernel have set for a function.
struct Staged {
  static constexpr size_t kMostBytes = 4096;

  LaunchConfig config;
  std::array<uint8_t, kMostBytes> parameters{};
  size_t bytes = 0;
};

Staged& staged(Call& call, Handle function) {
  static auto* const all = new std::unordered_map<Handle, Staged>;
  return (*all)[function_of(call, function).handle()];
}

void stage(Call& call, Handle function, int offset, const void* value, size_t bytes) {
  require(value != nullptr && offset >= 0 && offset + bytes <= Staged::kMostBytes,
          "the parameter is null, or lies outside 4 KiB");
  std::memcpy(staged(call, function).parameters.data() + offset, value, bytes);
}

void launch_staged(Call& call, Handle function, unsigned width, unsigned height, Handle stream) {
  Staged& state = staged(call, function);
  state.config.grid = {width, height, 1};
  const std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, state.parameters.data(),
                                      CU_LAUNCH_PARAM_BUFFER_SIZE, &state.bytes, CU_LAUNCH_PARAM_END};
  launch(call, function, state.config, stream, {.extra = extra.data()});
}

void add_staged_launches(Table& table) {
  table.add("cuFuncSetBlockShape", [](Call& call, Handle function, unsigned x, unsigned y, unsigned z) {
    staged(call, function).config.block = {x, y, z};
  });
  table.add("cuFuncSetSharedSize",
            [](Call& call, Handle function, unsigned bytes) { staged(call, function).config.dynamic_shared = bytes; });
  table.add("cuParamSetSize", [](Call& call, Handle function, unsigned bytes) {
    require(bytes <= Staged::kMostBytes, "the parameters exceed 4 KiB");
    staged(call, function).bytes = bytes;
  });
  table.add("cuParamSeti", [](Call& call, Handle function, int offset, unsigned value) {
    stage(call, function, offset, &value, sizeof value);
  });
  table.add("cuParamSetf", [](Call& call, Handle function, int offset, float value) {
    stage(call, function, offset, &value, sizeof value);
  });
  table.add("cuParamSetv", [](Call& call, Handle function, int offset, const void* value, unsigned bytes) {
    stage(call, function, offset, value, bytes);
  });
  table.add("cuLaunch", [](Call& call, Handle function) { launch_staged(call, function, 1, 1, nullptr); });
  table.add("cuLaunchGrid", [](Call& call, Handle function, unsigned width, unsigned height) {
    launch_staged(call, function, width, height, nullptr);
  });
  table.add("cuLaunchGridAsync", [](Call& call, Handle function, unsigned width, unsigned height, Handle stream) {
    launch_staged(call, function, width, height, stream);
  });
}

void add_functions(Table& table) {
  table.add("cuFuncGetAttribute", [](Call& call, int* value, int which, Handle function) {
    deref(value) = function_attribute(call, function_of(call, function), call.context(), which);
  });
  table.add("cuFuncGetModule", [](Call& call, Handle* module, Handle function) {
    deref(module) = function_of(call, function).library.handle();
  });
  table.add("cuFuncLoad", [](Call& call, Handle function) { function_of(call, function).in(call, call.context()); });
  table.add("cuFuncIsLoaded", [](Call& call, int* loaded, Handle function) {
    deref(loaded) = !device::loads_lazily() || function_of(call, function).is_resident(call.context()) ? 1 : 0;
  });
}

void add_kernels(Table& table) {
  table.add("cuKernelGetLibrary", [](Call& call, Handle* library, Handle kernel) {
    deref(library) = function_of(call, kernel).library.handle();
  });
  table.add("cuKernelGetAttribute", [](Call& call, int* value, int which, Handle kernel, int ordinal) {
    deref(value) = function_attribute(call, function_of(call, kernel), context_on(call, ordinal), which);
  });
  table.add("cuKernelSetAttribute", [](Call& call, int which, int value, Handle kernel, int ordinal) {
    const device::Device& device = device::device_at(ordinal);
    for (const auto& context : device::all_contexts()) {
      if (&context->device == &device) set_function_attribute(call, function_of(call, kernel), *context, which, value);
    }
  });
  table.add("cuKernelSetCacheConfig", [](Call& call, Handle kernel, unsigned config, int ordinal) {
    function_of(call, kernel);
    device::device_at(ordinal);
    require(config <= CU_FUNC_CACHE_PREFER_EQUAL, "there is no such cache configuration");
  });
}

/// The largest block among those that keep the most threads on an SM.
void suggest_block(Call& call, int* grid, int* block, Function& function, CUoccupancyB2DSize shared_for, size_t shared,
                   int limit) {
  constexpr int kWarp = device::kWarpThreads;
  require(limit >= 0, "the limit is negative");
  const auto most = static_cast<int>(device::most_threads(*function.in(call, call.context())));
  limit = limit == 0 ? most : std::min(limit, most);
  int best_threads = 0, best_blocks = 0;
  for (int warps = (limit + kWarp - 1) / kWarp; warps > 0; --warps) {
    const int threads = std::min(limit, warps * kWarp);
    const int blocks =
        device::blocks_per_sm(call, function, threads, shared_for != nullptr ? shared_for(threads) : shared);
    if (threads * blocks <= best_threads * best_blocks) continue;
    best_threads = threads;
    best_blocks = blocks;
  }
  deref(grid) = best_blocks * static_cast<int>(device::posed_architecture().sm_count);
  deref(block) = best_threads;
}

void add_occupancy(Table& table) {
  // The flags concern a cache that no supported GPU turns off.
  table.add(
      {"cuOccupancyMaxPotentialBlockSize", "cuOccupancyMaxPotentialBlockSizeWithFlags"},
      [](Call& call, int* grid, int* block, Handle function, CUoccupancyB2DSize shared_for, size_t shared, int limit) {
        suggest_block(call, grid, block, function_of(call, function), shared_for, shared, limit);
      });
  table.add(
      "cuOccupancyMaxActiveClusters", [](Call& call, int* clusters, Handle function, const CUlaunchConfig* config) {
        deref(clusters) = device::most_active_clusters(call, function_of(call, function), config_of(deref(config)));
      });
  table.add("cuOccupancyMaxPotentialClusterSize",
            [](Call& call, int* size, Handle function, const CUlaunchConfig* config) {
              deref(size) = device::largest_cluster(call, function_of(call, function), config_of(deref(config)));
            });
}

}  // namespace

void add_execution(Table& table) {
  add_launches(table);
  add_staged_launches(table);
  add_functions(table);
  add_kernels(table);
  add_occupancy(table);
}

}  // namespace wg::preload::driver

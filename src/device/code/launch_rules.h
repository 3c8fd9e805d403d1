// Launches: what a real GPU accepts, and how many blocks it holds.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>

#include "device/code/library.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/work.h"

namespace wg::device {

/// A kernel's arguments, in either form that the APIs have.
struct Arguments {
  void* const* pointers = nullptr;  // one to each parameter
  void* const* extra = nullptr;     // a CU_LAUNCH_PARAM_* list
};

/// Adds an array of cudaLaunchAttribute or CUlaunchAttribute, which have one layout.
void add_launch_attributes(LaunchConfig& config, const void* attributes, unsigned count);
/// The value of a launch attribute, by its CUlaunchAttributeID.
template <class T>
std::optional<T> attribute_of(const LaunchConfig& config, int id) {
  const auto found = config.attributes.find(id);
  if (found == config.attributes.end()) return std::nullopt;
  T value;
  std::memcpy(static_cast<void*>(&value), found->second.data(), sizeof value);
  return value;
}

/// Whether it asks for programmatic dependent launch.
bool may_start_early(const LaunchConfig& config);

/// Laid out as the kernel's parameters are.
std::vector<uint8_t> pack_arguments(const engine::KernelInfo& info, Arguments arguments);
/// Validates the shape of a launch of `work.kernel`, and enters it in `work`.
void shape_launch(KernelWork& work, const FunctionSettings& settings, LaunchConfig config);
/// Validates a launch, and copies its arguments.
KernelWork prepare_launch(Call& call, Context& context, Function& function, LaunchConfig config, Arguments arguments);

/// The most that a block of the kernel may have.
uint32_t most_threads(const LoadedKernel& kernel);
uint32_t most_dynamic_shared(const LoadedKernel& kernel, const FunctionSettings& settings);

/// 0 if a block cannot be launched at all.
int blocks_per_sm(Call& call, Function& function, int block_threads, uint64_t dynamic_shared);
int blocks_per_sm(const LoadedKernel& kernel, const FunctionSettings& settings, int block_threads,
                  uint64_t dynamic_shared);
/// The most dynamic shared memory with which `blocks` fit on one SM.
uint64_t available_dynamic_shared(Call& call, Function& function, int blocks, int block_threads);
int most_active_clusters(Call& call, Function& function, const LaunchConfig& config);
int largest_cluster(Call& call, Function& function, const LaunchConfig& config);

/// The registers of each thread, as setmaxnreg finds them. 0 where ptxas ignores that instruction: under -G, or if the
/// kernel does not fix its count.
uint32_t register_budget(const LoadedKernel& kernel);

/// Turns the shape that a launch gives into the one that runs. A block of one thread stands for the block that the
/// kernel requires, and with `__block_size__` the grid counts clusters.
template <class Kernel>
void apply_declared_shape(const Kernel& kernel, Dim3& grid, Dim3& block) {
  if (block == Dim3{}) block = kernel.required_threads.value_or(block);
  if (!kernel.grid_counts_clusters) return;
  const Dim3 cluster = kernel.required_cluster.value_or(Dim3{});
  const auto times = [](uint64_t a, uint64_t b) {
    return static_cast<uint32_t>(std::min<uint64_t>(a * b, UINT32_MAX));
  };
  grid = {times(grid.x, cluster.x), times(grid.y, cluster.y), times(grid.z, cluster.z)};
}

}  // namespace wg::device

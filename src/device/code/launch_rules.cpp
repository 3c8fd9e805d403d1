#include "device/code/launch_rules.h"

#include "engine/ir/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "device/code/launch_attributes.h"
#include "device/model/architecture.h"
#include "device/model/context.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

using memory::round_down;
using memory::round_up;

constexpr uint32_t kPortableCluster = 8;

// Registers are handed out to whole warps in steps of 256, from one of an SM's four partitions.
constexpr uint32_t kRegisterStep = 256, kPartitions = 4;
constexpr uint64_t kThreadsThatAlwaysFit = 256;

std::string text_of(Dim3 extent) { return fmt::format("({}, {}, {})", extent.x, extent.y, extent.z); }

uint32_t warps_by_registers(uint32_t registers) {
  return kRegistersPerSm / kPartitions / round_up(registers * kWarpThreads, kRegisterStep) * kPartitions;
}

uint64_t shared_step(const Architecture& architecture) { return architecture.number >= 80 ? 128 : 256; }

/// The shared memory of an SM under a carve-out, which is rounded up to a size that exists and holds one block.
uint64_t carved_out(const Architecture& architecture, int percent, uint64_t block_bytes) {
  if (percent < 0) return architecture.shared_per_sm;
  const uint64_t least = architecture.number == 75 ? 32 << 10 : 0;
  const uint64_t wanted = std::max({uint64_t{architecture.shared_per_sm} * percent / 100, block_bytes, least});
  for (const uint64_t kibibytes : {8, 16, 32, 64, 100, 132, 164, 196}) {
    if (kibibytes << 10 >= wanted) return std::min<uint64_t>(kibibytes << 10, architecture.shared_per_sm);
  }
  return architecture.shared_per_sm;
}

uint64_t fitting_blocks(const Architecture& architecture, const LoadedKernel& kernel, uint64_t threads,
                        uint64_t dynamic_shared, int carveout = -1, bool roughly = false) {
  if (threads > kMostBlockThreads) return 0;
  const uint64_t warps = round_up(threads, kWarpThreads) / kWarpThreads;
  const uint64_t shared = round_up(kernel.info().static_shared_bytes + dynamic_shared + architecture.reserved_shared,
                                   shared_step(architecture));
  return std::min({uint64_t{architecture.blocks_per_sm}, architecture.threads_per_sm / kWarpThreads / warps,
                   warps_by_registers(roughly ? kernel.registers.estimate : kernel.registers.exact()) / warps,
                   carved_out(architecture, carveout, shared) / std::max<uint64_t>(shared, 1)});
}

/// The SMs of one cluster must be in one group, and some groups have SMs left over. These counts give the answers of
/// an H200, which has as many SMs as an H100.
uint64_t fitting_clusters(const Architecture& architecture, uint64_t blocks_per_sm, uint64_t size) {
  constexpr uint64_t kMostBlocksPerSm = 8;
  constexpr uint64_t kSmsForEachLeftOver = 16;
  const uint64_t usable = architecture.sm_count - (size <= 2 ? 0 : architecture.sm_count / kSmsForEachLeftOver);
  return usable * std::min(blocks_per_sm, kMostBlocksPerSm) / size;
}

void check_extent(const char* noun, Dim3 extent, Dim3 largest) {
  if (extent.x == 0 || extent.y == 0 || extent.z == 0) {
    throw Error(Status::kInvalidConfiguration, fmt::format("its {} is {}, which is empty", noun, text_of(extent)),
                "skip the launch when there is no work");
  }
  if (extent.x > largest.x || extent.y > largest.y || extent.z > largest.z) {
    throw Error(Status::kInvalidConfiguration,
                fmt::format("its {} is {}, and may be at most {}", noun, text_of(extent), text_of(largest)));
  }
}

void check_shape(const LoadedKernel& kernel, const FunctionSettings& settings, const LaunchConfig& config) {
  const engine::KernelInfo& info = kernel.info();
  check_extent("grid", config.grid, kLargestGrid);
  check_extent("block", config.block, kLargestBlock);
  const uint64_t threads = config.block.volume();
  if (threads > kMostBlockThreads) {
    throw Error(Status::kInvalidConfiguration,
                fmt::format("its block has {} threads, and may have {}", threads, kMostBlockThreads));
  }
  if (info.max_threads && threads > info.max_threads->volume()) {
    throw Error(Status::kInvalidValue, fmt::format("its block has {} threads, and its `__launch_bounds__` allow {}",
                                                   threads, info.max_threads->volume()));
  }
  if (info.required_threads && config.block != *info.required_threads) {
    throw Error(Status::kInvalidValue, fmt::format("its block is {}, and it was compiled for {}", text_of(config.block),
                                                   text_of(*info.required_threads)));
  }
  if (threads > kThreadsThatAlwaysFit && threads > most_threads(kernel)) {
    throw Error(Status::kLaunchOutOfResources,
                fmt::format("its block has {} threads, and with {} registers each only {} fit", threads,
                            kernel.registers.exact(), most_threads(kernel)),
                fmt::format("launch fewer threads, or give the kernel `__launch_bounds__({})`", threads));
  }
  if (config.dynamic_shared > most_dynamic_shared(kernel, settings)) {
    throw Error(
        Status::kInvalidValue,
        fmt::format("it asks for {} of dynamic shared memory, and may have {}", counted(config.dynamic_shared, "byte"),
                    counted(most_dynamic_shared(kernel, settings), "byte")),
        "raise the limit with `cudaFuncSetAttribute` and `cudaFuncAttributeMaxDynamicSharedMemorySize`");
  }
}

/// All blocks of a cooperative launch must be resident at once.
void check_cooperative(const KernelWork& work, const FunctionSettings& settings, const LaunchConfig& config) {
  const Architecture& architecture = posed_architecture();
  const int carveout = attribute_of<int>(config, kCarveoutAttribute).value_or(settings.carveout);
  const uint64_t per_sm = std::max<uint64_t>(
      fitting_blocks(architecture, *work.kernel, config.block.volume(), config.dynamic_shared, carveout), 1);
  const uint64_t size = work.cluster.volume();
  const uint64_t most = size > 1 ? fitting_clusters(architecture, per_sm, size) * size : per_sm * architecture.sm_count;
  if (config.grid.volume() <= most) return;
  throw Error(Status::kCooperativeLaunchTooLarge,
              fmt::format("its grid has {} blocks, and only {} can be resident at once", config.grid.volume(), most));
}

uint32_t cluster_limit(const LoadedKernel& kernel, const FunctionSettings& settings) {
  const uint32_t limit = settings.large_clusters ? posed_architecture().most_cluster_blocks() : kPortableCluster;
  return kernel.info().max_cluster_blocks == 0 ? limit : std::min(limit, kernel.info().max_cluster_blocks);
}

std::optional<Dim3> cluster_of(const Architecture& architecture, const LoadedKernel& kernel,
                               const FunctionSettings& settings, const LaunchConfig& config) {
  const auto refuse = [](const std::string& reason) { throw Error(Status::kInvalidClusterSize, reason); };
  std::optional<Dim3> fixed = kernel.info().required_cluster;
  if (!fixed && settings.cluster.volume() != 0) fixed = settings.cluster;
  std::optional<Dim3> cluster = attribute_of<Dim3>(config, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  if (cluster == Dim3{0, 0, 0}) cluster.reset();
  if (cluster && fixed && cluster != fixed) {
    refuse(fmt::format("its cluster is {}, and the kernel requires {}", text_of(*cluster), text_of(*fixed)));
  }
  if (!cluster) cluster = fixed;
  if (!cluster && attribute_of<Dim3>(config, kPreferredClusterAttribute).value_or(Dim3{0, 0, 0}).volume() != 0)
    refuse("it prefers a cluster shape, but has no plain one");
  if (!cluster && kernel.info().explicit_cluster) refuse("the kernel must be launched with a cluster shape");
  if (!cluster || (!architecture.has_clusters() && cluster->volume() == 1)) return std::nullopt;
  if (!architecture.has_clusters()) refuse("clusters need sm_90");
  if (cluster->volume() == 0 || cluster->volume() > cluster_limit(kernel, settings)) {
    refuse(fmt::format("its cluster is {}, and must have 1 to {} blocks", text_of(*cluster),
                       cluster_limit(kernel, settings)));
  }
  if (config.grid.x % cluster->x != 0 || config.grid.y % cluster->y != 0 || config.grid.z % cluster->z != 0) {
    refuse(fmt::format("its grid {} is no multiple of its cluster {}", text_of(config.grid), text_of(*cluster)));
  }
  return cluster;
}

}  // namespace

uint32_t most_threads(const LoadedKernel& kernel) {
  const engine::KernelInfo& info = kernel.info();
  const std::optional<Dim3> bound = info.required_threads ? info.required_threads : info.max_threads;
  // ptxas has made a bounded kernel fit its bound.
  return std::min<uint64_t>(kMostBlockThreads,
                            bound ? bound->volume() : warps_by_registers(kernel.registers.exact()) * kWarpThreads);
}

uint32_t most_dynamic_shared(const LoadedKernel& kernel, const FunctionSettings& settings) {
  if (settings.most_dynamic_shared >= 0) return settings.most_dynamic_shared;
  return kDefaultSharedBytes - std::min(kDefaultSharedBytes, kernel.info().static_shared_bytes);
}

void add_launch_attributes(LaunchConfig& config, const void* attributes, unsigned count) {
  struct Attribute {
    int id;
    alignas(8) AttributeValue value;
  };
  require(count == 0 || attributes != nullptr, "the attributes are null");
  for (const Attribute& attribute : std::span(static_cast<const Attribute*>(attributes), count)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE) continue;
    validate_attribute(AttributeOwner::kLaunch, attribute.id, attribute.value);
    config.attributes[attribute.id] = attribute.value;
  }
}

bool may_start_early(const LaunchConfig& config) {
  return attribute_of<int>(config, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION).value_or(0) != 0;
}

std::vector<uint8_t> pack_arguments(const engine::KernelInfo& info, Arguments arguments) {
  std::vector<uint8_t> bytes(info.parameter_bytes);
  require(arguments.pointers == nullptr || arguments.extra == nullptr, "the arguments are given in both forms");
  if (bytes.empty()) return bytes;
  if (arguments.extra == nullptr) {
    require(arguments.pointers != nullptr, "the kernel has parameters, and no arguments are given");
    for (void* const* argument = arguments.pointers; const engine::Parameter& parameter : info.parameters) {
      std::memcpy(bytes.data() + parameter.offset, &deref(static_cast<const uint8_t*>(*argument++)), parameter.size);
    }
    return bytes;
  }
  const void* buffer = nullptr;
  size_t size = 0;
  for (void* const* entry = arguments.extra; *entry != nullptr; entry += 2) {
    const void* key = entry[0];
    require(key == CU_LAUNCH_PARAM_BUFFER_POINTER || key == CU_LAUNCH_PARAM_BUFFER_SIZE,
            "the list of extra options has an unknown one");
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = entry[1];
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE) size = deref(static_cast<const size_t*>(entry[1]));
  }
  const engine::Parameter& last = info.parameters.back();
  require(buffer != nullptr && size >= last.offset + last.size, "the buffer of arguments is missing or too short");
  std::memcpy(bytes.data(), buffer, std::min(size, bytes.size()));
  return bytes;
}

void shape_launch(KernelWork& work, const FunctionSettings& settings, LaunchConfig config) {
  const Architecture& architecture = posed_architecture();
  const Dim3 given_grid = config.grid, given_block = config.block;
  apply_declared_shape(work.kernel->info(), config.grid, config.block);
  check_shape(*work.kernel, settings, config);
  const std::optional<Dim3> cluster = cluster_of(architecture, *work.kernel, settings, config);
  work.cluster = cluster.value_or(Dim3{});
  work.explicit_cluster = cluster.has_value();
  config.cooperative |= attribute_of<int>(config, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).value_or(0) != 0;
  // Unless blocks can wait for each other, an estimate of how many are resident will do.
  const bool may_wait = config.cooperative || work.kernel->kernel->program().polls();
  const uint64_t per_sm =
      fitting_blocks(architecture, *work.kernel, config.block.volume(), config.dynamic_shared, -1, !may_wait);
  work.resident_blocks = std::max<uint64_t>(per_sm, 1) * architecture.sm_count;
  if (config.cooperative) check_cooperative(work, settings, config);
  work.grid = std::exchange(config.grid, given_grid);
  work.block = std::exchange(config.block, given_block);
  work.config = std::move(config);
}

KernelWork prepare_launch(Call& call, Context& context, Function& function, LaunchConfig config, Arguments arguments) {
  KernelWork work{.function = share(function), .kernel = function.in(call, context), .context = share(context)};
  if (attribute_of<int>(config, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE).value_or(0) != 0) {
    throw Unsupported("kernel nodes that the device can update are not supported");
  }
  try {
    shape_launch(work, function.settings(context), std::move(config));
    work.parameters = pack_arguments(work.kernel->info(), arguments);
  } catch (Error& error) {
    error.subject = fmt::format("the launch of `{}`", work.kernel->info().plain_name);
    throw;
  }
  return work;
}

int blocks_per_sm(Call& call, Function& function, int block_threads, uint64_t dynamic_shared) {
  Context& context = call.context();
  const std::shared_ptr<const LoadedKernel> kernel = function.in(call, context);
  return blocks_per_sm(*kernel, function.settings(context), block_threads, dynamic_shared);
}

int blocks_per_sm(const LoadedKernel& kernel, const FunctionSettings& settings, int block_threads,
                  uint64_t dynamic_shared) {
  require(block_threads > 0, "the block has no threads");
  if (dynamic_shared > most_dynamic_shared(kernel, settings)) return 0;
  return static_cast<int>(
      fitting_blocks(posed_architecture(), kernel, block_threads, dynamic_shared, settings.carveout));
}

uint64_t available_dynamic_shared(Call& call, Function& function, int blocks, int block_threads) {
  require(blocks > 0 && blocks <= blocks_per_sm(call, function, block_threads, 0),
          "that many blocks never fit on one SM");
  const Architecture& architecture = posed_architecture();
  const std::shared_ptr<const LoadedKernel> kernel = function.in(call, call.context());
  const uint64_t share = round_down(architecture.shared_per_sm / blocks, shared_step(architecture));
  return std::min<uint64_t>(share - kernel->info().static_shared_bytes,
                            most_dynamic_shared(*kernel, function.settings(call.context())));
}

int most_active_clusters(Call& call, Function& function, const LaunchConfig& config) {
  Context& context = call.context();
  const std::optional<Dim3> cluster =
      cluster_of(posed_architecture(), *function.in(call, context), function.settings(context), config);
  require(cluster.has_value(), "neither the kernel nor the configuration has a cluster shape",
          Status::kInvalidClusterSize);
  const int per_sm = blocks_per_sm(call, function, static_cast<int>(config.block.volume()), config.dynamic_shared);
  return static_cast<int>(fitting_clusters(posed_architecture(), per_sm, cluster->volume()));
}

int largest_cluster(Call& call, Function& function, const LaunchConfig& config) {
  Context& context = call.context();
  const std::shared_ptr<const LoadedKernel> kernel = function.in(call, context);
  require(posed_architecture().has_clusters(), "clusters need sm_90", Status::kNotSupported);
  if (blocks_per_sm(call, function, static_cast<int>(config.block.volume()), config.dynamic_shared) == 0) return 0;
  const std::optional<Dim3>& fixed = kernel->info().required_cluster;
  return static_cast<int>(fixed ? fixed->volume() : cluster_limit(*kernel, function.settings(context)));
}

uint32_t register_budget(const LoadedKernel& kernel) {
  const engine::KernelInfo& info = kernel.kernel->info();
  const bool is_fixed = info.max_registers != 0 || info.min_blocks_per_sm != 0;
  return is_fixed && !kernel.kernel->program().debug ? round_up(kernel.registers.exact(), kRegisterStep / kWarpThreads)
                                                     : 0;
}

}  // namespace wg::device

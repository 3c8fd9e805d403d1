// A kernel's state and attributes in each context.
#include <fmt/core.h>

#include <algorithm>

#include "device/context.h"
#include "device/launch.h"
#include "device/library.h"
#include "device/platform.h"
#include "report/activity.h"
#include "support/demangle.h"

namespace wg::device {
namespace {

constexpr uint32_t kAssumedRegisters = 32;

enum FunctionAttribute : uint8_t {
  kMostThreads,
  kSharedBytes,
  kConstBytes,
  kLocalBytes,
  kRegisters,
  kPtxVersion,
  kBinaryVersion,
  kCacheMode,
  kMostDynamicShared,
  kCarveout,
  kNeedsCluster,
  kClusterWidth,
  kClusterHeight,
  kClusterDepth,
  kLargeClusters,
  kClusterPolicy,
};

}  // namespace

Function::PerContext& Function::state(const Context& context) {
  PerContext& state = contexts_[context.handle()];
  if (state.generation != context.generation) state = {.generation = context.generation};
  return state;
}

FunctionSettings& Function::settings(const Context& context) { return state(context).settings; }

std::shared_ptr<const LoadedKernel> Function::in(Call& call, Context& context) {
  PerContext& known = state(context);
  if (known.kernel) return known.kernel;
  LoadedKernel loaded{
      .module = library.in(call, context), .generation = context.generation, .binary = library.origin()};
  loaded.kernel = loaded.module->kernel(name);
  if (loaded.kernel == nullptr && library.lacks_units()) {
    throw Unsupported(fmt::format("`{}` is in a unit with no PTX; rebuild every unit with `{}`", demangle(name),
                                  gencode_for(std::to_string(context.gpu.arch))));
  }
  if (loaded.kernel == nullptr) {
    throw Error(Status::kInvalidDeviceFunction, fmt::format("the device code has no kernel `{}`", demangle(name)));
  }
  loaded.registers = library.registers_of(name, context.gpu.arch);
  if (loaded.registers == 0) {
    const uint32_t most = loaded.info().max_registers;
    loaded.registers = most == 0 ? kAssumedRegisters : std::min(kAssumedRegisters, most);
  }
  // So that the collector can tell whether they have changed since.
  report::activity::send({report::activity::KernelSources{loaded.binary, loaded.kernel->source_files()}});
  return known.kernel = std::make_shared<const LoadedKernel>(std::move(loaded));
}

int Function::attribute(Call& call, Context& context, int which) {
  const std::shared_ptr<const LoadedKernel> kernel = in(call, context);
  const engine::KernelInfo& info = kernel->info();
  const FunctionSettings& set = settings(context);
  const Dim3 cluster = info.required_cluster.value_or(set.cluster);
  const std::array<int64_t, kClusterPolicy + 1> values = {most_threads(*kernel),
                                                          info.static_shared_bytes,
                                                          info.constant_bytes,
                                                          info.local_bytes,
                                                          kernel->registers,
                                                          info.target,
                                                          context.gpu.arch,
                                                          0,
                                                          most_dynamic_shared(*kernel, set),
                                                          set.carveout,
                                                          info.explicit_cluster || info.required_cluster,
                                                          cluster.x,
                                                          cluster.y,
                                                          cluster.z,
                                                          set.large_clusters,
                                                          set.cluster_policy};
  require(which >= 0 && which <= kClusterPolicy, "there is no such attribute");
  return static_cast<int>(values[which]);
}

void Function::set_attribute(Call& call, Context& context, int which, int value) {
  const std::shared_ptr<const LoadedKernel> kernel = in(call, context);
  const engine::KernelInfo& info = kernel->info();
  FunctionSettings& set = settings(context);
  if (which == kMostDynamicShared) {
    const int64_t most = int64_t{call.platform.architecture.most_shared_per_block()} - info.static_shared_bytes;
    if (value < 0 || value > most) {
      throw Error(Status::kInvalidValue,
                  fmt::format("it asks for {} bytes of dynamic shared memory, and on sm_{} `{}` can have {}", value,
                              context.gpu.arch, info.plain_name, most));
    }
    set.most_dynamic_shared = value;
  } else if (which == kCarveout) {
    require(value >= -1 && value <= 100, "the carve-out is a percentage, or -1");
    set.carveout = value;
  } else if (which >= kClusterWidth && which <= kClusterDepth) {
    require(!info.required_cluster, "the kernel's cluster shape was fixed when it was compiled", Status::kNotPermitted);
    require(value >= 0, "the cluster's extent is negative");
    (which == kClusterWidth ? set.cluster.x : which == kClusterHeight ? set.cluster.y : set.cluster.z) = value;
  } else if (which == kLargeClusters) {
    set.large_clusters = value != 0;
  } else {
    require(which == kClusterPolicy && value >= 0 && value <= 2, "the attribute cannot be set to that");
    set.cluster_policy = value;
  }
}

}  // namespace wg::device

#include "device/code/function_attributes.h"

#include <fmt/core.h>

#include <array>
#include <memory>

#include "device/code/launch_rules.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/run.h"
#include "device/model/status.h"

namespace wg::device {

int function_attribute(Call& call, Function& function, Context& context, int which) {
  const std::shared_ptr<const LoadedKernel> kernel = function.in(call, context);
  const engine::KernelInfo& info = kernel->info();
  const FunctionSettings& set = function.settings(context);
  const Dim3 cluster = info.required_cluster.value_or(set.cluster);
  const std::array<int64_t, CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE + 1> values = {
      most_threads(*kernel),
      info.static_shared_bytes,
      info.constant_bytes,
      info.local_bytes,
      kernel->registers.exact(),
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
  require(which >= 0 && which <= CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, "there is no such attribute");
  return static_cast<int>(values[which]);
}

void set_function_attribute(Call& call, Function& function, Context& context, int which, int value) {
  const std::shared_ptr<const LoadedKernel> kernel = function.in(call, context);
  const engine::KernelInfo& info = kernel->info();
  FunctionSettings& set = function.settings(context);
  if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    const int64_t most = int64_t{posed_architecture().most_shared_per_block()} - info.static_shared_bytes;
    if (value < 0 || value > most) {
      throw Error(Status::kInvalidValue,
                  fmt::format("it asks for {} bytes of dynamic shared memory, and on sm_{} `{}` can have {}", value,
                              context.gpu.arch, info.plain_name, most));
    }
    set.most_dynamic_shared = value;
  } else if (which == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
    require(value >= -1 && value <= 100, "the carve-out is a percentage, or -1");
    set.carveout = value;
  } else if (which >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH && which <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH) {
    require(!info.required_cluster, "the kernel's cluster shape was fixed when it was compiled", Status::kNotPermitted);
    require(value >= 0, "the cluster's extent is negative");
    (which == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH    ? set.cluster.x
     : which == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT ? set.cluster.y
                                                          : set.cluster.z) = value;
  } else if (which == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    set.large_clusters = value != 0;
  } else {
    require(which == CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE && value >= 0 &&
                value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING,
            "the attribute cannot be set to that");
    set.cluster_policy = value;
  }
}

void describe_kernel(Call& call, cudaFuncAttributes& result, Function& function, Context& context) {
  // After the three sizes, the fields are ints in the order of the driver's attributes, which has maxThreads first.
  const auto attribute = [&](int which) { return function_attribute(call, function, context, which); };
  result.sharedSizeBytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  result.constSizeBytes = attribute(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
  result.localSizeBytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  result.maxThreadsPerBlock = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  for (int which = CU_FUNC_ATTRIBUTE_NUM_REGS;
       int* field : {&result.numRegs, &result.ptxVersion, &result.binaryVersion, &result.cacheModeCA,
                     &result.maxDynamicSharedSizeBytes, &result.preferredShmemCarveout, &result.clusterDimMustBeSet,
                     &result.requiredClusterWidth, &result.requiredClusterHeight, &result.requiredClusterDepth}) {
    *field = attribute(which++);
  }
  result.clusterSchedulingPolicyPreference = attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
  result.nonPortableClusterSizeAllowed = attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
}

}  // namespace wg::device

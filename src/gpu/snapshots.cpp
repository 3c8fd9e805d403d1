#include "gpu/snapshots.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/code/launch_rules.h"
#include "device/model/architecture.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "gpu/hooked_call.h"
#include "gpu/launch_request.h"
#include "gpu/own_calls.h"
#include "gpu/records.h"
#include "memory/storage.h"
#include "snapshot/from_engine.h"
#include "snapshot/gather.h"
#include "support/error.h"
#include "support/unaligned.h"

namespace wg::gpu {
namespace {

/// So that a launch takes seconds, where a grid may have a million times what the engine runs in one.
constexpr uint64_t kDefaultSample = 1024;
/// Up to this size, one word that holds the mark is no chance. In a larger buffer it takes two in a row.
constexpr uint64_t kLargestSureBuffer = 1 << 20;

std::vector<snapshot::ByteRange> unwritten_ranges(const snapshot::Buffer& buffer) {
  constexpr uint64_t kWord = sizeof kUnwritten;
  const uint64_t shortest = buffer.size <= kLargestSureBuffer ? kWord : 2 * kWord;
  std::vector<snapshot::ByteRange> ranges;
  for (uint64_t at = 0; at + kWord <= buffer.size; at += kWord) {
    const uint64_t start = at;
    while (at + kWord <= buffer.size && read_unaligned<uint32_t>(buffer.bytes.get() + at) == kUnwritten) at += kWord;
    if (at - start >= shortest) ranges.push_back({start, at - start});
  }
  return ranges;
}

/// The driver aligns parameters within the GPU's constant bank, where they do not start at 0.
std::vector<uint8_t> laid_out_for_engine(const Kernel& kernel, std::span<const uint8_t> given) {
  const std::vector<ptx::Variable>& declared = kernel.definition()->function->parameters;
  if (given.size() != kernel.info.parameter_bytes ||
      !std::ranges::equal(declared, kernel.info.parameters, {}, &ptx::Variable::size, &engine::Parameter::size))
    throw Unsupported("its PTX has other parameters than its machine code");
  std::vector<uint8_t> bytes;
  for (size_t index = 0; const auto [offset, size] : kernel.info.parameters) {
    bytes.resize(memory::round_up(bytes.size(), declared[index++].alignment));
    std::ranges::copy(given.subspan(offset, size), std::back_inserter(bytes));
  }
  return bytes;
}

CUfunction function_of(const Kernel& kernel, CUfunction handle) {
  if (kernel.in_library)
    require_success(WG_DRIVER(cuKernelGetFunction)(&handle, reinterpret_cast<CUkernel>(handle)), "load a kernel");
  return handle;
}

void add_variables(snapshot::Snapshot& snapshot, const ptx::Linker& linker, CUfunction function) {
  CUmodule module = nullptr;
  require_success(WG_DRIVER(cuFuncGetModule)(&module, function), "find a kernel's module");
  for (const ptx::Variable* variable : ptx::host_variables(linker)) {
    CUdeviceptr base = 0;
    size_t size = 0;
    // One that ptxas has dropped or folded in keeps its initial value.
    if (WG_DRIVER(cuModuleGetGlobal)(&base, &size, module, std::string(variable->name).c_str()) != CUDA_SUCCESS ||
        size != variable->size)
      continue;
    snapshot.buffers.push_back(snapshot::buffer_for(*variable, base));
    snapshot.buffers.back().reinitialised = ptx::starts_with_addresses(linker, *variable);
  }
}

void add_shape(snapshot::Snapshot& snapshot, const LaunchRequest& request, CUfunction function) {
  const auto required = [&](CUfunction_attribute which) {
    int value = 0;
    WG_DRIVER(cuFuncGetAttribute)(&value, which, function);
    return static_cast<uint32_t>(value);
  };
  Dim3 cluster{required(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH), required(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
               required(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  snapshot.cooperative = request.cooperative;
  for (const CUlaunchAttribute& attribute : request.attributes) {
    const auto given = read_unaligned<Dim3>(&attribute.value);
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && given.volume() != 0) cluster = given;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) snapshot.cooperative |= attribute.value.cooperative != 0;
  }
  snapshot.explicit_cluster = cluster.volume() != 0;
  if (snapshot.explicit_cluster) snapshot.cluster = cluster;
  int per_sm = 0;
  const uint64_t threads = snapshot.shape.block.volume();
  if (threads != 0 && threads <= device::kMostBlockThreads) {
    WG_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&per_sm, function, static_cast<int>(threads),
                                                           request.dynamic_shared);
  }
  snapshot.resident_blocks = uint64_t{snapshot.sm_count} * per_sm;
}

}  // namespace

void ask_for_origin(Kernel& kernel, CUfunction handle) {
  WG_DRIVER(cuFuncGetAttribute)(&kernel.ptx_architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION, function_of(kernel, handle));
}

void download(GpuContext& context, const snapshot::Buffer& buffer, uint8_t* to) {
  if (buffer.size == 0) return;
  const OwnCalls own(context.real);
  require_success(
      WG_DRIVER(cuMemcpyAsync)(reinterpret_cast<CUdeviceptr>(to), buffer.base, buffer.size, context.own_stream),
      "read a launch's memory");
  require_success(WG_DRIVER(cuStreamSynchronize)(context.own_stream), "read a launch's memory");
}

snapshot::Snapshot take_snapshot(HookedCall& hooked, GpuContext& context, const PendingLaunch& launch,
                                 const LaunchRequest& request, std::span<const uint8_t> parameters,
                                 uint64_t most_bytes) {
  const OwnCalls own(context.real);
  const GpuDevice& device = context.device;
  Image& image = *launch.kernel->image;
  const auto limit = [](CUlimit which) {
    size_t value = 0;
    WG_DRIVER(cuCtxGetLimit)(&value, which);
    return value;
  };
  snapshot::Snapshot snapshot{
      .gpu = device.name,
      .architecture = engine_architecture(device.architecture),
      .sm_count = static_cast<uint32_t>(device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      .stack_bytes = limit(CU_LIMIT_STACK_SIZE),
      .heap_bytes = limit(CU_LIMIT_MALLOC_HEAP_SIZE),
      .ptx = image.units(device.architecture, launch.command->stack),
      .kernel = launch.kernel->info.name,
      .shape = launch.command->launch.value_or(report::LaunchShape{}),
      .sample_blocks = kDefaultSample,
      .parameters = laid_out_for_engine(*launch.kernel, parameters),
      .stack = launch.command->stack.frames()};
  if (const uint64_t asked = device::run_options().sample_blocks) snapshot.sample_blocks = asked;
  CUfunction function = function_of(*launch.kernel, request.function);
  device::apply_declared_shape(*launch.kernel->definition()->function, snapshot.shape.grid, snapshot.shape.block);
  add_shape(snapshot, request, function);
  add_variables(snapshot, *image.linker(device.architecture), function);
  const auto refuse_size = [whole = most_bytes] {
    throw Unsupported(
        fmt::format("it can reach over {} MiB, which is copied only if `--kernel` asks for it", whole >> 20));
  };
  for (const Pointer& pointer : launch.pointers) {
    if (!pointer.freed && pointer.buffer->story.size > most_bytes) refuse_size();
  }
  record_all(hooked);
  hooked.call.hold_memory();
  snapshot::gather(snapshot, device::address_space(),
                   [&](snapshot::Buffer& buffer, const memory::Allocation* allocation) {
                     if (buffer.size > most_bytes) refuse_size();
                     most_bytes -= buffer.size;
                     download(context, buffer, buffer.bytes.get());
                     if (allocation == nullptr || !buffer_of(*allocation)->slot) return;
                     buffer.id = allocation->id;
                     buffer.undefined = unwritten_ranges(buffer);
                   });
  return snapshot;
}

}  // namespace wg::gpu

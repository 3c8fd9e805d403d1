#include "device/queue/runtime_table.h"

#include <fmt/core.h>

#include <cstddef>
#include <cstring>
#include <map>
#include <utility>

#include "device/code/launch_rules.h"
#include "device/model/architecture.h"
#include "device/model/devices.h"
#include "support/error.h"

namespace wg::device {
namespace {

using engine::RuntimeCall;
using Words = std::span<const uint64_t>;
/// Returns the call's result, which for most is a status.
using RuntimeFunction = uint64_t (*)(GridRuntime&, const RuntimeCall&, Words);
using RuntimeFunctions = std::map<std::string_view, RuntimeFunction>;

constexpr int kDeviceRuntimeVersion = 6000;          // what an H100 answers under CUDA 13.0
constexpr uint64_t kLargestParameterBuffer = 32764;  // PTX ISA, ".entry"

/// Adds a call that returns cudaSuccess unless it throws.
template <class Body>
void add_call(RuntimeFunctions& table, std::string_view name, Body /*body*/) {
  table[name] = [](GridRuntime& grid, const RuntimeCall& call, Words words) -> uint64_t {
    Body{}(grid, call, words);
    return cudaSuccess;
  };
}

Dim3 dim3_at(Words words) {
  return {static_cast<uint32_t>(words[0]), static_cast<uint32_t>(words[1]), static_cast<uint32_t>(words[2])};
}

/// `shape` has a grid, a block and the size of the shared memory.
GridRuntime::Configuration configuration_of(uint64_t kernel, Words shape) {
  return {kernel, dim3_at(shape), dim3_at(shape.subspan(3)), shape[6]};
}

void add_launch_calls(RuntimeFunctions& table) {
  table["cudaGetParameterBufferV2"] = [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    return grid.make_buffer(call, grid.kernel_at(words[0]).work.kernel->info().parameter_bytes,
                            configuration_of(words[0], words.subspan(1)));
  };
  table["cudaGetParameterBuffer"] = [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    require(words[1] <= kLargestParameterBuffer, "no kernel has so many bytes of parameters");
    return grid.make_buffer(call, words[1], {});
  };
  add_call(table, "cudaLaunchDeviceV2",
           [](GridRuntime& grid, const RuntimeCall& call, Words words) { grid.launch(call, words[0], words[1], {}); });
  add_call(table, "cudaLaunchDevice", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    grid.launch(call, words[1], words[9], configuration_of(words[0], words.subspan(2)));
  });
}

void add_stream_calls(RuntimeFunctions& table) {
  add_call(table, "cudaStreamCreateWithFlags", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    require(words[1] <= cudaStreamNonBlocking, "the flags must be cudaStreamNonBlocking");
    call.write(words[0], grid.create_stream(call));
  });
  add_call(table, "cudaStreamDestroy",
           [](GridRuntime& grid, const RuntimeCall&, Words words) { grid.destroy_stream(words[0]); });
  add_call(table, "cudaEventCreateWithFlags", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    require((words[1] & cudaEventDisableTiming) != 0, "the flags must have cudaEventDisableTiming");
    call.write(words[0], grid.create_event(call));
  });
  add_call(table, "cudaEventDestroy",
           [](GridRuntime& grid, const RuntimeCall&, Words words) { grid.destroy_event(words[0]); });
  add_call(table, "cudaEventRecord", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    grid.use_event(call, GridRequest::Kind::kRecord, words[0], words[1]);
  });
  // Its flags concern stream capture, which a kernel cannot do.
  add_call(table, "cudaStreamWaitEvent", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    grid.use_event(call, GridRequest::Kind::kWait, words[1], words[0]);
  });
}

void copy_on_device(GridRuntime& grid, const RuntimeCall& call, const TransferParameters& box, uint64_t kind,
                    uint64_t stream) {
  require(kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault, "a kernel can copy only from device to device",
          Status::kInvalidDirection);
  require(box.extent.width <= std::min(box.to.pitch, box.from.pitch), "a row is wider than the pitch",
          Status::kInvalidPitch);
  grid.transfer(call, grid.family.kernels.copy, box, stream);
}

void fill_on_device(GridRuntime& grid, const RuntimeCall& call, TransferParameters::Side to, uint64_t value,
                    Extent extent, uint64_t stream) {
  require(extent.width <= to.pitch, "a row is wider than the pitch");
  grid.transfer(call, grid.family.kernels.fill, {to, {.first = value}, extent}, stream);
}

void copy_box_on_device(GridRuntime& grid, const RuntimeCall& call, Words words) {
  cudaMemcpy3DParms given{};
  if (!call.read(words[0], {reinterpret_cast<uint8_t*>(&given), offsetof(cudaMemcpy3DParms, kind) + sizeof given.kind}))
    throw Error::quiet(Status::kInvalidValue);
  require(given.srcArray == nullptr && given.dstArray == nullptr, "a kernel cannot copy to or from a CUDA array");
  const auto side = [](const cudaPitchedPtr& rows, const cudaPos& at) {
    const Place place{.base = reinterpret_cast<Address>(rows.ptr),
                      .pitch = rows.pitch,
                      .slice_rows = rows.ysize,
                      .x = at.x,
                      .y = at.y,
                      .z = at.z};
    return TransferParameters::Side{place.first(), place.pitch, place.slice_rows};
  };
  copy_on_device(grid, call,
                 {side(given.dstPtr, given.dstPos),
                  side(given.srcPtr, given.srcPos),
                  {given.extent.width, given.extent.height, given.extent.depth}},
                 given.kind, words[1]);
}

void add_memory_calls(RuntimeFunctions& table) {
  add_call(table, "cudaMalloc", [](GridRuntime&, const RuntimeCall& call, Words words) {
    require(words[1] != 0, "the size is 0");
    const Address block = engine::heap_allocate(call.context, call.instr, words[1], "cudaMalloc");
    call.write(words[0], block);
    if (block == 0)
      throw Error(Status::kOutOfMemory, "the kernels' heap has no room", "raise `cudaLimitMallocHeapSize`");
  });
  add_call(table, "cudaFree", [](GridRuntime&, const RuntimeCall& call, Words words) {
    engine::heap_free(call.context, call.instr, call.lane, words[0], "cudaFree");
  });
  add_call(table, "cudaMemcpyAsync", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    copy_on_device(grid, call, {{words[0], words[2]}, {words[1], words[2]}, {words[2]}}, words[3], words[4]);
  });
  add_call(table, "cudaMemcpy2DAsync", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    copy_on_device(grid, call, {{words[0], words[1]}, {words[2], words[3]}, {words[4], words[5]}}, words[6], words[7]);
  });
  add_call(table, "cudaMemcpy3DAsync",
           [](GridRuntime& grid, const RuntimeCall& call, Words words) { copy_box_on_device(grid, call, words); });
  add_call(table, "cudaMemsetAsync", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    fill_on_device(grid, call, {words[0], words[2]}, words[1], {words[2]}, words[3]);
  });
  add_call(table, "cudaMemset2DAsync", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    fill_on_device(grid, call, {words[0], words[1]}, words[2], {words[3], words[4]}, words[5]);
  });
  add_call(table, "cudaMemset3DAsync", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    fill_on_device(grid, call, {words[0], words[1], words[3]}, words[4], {words[5], words[6], words[7]}, words[8]);
  });
}

/// A copy of the text that kernels on every device can read. It lasts for ever.
Address constant_text(const char* text) {
  static auto* const mutex = new std::mutex;
  static auto* const texts = new std::map<std::string, Address>;
  const std::lock_guard lock(*mutex);
  const auto [known, added] = texts->try_emplace(text);
  if (!added) return known->second;
  memory::Allocation& allocation = address_space().allocate(memory::Kind::kConstant, known->first.size() + 1, 0, {});
  std::memcpy(allocation.storage, text, allocation.size);
  allocation.name = "text of an error";
  allocation.readers = UINT64_MAX;
  return known->second = allocation.base;
}

void add_error_calls(RuntimeFunctions& table) {
  table["cudaGetLastError"] = [](GridRuntime& grid, const RuntimeCall& call, Words) {
    return static_cast<uint64_t>(grid.last_error(call, true));
  };
  table["cudaPeekAtLastError"] = [](GridRuntime& grid, const RuntimeCall& call, Words) {
    return static_cast<uint64_t>(grid.last_error(call, false));
  };
  table["cudaGetErrorName"] = [](GridRuntime&, const RuntimeCall&, Words words) {
    return constant_text(name_of_error(static_cast<int>(words[0])));
  };
  table["cudaGetErrorString"] = [](GridRuntime&, const RuntimeCall&, Words words) {
    return constant_text(text_of_error(static_cast<int>(words[0])));
  };
}

void add_query_calls(RuntimeFunctions& table) {
  add_call(table, "cudaGetDevice", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    call.write(words[0], grid.context.device.ordinal);
  });
  add_call(table, "cudaGetDeviceCount", [](GridRuntime&, const RuntimeCall& call, Words words) {
    call.write(words[0], static_cast<int>(all_devices().size()));
  });
  add_call(table, "cudaDeviceGetAttribute", [](GridRuntime&, const RuntimeCall& call, Words words) {
    call.write(words[0], attribute_of_device(static_cast<int>(words[1]), static_cast<int>(words[2])));
  });
  add_call(table, "cudaDeviceGetLimit", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    call.write(words[0], grid.context.limit(static_cast<int>(words[1])));
  });
  add_call(table, "cudaDeviceGetCacheConfig", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    call.write(words[0], grid.context.cache_config);
  });
  add_call(table, "cudaDeviceGetSharedMemConfig", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    call.write(words[0], grid.context.bank_config);
  });
  add_call(table, "cudaRuntimeGetVersion",
           [](GridRuntime&, const RuntimeCall& call, Words words) { call.write(words[0], kDeviceRuntimeVersion); });
  add_call(table, "cudaFuncGetAttributes", [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    // The structure's reserved end differs between releases.
    call.write(words[0], std::span(reinterpret_cast<const uint8_t*>(&grid.kernel_at(words[1]).attributes),
                                   offsetof(cudaFuncAttributes, nonPortableClusterSizeAllowed) + sizeof(int)));
  });
  const auto occupancy = [](GridRuntime& grid, const RuntimeCall& call, Words words) {
    const ChildKernel& kernel = grid.kernel_at(words[1]);
    call.write(words[0], blocks_per_sm(*kernel.work.kernel, kernel.settings, static_cast<int>(words[2]), words[3]));
  };
  add_call(table, "cudaOccupancyMaxActiveBlocksPerMultiprocessor", occupancy);
  // The flags concern a cache that no supported GPU turns off.
  add_call(table, "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy);
}

const RuntimeFunctions& runtime_functions() {
  static const auto* const table = [] {
    auto* made = new RuntimeFunctions;
    for (const auto add : {add_launch_calls, add_stream_calls, add_memory_calls, add_error_calls, add_query_calls})
      add(*made);
    return made;
  }();
  return *table;
}

}  // namespace

uint64_t RuntimeTable::call(const RuntimeCall& call) {
  const auto function = runtime_functions().find(call.name);
  if (function == runtime_functions().end()) throw Unsupported("this call of the device runtime is not supported");
  const std::lock_guard lock(mutex_);
  try {
    return function->second(grid, call, call.words);
  } catch (const Error& error) {
    grid.set_last_error(call, error.status);
    if (error.reportable) {
      const std::string subject = error.subject.empty() ? fmt::format("`{}`", call.name) : error.subject;
      GridRuntime::report_at(call, {.message = fmt::format("{} in a kernel failed with {}: {}", subject,
                                                           name_of_error(static_cast<int>(error.status)), error.what()),
                                    .help = error.help});
    }
    const bool returns_pointer = call.instr->op[0].width() == engine::Width::k64;
    return returns_pointer ? 0 : static_cast<uint64_t>(error.status);
  }
}

}  // namespace wg::device

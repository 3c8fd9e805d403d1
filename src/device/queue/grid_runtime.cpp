#include "device/queue/grid_runtime.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "check/common/launch_findings.h"
#include "device/code/launch_rules.h"
#include "device/memory/kernel_checks.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "engine/simt/worker.h"
#include "support/unaligned.h"

namespace wg::device {
namespace {

using engine::RuntimeCall;

// The handles of cuda_device_runtime_api.h and driver_types.h.
constexpr uint64_t kLegacyHandle = 1, kPerThreadHandle = 2, kTailHandle = 3, kFireAndForgetHandle = 4;
/// The programming guide: "The number of event slots allocated is twice the value of that limit".
constexpr uint64_t kEventsPerLaunchSlot = 2;
constexpr uint32_t kTransferBlockThreads = 256, kMostTransferRows = 65535;
constexpr const char* kForeignStream = "the stream was not created by this grid, or has been destroyed";
constexpr const char* kForeignEvent = "the event was not created by this grid, or has been destroyed";
constexpr const char* kRaiseLaunchLimit =
    "raise the limit with `cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, n)` before the launch by the host";

const engine::LaunchSpec& spec_of(const RuntimeCall& call) { return call.context.worker->grid.spec; }
engine::Where where_of(const RuntimeCall& call) {
  return engine::where(call.context, call.instr, engine::lane_bit(call.lane));
}
uint64_t thread_of(const RuntimeCall& call) {
  const engine::Where where = where_of(call);
  return where.block * spec_of(call).block.volume() + where.thread;
}

void check_arguments(const RuntimeCall& call, const engine::KernelInfo& kernel, memory::Allocation& buffer) {
  for (size_t number = 1; const engine::Parameter& parameter : kernel.parameters) {
    for (uint32_t at = 0; at + sizeof(Address) <= parameter.size; at += sizeof(Address)) {
      const char* space = call.private_space_of(read_unaligned<Address>(buffer.storage + parameter.offset + at));
      if (space == nullptr) continue;
      GridRuntime::report_at(
          call, {.message = fmt::format("argument {} of `{}` {} to {} memory, which a child grid cannot reach", number,
                                        kernel.plain_name,
                                        parameter.size == sizeof(Address) ? "points" : "holds a pointer", space),
                 .help = "pass the values themselves, or put them in global memory"});
    }
    // Reading it lets the init check report it. A structure may well have members that are not set, and an empty one
    // has one such byte.
    std::array<uint64_t, 1> state{};
    if (parameter.size > 1 && parameter.size <= sizeof state &&
        kernel_checks().read_states({&buffer, parameter.offset, parameter.size}, state) && state[0] != 0)
      call.read(buffer.base + parameter.offset, {reinterpret_cast<uint8_t*>(state.data()), parameter.size});
    ++number;
  }
}

}  // namespace

GridRuntime::~GridRuntime() {
  for (const auto& [address, buffer] : buffers_)
    address_space().release(*buffer.allocation, {.call = "the end of its grid"});
}

void GridRuntime::report_at(const RuntimeCall& call, report::Finding finding) {
  if (!run_options().checks.api) return;
  const check::LaunchFindings findings(spec_of(call), run_sink());
  finding.kind = report::Kind::kApiError;
  finding.sites = {findings.site("call", where_of(call), "called")};
  findings.place(finding);
  run_sink().finding(std::move(finding));
}

Status GridRuntime::last_error(const RuntimeCall& call, bool resets) {
  const auto found = last_errors_.find(thread_of(call));
  if (found == last_errors_.end()) return Status::kSuccess;
  return resets ? last_errors_.extract(found).mapped() : found->second;
}

void GridRuntime::set_last_error(const RuntimeCall& call, Status status) { last_errors_[thread_of(call)] = status; }

const ChildKernel& GridRuntime::kernel_at(uint64_t address) const {
  const auto found = family.kernels.by_address.find(address);
  require(found != family.kernels.by_address.end(), "the pointer is not to a __global__ function of this module",
          Status::kInvalidDeviceFunction);
  return found->second;
}

Address GridRuntime::make_buffer(const RuntimeCall& call, uint64_t bytes, Configuration configuration) {
  memory::Allocation& allocation =
      address_space().allocate(memory::Kind::kVariable, std::max<uint64_t>(bytes, 1), context.device.ordinal,
                               engine::heap_origin(call.context, call.instr, "cudaGetParameterBuffer"));
  allocation.name = "parameter buffer";
  buffers_[allocation.base] = {&allocation, configuration};
  buffer_ids_.insert(allocation.id);
  return allocation.base;
}

void GridRuntime::drop_buffers_from(check::Footprint& footprint) const {
  std::erase_if(footprint.touches, [&](const auto& touch) { return buffer_ids_.contains(touch.allocation_id); });
}

void GridRuntime::launch(const RuntimeCall& call, Address buffer, uint64_t stream,
                         std::optional<Configuration> configuration) {
  const auto found = buffers_.find(buffer);
  require(found != buffers_.end() || (buffer == 0 && configuration),
          "the parameter buffer is not from `cudaGetParameterBuffer`, or has been used for a launch already");
  if (!configuration) configuration = found->second.configuration;
  const ChildKernel& kernel = kernel_at(configuration->kernel);
  const engine::KernelInfo& info = kernel.work.kernel->info();
  std::vector<uint8_t> parameters(info.parameter_bytes);
  require(parameters.size() <= (buffer == 0 ? 0 : found->second.allocation->size),
          "the parameter buffer is too short for the kernel's parameters");
  if (buffer != 0) {
    memory::Allocation& allocation = *found->second.allocation;
    check_arguments(call, info, allocation);
    std::copy_n(allocation.storage, parameters.size(), parameters.begin());
    address_space().release(allocation, engine::heap_origin(call.context, call.instr, "cudaLaunchDevice"));
    buffers_.erase(found);
  }
  try {
    request_launch(call, kernel, *configuration, std::move(parameters), stream);
  } catch (Error& error) {
    error.subject = fmt::format("the launch of `{}`", info.plain_name);
    throw;
  }
}

void GridRuntime::transfer(const RuntimeCall& call, const ChildKernel& kernel, const TransferParameters& box,
                           uint64_t stream) {
  if (box.extent.empty()) return;
  for (const uint64_t pointer : {box.to.first, box.from.first}) {
    if (const char* space = call.private_space_of(pointer))
      throw Error(Status::kInvalidValue, fmt::format("it is given a pointer to {} memory", space));
  }
  const uint64_t blocks = (box.extent.width - 1) / kTransferBlockThreads + 1;
  require(blocks <= INT32_MAX, "it is larger than any device's memory");
  const Dim3 grid = {static_cast<uint32_t>(blocks),
                     static_cast<uint32_t>(std::min<uint64_t>(box.extent.height * box.extent.depth, kMostTransferRows)),
                     1};
  const auto* bytes = reinterpret_cast<const uint8_t*>(&box);
  request_launch(call, kernel, {.grid = grid, .block = {kTransferBlockThreads, 1, 1}}, {bytes, bytes + sizeof box},
                 stream);
}

void GridRuntime::request_launch(const RuntimeCall& call, const ChildKernel& kernel, const Configuration& configuration,
                                 std::vector<uint8_t> parameters, uint64_t stream) {
  GridRequest request{.stream = stream_of(call, stream), .work = kernel.work};
  try {
    shape_launch(
        request.work, kernel.settings,
        {.grid = configuration.grid, .block = configuration.block, .dynamic_shared = configuration.dynamic_shared});
  } catch (Error& error) {
    error.status = Status::kInvalidConfiguration;  // whichever rule it breaks, as on an H100
    throw;
  }
  require_slot(call);
  const engine::LaunchSpec& spec = spec_of(call);
  const engine::Where where = where_of(call);
  request.known = check::known_at_call(call.context, call.lane);
  request.work.parameters = std::move(parameters);
  request.work.launcher = std::make_shared<const engine::Launcher>(
      engine::Launcher{spec.number, where.site, spec.grid.position(where.block), spec.block.position(where.thread),
                       &kernel == &family.kernels.copy || &kernel == &family.kernels.fill});
  ++launches_;
  tail_launches_ += request.stream.kind == GridStream::Kind::kTail ? 1 : 0;
  requests_.push_back(std::move(request));
}

/// On an H100 a launch holds a slot until it has completed, with its descendants. So a tail launch holds one while its
/// parent runs, and a grid while its children do. How soon any other gives its slot back is a matter of timing.
void GridRuntime::require_slot(const RuntimeCall& call) {
  const uint64_t limit = context.limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT);
  if (family.pending().certain + tail_launches_ >= limit) {
    throw Error(
        Status::kPendingLaunchesExceeded,
        fmt::format("{} launches by kernels are pending, and none can complete before this call returns", limit),
        kRaiseLaunchLimit);
  }
  if (family.pending().all + launches_ != limit || std::exchange(has_warned_, true)) return;
  report_at(call,
            {.severity = report::Severity::kWarning,
             .message = fmt::format("a kernel launches a grid while {} others may be pending", limit),
             .why = "that is the limit. On a GPU this launch fails with cudaErrorLaunchPendingCountExceeded, unless "
                    "some of the others have completed in time.",
             .help = kRaiseLaunchLimit});
}

GridStream GridRuntime::stream_of(const RuntimeCall& call, uint64_t handle) const {
  using enum GridStream::Kind;
  if (handle == kPerThreadHandle || (handle == 0 && call.per_thread)) return {kOfThread, thread_of(call)};
  if (handle == 0 || handle == kLegacyHandle) return {kOfBlock, call.context.block->index};
  if (handle == kTailHandle) return {kTail};
  if (handle == kFireAndForgetHandle) return {kFireAndForget};
  require(streams_.contains(handle), kForeignStream, Status::kInvalidHandle);
  return {kNamed, handle};
}

/// No other grid has the same, and it is like no address.
uint64_t GridRuntime::new_handle(const RuntimeCall& call) {
  return uint64_t{1} << 62 | spec_of(call).number << 32 | ++handles_made_;
}

uint64_t GridRuntime::create_stream(const RuntimeCall& call) { return *streams_.insert(new_handle(call)).first; }

void GridRuntime::destroy_stream(uint64_t stream) {
  require(streams_.erase(stream) != 0, kForeignStream, Status::kInvalidHandle);
}

uint64_t GridRuntime::create_event(const RuntimeCall& call) {
  if (events_.size() >= kEventsPerLaunchSlot * context.limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT))
    throw Error(Status::kOutOfMemory, fmt::format("the grid has {} events already", events_.size()), kRaiseLaunchLimit);
  return *events_.insert(new_handle(call)).first;
}

void GridRuntime::destroy_event(uint64_t event) {
  require(events_.erase(event) != 0, kForeignEvent, Status::kInvalidHandle);
}

void GridRuntime::use_event(const RuntimeCall& call, GridRequest::Kind kind, uint64_t event, uint64_t stream) {
  require(events_.contains(event), kForeignEvent, Status::kInvalidHandle);
  require(stream != kTailHandle && stream != kFireAndForgetHandle,
          "the tail launch and fire-and-forget streams can neither record an event nor wait for one");
  requests_.push_back({kind, stream_of(call, stream), check::known_at_call(call.context, call.lane), event});
}

}  // namespace wg::device

// What a framework's adapter needs to compute an operator on the host, in device memory.
// python/warpgrind/adapters/pytorch/device.py is the other side. Each `int` that is returned is a cudaError_t.
#include <bit>
#include <set>
#include <string>

#include "check/kernel_checks.h"
#include "device/memory/allocations.h"
#include "device/memory/details.h"
#include "device/memory/kernel_checks.h"
#include "device/memory/operand.h"
#include "device/memory/routine.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/stream.h"
#include "device/model/test_budget.h"
#include "device/model/work.h"
#include "device/queue/executor.h"
#include "device/queue/routine_task.h"
#include "device/queue/submit.h"
#include "device/queue/transfer.h"
#include "preload/cudart/table.h"
#include "preload/hook.h"
#include "preload/python/operands.h"
#include "support/error.h"

namespace wg::preload {
namespace {

using device::Call;
using memory::Address;

/// Gets the bytes at each operand's base, and returns null or why it failed.
using Compute = const char* (*)(uint8_t* const* bytes);

int run(FunctionRef<void(Call&)> body) { return cudart::run("an operator", false, body); }

/// An operator runs on its tensors' device, which need not be the current one.
device::Stream& stream_of(Call& call, int ordinal, const void* handle) {
  if (handle != nullptr) return call.stream(handle);
  device::Context& context = device::primary_context(call, ordinal);
  context.check_health();
  return *context.legacy_stream;
}

/// Null if the bytes are not all in one allocation, or it is about to be freed.
memory::Allocation* usable(Call& call, Address at, uint64_t bytes) {
  memory::Allocation* allocation = device::allocation_at(call, at);
  const bool fits = allocation != nullptr && allocation->contains(at, bytes);
  return fits && !device::details_of(*allocation).free ? allocation : nullptr;
}

/// Does nothing unless the bytes are all in one live allocation. It is no CUDA call and takes no device lock, since a
/// graph's operators need it while the executor is running them.
void with_range(Address at, uint64_t bytes, FunctionRef<void(check::Range)> use) {
  const memory::AddressSpace::Hold hold(device::address_space());
  memory::Allocation* allocation = device::address_space().find(at);
  if (allocation != nullptr && allocation->live && allocation->contains(at, bytes))
    use({allocation, at - allocation->base, bytes});
}

const char* kept(std::string_view name) {
  static auto* const names = new std::set<std::string, std::less<>>;
  const auto found = names->find(name);
  return (found != names->end() ? found : names->emplace(name).first)->c_str();
}

}  // namespace
}  // namespace wg::preload

using wg::device::Call;
using wg::memory::Address;

/// Waits until the stream's next operation could start, unless it is being captured. That orders nothing. Other streams
/// get to run first too, so that a missing wait shows as a race and not also as its consequences.
WG_EXPORT int warpgrindAwaitTurn(int ordinal, const void* handle, bool* capturing) {
  return wg::preload::run([&](Call& call) {
    wg::device::Stream& stream = wg::preload::stream_of(call, ordinal, handle);
    *capturing = stream.capture != nullptr;
    wg::device::Executor& executor = wg::device::executor();
    if (*capturing || executor.idle()) return;
    const wg::check::StreamClock turn = next_submission(call, stream).clock;
    while (!executor.wait_until_quiet()) {
    }
    executor.wait_for(turn);
  });
}

/// Where the host can reach these bytes of device memory, or null.
WG_EXPORT int warpgrindHostView(Address at, uint64_t bytes, uint8_t** view) {
  return wg::preload::run([&](Call& call) {
    const wg::memory::Allocation* allocation = wg::preload::usable(call, at, bytes);
    *view = allocation != nullptr ? allocation->storage + (at - allocation->base) : nullptr;
  });
}

/// `compute` is null if the results are there already.
WG_EXPORT int warpgrindSubmitOperator(int ordinal, const void* handle, const char* name, const int64_t* operands,
                                      size_t words, wg::preload::Compute compute) {
  return wg::preload::run([&](Call& call) {
    auto routine = std::make_shared<wg::device::Routine>();
    routine->name = wg::preload::kept(name);
    routine->operands = wg::preload::operands_of({operands, words});
    uint64_t work = wg::device::kInstructionsOfCall;
    for (const wg::device::Operand& operand : routine->operands) work += wg::device::OperandLayout(operand).span;
    wg::device::Stream& stream = wg::preload::stream_of(call, ordinal, handle);
    routine->device = ordinal;
    if (!wg::device::spend_on_test(work, call.stack())) {
      stream.context.failure = wg::device::Status::kLaunchTimeout;
      throw wg::device::Error::quiet(stream.context.failure);
    }
    if (compute != nullptr) {
      routine->compute = [compute](std::span<uint8_t* const> bytes) {
        if (const char* failure = compute(bytes.data())) throw wg::Unsupported(failure);
      };
    }
    submit(call, stream, wg::device::RoutineWork{std::move(routine)});
  });
}

/// The calling thread's stack, as a number.
WG_EXPORT uint32_t warpgrindCurrentStack() { return std::bit_cast<uint32_t>(wg::binary::HostStack::capture()); }

/// Fills `count` states if any byte is undefined, and returns whether one is. `computing` is null, or names the
/// operator that computes with the elements; `stack` is where that was called.
WG_EXPORT bool warpgrindReadStates(Address at, uint64_t bytes, uint64_t* states, size_t count, const char* computing,
                                   uint32_t stack) {
  bool undefined = false;
  wg::preload::with_range(at, bytes, [&](wg::check::Range range) {
    const wg::check::HostCall call{computing != nullptr ? computing : "", std::bit_cast<wg::binary::HostStack>(stack)};
    undefined = wg::device::kernel_checks().read_states(range, {states, count}, computing != nullptr ? &call : nullptr);
  });
  return undefined;
}

WG_EXPORT void warpgrindWriteStates(Address at, uint64_t bytes, const uint64_t* states, size_t count) {
  wg::preload::with_range(
      at, bytes, [&](wg::check::Range range) { wg::device::kernel_checks().write_states(range, {states, count}); });
}

WG_EXPORT void warpgrindJudgeCopiesInAdapter() { wg::device::leave_copies_to_adapter(); }

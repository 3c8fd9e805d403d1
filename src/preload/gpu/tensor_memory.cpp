// On a GPU, the tensors of private pools stay in their blocks, since graphs need them to overlap there.
#include "preload/pytorch/tensor_memory.h"

#include <algorithm>

#include "device/model/process_life.h"
#include "gpu/hooked_call.h"
#include "gpu/sharing.h"
#include "gpu/tensors.h"

namespace wg::preload::pytorch {
namespace {

using gpu::HookedCall;

/// For HostStack::capture_repeat. Kernels count up from 1.
constexpr uint64_t kPlacing = UINT64_MAX, kFreeing = UINT64_MAX - 1;

void run(FunctionRef<void(HookedCall&)> body) {
  HookedCall::run(gpu::kAllocatorCall, false, [] { return CUDA_SUCCESS; }, body);
}

}  // namespace

Placement place_tensor(const Block& block) {
  if (block.in_private_pool) return {.at = block.at, .uses_block = true, .is_allocation = false};
  const binary::HostStack stack = binary::HostStack::capture_repeat(kPlacing);
  Address at = device::is_running()
                   ? gpu::place_tensor_at_once(block.device, block.bytes, static_cast<CUstream>(block.stream), stack)
                   : 0;
  if (at != 0) return {.at = at};
  run([&](HookedCall& hooked) {
    hooked.call.attribute_to(stack);
    at = gpu::place_tensor(hooked, block.device, block.at, block.bytes, static_cast<CUstream>(block.stream));
  });
  return {.at = at, .uses_block = at == block.at};
}

void free_tensor(Address at, std::span<void* const> streams, binary::HostStack stack) {
  if (!stack) stack = binary::HostStack::capture_repeat(kFreeing);
  if (streams.size() == 1 && device::is_running() &&
      gpu::free_tensor_at_once(at, static_cast<CUstream>(streams.front()), stack))
    return;
  run([&](HookedCall& hooked) {
    hooked.call.attribute_to(stack);
    gpu::free_tensor(hooked, at, streams);
  });
}

void keep_tensor(Address /*at*/) {}

bool share_tensor(Address at, std::span<char> handle) {
  std::optional<CUipcMemHandle> own;
  run([&](HookedCall& /*hooked*/) { own = gpu::export_tenant(at); });
  if (own) std::ranges::copy(own->reserved, handle.begin());
  return own.has_value();
}

void add_segment(const Block& segment) {
  if (!segment.in_private_pool) run([&](HookedCall& hooked) { gpu::hollow_out(hooked, segment.at); });
}

void remove_segment(const Block& /*segment*/) {}

}  // namespace wg::preload::pytorch

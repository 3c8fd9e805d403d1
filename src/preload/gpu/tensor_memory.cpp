// On a GPU, the tensors of private pools stay in their blocks, since graphs need them to overlap there.
#include "preload/pytorch/tensor_memory.h"

#include <algorithm>

#include "gpu/hooked_call.h"
#include "gpu/sharing.h"
#include "gpu/tensors.h"

namespace wg::preload::pytorch {
namespace {

using gpu::HookedCall;

void run(FunctionRef<void(HookedCall&)> body) {
  HookedCall::run("the allocator", false, [] { return CUDA_SUCCESS; }, body);
}

}  // namespace

Placement place_tensor(const Block& block) {
  if (block.in_private_pool) return {.at = block.at, .uses_block = true, .is_allocation = false};
  Address at = 0;
  run([&](HookedCall& hooked) {
    at = gpu::place_tensor(hooked, block.device, block.at, block.bytes, static_cast<CUstream>(block.stream));
  });
  return {.at = at, .uses_block = at == block.at};
}

void free_tensor(Address at, std::span<void* const> streams, binary::HostStack stack) {
  run([&](HookedCall& hooked) { gpu::free_tensor(hooked, at, streams, stack); });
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

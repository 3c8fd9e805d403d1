// Copies and fills.
#include "device/model/work.h"
#include "gpu/hooked_call.h"
#include "gpu/transfers.h"
#include "preload/gpu/hook.h"

namespace wg::preload::on_gpu {
namespace {

using memory::Address;

/// `stream` is empty for a synchronous call.
template <class... Stream>
void copy_one(HookedCall& hooked, const device::CopyWork& work, Stream... stream) {
  gpu::copy(hooked, {&work, 1}, std::optional<CUstream>(stream...));
}

template <class... Stream>
void copy_linear(HookedCall& hooked, Address to, Address from, size_t bytes, Stream... stream) {
  copy_one(hooked, gpu::linear_copy(to, from, bytes), stream...);
}
WG_HOOK_BOTH(cuMemcpy, _ptds, copy_linear<>);
WG_HOOK_BOTH(cuMemcpyHtoD_v2, _ptds, copy_linear<>);
WG_HOOK_BOTH(cuMemcpyDtoH_v2, _ptds, copy_linear<>);
WG_HOOK_BOTH(cuMemcpyDtoD_v2, _ptds, copy_linear<>);
WG_HOOK_BOTH(cuMemcpyAsync, _ptsz, copy_linear<CUstream>);
WG_HOOK_BOTH(cuMemcpyHtoDAsync_v2, _ptsz, copy_linear<CUstream>);
WG_HOOK_BOTH(cuMemcpyDtoHAsync_v2, _ptsz, copy_linear<CUstream>);
WG_HOOK_BOTH(cuMemcpyDtoDAsync_v2, _ptsz, copy_linear<CUstream>);

template <class Copy>
void copy_described(HookedCall& hooked, const Copy* copy) {
  if (copy != nullptr) copy_one(hooked, gpu::copy_work(*copy));
}
WG_HOOK_BOTH(cuMemcpy2D_v2, _ptds, copy_described<CUDA_MEMCPY2D>);
WG_HOOK_BOTH(cuMemcpy2DUnaligned_v2, _ptds, copy_described<CUDA_MEMCPY2D>);
WG_HOOK_BOTH(cuMemcpy3D_v2, _ptds, copy_described<CUDA_MEMCPY3D>);

template <class Copy>
void copy_described_async(HookedCall& hooked, const Copy* copy, CUstream stream) {
  if (copy != nullptr) copy_one(hooked, gpu::copy_work(*copy), stream);
}
WG_HOOK_BOTH(cuMemcpy2DAsync_v2, _ptsz, copy_described_async<CUDA_MEMCPY2D>);
WG_HOOK_BOTH(cuMemcpy3DAsync_v2, _ptsz, copy_described_async<CUDA_MEMCPY3D>);
WG_HOOK_BOTH(cuMemcpy3DPeerAsync, _ptsz, copy_described_async<CUDA_MEMCPY3D_PEER>);

void copy_peer(HookedCall& hooked, Address to, CUcontext /*to_context*/, Address from, CUcontext /*from_context*/,
               size_t bytes) {
  gpu::copy_between(hooked, gpu::linear_copy(to, from, bytes));
}
WG_HOOK_BOTH(cuMemcpyPeer, _ptds, copy_peer);

void copy_peer_described(HookedCall& hooked, const CUDA_MEMCPY3D_PEER* copy) {
  if (copy != nullptr) gpu::copy_between(hooked, gpu::copy_work(*copy));
}
WG_HOOK_BOTH(cuMemcpy3DPeer, _ptds, copy_peer_described);

void copy_peer_async(HookedCall& hooked, Address to, CUcontext /*to_context*/, Address from, CUcontext /*from_context*/,
                     size_t bytes, CUstream stream) {
  copy_linear(hooked, to, from, bytes, stream);
}
WG_HOOK_BOTH(cuMemcpyPeerAsync, _ptsz, copy_peer_async);

template <class... Stream>
void copy_from_array(HookedCall& hooked, Address to, CUarray /*from*/, size_t /*offset*/, size_t bytes,
                     Stream... stream) {
  copy_linear(hooked, to, 0, bytes, stream...);
}
WG_HOOK_BOTH(cuMemcpyAtoH_v2, _ptds, copy_from_array<>);
WG_HOOK_BOTH(cuMemcpyAtoD_v2, _ptds, copy_from_array<>);
WG_HOOK_BOTH(cuMemcpyAtoHAsync_v2, _ptsz, copy_from_array<CUstream>);

template <class... Stream>
void copy_to_array(HookedCall& hooked, CUarray /*to*/, size_t /*offset*/, Address from, size_t bytes,
                   Stream... stream) {
  copy_linear(hooked, 0, from, bytes, stream...);
}
WG_HOOK_BOTH(cuMemcpyHtoA_v2, _ptds, copy_to_array<>);
WG_HOOK_BOTH(cuMemcpyDtoA_v2, _ptds, copy_to_array<>);
WG_HOOK_BOTH(cuMemcpyHtoAAsync_v2, _ptsz, copy_to_array<CUstream>);

/// The first form has one more argument, for the index of a failure.
template <class... Failure>
void copy_batch(HookedCall& hooked, const Address* to, const Address* from, const size_t* bytes, size_t count,
                const void* /*attributes*/, const size_t* /*starts*/, size_t /*attribute_count*/,
                Failure... /*failure*/, CUstream stream) {
  if (to == nullptr || from == nullptr || bytes == nullptr) return;
  std::vector<device::CopyWork> copies(count);
  for (size_t index = 0; index < count; ++index) copies[index] = gpu::linear_copy(to[index], from[index], bytes[index]);
  gpu::copy(hooked, copies, stream);
}
WG_HOOK_BOTH(cuMemcpyBatchAsync, _ptsz, copy_batch<size_t*>);
WG_HOOK_BOTH(cuMemcpyBatchAsync_v2, _ptsz, copy_batch<>);

template <class Value, class... Stream>
void fill_rows(HookedCall& hooked, Address at, size_t pitch, Value value, size_t width, size_t height,
               Stream... stream) {
  gpu::fill(hooked, gpu::fill_work({at, pitch, value, sizeof value, width, height}),
            std::optional<CUstream>(stream...));
}
template <class Value>
constexpr auto kFillRowsAsync = fill_rows<Value, CUstream>;
WG_HOOK_BOTH(cuMemsetD2D8_v2, _ptds, fill_rows<uint8_t>);
WG_HOOK_BOTH(cuMemsetD2D16_v2, _ptds, fill_rows<uint16_t>);
WG_HOOK_BOTH(cuMemsetD2D32_v2, _ptds, fill_rows<uint32_t>);
WG_HOOK_BOTH(cuMemsetD2D8Async, _ptsz, kFillRowsAsync<uint8_t>);
WG_HOOK_BOTH(cuMemsetD2D16Async, _ptsz, kFillRowsAsync<uint16_t>);
WG_HOOK_BOTH(cuMemsetD2D32Async, _ptsz, kFillRowsAsync<uint32_t>);

template <class Value, class... Stream>
void fill(HookedCall& hooked, Address at, Value value, size_t count, Stream... stream) {
  fill_rows(hooked, at, 0, value, count, 1, stream...);
}
template <class Value>
constexpr auto kFillAsync = fill<Value, CUstream>;
WG_HOOK_BOTH(cuMemsetD8_v2, _ptds, fill<uint8_t>);
WG_HOOK_BOTH(cuMemsetD16_v2, _ptds, fill<uint16_t>);
WG_HOOK_BOTH(cuMemsetD32_v2, _ptds, fill<uint32_t>);
WG_HOOK_BOTH(cuMemsetD8Async, _ptsz, kFillAsync<uint8_t>);
WG_HOOK_BOTH(cuMemsetD16Async, _ptsz, kFillAsync<uint16_t>);
WG_HOOK_BOTH(cuMemsetD32Async, _ptsz, kFillAsync<uint32_t>);

}  // namespace
}  // namespace wg::preload::on_gpu

// Copies and fills.
#include "device/model/work.h"
#include "gpu/hooked_call.h"
#include "gpu/transfers.h"
#include "preload/gpu/table.h"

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

template <class Copy>
void copy_described(HookedCall& hooked, const Copy* copy) {
  if (copy != nullptr) copy_one(hooked, gpu::copy_work(*copy));
}

template <class Copy>
void copy_described_async(HookedCall& hooked, const Copy* copy, CUstream stream) {
  if (copy != nullptr) copy_one(hooked, gpu::copy_work(*copy), stream);
}

void copy_peer(HookedCall& hooked, Address to, CUcontext /*to_context*/, Address from, CUcontext /*from_context*/,
               size_t bytes) {
  gpu::copy_between(hooked, gpu::linear_copy(to, from, bytes));
}

void copy_peer_described(HookedCall& hooked, const CUDA_MEMCPY3D_PEER* copy) {
  if (copy != nullptr) gpu::copy_between(hooked, gpu::copy_work(*copy));
}

void copy_peer_async(HookedCall& hooked, Address to, CUcontext /*to_context*/, Address from, CUcontext /*from_context*/,
                     size_t bytes, CUstream stream) {
  copy_linear(hooked, to, from, bytes, stream);
}

template <class... Stream>
void copy_from_array(HookedCall& hooked, Address to, CUarray /*from*/, size_t /*offset*/, size_t bytes,
                     Stream... stream) {
  copy_linear(hooked, to, 0, bytes, stream...);
}

template <class... Stream>
void copy_to_array(HookedCall& hooked, CUarray /*to*/, size_t /*offset*/, Address from, size_t bytes,
                   Stream... stream) {
  copy_linear(hooked, 0, from, bytes, stream...);
}

void copy_between_arrays(HookedCall& hooked, CUarray /*to*/, size_t /*to_offset*/, CUarray /*from*/,
                         size_t /*from_offset*/, size_t bytes) {
  copy_linear(hooked, 0, 0, bytes);
}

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

template <class Value, class... Stream>
void fill_rows(HookedCall& hooked, Address at, size_t pitch, Value value, size_t width, size_t height,
               Stream... stream) {
  gpu::fill(hooked, gpu::fill_work({at, pitch, value, sizeof value, width, height}),
            std::optional<CUstream>(stream...));
}

template <class Value, class... Stream>
void fill(HookedCall& hooked, Address at, Value value, size_t count, Stream... stream) {
  fill_rows(hooked, at, 0, value, count, 1, stream...);
}

}  // namespace

void add_copies(Table& table) {
  table.add({"cuMemcpy", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuMemcpyDtoD_v2"}, copy_linear<>);
  table.add({"cuMemcpyAsync", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2"},
            copy_linear<CUstream>);
  table.add({"cuMemcpy2D_v2", "cuMemcpy2DUnaligned_v2"}, copy_described<CUDA_MEMCPY2D>);
  table.add("cuMemcpy3D_v2", copy_described<CUDA_MEMCPY3D>);
  table.add("cuMemcpy2DAsync_v2", copy_described_async<CUDA_MEMCPY2D>);
  table.add("cuMemcpy3DAsync_v2", copy_described_async<CUDA_MEMCPY3D>);
  table.add("cuMemcpy3DPeerAsync", copy_described_async<CUDA_MEMCPY3D_PEER>);
  table.add("cuMemcpyPeer", copy_peer);
  table.add("cuMemcpy3DPeer", copy_peer_described);
  table.add("cuMemcpyPeerAsync", copy_peer_async);
  table.add({"cuMemcpyAtoH_v2", "cuMemcpyAtoD_v2"}, copy_from_array<>);
  table.add("cuMemcpyAtoHAsync_v2", copy_from_array<CUstream>);
  table.add({"cuMemcpyHtoA_v2", "cuMemcpyDtoA_v2"}, copy_to_array<>);
  table.add("cuMemcpyHtoAAsync_v2", copy_to_array<CUstream>);
  table.add("cuMemcpyAtoA_v2", copy_between_arrays);
  table.add("cuMemcpyBatchAsync", copy_batch<size_t*>);
  table.add("cuMemcpyBatchAsync_v2", copy_batch<>);
  table.add("cuMemsetD2D8_v2", fill_rows<uint8_t>);
  table.add("cuMemsetD2D16_v2", fill_rows<uint16_t>);
  table.add("cuMemsetD2D32_v2", fill_rows<uint32_t>);
  table.add("cuMemsetD2D8Async", fill_rows<uint8_t, CUstream>);
  table.add("cuMemsetD2D16Async", fill_rows<uint16_t, CUstream>);
  table.add("cuMemsetD2D32Async", fill_rows<uint32_t, CUstream>);
  table.add("cuMemsetD8_v2", fill<uint8_t>);
  table.add("cuMemsetD16_v2", fill<uint16_t>);
  table.add("cuMemsetD32_v2", fill<uint32_t>);
  table.add("cuMemsetD8Async", fill<uint8_t, CUstream>);
  table.add("cuMemsetD16Async", fill<uint16_t, CUstream>);
  table.add("cuMemsetD32Async", fill<uint32_t, CUstream>);
}

}  // namespace wg::preload::on_gpu

#include "device/memory/array.h"
#include "device/model/devices.h"
#include "device/model/handles.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/transfer.h"
#include "preload/cudart/convert.h"
#include "preload/transfer_pair.h"

namespace wg::preload::cudart {
namespace {

using device::Blocking;
using device::CopyWork;
using device::FillWork;
using device::Place;

void set_sides(CopyWork& work, cudaMemcpyKind kind) {
  require(kind >= cudaMemcpyHostToHost && kind <= cudaMemcpyDefault, "the direction is no cudaMemcpyKind",
          Status::kInvalidDirection);
  if (kind == cudaMemcpyDefault) return;
  work.to.side =
      kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice ? Place::Side::kDevice : Place::Side::kHost;
  work.from.side =
      kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice ? Place::Side::kDevice : Place::Side::kHost;
}

Place place_of(cudaPitchedPtr pointer, cudaPos position = {}) {
  return {.base = address_of(pointer.ptr),
          .pitch = pointer.pitch,
          .slice_rows = pointer.ysize,
          .x = position.x,
          .y = position.y,
          .z = position.z};
}

/// 1 for no array.
uint64_t texel_bytes(Call& call, const void* array) {
  return array != nullptr ? device::array_of(call, array).shape.format.bytes() : 1;
}

const device::Array& array_on_side(Call& call, const Place& side, const void* array) {
  require(side.side != Place::Side::kHost, "an array is on the device", Status::kInvalidDirection);
  return device::array_of(call, array);
}

void put_in_array(Call& call, Place& side, const void* array, cudaPos at, const device::Extent& extent) {
  side = array_on_side(call, side, array).place(at.x, at.y, at.z, extent);
}

void* inside_symbol(Call& call, const void* symbol, size_t bytes, size_t offset) {
  return bytes == 0 ? nullptr : static_cast<char*>(pointer_to(variable_of(call, symbol).base + offset));
}

CopyWork copy_of_peers(Call& call, const cudaMemcpy3DPeerParms& peers) {
  device::device_at(peers.srcDevice);
  device::device_at(peers.dstDevice);
  return copy_of(call, {peers.srcArray, peers.srcPos, peers.srcPtr, peers.dstArray, peers.dstPos, peers.dstPtr,
                        peers.extent, cudaMemcpyDeviceToDevice});
}

template <class Make>
void add_pair(Table& table, const char* name, const char* async_name, Make make) {
  const auto [now, in_stream] = transfer_pair(make);
  table.add(name, now);
  table.add(async_name, in_stream);
}

void add_array_copies(Table& table) {
  using device::Handle;
  add_pair(table, "cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync",
           [](Call& call, Handle to, size_t x, size_t y, const void* from, size_t pitch, size_t width, size_t height,
              cudaMemcpyKind kind) {
             CopyWork work = copy_of(nullptr, from, width, kind);
             work.from.pitch = pitch;
             work.extent.height = height;
             put_in_array(call, work.to, to, {x, y, 0}, work.extent);
             return work;
           });
  add_pair(table, "cudaMemcpy2DFromArray", "cudaMemcpy2DFromArrayAsync",
           [](Call& call, void* to, size_t pitch, Handle from, size_t x, size_t y, size_t width, size_t height,
              cudaMemcpyKind kind) {
             CopyWork work = copy_of(to, nullptr, width, kind);
             work.to.pitch = pitch;
             work.extent.height = height;
             put_in_array(call, work.from, from, {x, y, 0}, work.extent);
             return work;
           });
  table.add("cudaMemcpy2DArrayToArray", [](Call& call, Handle to, size_t to_x, size_t to_y, Handle from, size_t from_x,
                                           size_t from_y, size_t width, size_t height, cudaMemcpyKind kind) {
    CopyWork work = copy_of(nullptr, nullptr, width, kind);
    work.extent.height = height;
    put_in_array(call, work.to, to, {to_x, to_y, 0}, work.extent);
    put_in_array(call, work.from, from, {from_x, from_y, 0}, work.extent);
    device::copy(call, call.default_stream(), work, Blocking::kSynchronous);
  });
  add_pair(table, "cudaMemcpyToArray", "cudaMemcpyToArrayAsync",
           [](Call& call, Handle to, size_t x, size_t y, const void* from, size_t bytes, cudaMemcpyKind kind) {
             CopyWork work = copy_of(nullptr, from, bytes, kind);
             work.to = array_on_side(call, work.to, to).run(x, y, bytes);
             return work;
           });
  add_pair(table, "cudaMemcpyFromArray", "cudaMemcpyFromArrayAsync",
           [](Call& call, void* to, Handle from, size_t x, size_t y, size_t bytes, cudaMemcpyKind kind) {
             CopyWork work = copy_of(to, nullptr, bytes, kind);
             work.from = array_on_side(call, work.from, from).run(x, y, bytes);
             return work;
           });
  table.add("cudaMemcpyArrayToArray", [](Call& call, Handle to, size_t to_x, size_t to_y, Handle from, size_t from_x,
                                         size_t from_y, size_t bytes, cudaMemcpyKind kind) {
    CopyWork work = copy_of(nullptr, nullptr, bytes, kind);
    work.to = array_on_side(call, work.to, to).run(to_x, to_y, bytes);
    work.from = array_on_side(call, work.from, from).run(from_x, from_y, bytes);
    device::copy(call, call.default_stream(), work, Blocking::kSynchronous);
  });
}

}  // namespace

CopyWork copy_of(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  CopyWork work{.to = {.base = address_of(to)}, .from = {.base = address_of(from)}, .extent = {.width = bytes}};
  set_sides(work, kind);
  return work;
}

CopyWork copy_of(Call& call, const cudaMemcpy3DParms& parameters) {
  require((parameters.srcArray == nullptr) != (parameters.srcPtr.ptr == nullptr) &&
              (parameters.dstArray == nullptr) != (parameters.dstPtr.ptr == nullptr),
          "each side needs either an array or a pointer");
  CopyWork work{.to = place_of(parameters.dstPtr, parameters.dstPos),
                .from = place_of(parameters.srcPtr, parameters.srcPos),
                .extent = {parameters.extent.width, parameters.extent.height, parameters.extent.depth}};
  set_sides(work, parameters.kind);
  // With an array, the width and its x count texels.
  const uint64_t to_texel = texel_bytes(call, parameters.dstArray), from_texel = texel_bytes(call, parameters.srcArray);
  require(parameters.dstArray == nullptr || parameters.srcArray == nullptr || to_texel == from_texel,
          "the arrays' texels differ in size");
  work.extent.width *= std::max(to_texel, from_texel);
  if (parameters.dstArray != nullptr)
    put_in_array(call, work.to, parameters.dstArray, {work.to.x * to_texel, work.to.y, work.to.z}, work.extent);
  if (parameters.srcArray != nullptr)
    put_in_array(call, work.from, parameters.srcArray, {work.from.x * from_texel, work.from.y, work.from.z},
                 work.extent);
  return work;
}

cudaMemcpy3DParms parameters_of(Call& call, const CopyWork& work) {
  const auto pointer = [&](const Place& place) {
    if (place.array != nullptr) return cudaPitchedPtr{};
    return cudaPitchedPtr{pointer_to(place.base), place.pitch, work.extent.width, place.slice_rows};
  };
  const uint64_t to_texel = texel_bytes(call, work.to.array), from_texel = texel_bytes(call, work.from.array);
  const bool to_device = work.to.side == Place::Side::kDevice, from_device = work.from.side == Place::Side::kDevice;
  const auto kind = static_cast<cudaMemcpyKind>(static_cast<int>(to_device) + 2 * static_cast<int>(from_device));
  return {.srcArray = static_cast<cudaArray_t>(work.from.array),
          .srcPos = {work.from.x / from_texel, work.from.y, work.from.z},
          .srcPtr = pointer(work.from),
          .dstArray = static_cast<cudaArray_t>(work.to.array),
          .dstPos = {work.to.x / to_texel, work.to.y, work.to.z},
          .dstPtr = pointer(work.to),
          .extent = {work.extent.width / std::max(to_texel, from_texel), work.extent.height, work.extent.depth},
          .kind = work.to.side == Place::Side::kAny ? cudaMemcpyDefault : kind};
}

CopyWork copy_to_symbol(Call& call, const void* symbol, const void* from, size_t bytes, size_t offset,
                        cudaMemcpyKind kind) {
  require(kind != cudaMemcpyHostToHost && kind != cudaMemcpyDeviceToHost, "a symbol is on the device",
          Status::kInvalidDirection);
  return copy_of(inside_symbol(call, symbol, bytes, offset), from, bytes, kind);
}

CopyWork copy_from_symbol(Call& call, void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  require(kind != cudaMemcpyHostToHost && kind != cudaMemcpyHostToDevice, "a symbol is on the device",
          Status::kInvalidDirection);
  return copy_of(to, inside_symbol(call, symbol, bytes, offset), bytes, kind);
}

void add_copies(Table& table) {
  add_array_copies(table);
  add_pair(table, "cudaMemcpy", "cudaMemcpyAsync",
           [](Call&, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
             return copy_of(to, from, bytes, kind);
           });
  add_pair(table, "cudaMemcpy2D", "cudaMemcpy2DAsync",
           [](Call&, void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
              cudaMemcpyKind kind) {
             CopyWork work = copy_of(to, from, width, kind);
             work.to.pitch = to_pitch;
             work.from.pitch = from_pitch;
             work.extent.height = height;
             return work;
           });
  add_pair(table, "cudaMemcpy3D", "cudaMemcpy3DAsync",
           [](Call& call, const cudaMemcpy3DParms* box) { return copy_of(call, deref(box)); });
  add_pair(table, "cudaMemcpy3DPeer", "cudaMemcpy3DPeerAsync",
           [](Call& call, const cudaMemcpy3DPeerParms* box) { return copy_of_peers(call, deref(box)); });
  add_pair(table, "cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync",
           [](Call& call, const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
             return copy_to_symbol(call, symbol, from, bytes, offset, kind);
           });
  add_pair(table, "cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync",
           [](Call& call, void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
             return copy_from_symbol(call, to, symbol, bytes, offset, kind);
           });
  table.add("cudaMemcpyPeer", [](Call& call, void* to, int to_device, const void* from, int from_device, size_t bytes) {
    device::copy_between(call, device::device_at(to_device), device::device_at(from_device),
                         copy_of(to, from, bytes, cudaMemcpyDeviceToDevice));
  });
  table.add("cudaMemcpyPeerAsync", [](Call& call, void* to, int to_device, const void* from, int from_device,
                                      size_t bytes, cudaStream_t stream) {
    device::device_at(to_device);
    device::device_at(from_device);
    device::copy(call, call.stream(stream), copy_of(to, from, bytes, cudaMemcpyDeviceToDevice),
                 Blocking::kAsynchronous);
  });

  add_pair(table, "cudaMemset", "cudaMemsetAsync", [](Call&, Address at, unsigned value, size_t bytes) {
    return FillWork{.to = {.base = at}, .extent = {.width = bytes}, .value = value};
  });
  add_pair(table, "cudaMemset2D", "cudaMemset2DAsync",
           [](Call&, Address at, size_t pitch, unsigned value, size_t width, size_t height) {
             return FillWork{.to = {.base = at, .pitch = pitch}, .extent = {width, height}, .value = value};
           });
  add_pair(
      table, "cudaMemset3D", "cudaMemset3DAsync", [](Call&, cudaPitchedPtr pointer, unsigned value, cudaExtent extent) {
        return FillWork{.to = place_of(pointer), .extent = {extent.width, extent.height, extent.depth}, .value = value};
      });
}

}  // namespace wg::preload::cudart

// Copies and fills.
#include <bit>

#include "device/memory/array.h"
#include "device/model/work.h"
#include "device/queue/transfer.h"
#include "preload/driver/convert.h"
#include "preload/transfer_pair.h"

namespace wg::preload::driver {
namespace {

using device::array_of;
using device::Blocking;
using device::CopyWork;
using device::FillWork;
using device::Place;
using Side = Place::Side;

/// Either half of a CUDA_MEMCPY3D or CUDA_MEMCPY3D_PEER.
struct Operand {
  size_t x, y, z, level;
  CUmemorytype type;
  Address host, device;
  Handle array, context;
  size_t pitch, height;
};

struct Box {
  Operand from, to;
  device::Extent extent;
};

Place place_of(Call& call, const Operand& given, const device::Extent& extent) {
  require(given.type >= CU_MEMORYTYPE_HOST && given.type <= CU_MEMORYTYPE_UNIFIED, "a memory type is not valid");
  if (given.type == CU_MEMORYTYPE_ARRAY) return array_of(call, given.array).place(given.x, given.y, given.z, extent);
  const bool host = given.type == CU_MEMORYTYPE_HOST;
  const Side side = host ? Side::kHost : given.type == CU_MEMORYTYPE_DEVICE ? Side::kDevice : Side::kAny;
  // The manual has a pitch or height of 0 stand for the box's own.
  return {host ? given.host : given.device,
          side,
          given.pitch != 0 ? given.pitch : given.x + extent.width,
          given.height != 0 ? given.height : given.y + extent.height,
          given.x,
          given.y,
          given.z};
}

Operand operand_of(const Place& place) {
  if (place.array != nullptr)
    return {.x = place.x, .y = place.y, .z = place.z, .type = CU_MEMORYTYPE_ARRAY, .array = place.array};
  const bool host = place.side == Side::kHost;
  return {.x = place.x,
          .y = place.y,
          .z = place.z,
          .type = host                          ? CU_MEMORYTYPE_HOST
                  : place.side == Side::kDevice ? CU_MEMORYTYPE_DEVICE
                                                : CU_MEMORYTYPE_UNIFIED,
          .host = host ? place.base : 0,
          .device = host ? 0 : place.base,
          .pitch = place.pitch,
          .height = place.slice_rows};
}

CopyWork copy_of_box(Call& call, const Box& box) {
  return {place_of(call, box.to, box.extent), place_of(call, box.from, box.extent), box.extent};
}

CopyWork copy_of_box(Call& call, const CUDA_MEMCPY2D& c) {
  return copy_of_box(call, Box{{c.srcXInBytes, c.srcY, 0, 0, c.srcMemoryType, address_of(c.srcHost), c.srcDevice,
                                c.srcArray, nullptr, c.srcPitch, 0},
                               {c.dstXInBytes, c.dstY, 0, 0, c.dstMemoryType, address_of(c.dstHost), c.dstDevice,
                                c.dstArray, nullptr, c.dstPitch, 0},
                               {c.WidthInBytes, c.Height}});
}

Place on_host(Address at) { return {at, Side::kHost}; }
Place on_device(Address at) { return {at, Side::kDevice}; }
CopyWork line(Place to, Place from, size_t bytes) { return {to, from, {bytes}}; }

template <class Make>
void add_pair(Table& table, const char* name, const char* async_name, Make make) {
  const auto [now, in_stream] = transfer_pair(make);
  table.add(name, now);
  if (async_name != nullptr) table.add(async_name, in_stream);
}

void add_lines(Table& table) {
  add_pair(table, "cuMemcpy", "cuMemcpyAsync",
           [](Call&, Address to, Address from, size_t bytes) { return line({to}, {from}, bytes); });
  add_pair(table, "cuMemcpyHtoD_v2", "cuMemcpyHtoDAsync_v2",
           [](Call&, Address to, Address from, size_t bytes) { return line(on_device(to), on_host(from), bytes); });
  add_pair(table, "cuMemcpyDtoH_v2", "cuMemcpyDtoHAsync_v2",
           [](Call&, Address to, Address from, size_t bytes) { return line(on_host(to), on_device(from), bytes); });
  add_pair(table, "cuMemcpyDtoD_v2", "cuMemcpyDtoDAsync_v2",
           [](Call&, Address to, Address from, size_t bytes) { return line(on_device(to), on_device(from), bytes); });
  table.add("cuMemcpyPeer",
            [](Call& call, Address to, Handle to_context, Address from, Handle from_context, size_t bytes) {
              device::copy_between(call, context_of(call, to_context).device, context_of(call, from_context).device,
                                   line(on_device(to), on_device(from), bytes));
            });
  table.add("cuMemcpyPeerAsync", [](Call& call, Address to, Handle to_context, Address from, Handle from_context,
                                    size_t bytes, Handle stream) {
    context_of(call, to_context);
    context_of(call, from_context);
    device::copy(call, call.stream(stream), line(on_device(to), on_device(from), bytes), Blocking::kAsynchronous);
  });
}

void add_array_lines(Table& table) {
  add_pair(table, "cuMemcpyHtoA_v2", "cuMemcpyHtoAAsync_v2",
           [](Call& call, Handle to, size_t x, Address from, size_t bytes) {
             return line(array_of(call, to).run(x, 0, bytes), on_host(from), bytes);
           });
  add_pair(table, "cuMemcpyAtoH_v2", "cuMemcpyAtoHAsync_v2",
           [](Call& call, Address to, Handle from, size_t x, size_t bytes) {
             return line(on_host(to), array_of(call, from).run(x, 0, bytes), bytes);
           });
  add_pair(table, "cuMemcpyDtoA_v2", nullptr, [](Call& call, Handle to, size_t x, Address from, size_t bytes) {
    return line(array_of(call, to).run(x, 0, bytes), on_device(from), bytes);
  });
  add_pair(table, "cuMemcpyAtoD_v2", nullptr, [](Call& call, Address to, Handle from, size_t x, size_t bytes) {
    return line(on_device(to), array_of(call, from).run(x, 0, bytes), bytes);
  });
  add_pair(table, "cuMemcpyAtoA_v2", nullptr,
           [](Call& call, Handle to, size_t to_x, Handle from, size_t from_x, size_t bytes) {
             return line(array_of(call, to).run(to_x, 0, bytes), array_of(call, from).run(from_x, 0, bytes), bytes);
           });
}

void add_boxes(Table& table) {
  add_pair(table, "cuMemcpy2D_v2", "cuMemcpy2DAsync_v2",
           [](Call& call, const CUDA_MEMCPY2D* box) { return copy_of_box(call, deref(box)); });
  add_pair(table, "cuMemcpy2DUnaligned_v2", nullptr,
           [](Call& call, const CUDA_MEMCPY2D* box) { return copy_of_box(call, deref(box)); });
  add_pair(table, "cuMemcpy3D_v2", "cuMemcpy3DAsync_v2",
           [](Call& call, const Box* box) { return copy_of_box(call, deref(box)); });
  add_pair(table, "cuMemcpy3DPeer", "cuMemcpy3DPeerAsync",
           [](Call& call, const Box* box) { return copy_of_box(call, deref(box)); });
}

template <class Element>
void add_fills(Table& table, std::array<const char*, 4> names) {
  add_pair(table, names[0], names[1], [](Call&, Address at, Element value, size_t count) {
    return FillWork{{at}, {count * sizeof value}, value, sizeof value};
  });
  add_pair(table, names[2], names[3], [](Call&, Address at, size_t pitch, Element value, size_t width, size_t height) {
    return FillWork{{.base = at, .pitch = pitch}, {width * sizeof value, height}, value, sizeof value};
  });
}

}  // namespace

CopyWork copy_of(Call& call, const CUDA_MEMCPY3D& box) { return copy_of_box(call, std::bit_cast<Box>(box)); }

CUDA_MEMCPY3D parameters_of(const CopyWork& work) {
  return std::bit_cast<CUDA_MEMCPY3D>(Box{operand_of(work.from), operand_of(work.to), work.extent});
}

void add_copies(Table& table) {
  add_lines(table);
  add_array_lines(table);
  add_boxes(table);
  add_fills<uint8_t>(table, {"cuMemsetD8_v2", "cuMemsetD8Async", "cuMemsetD2D8_v2", "cuMemsetD2D8Async"});
  add_fills<uint16_t>(table, {"cuMemsetD16_v2", "cuMemsetD16Async", "cuMemsetD2D16_v2", "cuMemsetD2D16Async"});
  add_fills<uint32_t>(table, {"cuMemsetD32_v2", "cuMemsetD32Async", "cuMemsetD2D32_v2", "cuMemsetD2D32Async"});
}

}  // namespace wg::preload::driver

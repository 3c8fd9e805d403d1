#include "gpu/transfers.h"

#include "check/stream/stream_check.h"
#include "device/activity_observer.h"
#include "device/box.h"
#include "device/platform.h"
#include "gpu/buffer.h"
#include "gpu/stopwatch.h"

namespace wg::gpu {
namespace {

using check::Use;
using device::Blocking;
using device::Box;
using device::Extent;
using device::Place;
using device::Residence;
using Kind = check::Operation::Kind;

Address base_of(CUmemorytype type, const void* host, CUdeviceptr device) {
  return type == CU_MEMORYTYPE_ARRAY ? 0 : type == CU_MEMORYTYPE_HOST ? reinterpret_cast<Address>(host) : device;
}

template <class Copy>
device::CopyWork rows_of(const Copy& copy) {
  return {{.base = base_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice),
           .pitch = copy.dstPitch,
           .x = copy.dstXInBytes,
           .y = copy.dstY},
          {.base = base_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice),
           .pitch = copy.srcPitch,
           .x = copy.srcXInBytes,
           .y = copy.srcY},
          {copy.WidthInBytes, copy.Height}};
}

template <class Copy>
device::CopyWork slices_of(const Copy& copy) {
  device::CopyWork work = rows_of(copy);
  work.to.slice_rows = copy.dstHeight;
  work.to.z = copy.dstZ;
  work.from.slice_rows = copy.srcHeight;
  work.from.z = copy.srcZ;
  work.extent.depth = copy.Depth;
  return work;
}

/// Memory that has no record may still be the driver's, as a graph's allocations are.
Residence find_residence(device::Call& call, const Place& place, const Extent& extent) {
  if (place.base == 0) return Residence::kDevice;
  const Box box(call.platform.memory, place, extent);
  if (box.whole() != nullptr) return residence_of(box);
  unsigned type = 0;
  CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* answer = &type;
  WG_DRIVER(cuPointerGetAttributes)(1, &wanted, &answer, place.first());
  return type == 0 ? Residence::kPageable : type == CU_MEMORYTYPE_HOST ? Residence::kPinned : Residence::kDevice;
}

/// The sides of one call.
class Sides {
 public:
  explicit Sides(device::Slot& slot) : slot_(slot) { slot.call.hold_memory(); }

  void add(const Place& place, const Extent& extent, Use use) {
    if (place.base == 0 || extent.empty()) return;
    const Box box(slot_.call.platform.memory, place, extent);
    const std::optional<device::BoxFault> fault = box.fault();
    const memory::Allocation* allocation = fault ? fault->allocation : box.whole();
    if (allocation == nullptr) return;
    const bool races = fault && fault->freed && device::freed_unordered(*allocation, slot_.clock);
    // The driver knows the bounds of the memory that it placed, and what lies beside it.
    if (fault && !races) {
      if (!buffer_of(*allocation)->slot) return;
      const binary::HostStack stack = slot_.node_stack ? slot_.node_stack : slot_.call.stack();
      slot_.call.platform.sink.finding(describe(*fault, slot_.call.name(), use, stack));
      valid = false;
      return;
    }
    std::vector<check::MemorySpan> spans;
    box.add_spans(spans, use, false);
    for (const check::MemorySpan& span : spans)
      reaches.push_back({span, !box.dense() || box.span() != allocation->size});
  }

  void add(const device::CopyWork& work) {
    add(work.from, work.extent, Use::kRead);
    add(work.to, work.extent, Use::kWrite);
  }

  template <class Work>
  OperationPtr mirror(Kind kind, const Work& shown) {
    tell_observer(slot_, shown);
    return mirror_work(slot_, kind, nullptr, reaches);
  }

  bool valid = true;
  std::vector<check::Reach> reaches;

 private:
  device::Slot& slot_;
};

/// `known` is what the host has then waited for, if it waits.
void run(Visit& visit, const GpuStream& stream, device::Slot& slot, OperationPtr operation, const order::Clock& known) {
  advance(stream.model, slot.clock);
  if (!pass_timed(visit, stream, {std::move(operation)})) visit.fail();
  if (slot.host_waits) visit.learn(stream.context, known);
}

}  // namespace

device::CopyWork linear_copy(Address to, Address from, uint64_t bytes) {
  return {{.base = to}, {.base = from}, {bytes}};
}
device::CopyWork copy_work(const CUDA_MEMCPY2D& copy) { return rows_of(copy); }
device::CopyWork copy_work(const CUDA_MEMCPY3D& copy) { return slices_of(copy); }
device::CopyWork copy_work(const CUDA_MEMCPY3D_PEER& copy) { return slices_of(copy); }

device::FillWork fill_work(const CUDA_MEMSET_NODE_PARAMS& fill) {
  return {{.base = fill.dst, .pitch = fill.pitch},
          {fill.width * fill.elementSize, fill.height},
          fill.value,
          fill.elementSize};
}

void copy(Visit& visit, std::span<const device::CopyWork> copies, std::optional<CUstream> stream) {
  const std::optional<GpuStream> found = visit.stream(stream.value_or(nullptr));
  if (!found || copies.empty() || (copies.size() == 1 && copies[0].extent.empty())) return;
  device::Slot slot = next_slot(visit.call, found->model);
  const order::Clock before = slot.clock;
  Sides sides(slot);
  for (const device::CopyWork& work : copies) sides.add(work);
  if (!sides.valid) return visit.answer(CUDA_ERROR_INVALID_VALUE);
  const auto& [to, from, extent] = copies.front();
  const bool waits_for_copy =
      plan_copy(slot, find_residence(visit.call, to, extent), find_residence(visit.call, from, extent),
                extent.width * extent.height * extent.depth, stream ? Blocking::kAsynchronous : Blocking::kSynchronous);
  OperationPtr operation = sides.mirror(Kind::kCopy, copies.front());
  run(visit, *found, slot, std::move(operation), waits_for_copy ? slot.clock : before);
}

void copy_between(Visit& visit, const device::CopyWork& work) {
  // Taking it to order everything excuses more than it does, and never less.
  assume_synchronised(visit);
  copy(visit, {&work, 1}, CUstream{});
  assume_synchronised(visit);
}

void fill(Visit& visit, const device::FillWork& work, std::optional<CUstream> stream) {
  const std::optional<GpuStream> found = visit.stream(stream.value_or(nullptr));
  if (!found || work.extent.empty()) return;
  device::Slot slot = next_slot(visit.call, found->model);
  Sides sides(slot);
  sides.add(work.to, work.extent, Use::kWrite);
  if (!sides.valid) return visit.answer(CUDA_ERROR_INVALID_VALUE);
  slot.host_waits = !stream && find_residence(visit.call, work.to, work.extent) != Residence::kDevice;
  slot.returns_early = !stream && !slot.host_waits;
  OperationPtr operation = sides.mirror(Kind::kFill, work);
  run(visit, *found, slot, std::move(operation), slot.clock);
}

OperationPtr mirror_copy(device::Slot& slot, const device::CopyWork& work) {
  Sides sides(slot);
  sides.add(work);
  return sides.mirror(Kind::kCopy, work);
}

OperationPtr mirror_fill(device::Slot& slot, const device::FillWork& work) {
  Sides sides(slot);
  sides.add(work.to, work.extent, Use::kWrite);
  return sides.mirror(Kind::kFill, work);
}

}  // namespace wg::gpu

#include "gpu/transfers.h"

#include "device/memory/box.h"
#include "device/model/call.h"
#include "device/model/devices.h"
#include "device/model/work.h"
#include "device/queue/submit.h"
#include "gpu/hooked_call.h"
#include "gpu/inspection.h"
#include "gpu/repeats.h"
#include "gpu/transfer_sides.h"

namespace wg::gpu {
namespace {

using device::Blocking;
using device::Box;
using device::Extent;
using device::Place;
using device::Residence;
using Kind = check::Command::Kind;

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
Residence find_residence(const Place& place, const Extent& extent) {
  if (place.base == 0) return Residence::kDevice;
  const Box box(device::address_space(), place, extent);
  if (box.whole() != nullptr) return residence_of(box);
  unsigned type = 0;
  CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* answer = &type;
  WG_DRIVER(cuPointerGetAttributes)(1, &wanted, &answer, place.first());
  return type == 0 ? Residence::kPageable : type == CU_MEMORYTYPE_HOST ? Residence::kPinned : Residence::kDevice;
}

bool is_one_run(const Place& place, const Extent& extent) {
  return place.base != 0 && extent.height == 1 && extent.depth == 1;
}

/// `known` is what the host has then waited for, if it waits.
void run(HookedCall& hooked, const GpuStream& stream, device::Submission& submission, const Sides& sides,
         const check::CommandPtr& command, const check::StreamClock& known) {
  advance(stream.model, submission.clock);
  if (submission.host_waits) send_open_batch(hooked, stream.context);
  if (!hooked.pass_timed(stream, {&command, 1})) hooked.fail();
  if (submission.host_waits) hooked.learn(stream.context, known);
  sides.follow();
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

void copy(HookedCall& hooked, std::span<const device::CopyWork> copies, std::optional<CUstream> stream) {
  const std::optional<GpuStream> found = stream_going_on(hooked, stream.value_or(nullptr));
  if (!found || copies.empty() || (copies.size() == 1 && copies[0].extent.empty())) return;
  const auto& [to, from, extent] = copies.front();
  if (stream && copies.size() == 1 && is_one_run(to, extent) && is_one_run(from, extent) &&
      transfer_briefly(hooked, *found, to.first(), from.first(), extent.width))
    return;
  device::Submission submission = next_submission(hooked.call, found->model);
  const check::StreamClock before = submission.clock;
  Sides sides(hooked, submission);
  for (const device::CopyWork& work : copies) sides.add(work);
  if (!sides.are_valid()) return hooked.answer(CUDA_ERROR_INVALID_VALUE);
  const bool waits_for_copy =
      plan_copy(submission, find_residence(to, extent), find_residence(from, extent),
                extent.width * extent.height * extent.depth, stream ? Blocking::kAsynchronous : Blocking::kSynchronous);
  const check::CommandPtr command = sides.mirror(Kind::kCopy, copies.front());
  run(hooked, *found, submission, sides, command, waits_for_copy ? submission.clock : before);
}

void copy_between(HookedCall& hooked, const device::CopyWork& work) {
  // Taking it to order everything excuses more than it does, and never less.
  assume_synchronised();
  copy(hooked, {&work, 1}, CUstream{});
  assume_synchronised();
}

void fill(HookedCall& hooked, const device::FillWork& work, std::optional<CUstream> stream) {
  const std::optional<GpuStream> found = stream_going_on(hooked, stream.value_or(nullptr));
  if (!found || work.extent.empty()) return;
  if (stream && is_one_run(work.to, work.extent) &&
      transfer_briefly(hooked, *found, work.to.first(), 0, work.extent.width))
    return;
  device::Submission submission = next_submission(hooked.call, found->model);
  Sides sides(hooked, submission);
  sides.add(work);
  if (!sides.are_valid()) return hooked.answer(CUDA_ERROR_INVALID_VALUE);
  submission.host_waits = !stream && find_residence(work.to, work.extent) != Residence::kDevice;
  submission.returns_early = !stream && !submission.host_waits;
  const check::CommandPtr command = sides.mirror(Kind::kFill, work);
  run(hooked, *found, submission, sides, command, submission.clock);
}

NamedWork mirror_copy(HookedCall& hooked, device::Submission& submission, const device::CopyWork& work) {
  Sides sides(hooked, submission);
  sides.add(work);
  sides.mirror(Kind::kCopy, work);
  return sides.named();
}

NamedWork mirror_fill(HookedCall& hooked, device::Submission& submission, const device::FillWork& work) {
  Sides sides(hooked, submission);
  sides.add(work);
  sides.mirror(Kind::kFill, work);
  return sides.named();
}

}  // namespace wg::gpu

// The real driver's contexts, streams and events, each with its twin in the device model.
//
// The model runs nothing here. It is told of each piece of work, and keeps the clocks that the stream check, the
// timeline and the reuse of memory all go by. So it must never learn of more order than the GPU really gives. The
// device lock guards all of this, and is never held across a call that can wait for the GPU.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "device/model/context.h"
#include "device/model/stream.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"
#include "gpu/slots.h"
#include "gpu/stopwatch.h"
#include "gpu/watch.h"

namespace wg::gpu {

struct GpuDevice {
  explicit GpuDevice(CUdevice ordinal);

  int attribute(CUdevice_attribute which) const;

  const CUdevice ordinal;
  std::string name;
  int architecture = 0;
  size_t memory_bytes = 0;
  CUmemoryPool default_pool = nullptr;  // null if it has no pools
  std::unique_ptr<SlotPool> slots;      // null if allocations are left to the driver
};

struct GpuContext {
  GpuContext(CUcontext real, GpuDevice& device, device::Context& model);

  CUcontext const real;
  GpuDevice& device;
  device::Context& model;
  CUstream own_stream = nullptr;  // ordered with none of the program's
  CUevent own_event = nullptr;    // nothing waits for it
  std::unique_ptr<Watch> watch;
  std::unique_ptr<Stopwatch> stopwatch;  // null without a timeline
  bool lost = false;                     // a kernel has faulted, or it has been destroyed
};

struct GpuStream {
  CUstream real;  // never null: the default streams have handles of their own
  device::Stream& model;
  GpuContext& context;
};

struct Mirror {
  /// Never destroyed.
  static Mirror& instance();
  /// Called when the first context has been seen, and so after the driver has arranged its own clean-up for the exit.
  static inline void (*on_first_context)() = nullptr;

  struct KnownStream {
    std::shared_ptr<device::Stream> model;
    GpuContext* context = nullptr;
    bool has_begun_capture = false;
  };

  /// A capture that it has begun ends with it.
  void forget_stream(CUstream stream);

  struct Primary {
    CUcontext handle = nullptr;
    int retains = 0;
  };

  std::map<CUdevice, GpuDevice> devices;
  std::map<CUdevice, Primary> primary_contexts;
  std::deque<GpuContext> all_contexts;
  std::unordered_map<CUcontext, GpuContext*> contexts;
  GpuContext* latest_context = nullptr;  // that was looked up
  std::unordered_map<CUstream, KnownStream> streams;
  std::unordered_map<CUevent, std::shared_ptr<device::Event>> events;
  std::map<Address, SlotPtr> hollow_segments;              // see tensors.h
  std::unordered_map<CUmemoryPool, CUdevice> plain_pools;  // the program's own, of ordinary device memory
  bool exiting = false;
  bool has_failed = false;  // a kernel has faulted
  Kernels kernels;

  /// What host functions have shown to have run. They must not wait for the device lock.
  std::mutex arrivals_mutex;
  std::atomic<bool> has_arrivals = false;
  std::optional<check::StreamClock> arrivals;
};

}  // namespace wg::gpu

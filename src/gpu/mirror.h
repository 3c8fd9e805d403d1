// The real driver's contexts, streams and events, each with its twin in the device model.
//
// The model runs nothing here. It is told of each piece of work, and keeps the clocks that the stream check, the
// timeline and the reuse of memory all go by. So it must never learn of more order than the GPU really gives. The
// platform's lock guards all of this, and is never held across a call that can wait for the GPU.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "device/context.h"
#include "device/stream.h"
#include "gpu/driver.h"

namespace wg::gpu {

class DeepChecks;
class Graphs;
class Kernels;
class SlotPool;
class Stopwatch;
class Watch;

struct GpuDevice {
  explicit GpuDevice(CUdevice ordinal);
  ~GpuDevice();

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
  ~GpuContext();

  CUcontext const real;
  GpuDevice& device;
  device::Context& model;
  CUstream own_stream = nullptr;  // ordered with none of the program's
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
  Mirror();

  struct KnownStream {
    std::shared_ptr<device::Stream> model;
    GpuContext* context = nullptr;
  };

  struct Primary {
    CUcontext handle = nullptr;
    int retains = 0;
  };

  std::map<CUdevice, GpuDevice> devices;
  std::map<CUdevice, Primary> primary_contexts;
  std::deque<GpuContext> all_contexts;
  std::unordered_map<CUcontext, GpuContext*> contexts;
  std::unordered_map<CUstream, KnownStream> streams;
  std::unordered_map<CUevent, std::shared_ptr<device::Event>> events;
  std::unordered_map<CUmemoryPool, CUdevice> plain_pools;  // the program's own, of ordinary device memory
  int captures = 0;                                        // under way
  bool exiting = false;
  const std::unique_ptr<Kernels> kernels;
  const std::unique_ptr<Graphs> graphs;
  std::unique_ptr<DeepChecks> deep_checks;  // null unless the options ask for them

  /// What host functions have shown to have run. They must not wait for the platform's lock.
  std::mutex arrivals_mutex;
  std::optional<order::Clock> arrivals;
};

/// Makes a context current for a scope, and lets the thread make any call while other streams are being captured.
class OwnCalls {
 public:
  explicit OwnCalls(CUcontext context);
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls();

 private:
  bool pushed_ = false;
  std::optional<CUstreamCaptureMode> mode_;
};

}  // namespace wg::gpu

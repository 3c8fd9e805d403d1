// What a launch is asked to do, and how it can end.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "binary/host_stack.h"
#include "engine/ir/kernel.h"
#include "engine/ir/sites.h"
#include "support/dim3.h"

namespace wg::engine {

class DeviceRuntime;
class TextureTable;

/// What the kernels of one device share. The device model owns it and keeps it current between launches.
struct Gpu {
  int ordinal = 0;
  int arch = 90;
  uint32_t sm_count = 132;
  uint64_t stack_bytes = 1024;          // cudaLimitStackSize
  uint64_t heap_bytes = 8 << 20;        // cudaLimitMallocHeapSize
  std::atomic<uint64_t> heap_used = 0;  // kept by the engine
  const TextureTable* textures = nullptr;
};

/// The thread of another grid that has launched this one.
struct Launcher {
  uint64_t number = 0;  // of its launch
  Site site = 0;
  Dim3 block, thread;
  bool transfers = false;  // the grid carries out a copy or a memset, which reports show at its call
};

/// A launch that the device model has validated.
struct LaunchSpec {
  const Kernel* kernel = nullptr;
  Gpu* gpu = nullptr;
  uint64_t number = 0;  // from 1, within the process
  Dim3 grid, block;
  Dim3 cluster;  // (1,1,1) if there is none
  bool explicit_cluster = false;
  bool cooperative = false;
  uint32_t dynamic_shared = 0;
  uint32_t registers = 0;                    // that each thread starts with; 0 if setmaxnreg has no effect
  uint64_t resident_blocks = 1;              // how many the real GPU would hold at once
  uint64_t sampled_clusters = 0;             // if not 0, only so many run: see ClusterQueue
  std::vector<uint8_t> parameters;           // laid out as KernelInfo::parameters says
  binary::HostStack stack;                   // where it was launched, or its first ancestor
  std::shared_ptr<const Launcher> launcher;  // null if the host has launched it
  DeviceRuntime* runtime = nullptr;          // null unless it is part of a family
};

/// How a launch ended. Everything but kSuccess is a sticky error of the context, and has already been reported if the
/// check for it is on.
enum class Outcome : uint8_t {
  kSuccess,
  kAssertion,
  kTrap,
  kIllegalAddress,  // only with the memory check off: with it, the access is reported and skipped
  kMisalignedAddress,
  kIllegalInstruction,
  kStackOverflow,
  kDeadlock,
  kUnsupported,  // a gap has been sent to the sink
};

}  // namespace wg::engine

// The few types of PyTorch's allocator that cross into warpgrind, laid out as in releases 2.9 to 2.16.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "memory/allocation.h"

namespace wg::preload::pytorch {

using memory::Address;

/// c10::DataPtr. A function returns it through a hidden first argument.
struct DataPtr {
  Address data;
  void (*deleter)(Address context);
  Address context;
  int8_t device_type, device;
};

/// The leading fields of c10's TraceEntry.
struct TraceEntry {
  // NOLINTNEXTLINE(performance-enum-size)
  enum class Action : int { kAlloc, kFreeRequested, kFreeCompleted, kSegmentAlloc, kSegmentFree, kMap, kUnmap };

  Action action;
  int8_t device;
  Address at;
  std::shared_ptr<void> context;
  void* stream;
  uint64_t bytes;
  std::array<uint64_t, 2> pool;  // zeros for the ordinary one
};

/// c10::cuda::CUDAStream, which is passed in two registers.
struct Stream {
  uint64_t device, id;
};

template <class T>
struct Vector {
  T *begin, *end, *limit;

  std::span<T> items() const { return {begin, end}; }
};

/// What another process needs to open a tensor's memory.
struct ShareableHandle {
  int64_t offset;  // of the tensor in what `text` opens
  char* text;      // this and the size are the start of a std::string
  uint64_t size;
};

struct CheckpointDelta {
  Vector<Address> freed;
  Vector<DataPtr> allocated;
};

}  // namespace wg::preload::pytorch

// Where tensors really live. The library for the CPU and the one for a GPU each define these functions.
#pragma once

#include <cstdint>
#include <span>

#include "binary/host_stack.h"
#include "memory/allocation.h"

namespace wg::preload::pytorch {

using memory::Address;

/// Memory that the caching allocator has handed out, or a segment from which it cuts such blocks.
struct Block {
  Address at = 0;
  uint64_t bytes = 0;
  int device = 0;
  void* stream = nullptr;
  bool in_private_pool = false;  // of a graph or a MemPool
};

struct Placement {
  Address at = 0;             // 0 if the device is full
  bool uses_block = false;    // its bytes are the block's, so the allocator must know of every stream that uses them
  bool is_allocation = true;  // if not, it is only a part of its segment, and is never freed
};

Placement place_tensor(const Block& block);
/// The tensor's own stream comes first, and then those of `record_stream`. `stack` is empty if the free is made now.
void free_tensor(Address at, std::span<void* const> streams, binary::HostStack stack);
/// A checkpoint of its pool may bring it back after its free.
void keep_tensor(Address at);

/// `handle` is the cudaIpcMemHandle_t of the tensor's segment. Returns whether it has been made the tensor's own.
bool share_tensor(Address at, std::span<char> handle);

void add_segment(const Block& segment);
void remove_segment(const Block& segment);

}  // namespace wg::preload::pytorch

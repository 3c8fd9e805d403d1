// Allocations and frees that are ordered in a stream or a graph.
#pragma once

#include <cstdint>
#include <memory>

#include "device/memory/pool.h"
#include "device/model/call.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

/// A null `pool` is the current one of the stream's device. 0 bytes give address 0.
Address allocate_async(Call& call, Stream& stream, uint64_t bytes, MemoryPool* pool = nullptr);

/// Makes a new allocation the pool's, from the submission on.
void enqueue_allocation(Submission& submission, memory::Allocation& allocation,
                        const std::shared_ptr<MemoryPool>& pool);

void free_async(Call& call, Stream& stream, Address at);

void enqueue(Submission& submission, const AllocateWork& work);
void enqueue(Submission& submission, const FreeWork& work);

}  // namespace wg::device

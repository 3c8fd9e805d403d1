// Allocations and frees that are ordered in a stream or a graph.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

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

/// Frees an array as a framework's pool does, even during a capture: after the work so far of all its `users`, of which
/// the first is its own stream. It makes none of them wait for another. A null user, or none, stands for every stream.
void free_after_streams(Call& call, memory::Allocation& allocation, std::span<Stream* const> users);
/// The stream of such a pool's record. Null if it has been destroyed, or is some thread's own.
Stream* find_stream(Call& call, const Context& context, const void* handle);

void enqueue(Submission& submission, const AllocateWork& work);
void enqueue(Submission& submission, const FreeWork& work);

}  // namespace wg::device

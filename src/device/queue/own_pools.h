// Changes to the program's own pools (check/memory/pools.h), in step with the work that it has enqueued.
//
// A pool may take a region back as soon as the work that uses it is enqueued, as a stream-ordered allocator does. So a
// change first lets all pending work run, which orders nothing. If some cannot, or a graph is being captured, work may
// still use the region with every right, and it stays as it is until the pool hands its bytes out again.
#pragma once

#include "check/memory/pools.h"
#include "device/model/call.h"

namespace wg::device {

check::Pools& own_pools();

/// Lets pending work run. Returns whether none is left, nor can come from a capture that is under way.
bool catch_up_with_host();

uint64_t register_pool(Call& call, check::Pools::Bytes bytes, bool closed, std::string name);
uint64_t register_region(Call& call, uint64_t pool, check::Pools::Bytes bytes);
/// The bytes that these take back become undefined.
void clear_pool(Call& call, uint64_t pool, bool remove);
void release_region(Call& call, uint64_t region);
void resize_region(uint64_t region, uint64_t size);
void mark_initialized(check::Pools::Bytes bytes);

}  // namespace wg::device

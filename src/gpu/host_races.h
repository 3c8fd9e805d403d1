// Judges the host's accesses to pinned and managed memory that host_pages.h has caught.
#pragma once

#include "check/stream/history.h"
#include "gpu/buffer.h"

namespace wg::gpu {

struct HostTouch {
  BufferPtr buffer;
  Address at = 0;
  uint64_t bytes = 0;
  bool writes = false;
  binary::HostStack stack;
};

// The host has not waited for the work. Each returns whether it has reported a race.

bool judge_against_copy(const HostTouch& touch, const check::CommandPtr& copy, const check::MemorySpan& span);
bool judge_against_kernel(const HostTouch& touch, const check::CommandPtr& kernel, check::Footprint& footprint);

}  // namespace wg::gpu

// Puts what a GPU has shown into words. It names no thread and no line of a kernel: a deep check or a capture does.
#pragma once

#include <span>
#include <vector>

#include "gpu/pending_launch.h"

namespace wg::gpu {

/// A finding that is about the launch, with its name and shape.
report::Finding finding_on(const PendingLaunch& launch, report::Kind kind);
/// "argument 2", or "byte 24 of argument 1".
std::string place_of(const PendingLaunch& launch, const Pointer& pointer);

/// The byte at `at`, beside the tenant or in it since it was freed, has been written: by one of `launches`, or if there
/// are none, at some time before `noticed`.
void report_overwrite(std::span<PendingLaunch> launches, const Tenant& tenant, Address at, binary::HostStack noticed);
/// The launch has run to its end.
void report_stale_pointers(const PendingLaunch& launch);
/// `running` are those that had not ended when the context failed.
void report_fault(CUresult result, std::vector<const PendingLaunch*> running, binary::HostStack noticed);

}  // namespace wg::gpu

// Which function of the real driver stands behind each entry.
#pragma once

#include "preload/calls/gate.h"

namespace wg::preload::on_gpu {

/// Null if the driver lacks it.
void* real_function(const calls::Row& row, bool per_thread);
/// The same, for the entry that was called.
void* real_function(const calls::Invocation& invocation);

/// The entry for a function that has no row, since the driver is newer than the table. Its calls are gaps.
void* entry_for_unlisted(const char* name, void* function);
/// The name that such a function was asked for by.
const char* unlisted_name(const calls::Invocation& invocation);

}  // namespace wg::preload::on_gpu

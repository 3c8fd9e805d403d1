// The host's waits for work, which are what orders it after that work.
#pragma once

#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/stream.h"

namespace wg::device {

/// Waits, with the lock released, until all of `clock` has run. The host is then ordered after it, the kernels' output
/// is flushed, and if `context` has failed, its sticky error is thrown.
void synchronize(Call& call, check::StreamClock clock, Context& context);
/// Whether all of `clock` has run. If so, does as `synchronize`.
bool query(Call& call, const check::StreamClock& clock, Context& context);

/// What cudaStreamSynchronize waits for. A blocking stream waits for the legacy one only when it is given work.
check::StreamClock pending_work(Call& call, Stream& stream);

void synchronize(Call& call, Stream& stream);

bool query(Call& call, Stream& stream);

void synchronize(Call& call, Context& context);

}  // namespace wg::device

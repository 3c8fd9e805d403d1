// Feeds the stream check from the device model's events.
#pragma once

#include "check/stream/stream_check.h"

namespace wg::device {

/// Makes the stream check of this process, for good.
check::StreamCheck& subscribe_stream_check();

}  // namespace wg::device

// The door through which each call of the program enters the device model.
#pragma once

#include "device/model/call.h"
#include "device/model/status.h"

namespace wg::device {

/// Starts the model if need be, and runs `body` under the device lock. An Error becomes its status and an `api-error`
/// finding. Any other exception becomes a gap and a failure: wg::Unsupported is how to refuse a feature by name.
Status run_call(const EntryPoint& entry, FunctionRef<void(Call&)> body) noexcept;

}  // namespace wg::device

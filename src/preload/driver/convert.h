// From the driver's types to the model's.
#pragma once

#include <cuda.h>

#include "device/model/context.h"
#include "device/model/work.h"
#include "preload/cudart/convert.h"
#include "preload/driver/table.h"

namespace wg::preload::driver {

using cudart::address_of;
using cudart::pointer_to;
using cudart::set_optional;
using device::Address;

/// By handle; null is the current one.
device::Context& context_of(Call& call, Handle handle);
/// For calls that need no context: the current one if it is on that device, else the device's primary one.
device::Context& context_on(Call& call, int ordinal);
/// The same, on the current context's device or the first.
device::Context& any_context(Call& call);

device::CopyWork copy_of(Call& call, const CUDA_MEMCPY3D& box);
CUDA_MEMCPY3D parameters_of(const device::CopyWork& work);

}  // namespace wg::preload::driver

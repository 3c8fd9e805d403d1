// This process's devices and contexts, and the one address space that they share.
#pragma once

#include <memory>
#include <vector>

#include "device/model/context.h"
#include "memory/address_space.h"

namespace wg::device {

inline constexpr int kMostDevices = 64;  // an allocation has a bit for each

/// Makes the devices that the options ask for, each with its primary context. Throws InputError.
void create_devices();
/// Never empty, even if CUDA_VISIBLE_DEVICES hides them all.
std::vector<Device>& all_devices();
/// Throws kInvalidDevice, or kNoDevice if all are hidden.
Device& device_at(int ordinal);

Context& create_context(Device& device, unsigned flags);
/// Those that have not been destroyed.
std::vector<std::shared_ptr<Context>>& all_contexts();

memory::AddressSpace& address_space();

/// By the number of a cudaDeviceAttr.
int attribute_of_device(int which, int ordinal);

}  // namespace wg::device

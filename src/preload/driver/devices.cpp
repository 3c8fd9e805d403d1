#include <fmt/core.h>

#include "device/memory/array.h"
#include "device/memory/texture_object.h"
#include "device/model/architecture.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "preload/driver/convert.h"

namespace wg::preload::driver {
namespace {

int give_version(int* version) {
  set_optional(version, calls::kPosedVersion);
  return result_of(version != nullptr ? Status::kSuccess : Status::kInvalidValue);
}

int attribute(CUdevice_attribute which, int ordinal) {
  return device::posed_architecture().attribute(which, device::device_at(ordinal).ordinal).value_or(0);
}

CUdevprop properties_of(int ordinal) {
  const auto get = [&](CUdevice_attribute which) { return attribute(which, ordinal); };
  return {get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          {get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
           get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
          {get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
           get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
          get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
          get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
          get(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
          get(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
          get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
          get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
          get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)};
}

}  // namespace

void add_devices(Table& table) {
  table.add("cuDriverGetVersion", give_version);
  table.add("cuInit", [](Call&, unsigned flags) {
    require(flags == 0, "the flags must be 0");
    note_initialised();
    device::device_at(0);
  });
  table.add("cuDeviceGet", [](Call&, int* device, int ordinal) { deref(device) = device::device_at(ordinal).ordinal; });
  table.add("cuDeviceGetName", [](Call&, char* name, int size, int ordinal) {
    device::device_at(ordinal);
    require(name != nullptr && size > 0, "there is no room for the result");
    *fmt::format_to_n(name, size - 1, "{}", device::posed_architecture().card).out = '\0';
  });
  table.add({"cuDeviceGetUuid", "cuDeviceGetUuid_v2"}, [](Call&, std::array<uint8_t, 16>* uuid, int ordinal) {
    deref(uuid) = device::device_uuid(device::device_at(ordinal).ordinal);
  });
  table.add("cuDeviceTotalMem_v2", [](Call&, size_t* bytes, int ordinal) {
    device::device_at(ordinal);
    deref(bytes) = device::posed_architecture().memory_bytes;
  });
  table.add("cuDeviceComputeCapability", [](Call&, int* major, int* minor, int ordinal) {
    deref(major) = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal);
    deref(minor) = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal);
  });
  table.add("cuDeviceGetProperties",
            [](Call&, CUdevprop* properties, int ordinal) { deref(properties) = properties_of(ordinal); });
  table.add("cuDeviceGetTexture1DLinearMaxWidth", [](Call&, size_t* width, int format, unsigned channels, int ordinal) {
    device::device_at(ordinal);
    device::texel_format(format, channels);
    deref(width) = device::widest_linear_texture();
  });
  table.add("cuDeviceGetExecAffinitySupport", [](Call&, int* supported, int /*type*/, int ordinal) {
    device::device_at(ordinal);
    deref(supported) = 0;  // it takes the multi-process service
  });
}

}  // namespace wg::preload::driver

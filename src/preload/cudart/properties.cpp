// cudaDeviceProp. CUDA 13 dropped fields from its middle, and one build serves both runtimes, so it is written field
// by field from a description.
#include <algorithm>
#include <cstring>

#include "device/model/architecture.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "memory/storage.h"
#include "preload/cudart/convert.h"

namespace wg::preload::cudart {
namespace {

constexpr size_t kNameBytes = 256, kMemoryOffset = 288;
constexpr size_t kBytes12 = 1032, kBytes13 = 1008;

// Each field after totalGlobalMem, as the number of the attribute that it repeats.
constexpr int kWide = 1 << 8, kOnly12 = 1 << 9, kOnly13 = 1 << 10;
// clang-format off
constexpr int kFields[] = {
    8 | kWide, 12, 10, 11 | kWide, 1, 2, 3, 4, 5, 6, 7, 13 | kOnly12, 9 | kWide, 75, 76,  // to minor
    14 | kWide, 51 | kWide, 15 | kOnly12, 16, 17 | kOnly12, 18, 19, 20 | kOnly12,         // to computeMode
    21, 77, 69 | kOnly12, 22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49,     // textures
    52, 42, 43, 27, 28, 29, 53, 54,
    55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 30 | kWide,                   // surfaces
    31, 32, 33, 34, 50, 35, 40, 41, 36 | kOnly12, 37, 38, 108, 39, 78, 79, 80,            // to localL1CacheSupported
    81 | kWide, 82, 83, 84, 85, 86, 87 | kOnly12, 88, 89, 90, 91, 95, 96 | kOnly12,       // to cooperative launches
    97 | kWide, 100, 101, 106, 109, 111 | kWide, 99, 112, 113, 114, 115,                  // to memoryPoolsSupported
    116, 117, 118, 119, 121, 125, 120, 129,                                               // to unifiedFunctionPointers
    130 | kOnly13, 131 | kOnly13, 133 | kOnly13, 134 | kOnly13, 139 | kOnly13, 140 | kOnly13, 143 | kOnly13,
};
// clang-format on

static_assert(offsetof(cudaDeviceProp, totalGlobalMem) == kMemoryOffset);
static_assert(sizeof(cudaDeviceProp) == (CUDART_VERSION < 13000 ? kBytes12 : kBytes13));

void write_properties(uint8_t* result, int ordinal, int major) {
  uint8_t* const bytes = &deref(result);
  device::device_at(ordinal);
  const device::Architecture& architecture = device::posed_architecture();
  std::memset(bytes, 0, major == 12 ? kBytes12 : kBytes13);
  std::ranges::copy(architecture.card, bytes);
  std::ranges::copy(device::device_uuid(ordinal), bytes + kNameBytes);
  size_t offset = kMemoryOffset;
  const auto append = [&](auto value) {
    offset = memory::round_up(offset, sizeof value);
    std::memcpy(bytes + offset, &value, sizeof value);
    offset += sizeof value;
  };
  append(architecture.memory_bytes);
  for (const int field : kFields) {
    if ((field & (major == 12 ? kOnly13 : kOnly12)) != 0) continue;
    const int value = architecture.attribute(field % kWide, ordinal).value_or(0);
    (field & kWide) != 0 ? append(static_cast<size_t>(value)) : append(value);
  }
}

}  // namespace

void add_properties(Table& table) {
  const auto properties12 = [](Call& /*call*/, uint8_t* result, int ordinal) { write_properties(result, ordinal, 12); };
  table.add("cudaGetDeviceProperties_v2", nullptr, properties12);
  table.add("cudaGetDeviceProperties", nullptr, properties12);
  table.add(nullptr, "cudaGetDeviceProperties",
            [](Call& /*call*/, uint8_t* result, int ordinal) { write_properties(result, ordinal, 13); });
  table.add("cudaDeviceGetAttribute", [](Call& /*call*/, int* result, int which, int ordinal) {
    device::device_at(ordinal);
    const std::optional<int> value = device::posed_architecture().attribute(which, ordinal);
    require(value.has_value(), "there is no such attribute");
    deref(result) = *value;
  });
}

}  // namespace wg::preload::cudart

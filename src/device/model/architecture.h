// The GPUs that warpgrind can pose as.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/dim3.h"

namespace wg::device {

// Limits that every supported GPU shares.
inline constexpr uint32_t kWarpThreads = 32;
inline constexpr uint32_t kMostBlockThreads = 1024;
inline constexpr Dim3 kLargestBlock = {1024, 1024, 64};
inline constexpr Dim3 kLargestGrid = {0x7fffffff, 65535, 65535};
inline constexpr uint32_t kDefaultSharedBytes = 48 << 10;
inline constexpr uint32_t kRegistersPerSm = 65536;
inline constexpr uint32_t kConstantBytes = 65536;
inline constexpr uint64_t kLargestPitch = 0x7fffffff;
inline constexpr uint64_t kPitchAlignment = 512;
inline constexpr int kHighestPriority = -5;

/// One compute capability, with the figures of a typical card that has it.
struct Architecture {
  int number = 0;  // 90 for sm_90 and sm_90a
  std::string_view card;
  uint32_t sm_count = 0;
  uint32_t threads_per_sm = 0, blocks_per_sm = 0;
  uint32_t shared_per_sm = 0;
  uint32_t reserved_shared = 0;  // taken from each block's share by the system
  uint64_t memory_bytes = 0;
  uint32_t l2_bytes = 0;
  uint32_t clock_khz = 0, memory_clock_khz = 0, bus_bits = 0;
  uint32_t single_to_double = 0;

  uint32_t most_shared_per_block() const { return shared_per_sm - reserved_shared; }
  /// With the kernel's leave to exceed the portable size.
  uint32_t most_cluster_blocks() const { return number >= 120 ? 8 : 16; }
  bool has_clusters() const { return number >= 90; }

  /// The value of a cudaDeviceAttr or CUdevice_attribute, which share their numbers, if it is one.
  std::optional<int> attribute(int which, int ordinal) const;
};

/// By a name such as "sm_86" or "sm_90a". Null if there is none.
const Architecture* find_architecture(std::string_view name);

std::array<uint8_t, 16> device_uuid(int ordinal);

constexpr int pci_bus(int ordinal) { return ordinal + 1; }
/// "0000:01:00.0"
std::string pci_address(int ordinal);
/// The ordinal that such an address would have. The domain may be longer, or missing.
std::optional<int> device_at_pci_address(const char* text);

}  // namespace wg::device

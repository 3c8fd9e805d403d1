// The limits are those of the programming guide's table of compute capabilities. The attributes that no table gives
// are as an H200 reported them, but for features that warpgrind lacks, which it says it lacks.
#include "device/model/architecture.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "device/model/cuda_enums.h"
#include "support/arch.h"

namespace wg::device {
namespace {

constexpr uint32_t kKiB = 1024, kMiB = kKiB * kKiB;
constexpr uint64_t kGiB = uint64_t{1} << 30;

constexpr std::array<Architecture, 12> kArchitectures = {{
    {70, "Tesla V100-SXM2-32GB", 80, 2048, 32, 96 * kKiB, 0, 32 * kGiB, 6 * kMiB, 1'530'000, 877'000, 4096, 2},
    {72, "Xavier", 8, 2048, 32, 96 * kKiB, 0, 32 * kGiB, kMiB / 2, 1'377'000, 1'377'000, 256, 32},
    {75, "Tesla T4", 40, 1024, 16, 64 * kKiB, 0, 16 * kGiB, 4 * kMiB, 1'590'000, 5'001'000, 256, 32},
    {80, "NVIDIA A100-SXM4-80GB", 108, 2048, 32, 164 * kKiB, kKiB, 80 * kGiB, 40 * kMiB, 1'410'000, 1'593'000, 5120, 2},
    {86, "NVIDIA GeForce RTX 3090", 82, 1536, 16, 100 * kKiB, kKiB, 24 * kGiB, 6 * kMiB, 1'695'000, 9'751'000, 384, 64},
    {87, "Orin", 16, 1536, 16, 164 * kKiB, kKiB, 64 * kGiB, 4 * kMiB, 1'300'000, 1'300'000, 256, 64},
    {89, "NVIDIA GeForce RTX 4090", 128, 1536, 24, 100 * kKiB, kKiB, 24 * kGiB, 72 * kMiB, 2'520'000, 10'501'000, 384,
     64},
    {90, "NVIDIA H100 80GB HBM3", 132, 2048, 32, 228 * kKiB, kKiB, 80 * kGiB, 50 * kMiB, 1'980'000, 2'619'000, 5120, 2},
    {100, "NVIDIA B200", 148, 2048, 32, 228 * kKiB, kKiB, 180 * kGiB, 126 * kMiB, 1'965'000, 3'996'000, 7680, 2},
    {103, "NVIDIA B300 SXM6 AC", 148, 2048, 32, 228 * kKiB, kKiB, 268 * kGiB, 126 * kMiB, 2'032'000, 3'996'000, 7680,
     64},
    {120, "NVIDIA GeForce RTX 5090", 170, 1536, 24, 100 * kKiB, kKiB, 32 * kGiB, 96 * kMiB, 2'407'000, 14'001'000, 512,
     64},
    {121, "NVIDIA GB10", 48, 1536, 24, 100 * kKiB, kKiB, 120 * kGiB, 24 * kMiB, 2'418'000, 8'533'000, 256, 64},
}};

constexpr int kLastAttribute = CU_DEVICE_ATTRIBUTE_ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED;

// What is not listed here or computed below is 0.
constexpr std::pair<int, int> kFixedAttributes[] = {
    // Blocks, grids, registers and alignments.
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kMostBlockThreads},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, kLargestBlock.x},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, kLargestBlock.y},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, kLargestBlock.z},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, kLargestGrid.x},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, kLargestGrid.y},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, kLargestGrid.z},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kDefaultSharedBytes},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, kConstantBytes},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kWarpThreads},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, kLargestPitch},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, kRegistersPerSm},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, kRegistersPerSm},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512},
    {CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT, 512},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32},
    // Texture sizes.
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH, 131072},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, 131072},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT, 65536},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH, 16384},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT, 16384},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH, 16384},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS, 2048},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS, 2048},
    {CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER, 1},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE, 8192},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE, 8192},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS, 2046},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH, 1 << 28},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH, 131072},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, 65000},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH, 2097120},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH, 32768},
    // Surface sizes.
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH, 131072},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT, 65536},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH, 16384},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT, 16384},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH, 16384},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS, 2048},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS, 2048},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH, 32768},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS, 2046},
    // Concurrency: overlap, kernels, copy engines, priorities, preemption, cooperative launches, waits for values.
    {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 3},
    {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR, 1},
    // Memory: mapped, ECC, unified, L1, managed, registered, virtual, pools; no NUMA node.
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_ECC_ENABLED, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_NUMA_ID, -1},
    // Sharing with other processes.
    {CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR},
};

}  // namespace

std::optional<int> Architecture::attribute(int which, int ordinal) const {
  const bool ampere = number >= 80;
  const std::pair<int, uint32_t> computed[] = {
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, clock_khz},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, sm_count},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, pci_bus(ordinal)},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, memory_clock_khz},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, bus_bits},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, l2_bytes},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, threads_per_sm},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, number / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, number % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared_per_sm},
      {CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID, ordinal},
      {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, single_to_double},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, most_shared_per_block()},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, blocks_per_sm},
      {CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, ampere ? l2_bytes / 8 * 5 : 0},
      {CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, ampere ? 128 * kMiB : 0},  // access policy window
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, reserved_shared},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, has_clusters()},
      {CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT, number >= 90 ? 4 : 1},
      {CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, number >= 90},  // tensor maps
  };
  if (which < 1 || which > kLastAttribute) return std::nullopt;
  for (const auto& [id, value] : computed) {
    if (id == which) return static_cast<int>(value);
  }
  for (const auto& [id, value] : kFixedAttributes) {
    if (id == which) return value;
  }
  return 0;
}

const Architecture* find_architecture(std::string_view name) {
  const std::optional<Arch> arch = Arch::parse(name);
  if (!name.starts_with("sm_") || !arch || !is_posable(*arch)) return nullptr;
  const auto* found = std::ranges::find(kArchitectures, arch->number, &Architecture::number);
  return found == kArchitectures.end() ? nullptr : found;
}

std::array<uint8_t, 16> device_uuid(int ordinal) {
  return {'w', 'a', 'r', 'p', 'g', 'r', 'i', 'n', 'd', 0, 0, 0, 0, 0, 0, static_cast<uint8_t>(ordinal)};
}

std::string pci_address(int ordinal) { return fmt::format("0000:{:02X}:00.0", pci_bus(ordinal)); }

std::optional<int> device_at_pci_address(const char* text) {
  const std::string_view address = text;
  const size_t last = address.rfind(':');
  if (last == std::string_view::npos || last == 0) return std::nullopt;
  return static_cast<int>(std::strtol(text + (address.rfind(':', last - 1) + 1), nullptr, 16) - pci_bus(0));
}

}  // namespace wg::device

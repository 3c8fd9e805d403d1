// The constants of CUDA's headers. The model uses the driver API's names wherever both APIs share the numbers.
#pragma once

#include <cuda.h>
#include <driver_types.h>

#if CUDA_VERSION < 13000
// warpgrind builds with the headers of CUDA 12.0, and answers programs that were built with later ones. These are the
// constants that it needs and 12.0 lacks. Where a header has one too, ours hides it.
namespace wg {
// NOLINTBEGIN(readability-identifier-naming)
inline constexpr int CUDA_ARRAY3D_VIDEO_ENCODE_DECODE = 256;
inline constexpr int CU_AD_FORMAT_UNORM_INT_101010_2 = 80;
inline constexpr int CU_AD_FORMAT_YUV444_16bit_SemiPlanar = 181;
inline constexpr int CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID = 139;
inline constexpr int CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID = 140;
inline constexpr int CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED = 144;
inline constexpr int CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID = 134;
inline constexpr int CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED = 142;
inline constexpr int CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED = 143;
inline constexpr int CU_DEVICE_ATTRIBUTE_MPS_ENABLED = 133;
inline constexpr int CU_DEVICE_ATTRIBUTE_NUMA_CONFIG = 130;
inline constexpr int CU_DEVICE_ATTRIBUTE_NUMA_ID = 131;
inline constexpr int CU_DEVICE_ATTRIBUTE_ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED = 147;
inline constexpr int CU_GRAPH_NODE_TYPE_CONDITIONAL = 13;
inline constexpr int CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE = 13;
inline constexpr int CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT = 12;
inline constexpr int CU_LIMIT_SHMEM_SIZE = 7;
inline constexpr int CU_LOG_LEVEL_ERROR = 0;
inline constexpr int CU_MEM_LOCATION_TYPE_HOST = 2;
inline constexpr int CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT = 4;
inline constexpr int CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID = 8;
inline constexpr int CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE = 7;
inline constexpr int CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID = 6;
inline constexpr int CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE = 5;
inline constexpr int CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE = 21;
inline constexpr int cudaChannelFormatKindUnsignedNormalized1010102 = 31;
inline constexpr int cudaErrorLossyQuery = 402;
// NOLINTEND(readability-identifier-naming)
}  // namespace wg
#endif

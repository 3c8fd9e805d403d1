// How shared, local and parameter addresses are made.
//
// A pointer into shared or local memory carries the array that it was taken from in its upper bits. The tag survives
// arithmetic, calls and round trips through memory, so a step from one array into the next is always seen, while the
// arrays themselves stay packed as on a GPU. Generic addresses of all three lie where no host or device memory does.
#pragma once

#include <cstdint>

namespace wg::engine {

/// A generic address of shared memory is this plus the 32-bit shared address.
constexpr uint64_t kSharedWindow = 0x1f00'0000'0000;
constexpr uint64_t kParameterWindow = 0x1e00'0000'0000;
constexpr uint64_t kFunctionWindow = 0x1d00'0000'0000;

constexpr bool in_window(uint64_t address, uint64_t window) { return address >> 32 == window >> 32; }

/// Bits 0-18: the offset in the block's memory. Bits 24-27: the block's rank in its cluster, as on an H100, since
/// libraries change bit 24 to name the other block of a pair. Bits 19-23 and then 28-30: the variable, from 1, or 0 for
/// any of them.
namespace shared_address {

constexpr unsigned kTagShift = 19, kRankShift = 24, kUpperTagShift = 28;
constexpr uint32_t kTags = 256, kLowerTags = 1U << (kRankShift - kTagShift),
                   kRanks = 1U << (kUpperTagShift - kRankShift);
/// The system's own part comes first, as on sm_80 and later. Cooperative groups keep their scratch space there.
constexpr uint32_t kReservedBytes = 1024;

constexpr uint32_t make(uint32_t tag, uint32_t offset) {
  return tag / kLowerTags << kUpperTagShift | tag % kLowerTags << kTagShift | offset;
}
constexpr uint32_t offset(uint32_t address) { return address & ((1U << kTagShift) - 1); }
constexpr uint32_t tag(uint32_t address) {
  return (address >> kUpperTagShift) * kLowerTags + (address >> kTagShift) % kLowerTags;
}
constexpr uint32_t rank(uint32_t address) { return (address >> kRankShift) % kRanks; }
constexpr uint32_t with_rank(uint32_t address, uint32_t rank) {
  return (address & ~((kRanks - 1) << kRankShift)) | rank << kRankShift;
}

}  // namespace shared_address

/// Bits 0-21: the offset in the thread's stack. Bits 22-37: the object's size. Bits 38-59: where the object starts.
/// Bits 60-63: 0xd. Local and generic addresses are the same.
namespace local_address {

/// Eight times a GPU's, since FlashAttention-3's backward pass takes over 1 MiB under -G.
constexpr uint32_t kStackBytes = 1U << 22;
/// From this size on, an object's is kept in steps, rounded up.
constexpr uint32_t kLargeBytes = 1U << 15, kLargeStep = kStackBytes / kLargeBytes;

constexpr uint64_t make(uint32_t start, uint32_t size) {
  const uint32_t coded = size < kLargeBytes ? size : kLargeBytes + (size - 1) / kLargeStep;
  return uint64_t{0xd} << 60 | uint64_t{start} << 38 | uint64_t{coded} << 22 | start;
}
constexpr bool is(uint64_t address) { return address >> 60 == 0xd; }
constexpr uint32_t offset(uint64_t address) { return address % kStackBytes; }
constexpr uint32_t size(uint64_t address) {
  const auto coded = static_cast<uint16_t>(address >> 22);
  return coded < kLargeBytes ? coded : (coded - kLargeBytes + 1) * kLargeStep;
}
constexpr uint32_t start(uint64_t address) { return (address >> 38) % kStackBytes; }

}  // namespace local_address

/// The lanes' stacks are interleaved by words, so that one offset in all of them is a contiguous row.
constexpr uint32_t interleaved(uint32_t offset, unsigned lane) { return (offset / 4 * 32 + lane) * 4 + offset % 4; }

}  // namespace wg::engine

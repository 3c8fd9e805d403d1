#include "preload/io_rings.h"

#include <linux/io_uring.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace wg::preload {
namespace {

/// How many requests each ring holds, by descriptor; 0 if that is unknown.
std::array<std::atomic<uint32_t>, 1024> ring_sizes;

bool is_tracked(long file) { return static_cast<size_t>(file) < ring_sizes.size(); }

}  // namespace

void ring_made(long file, const void* parameters) {
  constexpr uint32_t kDoubleRequests = 1 << 10;  // IORING_SETUP_SQE128
  const auto& ring = *static_cast<const io_uring_params*>(parameters);
  if (is_tracked(file)) ring_sizes[file] = (ring.flags & kDoubleRequests) == 0 ? ring.sq_entries : 0;
}

bool ring_may_move_data(long file) {
  const size_t count = is_tracked(file) ? ring_sizes[file].load() : 0, bytes = count * sizeof(io_uring_sqe);
  void* const mapped = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, static_cast<int>(file), IORING_OFF_SQES);
  if (mapped == MAP_FAILED) return true;
  constexpr uint8_t kNothing = 0, kEpollControl = 29;  // older headers lack the name of the second
  const auto* const requests = static_cast<const io_uring_sqe*>(mapped);
  const bool may = std::any_of(requests, requests + count, [](const io_uring_sqe& request) {
    return request.opcode != kNothing && request.opcode != kEpollControl;
  });
  munmap(mapped, bytes);
  return may;
}

}  // namespace wg::preload

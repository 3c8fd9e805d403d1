#include "memory/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace wg::memory {
namespace {

std::set<Address> bytes_of(Address base, uint32_t element_bytes, std::span<const Axis> axes) {
  std::set<Address> bytes;
  for (uint32_t at = 0; at < element_bytes && axes.empty(); ++at) bytes.insert(base + at);
  for (uint64_t index = 0; !axes.empty() && index < axes[0].count; ++index)
    bytes.merge(bytes_of(base + index * axes[0].stride, element_bytes, axes.subspan(1)));
  return bytes;
}

TEST(Layout, ASliceOfADenseArrayHasExactlyItsOwnBytes) {
  std::mt19937 random(1);  // NOLINT(cert-*): the test must repeat
  for (int round = 0; round < 300; ++round) {
    const uint32_t element_bytes = 1U << random() % 3;
    std::vector<Axis> axes;
    for (int64_t stride = element_bytes; axes.size() < 1 + round % 4U;) {
      const auto count = static_cast<int64_t>(1 + random() % 3), step = static_cast<int64_t>(1 + random() % 2);
      axes.push_back({static_cast<uint64_t>(count), stride * step * (random() % 5 == 0 ? -1 : 1)});
      stride *= count * step + static_cast<int64_t>(random() % 2);
    }
    std::ranges::shuffle(axes, random);
    const Layout layout(1 << 20, element_bytes, axes);
    const std::set<Address> bytes = bytes_of(1 << 20, element_bytes, axes);
    for (Address at = *bytes.begin() - 2; at < *bytes.rbegin() + 3; ++at) {
      const Address end = layout.end_of_row(at).value_or(at);
      ASSERT_EQ(end > at, bytes.contains(at)) << "round " << round;
      for (Address inside = at; inside < end; ++inside) ASSERT_TRUE(bytes.contains(inside)) << "round " << round;
    }
  }
}

TEST(Layout, InterleavedAxesCountAsHavingNoGaps) {
  const std::vector<Axis> axes = {{3, 20}, {2, 28}};
  const Layout layout(1000, 4, axes);
  for (const Address at : bytes_of(1000, 4, axes)) EXPECT_EQ(layout.end_of_row(at), 1072);
}

}  // namespace
}  // namespace wg::memory

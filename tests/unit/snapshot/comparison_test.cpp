#include "snapshot/comparison.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace wg::snapshot {
namespace {

template <class T>
std::optional<Difference> differ(const std::vector<T>& ours, const std::vector<T>& theirs, bool inexact,
                                 std::string_view type) {
  const auto bytes = [](const std::vector<T>& values) {
    return std::span(reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T));
  };
  return compare(bytes(ours), bytes(theirs), inexact, type);
}

TEST(Comparison, AnExactKernelMayNotDifferInOneBit) {
  const Difference found =
      differ<float>({1, 2, 3}, {1, std::nextafter(2.F, 3.F), 4}, false, "float*").value_or(Difference());
  EXPECT_EQ(found.offset, 4);
  EXPECT_EQ(found.count, 2);
  EXPECT_EQ(found.ours, "2");
  EXPECT_EQ(found.theirs, "2.00000024");
}

TEST(Comparison, TheToleranceFollowsTheTypicalElement) {
  EXPECT_FALSE(differ<float>({100, 100, 0.01F}, {100, 100.1F, 0}, true, "float const*"));
  EXPECT_TRUE(differ<float>({1, 1, 0.01F}, {1, 1, 0}, true, "float const*"));
  EXPECT_TRUE(differ<double>({100}, {100.1}, true, "double*"));
}

TEST(Comparison, OnlyANanAgreesWithANan) {
  EXPECT_FALSE(differ<float>({NAN}, {-NAN}, false, "float*"));
  EXPECT_TRUE(differ<float>({NAN}, {1}, true, "float*"));
  EXPECT_TRUE(differ<float>({1e38F}, {INFINITY}, true, "float*"));
}

TEST(Comparison, IntegersGetNoTolerance) {
  EXPECT_TRUE(differ<int>({1 << 30}, {(1 << 30) + 1}, true, "int*"));
  EXPECT_TRUE(differ<int>({100}, {101}, true, ""));
  EXPECT_FALSE(differ<float>({1}, {1.0001F}, true, ""));
}

}  // namespace
}  // namespace wg::snapshot

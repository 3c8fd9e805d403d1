#include "check/common/spans.h"

#include <gtest/gtest.h>

#include <random>
#include <tuple>

namespace wg::check {
namespace {

using Offsets = std::array<uint32_t, engine::kWarpSize>;

TEST(Spans, ASwizzledMatrixIsOneSpanARow) {
  Offsets offsets;
  for (uint32_t lane = 0; lane < offsets.size(); ++lane) offsets[lane] = lane / 4 * 144 + lane % 4 * 4;
  uint32_t row = 0;
  for (const Span& span : Spans(offsets, engine::kAllLanes, 4, false)) {
    EXPECT_EQ(std::tuple(span.offset, span.bytes, span.lanes, span.linear),
              std::tuple(row * 144, 16U, 0xfU << row * 4, true));
    ++row;
  }
  EXPECT_EQ(row, 8U);
}

TEST(Spans, EachLaneIsInOneSpanThatGivesItsOffset) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const uint32_t bytes = 1U << random() % 5;
    const std::array<uint32_t, 4> steps = {bytes, bytes, 5 * bytes, round % 2 == 0 ? 0 : bytes};
    Offsets offsets{};
    for (size_t lane = 1; lane < offsets.size(); ++lane) offsets[lane] = offsets[lane - 1] + steps[random() % 4];
    const auto lanes = round % 3 == 0 ? engine::kAllLanes : static_cast<engine::LaneMask>(random());

    engine::LaneMask seen = 0;
    for (const Span& span : Spans(offsets, lanes, bytes, false)) {
      ASSERT_EQ(seen & span.lanes, 0U);
      seen |= span.lanes;
      ASSERT_EQ(span.bytes, span.linear ? bytes * engine::lane_count(span.lanes) : bytes);
      for (const unsigned lane : engine::lanes_of(span.lanes))
        ASSERT_EQ(offsets[lane], span.offset + (span.linear ? (lane - engine::first_lane(span.lanes)) * bytes : 0));
    }
    ASSERT_EQ(seen, lanes);
  }
}

}  // namespace
}  // namespace wg::check

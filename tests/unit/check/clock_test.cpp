// Clock against a plain map.
#include "check/order/clock.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>

#include "engine/dice.h"

namespace wg::check {
namespace {

const std::vector<uint64_t> kBlocks = {0, 1, 2, 3, 6, 7, 8, 64, 65, 1000, 0xffff'ffff, 0x1'0000'0000, 0x1'ffff'ffff};
const std::vector<Actor> kActors = {0, 1, 31, 32, 300};
constexpr uint32_t kLatest = 6;

struct Pair {
  Clock packed;
  /// For each block and actor, the time up to which each lane is known.
  std::map<std::pair<uint64_t, Actor>, std::array<uint32_t, engine::kWarpSize>> plain;

  void learn(uint64_t block, Actor actor, engine::LaneMask lanes, uint32_t time) {
    auto& times = plain[{block, actor}];
    for (const unsigned lane : engine::lanes_of(lanes)) times[lane] = std::max(times[lane], time);
  }

  void join(const Pair& other) {
    packed.join(other.packed);
    for (const auto& [key, times] : other.plain)
      std::ranges::transform(times, plain[key], plain[key].begin(), std::ranges::max);
  }

  Pair renamed(uint64_t from, uint64_t to) const {
    Pair result{packed.renamed(from, to)};
    for (const auto& [key, times] : plain) {
      if (key.first == from) result.plain[{to, key.second}] = times;
    }
    return result;
  }

  engine::LaneMask known(uint64_t block, Actor actor, uint32_t time) const {
    const auto found = plain.find({block, actor});
    return found == plain.end() ? 0 : engine::lanes_where([&](unsigned lane) { return found->second[lane] > time; });
  }
};

Pair random_leaf(Dice& dice) {
  Pair leaf;
  const uint64_t block = dice.pick(kBlocks);
  const uint32_t floor = dice.one_in(2) ? 0 : dice.below(kLatest);
  for (const Actor actor : kActors) leaf.learn(block, actor, actor < engine::kWarpSize ? engine::kAllLanes : 0, floor);
  std::vector<Clock::Entry> entries(dice.below(5));
  for (Clock::Entry& entry : entries) {
    entry = {dice.pick(kActors), dice.pick({0U, 1U, 0xffffU, ~0U, dice.word()}), dice.below(kLatest + 1)};
    leaf.learn(block, entry.actor, entry.lanes, entry.time);
  }
  leaf.packed = Clock(block, floor, entries);
  return leaf;
}

TEST(RaceClock, AgreesWithAPlainMap) {
  for (uint64_t seed = 0; seed < seeds(20); ++seed) {
    Dice dice(seed);
    std::array<Pair, 4> clocks;
    for (int step = 0; step < 60; ++step) {
      Pair& clock = clocks[dice.below(clocks.size())];
      const Pair other = dice.one_in(2) ? random_leaf(dice) : clocks[dice.below(clocks.size())];
      const uint64_t from = dice.pick(kBlocks);
      clock.join(dice.one_in(8) ? other.renamed(from, dice.pick(kBlocks)) : other);
    }
    for (const Pair& clock : clocks) {
      for (const uint64_t block : kBlocks) {
        for (const Actor actor : kActors) {
          for (uint32_t time = 0; time <= kLatest; ++time)
            ASSERT_EQ(clock.packed.known(block, actor, time), clock.known(block, actor, time)) << "seed " << seed;
        }
      }
    }
  }
}

TEST(RaceClock, AJoinThatAddsNothingMakesNoNewVersion) {
  Clock small(3, 2, {}), large(70, 1, {{0, 1, 5}});
  large.join(small);
  const Clock before = large;
  large.join(Clock(3, 1, {}));
  EXPECT_EQ(large, before);
  small.join(large);
  EXPECT_EQ(small, before);
}

}  // namespace
}  // namespace wg::check

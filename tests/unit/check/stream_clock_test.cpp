#include "check/stream/stream_clock.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <vector>

namespace wg::check {
namespace {

TEST(Chains, ClocksAgreeWithReachabilityInRandomGraphs) {
  constexpr size_t kNodes = 60;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Chains chains;
    std::vector<StreamClock> clocks(kNodes);
    std::vector<CommandStamp> stamps;
    std::vector<std::bitset<kNodes>> ancestors(kNodes);
    for (size_t node = 0; node < kNodes; ++node) {
      for (size_t edges = node == 0 ? 0 : random() % 3; edges > 0; --edges) {
        const size_t parent = random() % node;
        clocks[node].join(clocks[parent]);
        ancestors[node] |= ancestors[parent];
      }
      stamps.push_back(chains.append(clocks[node]));
      ancestors[node].set(node);
      for (size_t other = 0; other <= node; ++other) {
        ASSERT_EQ(clocks[node].covers(stamps[other]), ancestors[node][other]) << "seed " << seed;
        ASSERT_EQ(clocks[node].covers(clocks[other]), ancestors[node][other]) << "seed " << seed;
      }
    }
  }
}

TEST(Chains, AreReusedOnceTheirWorkIsKnown) {
  Chains chains;
  StreamClock host;
  for (int round = 0; round < 1000; ++round) {
    StreamClock first = host;
    StreamClock second = host;
    chains.append(first);
    chains.append(second);
    host.join(first);
    host.join(second);
  }
  EXPECT_EQ(host.entries().size(), 2);
}

TEST(Chains, ANewEpochComesAfterEverythingAndStartsNarrow) {
  Chains chains;
  std::vector<StreamClock> old(100);
  std::vector<CommandStamp> stamps;
  stamps.reserve(old.size());
  for (StreamClock& clock : old) stamps.push_back(chains.append(clock));
  chains.begin_epoch();
  const CommandStamp first = chains.append(old[99]);
  const CommandStamp second = chains.append(old[98]);
  EXPECT_EQ(old[99].entries().size(), 1);
  EXPECT_TRUE(old[99].covers(stamps[50]) && old[99].covers(old[50]));
  EXPECT_FALSE(old[99].covers(second) || old[98].covers(first) || old[0].covers(first));
}

TEST(StreamClock, MeetKeepsWhatBothCover) {
  StreamClock one;
  StreamClock other;
  one.add({1, 0, 5});
  one.add({2, 0, 1});
  other.add({1, 0, 3});
  one.meet(other);
  EXPECT_TRUE(one.covers(other) && other.covers(one));
}

}  // namespace
}  // namespace wg::check

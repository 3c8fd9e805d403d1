#include "binary/host_stack.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

namespace wg::binary {
namespace {

/// Each bit of `path` chooses one of two call sites, so all paths end at the same depth.
[[gnu::noinline]] uint32_t descend(unsigned path, int levels, bool repeats) {
  volatile uint32_t id = 0;
  if (levels == 0) {
    id = (repeats ? HostStack::capture_repeat(1) : HostStack::capture()).id();
  } else if ((path & 1) != 0) {
    id = descend(path >> 1, levels - 1, repeats);
  } else {
    id = descend(path >> 1, levels - 1, repeats) + 1;
    id = id - 1;
  }
  return id;
}

TEST(HostStack, TellsApartStacksOfOneDepthAndKnowsEachAgain) {
  constexpr int kLevels = 9;
  constexpr unsigned kPaths = 1 << kLevels;
  for (const bool repeats : {false, true}) {
    std::map<unsigned, uint32_t> ids;
    std::set<uint32_t> distinct;
    for (unsigned step = 0; step < 3 * kPaths; ++step) {
      const unsigned path = step * 37 % kPaths;
      const uint32_t id = descend(path, kLevels, repeats);
      EXPECT_EQ(ids.try_emplace(path, id).first->second, id);
      distinct.insert(id);
    }
    EXPECT_EQ(distinct.size(), kPaths);
  }
}

}  // namespace
}  // namespace wg::binary

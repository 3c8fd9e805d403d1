#include <gtest/gtest.h>

#include <vector>

#include "device/model/architecture.h"

namespace wg::device {
namespace {

TEST(Architecture, HasTheSharedMemoryOfTheProgrammingGuide) {
  for (const auto& [name, kibibytes] : {std::pair{"sm_70", 96},
                                        {"sm_75", 64},
                                        {"sm_80", 163},
                                        {"sm_86", 99},
                                        {"sm_87", 163},
                                        {"sm_89", 99},
                                        {"sm_90", 227},
                                        {"sm_90a", 227}}) {
    EXPECT_EQ(find_architecture(name)->most_shared_per_block(), kibibytes * 1024) << name;
  }
  for (const char* name : {"sm_60", "sm_80a", "sm_90f", "sm_110", "90", ""})
    EXPECT_EQ(find_architecture(name), nullptr) << name;
}

}  // namespace
}  // namespace wg::device

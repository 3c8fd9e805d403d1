#include "device/host/host_access.h"

#include <gtest/gtest.h>

#include <vector>

#include "device/model/architecture.h"

namespace wg::device {
namespace {

TEST(HostAccess, KnowsTheWidthOfCommonOperands) {
  struct Case {
    const char* instruction;
    std::vector<uint8_t> bytes;
    unsigned width;
  };
  const std::vector<Case> cases = {
      {"mov %al,(%rdi)", {0x88, 0x07}, 1},
      {"mov %ax,(%rdi)", {0x66, 0x89, 0x07}, 2},
      {"addl $1,(%rdi)", {0x83, 0x07, 0x01}, 4},
      {"mov (%rdi),%rax", {0x48, 0x8b, 0x07}, 8},
      {"movzwl (%rdi),%eax", {0x0f, 0xb7, 0x07}, 2},
      {"movzbq (%rdi),%rax", {0x48, 0x0f, 0xb6, 0x07}, 1},
      {"movslq (%rdi),%rax", {0x48, 0x63, 0x07}, 4},
      {"lock xadd %eax,(%rdi)", {0xf0, 0x0f, 0xc1, 0x07}, 4},
      {"movss (%rdi),%xmm0", {0xf3, 0x0f, 0x10, 0x07}, 4},
      {"addsd (%rdi),%xmm0", {0xf2, 0x0f, 0x58, 0x07}, 8},
      {"movups %xmm0,(%rdi)", {0x0f, 0x11, 0x07}, 16},
      {"vmovss (%rdi),%xmm0", {0xc5, 0xfa, 0x10, 0x07}, 4},
      {"vmovdqu (%rdi),%ymm0", {0xc5, 0xfe, 0x6f, 0x07}, 32},
      {"vmovq %xmm0,(%r8)", {0xc4, 0xc1, 0x79, 0xd6, 0x00}, 8},
      {"vmovdqu64 (%rsi),%zmm16", {0x62, 0xe1, 0xfe, 0x48, 0x6f, 0x06}, 64},
      {"vmovdqu8 %ymm16,(%rax){%k1}", {0x62, 0xe1, 0x7f, 0x29, 0x7f, 0x00}, 1},
      {"vaddps (%rdi){1to16},%zmm0,%zmm0", {0x62, 0xf1, 0x7c, 0x58, 0x58, 0x07}, 1},
      {"rep stos %rax,(%rdi)", {0xf3, 0x48, 0xab}, 8},
  };
  for (const Case& each : cases) EXPECT_EQ(operand_bytes(each.bytes.data()), each.width) << each.instruction;
}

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
  for (const char* name : {"sm_60", "sm_80a", "sm_100", "90", ""}) EXPECT_EQ(find_architecture(name), nullptr) << name;
}

}  // namespace
}  // namespace wg::device

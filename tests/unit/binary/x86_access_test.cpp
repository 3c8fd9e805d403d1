#include "binary/x86_access.h"

#include <gtest/gtest.h>

#include <vector>

namespace wg::binary {
namespace {

TEST(X86Access, KnowsTheWidthOfCommonOperands) {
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
      {"vaddps (%rdi){1to16},%zmm0,%zmm0", {0x62, 0xf1, 0x7c, 0x58, 0x58, 0x07}, 4},
      {"rep stos %rax,(%rdi)", {0xf3, 0x48, 0xab}, 8},
      {"vfmadd231ps (%rdi),%ymm1,%ymm0", {0xc4, 0xe2, 0x75, 0xb8, 0x07}, 32},
      {"cvtsi2sdl (%rdi),%xmm0", {0xf2, 0x0f, 0x2a, 0x07}, 4},
      {"fldt (%rdi)", {0xdb, 0x2f}, 10},
      {"push (%rdi)", {0xff, 0x37}, 8},
      {"vmaskmovps %ymm0,%ymm1,(%rdi)", {0xc4, 0xe2, 0x75, 0x2e, 0x07}, 1},
      {"vpmaskmovd (%rdi),%ymm1,%ymm0", {0xc4, 0xe2, 0x75, 0x8c, 0x07}, 1},
      {"maskmovdqu %xmm1,%xmm0", {0x66, 0x0f, 0xf7, 0xc1}, 1},
      {"vgatherdps %ymm2,(%rdi,%ymm1,4),%ymm0", {0xc4, 0xe2, 0x6d, 0x92, 0x04, 0x8f}, 1},
      {"clflush (%rdi)", {0x0f, 0xae, 0x3f}, 1},
      {"xsave (%rdi)", {0x0f, 0xae, 0x27}, 1},
      {"(no instruction)", {0x06}, 1},
  };
  for (const Case& each : cases) EXPECT_EQ(access_of(each.bytes.data()).bytes, each.width) << each.instruction;
}

TEST(X86Access, OnlyCopiesAndFillsRepeatForTheirWholeCount) {
  const auto repeats = [](std::vector<uint8_t> bytes) { return access_of(bytes.data()).repeats; };
  EXPECT_TRUE(repeats({0xf3, 0xa4}));               // rep movsb
  EXPECT_TRUE(repeats({0xf3, 0x48, 0xab}));         // rep stosq
  EXPECT_FALSE(repeats({0xa4}));                    // movsb
  EXPECT_FALSE(repeats({0xf3, 0xa6}));              // repe cmpsb
  EXPECT_FALSE(repeats({0xf3, 0xac}));              // rep lodsb
  EXPECT_FALSE(repeats({0xf2, 0x0f, 0x10, 0x07}));  // the movsd of SSE
}

}  // namespace
}  // namespace wg::binary

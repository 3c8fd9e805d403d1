// A wgmma of many columns has code of its own. It must give what one of eight columns does.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "engine/dice.h"
#include "engine/rig.h"

namespace wg::engine {
namespace {

constexpr uint32_t kGroupThreads = 128, kTileWords = 1024, kSums = 16;

struct Form {
  const char *types, *options;  // after the shape, and after scale-d
  uint32_t k;
  uint32_t kept, set;  // bits of each random word, which keep the elements finite
};

/// Each thread's sums after a product of 32 columns, and then after four of 8. A lies first in memory, then B.
std::vector<uint32_t> sums_both_ways(const Form& form, const std::vector<uint32_t>& words, uint32_t start, bool adds) {
  const auto product = [&](uint32_t first, uint32_t count, uint32_t tile) {
    std::string sums;
    for (uint32_t i = 0; i < count; ++i) sums += fmt::format("{}%r{}", i == 0 ? "" : ", ", first + i);
    return fmt::format("add.u64 %d5, %d4, {}; wgmma.mma_async.sync.aligned.m64n{}k{}{} {{{}}}, %d3, %d5, %p1{};\n",
                       16 * tile, 2 * count, form.k, form.types, sums, form.options);
  };
  std::string body = fmt::format(R"(mov.u32 %r40, tile; mad.lo.u32 %r41, %t, 32, %r40; mad.wide.u32 %d1, %t, 32, %a;
      ld.v4.u32 {{%r0, %r1, %r2, %r3}}, [%d1]; st.shared.v4.u32 [%r41], {{%r0, %r1, %r2, %r3}};
      ld.v4.u32 {{%r0, %r1, %r2, %r3}}, [%d1+16]; st.shared.v4.u32 [%r41+16], {{%r0, %r1, %r2, %r3}}; bar.sync 0;
      shr.u32 %r40, %r40, 4; cvt.u64.u32 %d3, %r40; or.b64 %d3, %d3, 0x1000080000; add.u64 %d4, %d3, 128;
      setp.ne.u32 %p1, {}, 0;)",
                                 adds ? 1 : 0);
  for (uint32_t i = 0; i < 2 * kSums; ++i) body += fmt::format("mov.b32 %r{}, {};", i, start);
  body += product(0, kSums, 0);
  for (uint32_t tile = 0; tile < 4; ++tile) body += product(kSums + 4 * tile, 4, tile);
  body += fmt::format("mad.wide.u32 %d1, %t, {}, %b;", 8 * kSums);
  for (uint32_t i = 0; i < 2 * kSums; ++i) body += fmt::format("st.u32 [%d1+{}], %r{};", 4 * i, i);
  Rig rig;
  rig.load_body(body, fmt::format(".shared .align 1024 .b8 tile[{}];", 4 * kTileWords));
  const uint64_t out = rig.upload(std::vector<uint32_t>(size_t{2} * kSums * kGroupThreads));
  EXPECT_EQ(rig.run({rig.upload(words), out}, {.block = {kGroupThreads}}), Outcome::kSuccess) << form.types;
  return rig.download<uint32_t>(out);
}

void compare(const Form& form, uint32_t start, float tolerance = 0) {
  for (uint64_t seed = 0; seed < seeds(4); ++seed) {
    Dice dice(seed);
    std::vector<uint32_t> words(kTileWords);
    for (uint32_t& word : words) word = (dice.word() & form.kept) | form.set;
    const std::vector<uint32_t> sums = sums_both_ways(form, words, start, seed != 1);
    EXPECT_NE(sums[0] ^ sums[1] ^ sums[2 * kSums + 5], start) << form.types;
    for (size_t at = 0; at < sums.size(); at += at % kSums == kSums - 1 ? kSums + 1 : 1) {
      if (sums[at] == sums[at + kSums]) continue;
      ASSERT_LT(std::abs(std::bit_cast<float>(sums[at]) - std::bit_cast<float>(sums[at + kSums])), tolerance)
          << form.types << form.options << ", seed " << seed << ", sum " << at;
    }
  }
}

TEST(WideProduct, GivesTheSameFloats) {
  const uint32_t one = std::bit_cast<uint32_t>(1.0F);
  for (const char* options : {", 1, 1, 0, 0", ", -1, 1, 1, 0", ", 1, 1, 0, 1"}) {
    compare({".f32.f16.f16", options, 16, ~0U, 0}, one);
    compare({".f32.bf16.bf16", options, 16, 0x81ff81ff, 0x3e003e00}, one, 0x1p-18F);
    compare({".f32.bf16.bf16", options, 16, 0x81ff81ff, 0x1e001e00}, 0);  // the products are subnormal
  }
  for (const char* options : {", 1, 1", ", 1, -1"}) {
    compare({".f32.tf32.tf32", options, 8, 0x81ffffff, 0x3e000000}, one);
    compare({".f32.e4m3.e4m3", options, 32, ~0U, 0}, one);
    compare({".f32.e5m2.e5m2", options, 32, 0xbfbfbfbf, 0}, one);
  }
}

TEST(WideProduct, GivesTheSameIntegers) {
  for (const char* types : {".s32.s8.s8", ".s32.u8.s8", ".satfinite.s32.s8.s8", ".satfinite.s32.u8.s8"}) {
    for (const uint32_t start : {7U, 0x7ffff000U, 0x80001000U}) compare({types, "", 32, ~0U, 0}, start);
  }
}

}  // namespace
}  // namespace wg::engine

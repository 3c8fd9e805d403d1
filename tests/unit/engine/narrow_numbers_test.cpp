// The instructions on numbers of a byte or less for which CUDA's headers have no emulation. Each is compared with a
// search through all the numbers of its format, or with older instructions that a GPU's recordings cover.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "engine/register_words.h"
#include "support/small_floats.h"

namespace wg::engine {
namespace {

std::vector<EightWords> random_words() {
  std::mt19937 random(1);
  std::vector<EightWords> inputs(1024);
  for (EightWords& words : inputs) std::ranges::generate(words, std::ref(random));
  return inputs;
}

struct SmallFormat {
  std::string name;
  float (*widen)(uint32_t);
  uint32_t sign, largest, stride;

  /// The largest encoding whose value is at most `magnitude`.
  uint32_t below(double magnitude) const {
    uint32_t bits = 0;
    for (uint32_t step = sign; step != 0; step /= 2)
      bits += bits + step <= largest && widen(bits + step) <= magnitude ? step : 0;
    return bits;
  }
  /// It saturates. `rounds_up` is told how far the value lies towards the next number, and the one below.
  template <class RoundsUp>
  uint32_t narrow(double value, RoundsUp rounds_up) const {
    const uint32_t low = below(std::abs(value));
    const double share = (std::abs(value) - widen(low)) / (double{widen(low + 1)} - widen(low));
    return (low + (low != largest && rounds_up(share, low) ? 1 : 0)) | (std::signbit(value) ? sign : 0);
  }
  uint32_t nearest(double value) const {
    return narrow(value, [](double share, uint32_t low) { return share > 0.5 || (share == 0.5 && low % 2 == 1); });
  }
  uint32_t dithered(double value, uint32_t random, uint32_t range) const {
    return narrow(value, [=](double share, uint32_t /*low*/) { return std::floor(share * range) + random >= range; });
  }
  double element(uint32_t word, uint32_t index) const { return widen(word >> index * stride); }
};

const std::array<SmallFormat, 5> kSmallFormats = {{{"e4m3", e4m3_to_float, 0x80, 0x7e, 8},
                                                   {"e5m2", e5m2_to_float, 0x80, 0x7b, 8},
                                                   {"e3m2", e3m2_to_float, 0x20, 0x1f, 8},
                                                   {"e2m3", e2m3_to_float, 0x20, 0x1f, 8},
                                                   {"e2m1", e2m1_to_float, 0x08, 0x07, 4}}};

/// The first four words are floats from 2^-24 to 2^20.
std::vector<EightWords> moderate_floats() {
  std::vector<EightWords> inputs = random_words();
  for (EightWords& words : inputs) {
    for (size_t i = 0; i < 4; ++i) words[i] = (words[i] & 0x807fffff) | (103 + (words[i] >> 23) % 44) << 23;
  }
  return inputs;
}

TEST(StochasticRounding, TwoNumbersTakeAHalfOfTheRandomBitsEach) {
  const SmallFormat half{"f16", half_to_float, 0x8000, 0x7bff}, bf16{"bf16", bf16_to_float, 0x8000, 0x7f7f};
  for (const EightWords& w : registers_after(
           "cvt.rs.satfinite.f16x2.f32 %r5, %r0, %r1, %r4; cvt.rs.bf16x2.f32 %r6, %r0, %r1, %r4;", moderate_floats())) {
    const auto pair = [&](const SmallFormat& format, uint32_t range) {
      return format.dithered(bits_float(w[0]), (w[4] >> 16) % range, range) << 16 |
             format.dithered(bits_float(w[1]), w[4] % range, range);
    };
    ASSERT_EQ(w[5], pair(half, 1 << 13));
    ASSERT_EQ(w[6], pair(bf16, 1 << 16));
  }
}

TEST(StochasticRounding, FourNumbersShareTheRandomBitsInPairs) {
  for (const SmallFormat& format : kSmallFormats) {
    const std::string statements = fmt::format(
        "cvt.rs.satfinite.{}x4.f32 %r5, {{%r3, %r2, %r1, %r0}}, %r4; prmt.b32 %r6, %r4, 0, {};"
        "brev.b32 %r7, %r6;",
        format.name, format.stride == 4 ? "0x3120" : "0x3210");
    for (const EightWords& w : registers_after(statements, moderate_floats())) {
      const std::array<uint32_t, 4> random = {w[6] & 0xffff, w[7] >> 16, w[6] >> 16, w[7] & 0xffff};
      uint32_t wanted = 0;
      for (uint32_t i = 0; i < 4; ++i)
        wanted |= format.dithered(bits_float(w[i]), random[i], 1 << 16) << i * format.stride;
      ASSERT_EQ(w[5], wanted) << format.name;
    }
  }
}

TEST(StochasticRounding, SpecialValuesTakeNoNoticeOfTheRandomBits) {
  const EightWords w = registers_after(
      "cvt.rs.f16x2.f32 %r4, %r0, %r1, -1; cvt.rs.relu.bf16x2.f32 %r5, %r0, %r1, -1;"
      "cvt.rs.satfinite.e4m3x4.f32 %r6, {%r0, %r1, %r2, %r3}, -1;"
      "cvt.rs.relu.satfinite.e2m3x4.f32 %r7, {%r0, %r1, %r2, %r3}, -1;",
      {{0xffc00000, 0xff800000, 0x80000000, float_bits(1)}})[0];
  EXPECT_EQ(EightWords({w[4], w[5], w[6], w[7]}), EightWords({0x7ffffc00, 0x7fff0000, 0x7ffe8038, 0x1f000008}));
}

TEST(NarrowPairs, BothKindsOfHalvesConvertAsTheirF32Does) {
  for (const SmallFormat& format : kSmallFormats) {
    for (const std::string half : {"f16", "bf16"}) {
      for (const std::string relu : {"", ".relu"}) {
        const std::string statements = fmt::format(
            "cvt.rn.satfinite{2}.{0}x2.{1}x2 %r2, %r0; mov.b32 {{%h0, %h1}}, %r0; cvt.f32.{1} %r8, %h0;"
            "cvt.f32.{1} %r9, %h1; cvt.rn.satfinite{2}.{0}x2.f32 %r3, %r9, %r8; cvt.rn{2}.{1}x2.{0}x2 %r4, %r1;"
            "cvt.rn{2}.{1}x2.f32 %r5, %r6, %r7;",
            format.name, half, relu);
        std::vector<EightWords> inputs = random_words();
        for (EightWords& w : inputs) {
          w[6] = float_bits(format.widen(w[1] >> format.stride));
          w[7] = float_bits(format.widen(w[1]));
        }
        for (const EightWords& w : registers_after(statements, inputs)) {
          ASSERT_EQ(w[2], w[3]) << statements;
          ASSERT_EQ(w[4], w[5]) << statements;
        }
      }
    }
  }
}

TEST(NarrowPairs, ScalesDivideOnTheWayDownAndMultiplyOnTheWayUp) {
  // The scales are 4 and 1/2, and then 2^127 and NaN.
  const EightWords w = registers_after(
      "cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32 %r2, %r0, %r1, 0x817e;"
      "cvt.rn.scaled::n2::ue8m0.bf16x2.s2f6x2 %r3, %r2, 0x817e;"
      "cvt.rn.satfinite.relu.s2f6x2.bf16x2 %r4, %r3;"
      "cvt.rn.scaled::n2::ue8m0.bf16x2.e2m1x2 %r5, 0xf1, 0xfeff;"
      "cvt.rn.satfinite.scaled::n2::ue8m0.bf16x2.e2m1x2 %r6, 0xf1, 0xfefe;"
      "cvt.rn.satfinite.bf16x2.e5m2x2 %r7, 0x7c3c;",
      {{float_bits(1.53125F), float_bits(-3)}})[0];
  EXPECT_EQ(EightWords({w[2], w[3], w[4], w[5], w[6], w[7]}),
            EightWords({0x1880, 0x3fc0bf80, 0x6000, 0xff807fff, 0xff7f7e80, 0x7f7f3f80}));
}

TEST(PackedFloats, EachOfFourResultsIsRoundedOnce) {
  std::vector<SmallFormat> sources(kSmallFormats.begin(), kSmallFormats.end());
  sources.push_back({"e2m1p4", e2m1_to_float, 0, 0, 8});
  sources.push_back({"ue8m0", ue8m0_to_float, 0, 0, 8});
  for (size_t trial = 0; trial < 2 * sources.size(); ++trial) {
    const SmallFormat &d = kSmallFormats[trial % 2], &a = sources[trial / 2], &b = sources[trial % sources.size()];
    const std::string statements = fmt::format(
        "add.satfinite.{0}x4.{1}x4 %r4, %r0, %r2; sub.rn.satfinite.{0}x4.{1}x4 %r5, %r0, %r2;"
        "mul.satfinite.{0}x4.{1}x4.{2}x4 %r6, %r0, %r1; fma.rn.satfinite.{0}x4.{1}x4.{2}x4 %r7, %r0, %r1, %r2;",
        d.name, a.name, b.name);
    for (const EightWords& w : registers_after(statements, random_words())) {
      for (uint32_t i = 0; i < 16; ++i) {
        const double x = a.element(w[0], i % 4), y = b.element(w[1], i % 4), z = d.element(w[2], i % 4);
        const double exact = std::array{x + z, x - z, x * y, x * y + z}[i / 4];
        ASSERT_EQ(w[4 + i / 4] >> 8 * (i % 4) & 0xff, std::isnan(exact) ? 0x7f : d.nearest(exact)) << statements;
      }
    }
  }
}

TEST(PackedFloats, WithoutSatfiniteAnOverflowIsANanOrAnInfinity) {
  // To the largest number come less than half a step, half a step, and more.
  const EightWords w = registers_after("add.e4m3x4.e4m3x4 %r4, %r0, %r1; add.e5m2x4.e5m2x4 %r5, %r2, %r3;",
                                       {{0xfe7e7e7e, 0xd9595857, 0xfb7b7b7b, 0xed6d6c6b}})[0];
  EXPECT_EQ(w[4], 0x7f7f7e7eU);
  EXPECT_EQ(w[5], 0xfc7c7c7bU);
}

TEST(PackedIntegers, TheyAgreeWithTheVideoInstructions) {
  const auto expect_same = [](const std::string& statement, const std::string& video) {
    EXPECT_EQ(registers_after(statement, random_words()), registers_after(video, random_words())) << statement;
  };
  for (const std::string sign : {"u", "s"}) {
    const auto video = [&](const std::string& opcode, const std::string& rest) {
      return fmt::format("v{0}.{1}32.{1}32.{1}32{2};", opcode, sign, rest);
    };
    for (const std::string opcode : {"add", "sub", "min", "max"})
      expect_same(fmt::format("{}.{}8x4 %r0, %r1, %r2;", opcode, sign), video(opcode + "4", " %r0, %r1, %r2, 0"));
    for (const std::string opcode : {"add", "sub"})
      expect_same(fmt::format("{}.sat.{}8x4 %r0, %r1, %r2;", opcode, sign),
                  video(opcode + "4", ".sat %r0, %r1, %r2, 0"));
    expect_same(fmt::format("add.sat.{}16x2 %r0, %r1, %r2;", sign), video("add2", ".sat %r0, %r1, %r2, 0"));
    expect_same(fmt::format("add.sat.{}32 %r0, %r1, %r2;", sign), video("add", ".sat %r0, %r1, %r2"));
  }
  expect_same("neg.s8x4 %r0, %r1;", "vsub4.s32.s32.s32 %r0, 0, %r1, 0;");
  expect_same("min.relu.s8x4 %r0, %r1, %r2;", "vmin4.u32.s32.s32.sat %r0, %r1, %r2, 0;");
}

TEST(Tf32, SatfiniteStopsAtTheLargestNumber) {
  const EightWords w = registers_after(
      "cvt.rn.tf32.f32 %r2, %r0; cvt.rn.satfinite.tf32.f32 %r3, %r0;"
      "cvt.rz.satfinite.tf32.f32 %r4, %r1;",
      {{0x7f7fffff, 0xff800000}})[0];
  EXPECT_EQ(w, EightWords({0x7f7fffff, 0xff800000, 0x7f800000, 0x7f7fe000, 0xff7fe000}));
}

TEST(CarrylessProduct, ItMultipliesPolynomials) {
  // (x^63 + x + 1) (x^2 + x + 1) is x^65 + x^64 + x^63 + x^3 + 1.
  const EightWords w = registers_after(
      "clmad.lo.u64 %d0, 0x8000000000000003, 7, 1; clmad.hi.u64 %d1, 0x8000000000000003, 7, 6;"
      "mov.b64 {%r0, %r1}, %d0; mov.b64 {%r2, %r3}, %d1;",
      {EightWords{}})[0];
  EXPECT_EQ(w, EightWords({8, 0x80000000, 5, 0}));
}

TEST(FloatAtomics, NoftzKeepsSubnormals) {
  const EightWords w = registers_after(
      "atom.global.add.f32 %r2, [%a], %r0; atom.global.add.noftz.f32 %r3, [%a + 4], %r0;"
      "ld.global.v2.b32 {%r0, %r1}, [%a];",
      {{1, 2}})[0];
  EXPECT_EQ(w, EightWords({0, 3, 1, 2}));
}

}  // namespace
}  // namespace wg::engine

// The floating-point instructions of sm_100, against the older ones that a GPU's recordings cover.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "engine/register_words.h"

namespace wg::engine {
namespace {

/// Each lane's %r0 to %r7 after the statements. They start as random floats, of which many are special.
std::vector<EightWords> words_after(const std::string& statements) {
  constexpr std::array<uint32_t, 8> kSpecial = {0,          0x80000000, 0x7f800000, 0xff800000,
                                                0xffc00001, 0x00000123, 0x80800000, 0x7f7fffff};
  std::mt19937 random(1);
  std::vector<EightWords> inputs(1024);
  for (EightWords& words : inputs) {
    for (uint32_t& word : words)
      word = random() % 4 == 0 ? kSpecial[random() % kSpecial.size()] : (random() & 0x83ffffff) | 0x3c000000;
  }
  return registers_after(statements, inputs);
}

TEST(FloatPairs, EachWordIsComputedAsAnF32) {
  for (const std::string opcode : {"add", "sub", "mul", "fma"}) {
    for (const std::string modifiers : {".rn", ".rz", ".rm", ".rp", ".rn.ftz", ".rm.ftz"}) {
      const auto third = [&](const char* operand) { return opcode == "fma" ? operand : ""; };
      EXPECT_EQ(words_after(fmt::format("mov.b64 %d0, {{%r0, %r1}}; mov.b64 %d1, {{%r2, %r3}};"
                                        "mov.b64 %d2, {{%r4, %r5}}; {}.f32x2 %d0, %d0, %d1{};"
                                        "mov.b64 {{%r6, %r7}}, %d0;",
                                        opcode + modifiers, third(", %d2"))),
                words_after(fmt::format("{0}.f32 %r6, %r0, %r2{1}; {0}.f32 %r7, %r1, %r3{2};", opcode + modifiers,
                                        third(", %r4"), third(", %r5"))))
          << opcode << modifiers;
    }
  }
}

/// Random programs in a loop, with guards, in which words and pairs are overwritten in any order.
TEST(FloatPairs, BypassingJoinsAndSplitsChangesNoResult) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 400; ++trial) {
    std::string start = "setp.lt.u32 %p0, %t, 500; mov.u32 %r40, 0;";
    for (int pair = 0; pair < 3; ++pair) start += fmt::format("mov.b64 %d{0}, {{%r{0}, %r7}};", pair);
    std::array<std::string, 2> programs = {start + "again:", start + "again:"};
    std::vector<unsigned> written = {0, 1, 2, 3};
    const auto old_word = [&] { return written[random() % written.size()]; };
    const auto target = [&](bool guarded) {
      return guarded || random() % 3 == 0 ? old_word() : written.emplace_back(written.size() + 4);
    };
    for (int step = 0; step < 12; ++step) {
      const bool guarded = random() % 6 == 0;
      const std::string guard = guarded ? "@%p0 " : "";
      const auto x = random() % 3, y = random() % 3, z = random() % 3, kind = random() % 7;
      const unsigned a = old_word(), b = old_word();
      std::string both;
      if (kind < 2) {
        programs[0] += fmt::format("{}add.f32x2 %d{}, %d{}, %d{};", guard, x, y, z);
        programs[1] += fmt::format(
            "mov.b64 {{%r50, %r51}}, %d{}; mov.b64 {{%r52, %r53}}, %d{}; add.f32 %r50, %r50, %r52;"
            "add.f32 %r51, %r51, %r53; {}mov.b64 %d{}, {{%r50, %r51}};",
            y, z, guard, x);
      } else if (kind < 4) {
        both = fmt::format("{}mov.b64 %d{}, {{%r{}, %r{}}};", guard, x, a, b);
      } else if (kind < 6) {
        const unsigned low = target(guarded), high = target(guarded);
        both = fmt::format("{}mov.b64 {{%r{}, %r{}}}, %d{};", guard, low, high, x);
      } else {
        both = fmt::format("{}sub.f32 %r{}, %r{}, %r{};", guard, target(guarded), a, b);
      }
      for (std::string& program : programs) program += both;
    }
    std::string end = "add.u32 %r40, %r40, 1; setp.lt.u32 %p1, %r40, 3; @%p1 bra again; mov.b64 {%r4, %r5}, %d0;";
    for (const unsigned word : written) end += fmt::format("mad.lo.u32 %r6, %r6, 31, %r{};", word);
    ASSERT_EQ(words_after(programs[0] + end), words_after(programs[1] + end)) << programs[0];
  }
}

TEST(MixedPrecision, TheNarrowSourcesAreWidenedFirst) {
  for (const std::string type : {"f16", "bf16"}) {
    const std::string start =
        fmt::format("mov.b32 {{%h0, %h1}}, %r0; cvt.f32.{0} %r10, %h0; cvt.f32.{0} %r11, %h1;", type);
    EXPECT_EQ(words_after(start + fmt::format("add.rz.f32.{0} %r2, %h1, %r1; sub.sat.f32.{0} %r3, %h1, %r1;"
                                              "fma.rp.f32.{0} %r4, %h0, %h1, %r1;",
                                              type)),
              words_after(start + "add.rz.f32 %r2, %r11, %r1; sub.sat.f32 %r3, %r11, %r1;"
                                  "fma.rp.f32 %r4, %r10, %r11, %r1;"));
  }
}

TEST(Extremes, ThreeOperandsAndWholeWarpsGoTwoAtATime) {
  for (const std::string opcode : {"min", "max", "min.NaN", "max.NaN"}) {
    for (const std::string magnitudes : {"", ".abs"}) {
      std::string start;
      for (int word = 0; word < 3; ++word)
        start += fmt::format("and.b32 %r1{0}, %r{0}, {1};", word, magnitudes.empty() ? "0xffffffff" : "0x7fffffff");
      for (const std::string flush : {"", ".ftz"}) {
        EXPECT_EQ(words_after(opcode + flush + magnitudes + ".f32 %r0, %r0, %r1, %r2;"),
                  words_after(start + fmt::format("{0}.f32 %r0, %r10, %r11; {0}.f32 %r0, %r0, %r12;", opcode + flush)))
            << opcode << flush << magnitudes;
      }
      std::string butterflies;
      for (int distance = 1; distance < 32; distance *= 2)
        butterflies +=
            fmt::format("shfl.sync.bfly.b32 %r11, %r10, {}, 31, -1; {}.f32 %r10, %r10, %r11;", distance, opcode);
      EXPECT_EQ(words_after("redux.sync." + opcode + magnitudes + ".f32 %r0, %r0, -1;"),
                words_after(start + butterflies + "mov.b32 %r0, %r10;"))
          << opcode << magnitudes;
    }
  }
}

}  // namespace
}  // namespace wg::engine

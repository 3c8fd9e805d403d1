// The forms that the affine analysis gives, against known answers and against what random kernels really compute.
#include "engine/ir/affine.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "engine/dice.h"
#include "engine/passes/block_order.h"
#include "engine/passes/decode.h"
#include "engine/passes/kernel_layout.h"
#include "engine/rig.h"

namespace wg::engine {
namespace {

using Strides = std::array<Affine::Stride, 3>;

/// The form of the value that each store of the loaded kernel writes, in the order of the code.
std::vector<std::optional<Affine>> stored_forms(const Rig& rig) {
  const ptx::Linker& linker = rig.module->linker();
  KernelLayout layout(linker, *linker.find("k"), nullptr);
  FunctionBuilder builder(layout, *layout.functions()[0].definition, layout.functions()[0].body);
  std::deque<std::string> refusals;
  decode(builder, refusals);
  EXPECT_TRUE(refusals.empty());
  Listing& listing = builder.listing();
  order_blocks(listing);
  const std::vector<std::optional<Affine>> forms = find_affine(listing);
  std::vector<std::optional<Affine>> stored;
  for (const Operation& op : listing.operations) {
    if (op.is(Opcode::kStore)) stored.push_back(forms[listing.sources(op)[1].id]);
  }
  return stored;
}

/// Of %r1 after the statements, with %r2 = %tid.y and a uniform %r3.
std::optional<Strides> strides_after(const std::string& statements) {
  Rig rig;
  rig.load_body("mov.u32 %r2, %tid.y; cvt.u32.u64 %r3, %b;" + statements + "st.u32 [%a], %r1;");
  const std::optional<Affine> form = stored_forms(rig).at(0);
  return form ? std::optional(form->strides) : std::nullopt;
}

TEST(Affine, FollowsLinearArithmetic) {
  EXPECT_EQ(strides_after("mov.u32 %r4, %ctaid.x; mad.lo.u32 %r1, %r4, %r3, %t;"), (Strides{1, 0, 0}));
  EXPECT_EQ(strides_after("shl.b32 %r4, %r2, 5; sub.u32 %r1, %r4, %t;"), (Strides{-1, 32, 0}));
  EXPECT_EQ(strides_after("mad.lo.u32 %r1, %r2, %r3, 7;"), (Strides{0, std::nullopt, 0}));
  EXPECT_EQ(strides_after("div.u32 %r1, %r3, 7;"), (Strides{0, 0, 0}));
}

TEST(Affine, GivesUpOnTheRest) {
  EXPECT_EQ(strides_after("mul.lo.u32 %r1, %t, %t;"), std::nullopt);
  EXPECT_EQ(strides_after("shr.u32 %r1, %t, 1;"), std::nullopt);
  EXPECT_EQ(strides_after("ld.u32 %r1, [%b];"), std::nullopt);
  EXPECT_EQ(strides_after("mov.u32 %r1, %warpid;"), std::nullopt);
}

TEST(Affine, AWidenedIndexMayWrap) {
  Rig rig;
  rig.load_body("add.s32 %r1, %t, 9; mul.wide.s32 %d1, %r1, 12; add.u64 %d2, %b, %d1; st.u64 [%a], %d2;");
  EXPECT_EQ(stored_forms(rig).at(0), (Affine{{12, 0, 0}, true}));
}

TEST(Affine, ABranchSpoilsOnlyWhatThreadsCarryOutOfIt) {
  const std::string test = "setp.lt.u32 %p1, %t, 3;";
  EXPECT_EQ(strides_after(test + "mov.u32 %r1, 0; @%p1 bra L; mov.u32 %r1, 1; L:"), std::nullopt);
  EXPECT_EQ(strides_after(test + "mov.u32 %r1, 0; @%p1 mov.u32 %r1, 1;"), std::nullopt);
  // A uniform loop behind a bounds test.
  EXPECT_EQ(strides_after(test + "@%p1 ret; mov.u32 %r1, 0; L: add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, %r3;"
                                 "@%p2 bra L;"),
            (Strides{0, 0, 0}));
  // Threads leave this loop in different turns.
  EXPECT_EQ(strides_after("mov.u32 %r1, 0; L: add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, %t; @%p2 bra L;"),
            std::nullopt);
}

TEST(Affine, AGridStrideLoopKeepsItsStride) {
  Rig rig;
  rig.load_body("mov.u32 %r1, %t; L: st.u32 [%a], %r1; add.u32 %r1, %r1, 256; setp.lt.u32 %p1, %r1, 999; @%p1 bra L;");
  EXPECT_EQ(stored_forms(rig).at(0), (Affine{{1, 0, 0}}));
}

/// Arithmetic on %r1 to %r4, in branches and loops that may be left early.
class RandomCode {
 public:
  explicit RandomCode(uint64_t seed) : dice_(seed) {}

  std::string block(int depth, const std::string& way_out) {
    std::string text;
    for (uint32_t left = 1 + dice_.below(3); left > 0; --left) text += statement(depth, way_out);
    return text;
  }

 private:
  std::string reg() { return fmt::format("%r{}", 1 + dice_.below(4)); }
  std::string test() { return fmt::format("setp.lt.u32 %p1, {}, {};", reg(), dice_.below(24)); }

  std::string statement(int depth, const std::string& way_out) {
    const std::string label = fmt::format("L{}", labels_++);
    switch (dice_.below(depth < 2 ? 9 : 6)) {
      case 0:
        return fmt::format("add.u32 {}, {}, {};", reg(), reg(), reg());
      case 1:
        return fmt::format("mad.lo.u32 {}, {}, {}, 1;", reg(), reg(), dice_.below(4));
      case 2:
      case 3:
        return fmt::format("mov.u32 {}, {};", reg(), dice_.below(9));
      case 4:
        return test() + fmt::format("@%p1 mov.u32 {}, {};", reg(), reg());
      case 5:
        return test() + "@%p1 bra " + way_out + ";";
      case 6:
      case 7:
        return test() + "@%p1 bra " + label + ";" + block(depth + 1, way_out) + label + ":";
      default:
        return fmt::format(
            "mov.u32 %r1{0}, 0; {1}: {2} add.u32 %r1{0}, %r1{0}, 1; setp.lt.u32 %p1, %r1{0}, 3;"
            "@%p1 bra {1}; {1}_end:",
            depth, label, block(depth + 1, label + "_end"));
    }
  }

  Dice dice_;
  int labels_ = 0;
};

TEST(Affine, EveryStrideHoldsInRandomKernels) {
  int claims = 0;
  for (uint64_t seed = 0; seed < seeds(400); ++seed) {
    const std::string code = RandomCode(seed).block(0, "END");
    Rig rig;
    rig.load_body("mov.u32 %r1, %t; mov.u32 %r2, 5; mov.u32 %r3, %ctaid.x; mul.lo.u32 %r4, %t, 3;" + code + R"(
      END: mad.wide.u32 %d1, %t, 16, %a;
      st.u32 [%d1], %r1; st.u32 [%d1+4], %r2; st.u32 [%d1+8], %r3; st.u32 [%d1+12], %r4;)");
    const uint64_t out = rig.upload(std::vector<uint32_t>(size_t{4} * kWarpSize));
    ASSERT_EQ(rig.run({out, 0}), Outcome::kSuccess);
    const std::vector<uint32_t> values = rig.download<uint32_t>(out);
    const std::vector<std::optional<Affine>> forms = stored_forms(rig);
    for (uint32_t reg = 0; reg < 4; ++reg) {
      if (!forms.at(reg)) continue;
      ++claims;
      const auto stride = static_cast<uint32_t>(forms[reg]->strides[0].value_or(values[4 + reg] - values[reg]));
      for (uint32_t thread = 0; thread < kWarpSize; ++thread)
        ASSERT_EQ(values[4 * thread + reg], values[reg] + thread * stride) << "%r" << reg + 1 << " in " << code;
    }
  }
  EXPECT_GT(claims, 1000);
}

TEST(Affine, ALoadThatSeemsUniformStillServesEachRowOfAWarp) {
  Rig rig;
  rig.load_body(R"(mov.u32 %r1, %tid.y; mad.wide.u32 %d1, %r1, 4, %b; ld.global.u32 %r2, [%d1];
    mad.lo.u32 %r3, %r1, 24, %t; mad.wide.u32 %d2, %r3, 4, %a; st.global.u32 [%d2], %r2;)");
  const uint64_t out = rig.upload(std::vector<uint32_t>(48)), rows = rig.upload(std::vector<uint32_t>{7, 9});
  ASSERT_EQ(rig.run({out, rows}, {.block = {24, 2}}), Outcome::kSuccess);
  std::vector<uint32_t> wanted(24, 7);
  wanted.resize(48, 9);
  EXPECT_EQ(rig.download<uint32_t>(out), wanted);
}

}  // namespace
}  // namespace wg::engine

// What instructions declare of themselves.
#include <gtest/gtest.h>

#include "engine/analysis.h"
#include "engine/rig.h"

namespace wg::engine {
namespace {

bool declares(const std::string& body, Effects effects, const std::string& declarations = "") {
  Rig rig;
  rig.load_body(body, declarations);
  const bool analysed = effects_of(rig.module->linker(), *rig.module->linker().find("k")).has(effects);
  EXPECT_EQ(rig.module->kernel("k")->program().effects.has(effects), analysed) << body;
  return analysed;
}

TEST(Effects, InexactResults) {
  for (const char* body : {"ex2.approx.f32 %r1, %r2;", "div.full.f32 %r1, %r2, %r3;", "mul.f32 %r1, %r2, %r3;",
                           "mul.f16 %h1, %h2, %h3;", "red.add.f32 [%a], %r1;"})
    EXPECT_TRUE(declares(body, effect::kInexact)) << body;
  for (const char* body : {"mul.rn.f32 %r1, %r2, %r3;", "mul.lo.u32 %r1, %r2, %r3;", "red.add.u32 [%a], %r1;"})
    EXPECT_FALSE(declares(body, effect::kInexact)) << body;
}

TEST(Effects, UnrepeatableValues) {
  for (const char* body : {"mov.u32 %r1, %clock;", "mov.u32 %r1, %smid;", "activemask.b32 %r1;"})
    EXPECT_TRUE(declares(body, effect::kUnrepeatable)) << body;
  EXPECT_FALSE(declares("mov.u32 %r1, %ctaid.x;", effect::kUnrepeatable));
}

TEST(Effects, OnlyAReadWhoseResultIsUsedPolls) {
  EXPECT_TRUE(declares("atom.add.u32 %r1, [%a], 1; st.u32 [%b], %r1;", effect::kPolls));
  EXPECT_FALSE(declares("atom.add.u32 %r1, [%a], 1;", effect::kPolls));
  EXPECT_FALSE(declares("ld.u32 %r1, [%a]; st.u32 [%b], %r1;", effect::kPolls));
}

TEST(Effects, ReleasesCountBeyondTheBlock) {
  EXPECT_TRUE(declares("fence.acq_rel.gpu;", effect::kReleases));
  EXPECT_FALSE(declares("fence.acq_rel.cta;", effect::kReleases));
}

TEST(Effects, IncludeThoseOfCallees) {
  EXPECT_TRUE(declares("call f;", effect::kReadsClock, ".func f() { .reg .b32 %x; mov.u32 %x, %clock; ret; }"));
}

TEST(Effects, NothingThatActsOrMixesLanesClaimsToBeLanewise) {
  Rig rig;
  rig.load_body(R"(shfl.sync.bfly.b32 %r1, %t, 1, 31, -1; bar.sync 0; fence.sc.gpu; nanosleep.u32 9;
    ld.u32 %r2, [%a]; atom.cas.b32 %r3, [%a], %r2, %r1; st.u32 [%b], %r3; cp.async.wait_all; stacksave.u64 %d1;)");
  const Function& function = rig.module->kernel("k")->program().functions[0];
  const auto lanewise = [](const Detail& detail) { return is_lanewise(detail.opcode); };
  EXPECT_EQ(std::ranges::count_if(function.details, lanewise), 0);
}

}  // namespace
}  // namespace wg::engine

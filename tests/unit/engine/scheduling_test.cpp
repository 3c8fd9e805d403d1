// Which blocks run when, and how a wait that can never end is told from a slow kernel.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "engine/rig.h"
#include "engine/run/budgets.h"

namespace wg::engine {
namespace {

using Words = std::vector<uint32_t>;

TEST(StallProbe, ALoopThatCanStillEndIsNeverStuck) {
  for (const std::string turn : {
           // It counts, in a register, on its stack, in shared or in global memory.
           "add.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0;",
           "ld.local.u32 %r2, [own]; add.u32 %r2, %r2, 1; st.local.u32 [own], %r2; setp.ne.u32 %p0, %r2, 0;",
           "atom.shared.add.u32 %r2, [common], 1; setp.ne.u32 %p0, %r2, -1;",
           "atom.global.add.u32 %r2, [%a], 1; setp.ne.u32 %p0, %r2, -1;",
           // It polls, and gives up after some attempts or some time.
           "ld.volatile.u32 %r2, [%a]; add.u32 %r1, %r1, 1; setp.eq.u32 %p0, %r2, 0; setp.ne.and.u32 %p0, %r1, 0, %p0;",
           "ld.volatile.u32 %r2, [%a]; mov.u64 %d0, %globaltimer; shr.u64 %d0, %d0, 62; setp.eq.u64 %p0, %d0, 0;",
           // What decides changes only once in many turns, through a branch or a call.
           ("add.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra SAME; mov.u32 %r3, 1; "
            "SAME: setp.eq.u32 %p0, %r3, 0;"),
           "call (%r1), next, (%r1); setp.ne.u32 %p0, %r1, 0;",
       }) {
    Rig rig;
    rig.most_slices = 2;
    rig.load_body(
        ".local .u32 own; st.local.u32 [own], 0; st.shared.u32 [common], 0;"
        " mov.u32 %r1, 0; mov.u32 %r3, 0; LOOP:" +
            turn + "@%p0 bra LOOP;",
        ".shared .u32 common; .func (.reg .b32 m) next(.reg .b32 n) { add.u32 m, n, 1; }");
    EXPECT_EQ(rig.run({rig.upload(Words(1)), 0}, {.block = {1}}), Outcome::kSuccess) << turn;
    EXPECT_GT(rig.slices, rig.most_slices) << turn;
  }
}

TEST(StallProbe, ASpinIsStuckWhateverElseItCounts) {
  for (const std::string turn : {
           "",
           "add.u32 %r1, %r1, 1;",
           "nanosleep.u32 %r1; shl.b32 %r1, %r1, 1; min.u32 %r1, %r1, 4096;",
           "nanosleep.u32 %r1; add.u32 %r1, %r1, 1;",
           "add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 16; @%p1 bra EARLY; nanosleep.u32 100; EARLY:",
           "atom.global.cas.b32 %r3, [%a], 7, 1;",
           "st.global.u32 [%a+4], 1;",
           "bar.sync 0;",
       }) {
    Rig rig;
    rig.most_slices = 8;
    rig.load_body(
        "mov.u32 %r1, 1; LOOP:" + turn +
        "ld.volatile.global.u32 %r2, [%a]; setp.eq.u32 %p0, %r2, 0; @%p0 bra LOOP; st.global.u32 [%a+8], %r1;");
    EXPECT_EQ(rig.run({rig.upload(Words(3)), 0}, {.grid = {2}, .block = {40}}), Outcome::kDeadlock) << turn;
  }
}

TEST(StallProbe, ASpinIsNotStuckWhileASlowThreadIsOnItsWayToEndIt) {
  // The slow thread is in the spinning warp, in another warp, and in another block.
  for (const Shape shape : {Shape{.block = {2}}, Shape{.block = {33}}, Shape{.grid = {2}, .block = {1}}}) {
    Rig rig;
    rig.load_body(fmt::format(R"(
      mov.u32 %r0, %ctaid.x; add.u32 %r0, %r0, %t; setp.eq.u32 %p0, %r0, {}; mov.u32 %r1, 0; @%p0 bra WORK;
    SPIN: ld.volatile.global.u32 %r2, [%a]; setp.eq.u32 %p1, %r2, 0; @%p1 bra SPIN; ret;
    WORK: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 1500000; @%p1 bra WORK; st.volatile.global.u32 [%a], 1;)",
                              shape.grid.x * shape.block.x - 1));
    EXPECT_EQ(rig.run({rig.upload(Words(1)), 0}, shape), Outcome::kSuccess);
    EXPECT_GT(rig.slices, 1U);
  }
}

TEST(Slices, ALaunchThatOnlyWaitsEndsItsSliceEarlyUnderAnySchedule) {
  for (const std::string polls : {
           "ld.acquire.sys.u32 %r1, [%a];",
           "atom.global.cas.b32 %r1, [%a], 7, 1;",
           "ld.volatile.u32 %r1, [%a]; ld.volatile.u32 %r2, [%a+4]; and.b32 %r1, %r1, %r2;",
           "bar.sync 0; ld.volatile.global.u32 %r1, [%a];",
       }) {
    for (const uint64_t seed : {1, 2, 3, 4}) {
      Rig rig(1, seed);
      rig.most_slices = 1;
      rig.load_body("SPIN:" + polls + "setp.eq.u32 %p0, %r1, 0; @%p0 bra SPIN;");
      rig.run({rig.upload(Words(2)), 0}, {.grid = {6}, .block = {32}});
      EXPECT_LT(rig.work / kWarpSize, kSliceBudget / 16) << polls << " with seed " << seed;
    }
  }
}

TEST(Residency, BlocksWaitForEachOtherOnlyIfTheGpuWouldHoldThemAll) {
  for (const int jobs : {1, 3}) {
    Rig rig(jobs);
    rig.load_body(R"(
      red.global.add.u32 [%a], 1; mov.u32 %r0, %nctaid.x;
    SPIN: ld.volatile.global.u32 %r1, [%a]; setp.lt.u32 %p0, %r1, %r0; @%p0 bra SPIN;)");
    EXPECT_EQ(rig.run({rig.upload(Words(1)), 0}, {.grid = {12}, .block = {1}, .resident_blocks = 12}),
              Outcome::kSuccess);
    const uint64_t started = rig.upload(Words(1));
    EXPECT_EQ(rig.run({started, 0}, {.grid = {40}, .block = {1}, .resident_blocks = 12}), Outcome::kDeadlock);
    if (jobs == 1) {
      EXPECT_EQ(rig.download<uint32_t>(started), Words{12});
    }
  }
}

TEST(Residency, BlocksStartInAscendingOrder) {
  Rig rig;
  rig.load_body(R"(
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ctaid.z; mad.lo.u32 %r1, %r2, 4, %r1;
    mad.lo.u32 %r0, %r1, 5, %r0; atom.global.add.u32 %r3, [%b], 1; mad.wide.u32 %d0, %r3, 4, %a; st.global.u32 [%d0], %r0;)");
  Words ascending(60);
  const uint64_t order = rig.upload(ascending);
  std::iota(ascending.begin(), ascending.end(), 0);
  EXPECT_EQ(rig.run({order, rig.upload(Words(1))}, {.grid = {5, 4, 3}, .block = {1}}), Outcome::kSuccess);
  EXPECT_EQ(rig.download<uint32_t>(order), ascending);
}

TEST(Residency, EachBlockMayWaitForTheOneBeforeItUnderAnySchedule) {
  for (const uint64_t seed : {1, 2, 3, 4}) {
    Rig rig(seed % 2 == 0 ? 1 : 2, seed);
    rig.load_body(R"(
      mov.u32 %r0, %ctaid.x; add.u32 %r2, %r0, 1;
    SPIN: ld.acquire.gpu.u32 %r1, [%a]; setp.ne.u32 %p0, %r1, %r0; @%p0 bra SPIN; st.release.gpu.u32 [%a], %r2;)");
    const uint64_t turn = rig.upload(Words(1));
    EXPECT_EQ(rig.run({turn, 0}, {.grid = {200}, .block = {1}, .resident_blocks = 7}), Outcome::kSuccess) << seed;
    EXPECT_EQ(rig.download<uint32_t>(turn), Words{200});
  }
}

}  // namespace
}  // namespace wg::engine

#include <gtest/gtest.h>

#include <algorithm>

#include "engine/rig.h"

namespace wg::engine {
namespace {

using Words = std::vector<uint32_t>;

constexpr const char* kStoreR0 = "mad.wide.u32 %d0, %t, 4, %a; st.global.u32 [%d0], %r0;";

/// What each thread of one block leaves in %r0.
Words results_of(const std::string& body, uint32_t threads = 32, const std::string& declarations = "") {
  Rig rig;
  rig.load_body(body + kStoreR0, declarations);
  const uint64_t out = rig.upload(Words(threads));
  EXPECT_EQ(rig.run({out, rig.upload(Words(4))}, {.block = {threads}}), Outcome::kSuccess);
  EXPECT_EQ(rig.sink.gaps, std::vector<std::string>());
  return rig.download<uint32_t>(out);
}

template <class Value>
Words each_thread(uint32_t threads, Value value) {
  Words words(threads);
  for (uint32_t t = 0; t < threads; ++t) words[t] = value(t);
  return words;
}

TEST(Divergence, LanesMeetAgainAfterABlockThatWasMovedBehindTheReturn) {
  const Words masks = results_of(R"(
    setp.lt.u32 %p0, %t, 5; @%p0 bra COLD;
  JOIN: activemask.b32 %r0; bra DONE;
  COLD: add.u32 %r1, %t, 1; bra JOIN;
  DONE:)");
  EXPECT_EQ(masks, Words(32, 0xffffffff));
}

TEST(Divergence, ALoopWithTwoBackEdgesKeepsItsLanesInOneIteration) {
  const Words masks = results_of(R"(
    mov.u32 %r0, -1; mov.u32 %r1, 0;
  LOOP: activemask.b32 %r2; and.b32 %r0, %r0, %r2; add.u32 %r1, %r1, 1;
    setp.ge.u32 %p1, %r1, 4; @%p1 bra OUT;
    setp.lt.u32 %p0, %t, 7; @%p0 bra LOOP;
    add.u32 %r3, %t, 1; bra LOOP;
  OUT:)");
  EXPECT_EQ(masks, Words(32, 0xffffffff));
}

TEST(Divergence, ShufflesAtDifferentInstructionsMeet) {
  const Words values = results_of(R"(
    setp.lt.u32 %p0, %t, 16; @%p0 bra LOW;
    add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra DONE;
  LOW: shfl.sync.bfly.b32 %r2|%p1, %t, 16, 31, -1; mov.u32 %r0, %r2;
  DONE:)");
  EXPECT_EQ(values, each_thread(32, [](uint32_t t) { return t < 16 ? t + 116 : t - 16; }));
}

TEST(Divergence, RestoringTheStackKeepsWhatLanesAllocatedApart) {
  // One side runs first, and so saves the lower stack pointer. Lane 0 is on each side in turn.
  for (const std::string comparison : {"lt", "ge"}) {
    const Words values = results_of("setp." + comparison + R"(.u32 %p0, %t, 16; @%p0 bra OTHER;
      alloca.u64 %d1, 16; stacksave.u64 %d2; bra JOIN;
    OTHER: alloca.u64 %d1, 32; stacksave.u64 %d2;
    JOIN: st.local.u32 [%d1], %t; alloca.u64 %d3, 64; stackrestore.u64 %d2;
      alloca.u64 %d3, 64; st.local.u32 [%d3], 99; ld.local.u32 %r0, [%d1];)");
    EXPECT_EQ(values, each_thread(32, [](uint32_t t) { return t; })) << comparison;
  }
}

TEST(Divergence, LanesOfOneWarpTakeALockInTurn) {
  Words tickets = results_of(R"(
  SPIN: atom.global.cas.b32 %r1, [%b], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra SPIN;
    ld.volatile.global.u32 %r0, [%b+4]; add.u32 %r2, %r0, 1; st.volatile.global.u32 [%b+4], %r2;
    atom.global.exch.b32 %r3, [%b], 0;)",
                             70);
  std::ranges::sort(tickets);
  EXPECT_EQ(tickets, each_thread(70, [](uint32_t t) { return t; }));
}

TEST(Divergence, RecursionEndsAtADifferentDepthInEachLane) {
  const Words sums = results_of("call (%r0), triangle, (%t);", 40, R"(
    .func (.reg .b32 sum) triangle(.reg .b32 n) {
      .reg .pred p; .reg .b32 m;
      mov.u32 sum, 0; setp.eq.u32 p, n, 0; @p ret;
      sub.u32 m, n, 1; call (sum), triangle, (m); add.u32 sum, sum, n; ret;
    })");
  EXPECT_EQ(sums, each_thread(40, [](uint32_t t) { return t * (t + 1) / 2; }));
}

TEST(Divergence, ATableBranchSendsEachLaneItsOwnWay) {
  const Words values = results_of(R"(
    rem.u32 %r1, %t, 3;
  TABLE: .branchtargets A, B, C;
    brx.idx %r1, TABLE;
  C: mov.u32 %r0, 30; bra DONE;
  A: mov.u32 %r0, 10; bra DONE;
  B: mov.u32 %r0, 20;
  DONE:)");
  EXPECT_EQ(values, each_thread(32, [](uint32_t t) { return 10 + t % 3 * 10; }));
}

TEST(Divergence, ABarrierCountsVotesOfLiveThreadsOnly) {
  const Words counts = results_of(R"(
    setp.ge.u32 %p0, %t, 50; @%p0 exit;
    setp.ge.u32 %p1, %t, 8; bar.red.popc.u32 %r0, 0, %p1;)",
                                  100);
  EXPECT_EQ(counts, each_thread(100, [](uint32_t t) { return t < 50 ? 42 : 0; }));
}

TEST(Refusal, FailsByNameOnlyWhenAThreadReachesIt) {
  Rig rig;
  rig.load_body("setp.eq.u32 %p0, %t, 40; @%p0 frobnicate.b32 %r0, %t;");
  EXPECT_EQ(rig.run({0, 0}), Outcome::kSuccess);
  EXPECT_EQ(rig.run({0, 0}, {.block = {64}}), Outcome::kUnsupported);
  ASSERT_EQ(rig.sink.gaps.size(), 1U);
  EXPECT_NE(rig.sink.gaps[0].find("`frobnicate.b32`"), std::string::npos);
}

}  // namespace
}  // namespace wg::engine

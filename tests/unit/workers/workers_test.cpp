// Several workers on one launch, with every check. This is what ThreadSanitizer watches, so each kernel reaches some
// state that workers share, and is long enough for them all to start.
#include <gtest/gtest.h>

#include <numeric>

#include "check/checked_rig.h"

namespace wg::check {
namespace {

using engine::Outcome;
using report::Kind;
using Words = std::vector<uint32_t>;

constexpr uint32_t kBlocks = 96, kThreads = 64, kCount = kBlocks * kThreads;

/// %r1 is the block, %r2 the thread in the grid, %d1 its word of `a`, and %p1 holds in a block's first thread.
const std::string kStart = R"(
  .loc 1 1 0
  mov.u32 %r1, %ctaid.x; mad.lo.u32 %r2, %r1, 64, %t; mad.wide.u32 %d1, %r2, 4, %a; setp.eq.u32 %p1, %t, 0;
  mov.u32 %r9, 0; IDLE: add.u32 %r9, %r9, 1; setp.lt.u32 %p9, %r9, 400; @%p9 bra IDLE;
  .loc 1 2 0
)";

class Workers : public testing::Test {
 protected:
  Outcome run(const std::string& body, uint32_t cluster = 1) {
    rig_.load_body(kStart + body, R"(
      .file 1 "k.cu"
      .shared .align 4 .b8 tile[256];
      .global .b8 format[] = {120, 0};
      .extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 v);)");
    return rig_.run({a_, b_}, {.grid = {kBlocks}, .block = {kThreads}, .cluster = {cluster}});
  }

  Words run_silently(const std::string& body, uint32_t cluster = 1) {
    EXPECT_EQ(run(body, cluster), Outcome::kSuccess);
    for (const report::Finding& finding : rig_.sink.findings) ADD_FAILURE() << finding.message;
    EXPECT_EQ(rig_.sink.gaps, std::vector<std::string>());
    return rig_.download<uint32_t>(a_);
  }

  /// How often the only finding happened.
  uint64_t count_of(Kind kind) {
    EXPECT_EQ(rig_.sink.findings.size(), 1);
    return !rig_.sink.findings.empty() && rig_.sink.findings[0].kind == kind ? rig_.sink.findings[0].count : 0;
  }

  static Words ascending() {
    Words words(kCount);
    std::iota(words.begin(), words.end(), 0);
    return words;
  }

  CheckedRig rig_{{.jobs = 4}};
  uint64_t a_ = rig_.upload(Words(kCount)), b_ = rig_.upload(Words(kCount));
};

TEST_F(Workers, FillNewMemoryFromPagesThatAllRead) {
  a_ = rig_.memory.allocate(memory::Kind::kDevice, size_t{4} * kCount, 0, {}).base;
  EXPECT_EQ(run_silently("mad.wide.u32 %d2, %t, 4, %b; ld.global.u32 %r3, [%d2]; add.u32 %r3, %r3, %r2;"
                         "st.global.u32 [%d1], %r3;"),
            ascending());
}

TEST_F(Workers, AddToOneWord) {
  const Words sums = run_silently("red.global.add.u32 [%a], 1; atom.global.max.u32 %r3, [%a+4], %r2;");
  EXPECT_EQ(sums[0], kCount);
  EXPECT_EQ(sums[1], kCount - 1);
}

TEST_F(Workers, TakeTurnsAtALock) {
  EXPECT_EQ(run_silently(R"(@!%p1 ret;
    AGAIN: atom.acquire.gpu.global.cas.b32 %r3, [%b], 0, 1; setp.ne.u32 %p2, %r3, 0; @%p2 bra AGAIN;
    ld.global.u32 %r4, [%a]; add.u32 %r4, %r4, 1; st.global.u32 [%a], %r4;
    atom.release.gpu.global.exch.b32 %r3, [%b], 0;)")[0],
            kBlocks);
}

TEST_F(Workers, PassAValueFromEachBlockToTheNext) {
  EXPECT_EQ(run_silently(R"(@!%p1 ret;
    mad.wide.u32 %d2, %r1, 4, %b; mov.u32 %r4, 0; setp.eq.u32 %p2, %r1, 0; @%p2 bra PASS;
    WAIT: ld.acquire.gpu.global.u32 %r3, [%d2+-4]; setp.eq.u32 %p2, %r3, 0; @%p2 bra WAIT;
    ld.global.u32 %r4, [%d1+-256];
    PASS: add.u32 %r4, %r4, 1; st.global.u32 [%d1], %r4; st.release.gpu.global.u32 [%d2], 1;)")[kCount - kThreads],
            kBlocks);
}

TEST_F(Workers, ShareMemoryWithinClusters) {
  EXPECT_EQ(run_silently(R"(
    mov.u32 %r3, tile; mad.lo.u32 %r3, %t, 4, %r3; xor.b32 %r4, %r2, 64; st.shared.u32 [%r3], %r4;
    barrier.cluster.arrive; barrier.cluster.wait;
    not.b32 %r4, %r1; and.b32 %r4, %r4, 1; mapa.shared::cluster.u32 %r3, %r3, %r4; ld.shared::cluster.u32 %r4, [%r3];
    st.global.u32 [%d1], %r4; barrier.cluster.arrive; barrier.cluster.wait;)",
                         2),
            ascending());
}

TEST_F(Workers, UseTheHeapAndPrint) {
  run_silently(R"(@!%p1 ret;
    mov.u64 %d3, 64; call (%d2), malloc, (%d3); st.u32 [%d2], %r1; call free, (%d2);
    mov.u64 %d3, format; call (%r3), vprintf, (%d3, %a);)");
  EXPECT_EQ(rig_.output, std::string(kBlocks, 'x'));
}

TEST_F(Workers, FoldTheirFaults) {
  run("st.global.u32 [%d1+1048576], 1;");
  EXPECT_EQ(count_of(Kind::kOutOfBounds), kCount);
}

TEST_F(Workers, FoldTheirRaces) {
  run("mad.wide.u32 %d2, %t, 4, %a; red.cta.global.add.u32 [%d2], 1;");
  EXPECT_GT(count_of(Kind::kDataRace), 0);
}

TEST_F(Workers, FollowUndefinedValuesThroughMemory) {
  b_ = rig_.memory.allocate(memory::Kind::kDevice, size_t{4} * kCount, 0, {}).base;
  run(R"(mad.wide.u32 %d2, %r2, 4, %b; ld.global.u32 %r3, [%d2]; st.global.u32 [%d1], %r3; ld.global.u32 %r3, [%d1];
    and.b32 %r3, %r3, 1; mad.wide.u32 %d2, %r3, 4, %b; ld.global.u32 %r3, [%d2];)");
  EXPECT_EQ(count_of(Kind::kUninitializedRead), kCount);
}

TEST_F(Workers, AgreeThatNobodyCanGoOn) {
  EXPECT_EQ(run("WAIT: ld.acquire.gpu.global.u32 %r3, [%b]; setp.eq.u32 %p2, %r3, 0; @%p2 bra WAIT;"),
            Outcome::kDeadlock);
  EXPECT_GT(count_of(Kind::kDeadlock), 0);
}

TEST_F(Workers, AllStopAtATrap) {
  EXPECT_EQ(run("setp.eq.u32 %p2, %r1, 80; @%p2 trap; st.global.u32 [%d1], 1;"), Outcome::kTrap);
  EXPECT_EQ(rig_.sink.findings.size(), 1);
}

}  // namespace
}  // namespace wg::check

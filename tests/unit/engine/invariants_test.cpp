// What a worker computes once for all its blocks must be what each would have computed.
#include <gtest/gtest.h>

#include "engine/rig.h"

namespace wg::engine {
namespace {

constexpr uint32_t kInGrid = 3, kPerBlock = 40;

/// What each thread leaves in %r1, when the second parameter is 5.
std::vector<uint32_t> results_of(Rig& rig, const std::string& statements) {
  rig.load_body("mov.u32 %r20, %ctaid.x; mov.u32 %r21, %ntid.x; cvt.u32.u64 %r22, %b;" + statements +
                "mad.lo.u32 %r23, %r20, %r21, %t; mad.wide.u32 %d1, %r23, 4, %a; st.u32 [%d1], %r1;");
  const uint64_t out = rig.upload(std::vector<uint32_t>(size_t{kInGrid} * kPerBlock));
  EXPECT_EQ(rig.run({out, 5}, {.grid = {kInGrid}, .block = {kPerBlock}}), Outcome::kSuccess);
  return rig.download<uint32_t>(out);
}

void expect_results(const std::string& statements, uint32_t (*expected)(uint32_t block, uint32_t thread)) {
  Rig rig;
  const std::vector<uint32_t> results = results_of(rig, statements);
  for (uint32_t at = 0; at < results.size(); ++at)
    EXPECT_EQ(results[at], expected(at / kPerBlock, at % kPerBlock)) << at;
  EXPECT_GE(rig.module->kernel("k")->program().functions.front().invariants, 5U);
}

TEST(Invariants, OutliveTheTemporariesOfEachBlock) {
  expect_results("add.u32 %r2, %t, %r22; shl.b32 %r3, %r2, 1; add.u32 %r4, %r3, %r20; mul.lo.u32 %r1, %r4, %r4;",
                 [](uint32_t block, uint32_t thread) { return (2 * thread + 10 + block) * (2 * thread + 10 + block); });
}

TEST(Invariants, ARegisterThatChangesStartsAgain) {
  expect_results(
      "mov.u32 %r1, %t; mov.u32 %r2, 0;"
      "AGAIN: xor.b32 %r3, %t, 1; add.u32 %r1, %r1, %r3; add.u32 %r2, %r2, 1; setp.le.u32 %p1, %r2, %r20;"
      "@%p1 bra AGAIN;",
      [](uint32_t block, uint32_t thread) { return thread + (block + 1) * (thread ^ 1); });
}

TEST(Invariants, ARegisterThatSomeNeverSetStaysUnsetForThem) {
  expect_results("setp.ne.u32 %p1, %r20, 1; @%p1 bra SKIP; add.u32 %r1, %t, 7; SKIP:",
                 [](uint32_t block, uint32_t thread) { return block == 1 ? thread + 7 : 0; });
}

TEST(Invariants, CountAsInstructionsOfEveryThreadThatComesToThem) {
  Rig all, some;
  results_of(all, "setp.eq.u32 %p1, %r20, 9; @%p1 bra SKIP; add.u32 %r1, %t, 7; SKIP:");
  results_of(some, "setp.eq.u32 %p1, %r20, 1; @%p1 bra SKIP; add.u32 %r1, %t, 7; SKIP:");
  EXPECT_EQ(all.sink.thread_instructions, 13 * kInGrid * kPerBlock);
  EXPECT_EQ(some.sink.thread_instructions, all.sink.thread_instructions - kPerBlock);
}

}  // namespace
}  // namespace wg::engine

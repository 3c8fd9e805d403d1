#include <gtest/gtest.h>

#include "engine/analysis.h"

namespace wg::engine {
namespace {

/// The pointer is the second word of a struct. It is in %a, and the first word in %b.
PointerUse use_in(const std::string& body) {
  const ptx::Linker linker({R"(.version 8.8 .target sm_90a .address_size 64
    .extern .func other(.param .b64 p);
    .entry k(.param .u32 n, .param .align 8 .b8 pair[16]) {
      .reg .pred %p; .reg .b32 %r; .reg .b64 %a, %b, %c;
      ld.param.v2.u64 {%b, %a}, [pair];)" +
                            body + "}"});
  return use_of_pointer(linker, *linker.find("k"), 1, 8);
}

TEST(PointerUse, FollowsArithmetic) {
  EXPECT_EQ(use_in("cvta.to.global.u64 %c, %a; ld.global.u32 %r, [%c+4]; st.global.u32 [%b], %r;"), PointerUse::kRead);
  EXPECT_EQ(use_in("L: st.u32 [%c], 0; add.u64 %c, %a, 4; bra L;"), PointerUse::kWrite);
  EXPECT_EQ(use_in("cp.async.ca.shared.global [%r], [%a], 4;"), PointerUse::kRead);
}

TEST(PointerUse, AComparisonIsNoUse) {
  EXPECT_EQ(use_in("setp.eq.u64 %p, %a, 0; selp.u32 %r, 1, 0, %p; st.u32 [%b], %r;"), PointerUse::kUnused);
}

TEST(PointerUse, AtomicsAloneDoNotConflict) {
  EXPECT_EQ(use_in("atom.add.u32 %r, [%a], 1; ld.acquire.gpu.u32 %r, [%a];"), PointerUse::kAtomic);
  EXPECT_EQ(use_in("red.add.u32 [%a], 1; ld.u32 %r, [%a];"), PointerUse::kWrite);
}

TEST(PointerUse, IsUnknownOnceItLeavesTheKernelsSight) {
  EXPECT_EQ(use_in("st.u64 [%b], %a;"), PointerUse::kUnknown);
  EXPECT_EQ(use_in("call other, (%a);"), PointerUse::kUnknown);
  EXPECT_EQ(use_in("mov.u64 %c, pair;"), PointerUse::kUnknown);
  EXPECT_EQ(use_in("multimem.st.u32 [%a], 1;"), PointerUse::kUnknown);
}

}  // namespace
}  // namespace wg::engine

// What no recording from a GPU covers: partial warps, shared registers, bad input and the table in
// docs/reference/ptx.md.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <numbers>
#include <sstream>

#include "engine/isa/families.h"
#include "engine/rig.h"

namespace wg::engine {
namespace {

/// %r0 of each lane after the statements.
std::vector<uint32_t> lanes_after(const std::string& statements, const std::string& declarations = "") {
  Rig rig;
  rig.load_body(statements + "mad.wide.u32 %a, %t, 4, %a; st.global.b32 [%a], %r0;", declarations);
  const uint64_t out = rig.upload(std::vector<uint32_t>(32));
  EXPECT_EQ(rig.run({out}), Outcome::kSuccess) << statements;
  return rig.download<uint32_t>(out);
}

uint32_t result_of(const std::string& statement, uint32_t a, uint32_t b, uint32_t c = 0) {
  return lanes_after("mov.b32 %r1, " + std::to_string(a) + "; mov.b32 %r2, " + std::to_string(b) + "; mov.b32 %r3, " +
                     std::to_string(c) + ";" + statement)[0];
}

TEST(Instructions, AnOperandKeepsTheConstantAddedToIt) {
  EXPECT_EQ(result_of("add.u32 %r0, %r1 + 5, %r2 - 1;", 30, 100), 134U);
  EXPECT_EQ(result_of("cvt.u64.u32 %d1, %r1; shr.u64 %d2, %d1 + 2, 32; cvt.u32.u64 %r0, %d2;", 0xffffffff, 0), 1U);
  EXPECT_EQ(result_of("cvt.u16.u32 %h1, %r1; cvt.u32.u16 %r0, %h1 + 2;", 0xffff, 0), 1U);
  EXPECT_EQ(lanes_after("mov.u32 %r0, %tid.x + 3;")[4], 7U);
}

TEST(Instructions, NoModifierOrOperandIsDroppedInSilence) {
  for (const char* statement :
       {"ld.global.L2::unknown.u32 %r0, [%a];", "ld.global.u32 %r0, [%a], %d1;", "st.global.nc.u32 [%a], %r0, %r1;",
        "atom.global.add.u32 %r0, [%a], 1, 2;", "fence.sync_restrict::global.gpu;", "mov.u32 %r0, 1, 2;",
        "bar.warp.sync -1, 0;", "nanosleep.u32 1, 2;", "cp.async.wait_group 0, 1;", "discard.global.L2 [%a], 64;"}) {
    Rig rig;
    rig.load_body(statement);
    EXPECT_EQ(rig.run({rig.upload(std::vector<uint32_t>(32))}), Outcome::kUnsupported) << statement;
  }
}

TEST(Instructions, TheManualListsEverySkippedModifier) {
  std::stringstream manual;
  manual << std::ifstream(WG_SOURCE_DIR "/docs/reference/ptx.md").rdbuf();
  for (const SkippedModifiers& group : kSkippedModifiers) {
    std::string row = "|";
    std::istringstream words{std::string(group.words)};
    for (std::string word; words >> word;) row += " `" + word + "`";
    row += " | " + std::string(group.reason) + " |";
    EXPECT_NE(manual.str().find(row), std::string::npos) << row;
  }
}

TEST(Instructions, AnAlignedLastByteOfSharedMemoryStartsTheDynamicPart) {
  const auto store_at = [](int alignment, int offset, uint32_t dynamic_bytes) {
    Rig rig;
    rig.load_body(".shared .align " + std::to_string(alignment) + " .b8 base; st.shared.u8 [base + " +
                  std::to_string(offset) + "], %t;");
    return rig.run({}, {.dynamic_shared = dynamic_bytes});
  };
  EXPECT_EQ(store_at(16, 3000, 3000), Outcome::kSuccess);
  EXPECT_EQ(store_at(16, 0, 0), Outcome::kSuccess);
  EXPECT_NE(store_at(16, 4000, 64), Outcome::kSuccess);
  EXPECT_NE(store_at(1, 3000, 3000), Outcome::kSuccess);
}

TEST(Instructions, ScalarVideoFollowsTheManual) {
  EXPECT_EQ(result_of("vadd.u32.u32.u32.sat %r0, %r1, %r2;", 8, 0xffffffff), 0xffffffff);
  EXPECT_EQ(result_of("vadd.s32.s32.s32.min %r0, %r1, %r2, %r3;", 0x7fffffff, 1, 5), 5U);
  EXPECT_EQ(result_of("vadd.u32.u32.u32 %r0.h1, %r1, %r2, %r3;", 1, 8, 0x12345678), 0x00095678U);
  EXPECT_EQ(result_of("vsub.u32.u32.u32.sat %r0.b1, %r1, %r2, %r3;", 1, 8, 0x12345678), 0x12340078U);
  EXPECT_EQ(result_of("vshl.s32.s32.u32.sat.wrap %r0.b0, %r1, %r2, %r3;", 100, 33, 0), 0x7fU);
  EXPECT_EQ(result_of("vmad.u32.u32.u32.shr15 %r0, %r1, %r2, %r3;", 0x80000000, 4, 0x80000000), 0x50000U);
}

TEST(Instructions, MulWideByALiteralEqualsMulWideByARegister) {
  for (const std::string type : {"s16", "u16", "s32", "u32"}) {
    for (const uint32_t factor : {1U, 4U, 0x4000U, 0x8000U, 0x80000000U}) {
      const auto high_bits_by = [&](const std::string& operand) {
        const std::string start = "mul.wide." + type;
        return result_of(type.ends_with("16")
                             ? start + " %r0, %r1, " + operand + ";"
                             : start + " %d0, %r1, " + operand + "; shr.b64 %d0, %d0, 16; cvt.u32.u64 %r0, %d0;",
                         0x8765c321, factor);
      };
      EXPECT_EQ(high_bits_by(std::to_string(factor)), high_bits_by("%r2")) << type << " by " << factor;
    }
  }
}

TEST(Instructions, AGuardKeepsOtherLanesThroughEveryStep) {
  for (const std::string statement :
       {"fma.rm.f32 %r0, %r1, %r1, %r1;", "add.rz.sat.f32 %r0, %r1, %r1;", "cvt.rni.s32.f32 %r0, %r1;",
        "set.eq.u32.f16x2 %r0, %r1, %r1;", "mad.hi.cc.u32 %r0, %r1, %r1, %r1;"}) {
    const std::vector<uint32_t> lanes =
        lanes_after("mov.b32 %r0, 7; mov.b32 %r1, 0x3f800000; setp.lt.u32 %p0, %t, 20; @%p0 " + statement);
    EXPECT_NE(lanes[19], 7U) << statement;
    EXPECT_EQ(lanes[20], 7U) << statement;
  }
}

TEST(Instructions, SetpMayOverwriteItsOwnGuardAndOperand) {
  const std::string report = "selp.b32 %r0, 1, 0, %p0; selp.b32 %r1, 2, 0, %p1; or.b32 %r0, %r0, %r1;";
  const std::string start = "setp.eq.u32 %p0, %t, %t; setp.ne.u32 %p1, %t, %t;";
  EXPECT_EQ(lanes_after(start + "@%p0 setp.ne.and.u32 %p0|%p1, %t, %t, %p0;" + report)[0], 2U);
}

TEST(Instructions, MmaMayWriteOverItsSources) {
  const std::string fill = "mov.b32 %r0, %t; add.u32 %r1, %t, 3; add.u32 %r2, %t, 5; mul.lo.u32 %r3, %t, 7;";
  const std::string product = "mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 ";
  const std::string sources = ", {%r1, %r3}, {%r2}, {%r0, %r1, %r2, %r3};";
  EXPECT_EQ(lanes_after(fill + product + "{%r3, %r2, %r1, %r0}" + sources),
            lanes_after(fill + product + "{%r7, %r6, %r5, %r4}" + sources + "mov.b32 %r0, %r4;"));
}

TEST(Instructions, AWildDescriptorIsAFault) {
  for (const std::string descriptor : {"0x3fff", "0xffffffffffffffff", "0x0000100010000040"}) {
    Rig rig;
    rig.load_body("mov.b32 %r9, tile; mov.b64 %d0, " + descriptor +
                      "; wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r0, %r1}, %d0, %d0, 0, 1, 1, 0, 1;",
                  ".shared .align 1024 .b8 tile[2048];");
    EXPECT_EQ(rig.run({}, {.block = {128}}), Outcome::kIllegalAddress) << descriptor;
  }
}

TEST(Instructions, MalformedAndNewerFormsAreRefused) {
  for (const std::string statement :
       {"add.sat.f32x2 %d0, %d1, %d2;", "mul.f32.f16 %r0, %h0, %r1;", "max.abs.f32 %r0, %r1, %r2;", "add.u32 %r0, %r1;",
        "cvt.rz.satfinite.e2m1x2.f32 %h0, %r1, %r2;", "cvt.rs.f16.f32 %h0, %r1, %r2;", "mul.u32 %r0, %r1, %r2;",
        "mul.wide.u64 %d0, %d1, %d2;", "setp.ltu.s32 %p0, %r1, %r2;", "vadd.u32.u32.u32 %r0, %r1.b7, %r2;",
        "mma.sync.aligned.m16n8k64.row.col.f32.f16.f16.f32 {%r0}, {%r0}, {%r0}, {%r0};",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r0}, {%r0}, {%r0}, {%r0};",
        "wmma.mma.sync.aligned.row.col.m32n8k64.s32.s4.s4.s32 {%r0}, {%r0}, {%r0}, {%r0};",
        "ldmatrix.sync.aligned.m16n16.x1.shared.b8 {%r0, %r1}, [%r2];"}) {
    Rig rig;
    rig.load_body(statement);
    EXPECT_EQ(rig.run({}), Outcome::kUnsupported) << statement;
  }
}

/// The largest error of an f32 instruction over evenly spaced operands, in units of the exact result's last place.
double worst_ulps(const std::string& opcode, double (*exact)(double), float low, float high) {
  constexpr unsigned kCount = 1 << 16;
  std::vector<float> operands(kCount);
  for (unsigned i = 0; i < kCount; ++i) operands[i] = low + (high - low) * (static_cast<float>(i) + 0.37F) / kCount;
  Rig rig;
  rig.load_body(
      "mov.u32 %r1, %ctaid.x; mad.lo.u32 %t, %r1, 256, %t; mad.wide.u32 %a, %t, 4, %a; ld.global.b32 %r0, [%a];" +
      opcode + " %r0, %r0; st.global.b32 [%a], %r0;");
  const uint64_t address = rig.upload(operands);
  EXPECT_EQ(rig.run({address}, {.grid = {kCount / 256}, .block = {256}}), Outcome::kSuccess);
  const std::vector<float> results = rig.download<float>(address);
  double worst = 0;
  for (unsigned i = 0; i < kCount; ++i) {
    const double wanted = exact(operands[i]);
    const double error = std::abs(results[i] - wanted) / std::ldexp(1.0, std::max(std::ilogb(wanted), -126) - 23);
    if (!(error <= worst)) worst = error;
  }
  return worst;
}

TEST(Instructions, ApproximationsAreAsCloseAsTheDocsSay) {
  constexpr auto kPi = std::numbers::pi_v<float>;
  EXPECT_LT(worst_ulps("ex2.approx.f32", std::exp2, -152, 127.9F), 1.5);
  EXPECT_LT(worst_ulps("ex2.approx.f32", std::exp2, -1, 1), 1.5);
  EXPECT_LT(worst_ulps("lg2.approx.f32", std::log2, 0, 4), 1);
  EXPECT_LT(worst_ulps("sin.approx.f32", std::sin, -100 * kPi, 100 * kPi), 1);
  EXPECT_LT(worst_ulps("cos.approx.f32", std::cos, -100 * kPi, 100 * kPi), 1);
  EXPECT_LT(worst_ulps("tanh.approx.f32", std::tanh, -10, 10), 10);
  EXPECT_LT(worst_ulps("rsqrt.approx.f32", [](double x) { return 1 / std::sqrt(x); }, 1, 4), 1.5);
}

TEST(Instructions, TheDocsListWhatTheEngineKnows) {
  std::ifstream page(std::string(WG_SOURCE_DIR) + "/docs/reference/ptx.md");
  size_t listed = 0;
  bool inside = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("## ")) inside = line == "## Instructions";
    if (!inside || !line.starts_with("| `")) continue;
    const size_t status = line.find('|', 1);
    for (size_t open = line.find('`'); open < status; open = line.find('`', line.find('`', open + 1) + 1)) {
      const std::string opcode = line.substr(open + 1, line.find_first_of(".`", open + 1) - open - 1);
      EXPECT_EQ(instruction_table().knows(opcode), !line.substr(status).starts_with("| No")) << opcode;
      ++listed;
    }
  }
  EXPECT_GT(listed, 130U);
}

}  // namespace
}  // namespace wg::engine

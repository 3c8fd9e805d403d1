// No kernel can corrupt or crash warpgrind: damaged text and wild operands end in an InputError, a gap or a finding.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cctype>

#include "check/checked_rig.h"
#include "engine/dice.h"
#include "engine/simt/tensor_map.h"
#include "support/error.h"

namespace wg::check {
namespace {

using engine::Outcome;
using Words = std::vector<std::string>;

constexpr const char* kDeclarations = R"(
.file 1 "k.cu"
.shared .align 1024 .b8 tile[4096]; .shared .align 8 .b64 gate; .shared .align 16 .b8 odd[5];
.extern .shared .align 16 .b8 dynamic[];
.const .align 4 .u32 table[2][2] = {{1, 2}, {3}};
.global .b8 format[] = {37, 100, 37, 115, 37, 42, 102, 0};
.extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 v);
.func (.reg .b32 sum) twice(.reg .b32 n) { .local .b32 kept; st.local.b32 [kept], n; add.u32 sum, n, n; ret; }
.func (.param .b32 out) first(.param .align 8 .b8 in[16]) {
  .reg .b32 x; .reg .b64 at; mov.u64 at, in; ld.local.b32 x, [at+4]; st.param.b32 [out], x;
}
.global .u64 functions[] = {twice, first, generic(format)};
.section .debug_str { name: .b8 102, 0 }
)";

/// Valid operands: %d1 is global, %r1 shared, %d2 local, %d3 generic shared, and %r2 is a mask.
constexpr const char* kPrologue = R"(
.local .align 16 .b8 __local_depot0[36]; .reg .b64 %SP; .reg .b128 %q; mov.u64 %SP, __local_depot0; add.u64 %d2, %SP, 0;
.loc 1 2 3, function_name name, inlined_at 1 9 1
mad.wide.u32 %d1, %t, 16, %a; mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 16, %r1; cvt.u64.u32 %d3, %r1; cvta.shared.u64 %d3, %d3;
mov.u32 %r2, -1; mov.u32 %r3, 16; mov.u32 %r4, 0; mov.u32 %r5, %t; mov.u64 %d4, 32; mov.u64 %d5, 0x0000000100010040;
setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 19; @%p0 mbarrier.init.shared.b64 [gate], 1; bar.sync 0;
)";

const Words kStatements = {
    "ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%d1];",
    "st.global.v2.b64 [%d1], {%d4, %d5};",
    "ld.shared.s8 %r4, [%r1+3]; st.shared.u16 [odd+2], %h1;",
    "ld.relaxed.gpu.b128 %q, [%d1]; st.release.cluster.b128 [%d3], %q;",
    "st.local.b64 [%d2+8], %d4; ld.b32 %r5, [%SP+12]; ld.local.v2.b16 {%h0, %h1}, [%d2];",
    "ld.const.u32 %r3, [table+4]; ld.param.b32 %r6, [b+4]; mov.u64 %d6, b; ld.param.b64 %d6, [%d6];",
    ".pragma \"used_bytes_mask 31\"; ld.shared.v4.b32 {%r4, %r5, %r6, %r7}, [odd];",
    ".pragma \"used_bytes_mask 15\"; ld.local.v4.b32 {%r4, %r5, %r6, %r7}, [%d2+32];",
    ".pragma \"used_bytes_mask 3\"; ld.shared.v2.b64 {%d6, %d7}, [dynamic];",
    "atom.global.cas.b32 %r4, [%d1], %r4, %r5; atom.exch.b128 %q, [%d1], %q;",
    "red.shared.max.s32 [%r1], %r5; atom.global.add.v2.f32 {%r6, %r7}, [%d1], {%r4, %r5};",
    "mov.b64 %d6, {%r4, %r5}; mov.b32 {%h0, %h1}, %r5; mov.b128 {%d6, %d7}, %q;",
    "mad.hi.cc.s32 %r6, %r4, %r5, %r3; div.s64 %d6, %d4, %d5; rem.s32 %r7, %r5, %r4;",
    "bfi.b32 %r6, %r4, %r5, %r3, %r3; prmt.b32 %r6, %r4, %r5, %r3; fns.b32 %r7, %r2, %r5, %r3;",
    "setp.lt.and.f32 %p2|%p3, %r4, %r5, !%p1; selp.b64 %d6, %d4, %d5, %p2;",
    "cvt.rn.f16x2.f32 %r6, %r4, %r5; cvt.rzi.s64.f32 %d6, %r5; vadd4.u32.u32.u32 %r6.b10, %r4.b3210, %r5, %r3;",
    "shfl.sync.idx.b32 %r6|%p2, %r5, %r3, 31, %r2; vote.sync.ballot.b32 %r7, %p1, %r2;",
    "match.any.sync.b64 %r6, %d4, %r2; redux.sync.min.s32 %r7, %r5, %r2; elect.sync %r6|%p2, %r2;",
    "bar.warp.sync %r2; bar.sync %r4; bar.red.popc.u32 %r6, 1, %p1;",
    "barrier.arrive 2, 32; barrier.cluster.arrive; barrier.cluster.wait;",
    "fence.acq_rel.gpu; fence.proxy.async; nanosleep.u32 %r3;",
    "mapa.shared::cluster.u32 %r6, %r1, %r4; st.shared::cluster.b32 [%r6], %r5; isspacep.const %p2, %d1;",
    "stacksave.u64 %d7; alloca.u64 %d6, %d4, 16; st.local.b32 [%d6+4], %r5; stackrestore.u64 %d7;",
    "call (%r6), twice, (%r5);",
    "{ .param .align 8 .b8 x[16]; .param .b32 y; st.param.b64 [x], %d4; call (y), first, (x); ld.param.b32 %r6, [y]; }",
    "ld.global.u64 %d6, [functions]; call (%r6), %d6, (%r5), prototype;",
    "mov.u64 %d6, format; call (%r6), vprintf, (%d6, %d1);",
    "call (%d6), malloc, (%d4); st.b32 [%d6], %r5; call free, (%d6);",
    "{ T: .branchtargets A, B; brx.idx %r4, T; A: mov.u32 %r6, %clock; B: }",
    "cp.async.ca.shared.global [%r1], [%d1], 16, %r3; cp.async.commit_group; cp.async.wait_group 0;",
    "cp.async.ca.shared.global [%r1], [%d1], 8, 3; cp.async.mbarrier.arrive.shared.b64 [gate];",
    "@%p0 mbarrier.arrive.expect_tx.shared.b64 %d6, [gate], %r3; mbarrier.try_wait.parity.shared.b64 %p2, [gate], %r4;",
    ("@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%r1], [%d1], %r3, "
     "[gate], 1;"),
    "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%d1], [%r1], %r3; cp.async.bulk.wait_group.read 0;",
    "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%r1], {%r4, %r5}, [gate];",
    ("@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%b, {%r4, %r5}], "
     "[gate];"),
    "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%b, {%r4, %r3}], [tile];",
    ("tensormap.replace.tile.box_dim.global.b1024.b32 [%b], 1, %r3; "
     "tensormap.replace.tile.global_dim.global.b1024.b32 [%b], 0, %r3;"),
    "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r6, %r7}, [%r1]; stmatrix.sync.aligned.m8n8.x1.b16 [%d3], {%r5};",
    "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r6, %r7}, {%r4, %r5}, {%r3}, {%r6, %r7};",
    "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r6, %r7}, {%r4, %r5}, {%r3, %r4}, {%r6, %r7}, %r5, 0;",
    "wmma.load.c.sync.aligned.row.m16n16k16.f16 {%r4, %r5, %r6, %r7}, [%a], %r3;",
    ("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r6, %r7}, %d5, %d5, 1, 1, 1, 0, 0; "
     "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"),
};

const Words kOperands = {"%r1",    "%r5",      "%r9",   "%d1",   "%d2",     "%d3",        "%d9",
                         "%h1",    "%p1",      "!%p9",  "%q",    "_",       "tile",       "gate",
                         "odd",    "dynamic",  "table", "twice", "k",       "a",          "%SP",
                         "%tid.x", "%clock64", "1.5",   "{}",    "{%r5}",   "{%r4, %r5}", "{%d4, _, %p1, 1}",
                         "[%r1]",  "[%d2]",    "[0]",   "[{}]",  "%r6|%p2", "nothing"};
const Words kModifiers = {"",        "",        ".pred",  ".b1",    ".u4",    ".b8", ".s16", ".b32",
                          ".f32",    ".f16x2",  ".u64",   ".f64",   ".b128",  ".v2", ".v4",  ".v8",
                          ".global", ".shared", ".local", ".param", ".const", ".x4", ".5d"};
const Words kNumbers = {"0",
                        "1",
                        "-1",
                        "3",
                        "16",
                        "-16",
                        "31",
                        "32",
                        "33",
                        "255",
                        "4080",
                        "4096",
                        "65536",
                        "1048560",
                        "0x8000000",
                        "0x7fffffff",
                        "0x80000000",
                        "0xffffffff",
                        "0x100000000",
                        "0x8000000000000000",
                        "0x1f0000000400",
                        "0x1e0000000000",
                        "0xd000000002400000",
                        "0xdfffffffffffffff"};

/// Words, modifiers and single other characters.
Words split(const std::string& text) {
  Words tokens;
  const auto in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':'; };
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    const bool word = in_word(text[start]) || text[start] == '%' || text[start] == '.';
    for (end = start + 1; word && end < text.size() && in_word(text[end]);) ++end;
    tokens.push_back(text.substr(start, end - start));
  }
  return tokens;
}

/// Changes one operand, modifier or number for another. If `rough`, any token may also go, or come from elsewhere.
std::string damaged(const std::string& text, bool rough, Dice& dice) {
  Words tokens = split(text);
  for (bool done = false; !done;) {
    const size_t at = dice.below(tokens.size());
    std::string& token = tokens[at];
    done = true;
    if (rough && dice.one_in(2)) {
      token =
          dice.pick({std::string(), std::string(dice.pick(tokens)), std::string(1, static_cast<char>(dice.word()))});
    } else if (token[0] == '.') {
      token = (dice.one_in(4) ? token : "") + dice.pick(kModifiers);
    } else if (token[0] == '%' || std::isdigit(static_cast<unsigned char>(token[0])) != 0) {
      token = dice.pick(token[0] == '%' && !dice.one_in(3) ? kOperands : kNumbers);
    } else if (token == "," && dice.one_in(2)) {
      token += dice.pick(kOperands) + ",";
    } else if (token == "," && at + 2 < tokens.size() && tokens[at + 2][0] == '%') {
      token = tokens[at + 2] = "";
    } else {
      done = !rough && dice.one_in(100);
    }
  }
  std::string joined;
  for (const std::string& token : tokens) joined += token;
  return joined;
}

/// Gives a register that the statements use a wild value, in some lanes or in all.
std::string wild_value(Dice& dice) {
  const bool wide = dice.one_in(2);
  const std::string target = fmt::format("%{}{}", wide ? 'd' : 'r', 1 + dice.below(5));
  const std::string start = dice.one_in(3) ? "@%p1 " : "", number = dice.pick(kNumbers);
  if (dice.one_in(3)) return start + fmt::format("mov.b{} {}, {};", wide ? 64 : 32, target, number);
  return start + fmt::format("mad.{}.s32 {}, {}, {}, {};", wide ? "wide" : "lo", target, dice.pick({"%t", "1"}), number,
                             target);
}

/// Returns nothing if the text is refused.
std::optional<Outcome> run(const std::string& body, const std::string& declarations, Dice& dice) {
  CheckedRig rig({.strict = dice.one_in(2), .seed = 1 + dice.below(3)});
  rig.most_slices = 3;
  const uint64_t data = rig.upload(std::vector<uint8_t>(4100, 1));
  const std::vector<uint8_t> pattern(64, 0x5a);
  const uint64_t bystander = rig.upload(pattern);
  const engine::TensorMap map{
      .address = data, .strides = {64}, .extents = {64, 64}, .box = {32, 8}, .element_strides = {1, 1}, .rank = 2};
  const uint32_t blocks = dice.pick({1U, 1U, 2U});
  const engine::Shape shape{.grid = {blocks},
                            .block = {dice.pick({32U, 32U, 45U, 128U})},
                            .dynamic_shared = dice.pick({2U, 64U}),
                            .cluster = {dice.pick({1U, blocks})}};
  try {
    rig.load_body(body, declarations);
    const engine::Kernel* kernel = rig.module->kernel("k");
    if (kernel == nullptr || kernel->info().parameters.size() != 2) return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
  const Outcome outcome = rig.run({data, rig.upload(std::vector{map.encoded()})}, shape);
  const bool explained = outcome == Outcome::kUnsupported ? !rig.sink.gaps.empty() : !rig.sink.findings.empty();
  EXPECT_TRUE(outcome == Outcome::kSuccess || explained) << body;
  for (const std::string& gap : rig.sink.gaps) EXPECT_TRUE(gap.starts_with("unsupported")) << gap << "\n" << body;
  EXPECT_EQ(rig.download<uint8_t>(bystander), pattern) << body;
  return outcome;
}

TEST(WildKernels, StartFromStatementsThatRun) {
  Dice dice(0);
  for (const std::string& statement : kStatements)
    EXPECT_EQ(run(kPrologue + statement, kDeclarations, dice), Outcome::kSuccess) << statement;
}

TEST(WildKernels, EndInAFindingOrAGap) {
  uint64_t ran = 0;
  for (uint64_t seed = 0; seed < seeds(1000) && !HasFailure(); ++seed) {
    Dice dice(seed);
    std::string body = kPrologue;
    for (uint32_t count = 1 + dice.below(3); count > 0; --count) {
      while (dice.one_in(2)) body += wild_value(dice);
      std::string statement = dice.pick(kStatements);
      while (dice.one_in(count + 1)) statement = damaged(statement, false, dice);
      // The two sides of a branch may have to meet in a barrier or collective.
      body += dice.one_in(5) ? fmt::format("{{ @%p1 bra SIDE; {0} bra JOIN; SIDE: {0} JOIN: }}\n", statement)
                             : statement + "\n";
    }
    ran += run(body, kDeclarations, dice) == Outcome::kSuccess ? 1 : 0;
  }
  EXPECT_GT(ran, seeds(1000) / 4);
}

TEST(WildKernels, DamagedTextEndsInAnInputErrorAFindingOrAGap) {
  uint64_t refused = 0;
  for (uint64_t seed = 0; seed < seeds(500) && !HasFailure(); ++seed) {
    Dice dice(seed);
    std::string body = kPrologue + dice.pick(kStatements) + dice.pick(kStatements), declarations = kDeclarations;
    std::string& text = dice.one_in(2) ? body : declarations;
    text = damaged(text, true, dice);
    if (dice.one_in(10)) text.resize(dice.below(text.size()));
    refused += run(body, declarations, dice) ? 0 : 1;
  }
  EXPECT_GT(refused, seeds(500) / 5);
  EXPECT_LT(refused, seeds(500) * 4 / 5);
}

}  // namespace
}  // namespace wg::check

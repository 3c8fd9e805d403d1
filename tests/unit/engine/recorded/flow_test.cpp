// What operations say about the flow of undefined bits, against what their handlers really compute.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <tuple>

#include "engine/ir/program.h"
#include "engine/recorded/probes.h"
#include "engine/rig.h"

namespace wg::engine {
namespace {

using Rule = Flow::Rule;
using Lanes = std::array<uint64_t, kWarpSize>;
using Rows = std::vector<Lanes>;

uint64_t bits_in(Row row) {
  constexpr std::array<uint64_t, 4> kByWidth = {1, 0xffff, 0xffffffff, ~uint64_t{0}};
  return kByWidth[static_cast<size_t>(row.width())];
}

/// Runs a handler of `instr` outside any kernel, with a row of its own for each operand.
Rows run_alone(const Instr& instr, Handler handler, const Rows& sources) {
  std::vector<Row> rows(instr.rows, instr.rows + instr.result_count + instr.source_count);
  std::vector<CacheLine> registers(rows.size() * sizeof(Lanes) / sizeof(CacheLine));
  Instr alone = instr;
  alone.rows = rows.data();
  for (uint32_t i = 0; i < rows.size(); ++i) {
    rows[i] = Row(i * sizeof(Lanes), rows[i].width(), false);
    if (i < alone.op.size()) alone.op[i] = rows[i];
  }
  Context context;
  context.bases[0] = registers[0].bytes.data();
  context.active = context.lanes = kAllLanes;
  for (size_t i = 0; i < sources.size(); ++i) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) context.set_value(alone.sources()[i], lane, sources[i][lane]);
  }
  handler(context, &alone);
  Rows results(instr.result_count);
  for (size_t i = 0; i < results.size(); ++i) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) results[i][lane] = context.value(rows[i], lane);
  }
  return results;
}

bool steers(const Instr& instr, size_t source) { return source < 8 && has_lane(instr.flow.steering, source); }

/// The undefined bits of the results, for the rules that a handler decides.
Rows undefined_results(const Instr& instr, const Detail& detail, const Rows& values, Rows undefined) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (steers(instr, i)) undefined[i] = values[i];
  }
  return run_alone(instr, instr.flow.rule == Rule::kCustom ? detail.shadow : instr.body, undefined);
}

/// The same for the rules that bound where one source's undefined bits can go in the first result.
uint64_t reach(Rule rule, size_t source, uint64_t undefined) {
  if (rule == Rule::kCarry) return undefined | -undefined;
  if (rule == Rule::kMixPack) return source == 0 ? 0xffff0000 : 0xffff;
  if (rule != Rule::kMixHalves) return undefined;
  return ((undefined & 0xffff) != 0 ? 0xffff : 0) | ((undefined >> 16) != 0 ? 0xffff0000 : 0);
}

/// The source that gives a shadow handler the value of source `i`, if there is one.
size_t value_twin(const Instr& instr, size_t i) {
  constexpr uint8_t kLop3 = 0b111000;
  return instr.flow.rule == Rule::kCustom && instr.flow.steering == kLop3 ? i % 3 + 3 : i;
}

/// Flips a few bits of one source, and expects only bits that the flow calls undefined to change.
bool covers_a_random_change(const Instr& instr, const Detail& detail, std::mt19937_64& random) {
  const std::span<const Row> sources = instr.sources();
  const size_t source = random() % sources.size();
  if (steers(instr, source)) return true;
  Rows values(sources.size()), undefined(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    // Bit 14 of each half is clear, so that floating-point operands are finite, and a change to one shows.
    const uint64_t allowed = bits_in(sources[i]) & 0xbfffffff'bfffbfff;
    for (uint64_t& value : values[i]) value = (random() % 2 == 0 ? random() : random() % 64) & allowed;
  }
  for (size_t i = 0; i < sources.size(); ++i) values[i] = values[value_twin(instr, i)];
  Rows changed = values;
  for (unsigned lane = 0; lane < kWarpSize; lane += detail.collective() ? 13 : 1) {
    undefined[source][lane] = uint64_t{1} << random() % std::bit_width(bits_in(sources[source]));
    changed[source][lane] ^= undefined[source][lane];
  }
  const Rows before = run_alone(instr, instr.body, values), after = run_alone(instr, instr.body, changed);
  const bool by_handler = instr.flow.rule == Rule::kCustom || instr.flow.rule == Rule::kMove;
  const Rows marked = by_handler ? undefined_results(instr, detail, values, undefined) : Rows();
  for (size_t i = 0; i < before.size(); ++i) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      uint64_t allowed = by_handler ? marked[i][lane] : reach(instr.flow.rule, source, undefined[source][lane]);
      if (instr.flow.rule == Rule::kMixHalves && before.size() == 2) allowed >>= 16 * i;
      if (((before[i][lane] ^ after[i][lane]) & ~allowed) != 0) return false;
    }
  }
  return true;
}

bool can_be_tried(const Instr& instr) {
  const Rule rule = instr.flow.rule;
  return instr.source_count != 0 && rule != Rule::kMix && rule != Rule::kEquality && rule != Rule::kDefined &&
         rule != Rule::kEffect;
}

TEST(Flow, NoBitChangesThatIsCalledDefined) {
  std::set<std::tuple<Handler, uint64_t, Rule, Width>> seen;
  std::mt19937_64 random(1);
  for (const char* family : {"arithmetic", "matrix", "unrecorded/blackwell"}) {
    for (const probes::Probe& probe :
         probes::read_probes(std::string(WG_SOURCE_DIR) + "/tests/unit/engine/recorded/" + family + ".forms")) {
      Rig rig;
      rig.load(probes::module_text({&probe, 1}));
      const Function& function = rig.module->kernel("probe0")->program().functions[0];
      ASSERT_TRUE(function.refusals.empty()) << function.refusals.front();
      for (const Instr& instr : function.code) {
        if (!can_be_tried(instr) || !seen.emplace(instr.body, instr.imm, instr.flow.rule, instr.op[0].width()).second)
          continue;
        for (int trial = 0; trial < 12; ++trial) {
          ASSERT_TRUE(covers_a_random_change(instr, function.detail(&instr), random)) << probe.form;
        }
      }
    }
  }
  EXPECT_GT(seen.size(), 500U);
}

/// One statement's own shadow handler. Sources are numbered as its operation has them, and start as defined zeros.
class Shadow {
 public:
  explicit Shadow(const std::string& statement) {
    rig_.load_body(statement);
    const Function& function = rig_.module->kernel("k")->program().functions[0];
    instr_ = &*std::ranges::find(function.code, Rule::kCustom, [](const Instr& instr) { return instr.flow.rule; });
    detail_ = &function.detail(instr_);
    values.resize(instr_->source_count);
    undefined.resize(instr_->source_count);
  }

  Rows results() const { return undefined_results(*instr_, *detail_, values, undefined); }

  Rows values, undefined;

 private:
  Rig rig_;
  const Instr* instr_;
  const Detail* detail_;
};

Lanes only(std::initializer_list<unsigned> lanes, uint64_t bits = UINT32_MAX) {
  Lanes row{};
  for (const unsigned lane : lanes) row[lane] = bits;
  return row;
}

constexpr const char* kOperands = " {%r0,%r1,%r2,%r3}, {%r4,%r5,%r6,%r7}, {%r8,%r9}, {%r10,%r11,%r12,%r13};";

TEST(Flow, Lop3DropsWhatItMasksOff) {
  Shadow lop3("lop3.b32 %r0, %r1, %r2, %r3, 0xea;");  // (a & b) | c
  lop3.undefined[0][0] = 0xffffffff;
  lop3.values[4][0] = 0x000f00ff;
  lop3.values[5][0] = 0x64006403;
  EXPECT_EQ(lop3.results(), Rows{only({0}, 0x000f00fc)});
}

TEST(Flow, PackedConversionsKeepTheirElementsApart) {
  Shadow fp8("cvt.rn.satfinite.e4m3x2.f32 %h0, %r1, %r2;");
  fp8.undefined[0][3] = 1;
  EXPECT_EQ(fp8.results(), Rows{only({3}, 0xff00)});
  Shadow pack("cvt.pack.sat.s8.s32.b32 %r0, %r1, %r2, %r3;");
  pack.undefined[1][3] = 0x100;
  pack.undefined[2][3] = 0xffff0010;
  EXPECT_EQ(pack.results(), Rows{only({3}, 0x001000ff)});
}

TEST(Flow, AnUndefinedElementOfASpoilsOnlyItsRowEvenTimesZero) {
  Shadow mma(std::string("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32") + kOperands);
  mma.undefined[3][6] = 0x10000;  // row 9
  EXPECT_EQ(mma.results(), (Rows{{}, {}, only({4, 5, 6, 7}), only({4, 5, 6, 7})}));
}

TEST(Flow, AnUndefinedElementOfBSpoilsOnlyItsColumn) {
  Shadow mma(std::string("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32") + kOperands);
  mma.undefined[5][13] = 0x80;  // column 3
  const Lanes column = only({1, 5, 9, 13, 17, 21, 25, 29});
  EXPECT_EQ(mma.results(), (Rows{{}, column, {}, column}));
}

TEST(Flow, TensorCoresIgnoreTheLowBitsOfTf32) {
  Shadow mma(std::string("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32") + kOperands);
  mma.undefined[0].fill(0x1fff);
  mma.undefined[7][2] = 1;
  EXPECT_EQ(mma.results(), (Rows{{}, only({2}), {}, {}}));
}

TEST(Flow, ASparseProductSkipsWhatTheMetadataSkips) {
  Shadow mma(
      "mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r0,%r1,%r2,%r3}, {%r4,%r5}, {%r8,%r9}, "
      "{%r0,%r1,%r2,%r3}, %r10, 0;");
  mma.values[0].fill(0x44444444);
  mma.values[0][8] = 0x4444444e;     // only row 2 uses k = 3
  mma.undefined[4][1] = 0xffff0000;  // k = 3 of column 0
  mma.undefined[1][5] = 0xffffffff;  // metadata that the selector passes over
  EXPECT_EQ(mma.results(), (Rows{only({8}), {}, {}, {}}));
  mma.undefined[1][4] = 0x10000;  // that of row 9
  EXPECT_EQ(mma.results(), (Rows{only({8}), {}, only({4, 5, 6, 7}), only({4, 5, 6, 7})}));
}

TEST(Flow, WgmmaWithoutScaleDForgetsItsAccumulators) {
  Shadow wgmma("wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r0,%r1}, {%r4,%r5,%r6,%r7}, %d0, %p0, 1, 1, 0;");
  wgmma.undefined[8][7] = 0x100;
  EXPECT_EQ(wgmma.results(), Rows(2));
  wgmma.values[0].fill(1);
  EXPECT_EQ(wgmma.results(), (Rows{{}, only({7}, 0xffff)}));
}

}  // namespace
}  // namespace wg::engine

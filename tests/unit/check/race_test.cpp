// The packed race shadow against the plain model, on random programs.
//
// A random program nearly always races, so the model also prunes it: first until one pair of lines races, then until
// none does. Taking a barrier or fence out of that gives a program that only just races, if at all.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "check/checked_rig.h"
#include "check/race_model.h"
#include "engine/dice.h"

namespace wg::check {
namespace {

using engine::Outcome;

/// The accesses lie across the end of a page of either shadow.
constexpr uint32_t kArenaStart = 4096 - 64, kArenaBytes = 2048, kScratchStart = 8192, kMemoryBytes = 9216;
constexpr uint32_t kRoles = 5;

struct Step {
  std::string text;
  bool synchronises = false;
};

/// Step s stands on source line s + 1.
struct Program {
  engine::Shape shape;
  uint64_t schedule = 1;
  std::string prologue;
  std::vector<Step> steps;

  std::string body() const {
    std::string text = prologue;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!steps[i].text.empty()) text += fmt::format(".loc 1 {} 0\n{}\n", i + 1, steps[i].text);
    }
    return text;
  }
};

/// One warp makes enough records in memory of its own for the history to be compacted. Global memory's is compacted
/// between time slices, so there the warp also idles until one ends.
std::string filler(bool global, size_t label) {
  return fmt::format(R"(.loc 1 {0} 0
    setp.ge.u32 %p15, %t, 32; @%p15 bra END{1}; setp.ne.u32 %p15, %r41, 0; @%p15 bra END{1};
    mad.wide.u32 %d9, %t, 8, {2}; mov.u32 %r9, 0;
  FILL{1}: st.u32 [%d9+{3}], %t; ld.u32 %r8, [%d9+{3}]; red.add.u32 [%d9+{3}], 1;
    add.u32 %r9, %r9, 1; setp.lt.u32 %p15, %r9, {4}; @%p15 bra FILL{1};
  IDLE{1}: add.u32 %r9, %r9, 1; setp.lt.u32 %p15, %r9, {5}; @%p15 bra IDLE{1};
  END{1}:)",
                     kUnmodelledLine, label, global ? "%a" : "%d31", kScratchStart, global ? 44'000 : 350,
                     global ? 1'500'000 : 0);
}

/// But for the first, most accesses are such as a shortcut takes: whole pieces of shared memory in a kernel that has
/// asynchronous copies, coalesced words, or members of structs. Many barriers stand between them.
enum class Style : uint8_t { kAny, kTiles, kTidy, kStructs };

/// Few roles act on few places, so that conflicts and chains of order are both common.
class Generator {
 public:
  explicit Generator(uint64_t seed, Style style = Style::kAny) : dice_(seed), style_(style) {}

  Program generate() {
    const uint32_t cluster = dice_.one_in(4) ? 2 : 1;
    blocks_ = cluster == 2 ? dice_.pick({2U, 4U}) : dice_.pick({1U, 1U, 2U, 3U, 4U});
    const uint32_t threads = blocks_ > 2 ? dice_.pick({32U, 40U, 64U}) : dice_.pick({32U, 64U, 72U, 96U});
    warps_ = (threads + 31) / 32;
    program_.shape = {.grid = {blocks_}, .block = {threads}, .cluster = {cluster}};
    program_.schedule = dice_.one_in(2) ? 1 : 2 + dice_.below(100);
    program_.prologue =
        "mov.u32 %r40, %laneid; mov.u32 %r41, %ctaid.x; shr.u32 %r42, %t, 5; mad.lo.u32 %r43, %r41, 32, %r40;\n"
        "mov.u64 %d31, arena; cvta.shared.u64 %d31, %d31;\n";
    for (uint32_t role = 0; role < kRoles; ++role) cast(role);
    shared_share_ = blocks_ == 1 ? 3 : dice_.pick({0U, 0U, 1U, 3U});
    if (style_ == Style::kTiles) {
      shared_share_ = 4;
      program_.prologue += "setp.eq.u32 %p14, %t, 5000; @%p14 cp.async.ca.shared.global [arena], [%a], 16;\n";
    }
    // Without releases between blocks, records are sealed.
    scopes_ = dice_.one_in(4) ? std::vector<std::string>{"cta"}
                              : std::vector<std::string>{"cta", "cluster", "gpu", "gpu", "gpu", "sys"};
    read_share_ = dice_.pick({3U, 5U, 8U});
    for (uint32_t count = 10 + dice_.below(20); count > 0; --count) add_steps();
    return program_;
  }

 private:
  bool is_usual() { return style_ != Style::kAny && !dice_.one_in(8); }

  void cast(uint32_t role) {
    const uint32_t blocks = dice_.one_in(4) ? 15 : 1U << dice_.below(blocks_);
    const uint32_t warps = dice_.one_in(4) ? 7 : 1U << dice_.below(warps_);
    lanes_.push_back(is_usual() ? ~0U
                                : dice_.pick({~0U, ~0U, 1U, 1U, 1U << dice_.below(32), 0xffffU,
                                              0xffU << dice_.below(24), 0x55555555U, dice_.word() | 1}));
    program_.prologue += fmt::format(
        "shr.u32 %r1, {}, %r41; shr.u32 %r2, {}, %r42; shr.u32 %r3, {}, %r40; lop3.b32 %r1, %r1, %r2, %r3, 0x80; "
        "and.b32 %r1, %r1, 1; setp.ne.u32 %p{}, %r1, 0;\n",
        blocks, warps, lanes_.back(), role);
  }

  void add(std::string text, bool synchronises) { program_.steps.push_back({std::move(text), synchronises}); }

  void add_steps() {
    const uint32_t role = dice_.below(kRoles), kind = dice_.below(24);
    if (kind < 14) return add_access(role);
    if (kind < 20 && is_usual()) return add("bar.sync 0;", true);
    if (kind < 18) return add_handover(role, dice_.below(kRoles));
    if (kind < 19) return add_fence(role, "release");
    if (kind < 20) return add(fmt::format("@%p{} bar.warp.sync {};", role, lanes_[role]), true);
    add_barrier();
  }

  void add_barrier() {
    if (dice_.one_in(4)) return add("bar.warp.sync -1;", true);
    if (program_.shape.cluster.x > 1 && dice_.one_in(2)) {
      return add(fmt::format("barrier.cluster.arrive{}; barrier.cluster.wait;", dice_.pick({"", "", ".relaxed"})),
                 true);
    }
    if (warps_ == 1 || next_barrier_ == 16 || dice_.one_in(2)) return add("bar.sync 0;", true);
    const uint32_t waiter = dice_.below(warps_), other = (waiter + 1 + dice_.below(warps_ - 1)) % warps_;
    add(fmt::format("setp.eq.u32 %p14, %r42, {0}; @%p14 bar.sync {2}, 64; setp.eq.u32 %p14, %r42, {1}; "
                    "@%p14 bar.{3} {2}, 64;",
                    waiter, other, next_barrier_++, dice_.pick({"sync", "arrive"})),
        true);
  }

  void add_fence(uint32_t role, const char* half) {
    const char* order = dice_.pick({"sc", "acq_rel", half});
    add(fmt::format("@%p{} fence.{}.{};", role, order, dice_.pick(scopes_)), true);
  }

  const char* pick_memory() { return dice_.below(4) < shared_share_ ? "%d31" : "%a"; }

  /// An access, a release and an acquire of one flag, and another access. Parts may be missing or too narrow.
  void add_handover(uint32_t from, uint32_t to) {
    const char* memory = pick_memory();
    const std::string flag = fmt::format("[{}+{}]", memory, 4 * dice_.below(3));
    const auto pass = [&](uint32_t role, const char* order, std::initializer_list<const char*> forms) {
      const char* form = dice_.pick(forms);
      add(fmt::format("@%p{} ", role) + fmt::format(fmt::runtime(form), order, dice_.pick(scopes_), flag), true);
    };
    const auto meet_or_not = [&](uint32_t role) {
      if (!dice_.one_in(4)) return role;
      add_barrier();
      return dice_.below(kRoles);
    };
    add_access(from);
    from = meet_or_not(from);
    const bool fence_before = dice_.one_in(2), fence_after = dice_.one_in(2);
    if (fence_before) add_fence(from, "release");
    pass(meet_or_not(from), fence_before ? "relaxed" : "release", {"st.{}.{}.u32 {}, 1;", "red.{}.{}.add.u32 {}, 1;"});
    if (dice_.one_in(3)) add("bar.sync 0;", true);
    if (dice_.one_in(4)) pass(dice_.below(kRoles), "acq_rel", {"atom.{}.{}.add.u32 %r7, {}, 0;"});
    pass(to, fence_after ? "relaxed" : "acquire", {"ld.{}.{}.u32 %r7, {};", "atom.{}.{}.add.u32 %r7, {}, 0;"});
    if (fence_after) add_fence(to = meet_or_not(to), "acquire");
    add_access(meet_or_not(to));
  }

  void add_access(uint32_t role) {
    const bool reads = dice_.below(10) < read_share_, usual = is_usual();
    const bool tiled = usual && style_ == Style::kTiles, atomic = !reads && !tiled && dice_.one_in(3);
    const uint32_t bytes = tiled    ? 16
                           : usual  ? 4
                           : atomic ? dice_.pick({4U, 4U, 8U})
                                    : dice_.pick({1U, 2U, 4U, 4U, 4U, 8U, 16U});
    const char* index = dice_.pick({"%r40", "%r40", "%t", "%r43"});
    const uint32_t group_shift = dice_.pick({0U, 0U, 0U, 0U, 0U, 2U});
    const bool in_structs = usual && style_ == Style::kStructs;
    const uint32_t stride = in_structs ? 2 : usual && !tiled ? 1 : dice_.pick({1U, 1U, 1U, 1U, 0U, 2U, 13U, ~0U});
    const uint32_t elements = in_structs ? 256 : dice_.pick({32U, 64U});
    const uint32_t offset =
        kArenaStart + dice_.pick({0U, 0U, in_structs ? 2 * bytes : 0U, bytes, 32U, 128U, kArenaBytes / 2});
    std::string text = fmt::format("shr.u32 %r1, {}, {}; mul.lo.u32 %r1, %r1, {}; and.b32 %r1, %r1, {}; ", index,
                                   group_shift, stride, elements - 1);
    if (dice_.one_in(4)) text += "shr.u32 %r2, %r1, 2; and.b32 %r2, %r2, 3; xor.b32 %r1, %r1, %r2; ";  // a swizzle
    text += fmt::format("mad.wide.u32 %d1, %r1, {}, {}; @%p{} ", bytes, pick_memory(), role);
    const std::string type = bytes == 16 ? "v4.u32" : fmt::format("u{}", 8 * bytes);
    const char* value = bytes == 16 ? "{%r40, %r41, %r42, %t}" : bytes == 8 ? "%d1" : "%r43";
    const char* result = bytes == 16 ? "{%r4, %r5, %r6, %r7}" : bytes == 8 ? "%d2" : "%r4";
    const std::string order = atomic || (!usual && dice_.one_in(5)) ? dice_.pick({".relaxed.gpu", ".relaxed.cta"}) : "";
    text += reads    ? fmt::format("ld{}.{} {}, [%d1+{}];", order, type, result, offset)
            : atomic ? fmt::format("red{}.add.{} [%d1+{}], {};", order, type, offset, value)
                     : fmt::format("st{}.{} [%d1+{}], {};", order, type, offset, value);
    add(text, false);
  }

  Dice dice_;
  Style style_;
  Program program_;
  uint32_t blocks_ = 1, warps_ = 1, next_barrier_ = 1, shared_share_ = 0, read_share_ = 0;
  std::vector<uint32_t> lanes_;
  std::vector<std::string> scopes_;
};

/// Returns what the launch leaves in global memory.
std::vector<uint32_t> run(engine::Rig& rig, const Program& program) {
  rig.load_body(program.body(), fmt::format(".file 1 \"k.cu\"\n.shared .align 16 .b8 arena[{}];", kMemoryBytes));
  const uint64_t memory = rig.upload(std::vector<uint32_t>(kMemoryBytes / 4));
  EXPECT_EQ(rig.run({memory, 0}, program.shape), Outcome::kSuccess) << program.body();
  return rig.download<uint32_t>(memory);
}

struct Verdict {
  ModelRaces races;
  std::vector<uint32_t> memory;
};

Verdict ask_model(const Program& program, Sequences sequences) {
  Verdict verdict;
  engine::Rig rig(1, program.schedule);
  rig.observe = [&](const engine::LaunchSpec& spec) { return observe_with_model(spec, verdict.races, sequences); };
  verdict.memory = run(rig, program);
  return verdict;
}

Verdict ask_model(const Program& program) {
  Verdict verdict = ask_model(program, Sequences::kNeverEnd);
  verdict.races.possible = ask_model(program, Sequences::kEndAtStores).races.possible;
  return verdict;
}

/// With one worker a seed gives one schedule, so the checks see the run that the model saw.
testing::AssertionResult agrees(const Program& program, const Verdict& model, bool strict) {
  CheckedRig rig({.strict = strict, .seed = program.schedule});
  const auto failure = [&](const std::string& problem) {
    return testing::AssertionFailure() << problem << (strict ? " under --strict" : "") << ", with schedule "
                                       << program.schedule << ", " << program.shape.grid.x << " blocks of "
                                       << program.shape.block.x << " in clusters of " << program.shape.cluster.x << "\n"
                                       << program.body();
  };
  if (run(rig, program) != model.memory) return failure("the two runs differ");
  bool found = false;
  for (const report::Finding& finding : rig.sink.findings) {
    if (finding.kind == report::Kind::kUninitializedRead) continue;
    if (finding.kind != report::Kind::kDataRace) return failure(finding.message);
    const LinePair lines = std::minmax(finding.sites.at(0).stack.at(0).line, finding.sites.at(1).stack.at(0).line);
    if (!model.races.possible.contains(lines))
      return failure(fmt::format("a false alarm between lines {} and {}", lines.first, lines.second));
    found = true;
  }
  const std::set<LinePair>& expected = strict ? model.races.certain : model.races.with_a_read;
  if (found || expected.empty()) return testing::AssertionSuccess();
  return failure(
      fmt::format("a missed race between lines {} and {}", expected.begin()->first, expected.begin()->second));
}

/// Takes out one side of every race but `spared`.
Program pruned(Program program, const std::set<LinePair>& races, LinePair spared, Dice& dice) {
  for (const auto& [first, second] : races) {
    std::string &earlier = program.steps[first - 1].text, &later = program.steps[second - 1].text;
    const bool keep_earlier = first == spared.first || first == spared.second;
    const bool keep_later = second == spared.first || second == spared.second;
    if (earlier.empty() || later.empty() || (keep_earlier && keep_later)) continue;
    (keep_earlier || (!keep_later && dice.one_in(2)) ? later : earlier).clear();
  }
  return program;
}

struct Census {
  uint64_t programs = 0, ordered = 0, single = 0;
};

void compare_variants(const Program& whole, uint64_t seed, Census& census) {
  Dice dice(seed);
  const auto compare = [&](const Program& program) {
    const Verdict model = ask_model(program);
    EXPECT_TRUE(agrees(program, model, true)) << "seed " << seed;
    if (dice.one_in(3)) {
      EXPECT_TRUE(agrees(program, model, false)) << "seed " << seed;
    }
    ++census.programs;
    census.ordered += model.races.possible.empty() && model.races.ordered_conflicts != 0 ? 1 : 0;
    census.single += model.races.certain.size() == 1 ? 1 : 0;
    return model.races.possible;
  };
  const std::set<LinePair> races = compare(whole);
  if (races.empty()) return;
  compare(pruned(whole, races, *std::next(races.begin(), dice.below(races.size())), dice));
  Program clean = pruned(whole, races, {}, dice);
  compare(clean);
  for (Step& step : clean.steps) {
    if (step.synchronises && dice.one_in(4)) step.text.clear();
  }
  compare(clean);
}

TEST(RaceShadow, AgreesWithThePlainModel) {
  Census census;
  for (uint64_t seed = 0; seed < seeds(80) && !HasFailure(); ++seed)
    compare_variants(Generator(seed).generate(), seed, census);
  EXPECT_GT(census.ordered, census.programs / 5);
  EXPECT_GT(census.single, census.programs / 6);
}

TEST(RaceShadow, AgreesWithThePlainModelWhereItTakesShortcuts) {
  for (const Style style : {Style::kTiles, Style::kTidy, Style::kStructs}) {
    Census census;
    for (uint64_t seed = 0; seed < seeds(40) && !HasFailure(); ++seed)
      compare_variants(Generator(seed, style).generate(), seed, census);
    EXPECT_GT(census.ordered, census.programs / 5);
    EXPECT_GT(census.single, census.programs / 8);
  }
}

/// Thread i of the grid stores to word `i * 2654435761 % kWords`. Then the last one does `access` at the word of
/// `thread`. The result is the lanes that the finding names, if there is one.
std::string race_after_scatter(const std::string& access, uint32_t thread) {
  constexpr uint32_t kWords = 1 << 21, kBlocks = 512, kInBlock = 256;
  CheckedRig rig({.strict = true});
  rig.load_body(fmt::format(R"(.loc 1 1 0
      mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, {0}, %t; mul.lo.u32 %r2, %r1, 2654435761; and.b32 %r2, %r2, {1};
      mad.wide.u32 %d1, %r2, 4, %a; st.global.u32 [%d1], %r1;
      .loc 1 2 0
      setp.eq.u32 %p1, %r1, {2}; add.u64 %d2, %a, {3}; @%p1 {4};)",
                            kInBlock, kWords - 1, kBlocks * kInBlock - 1, thread * 2654435761U % kWords * 4, access),
                ".file 1 \"k.cu\"");
  const uint64_t words = rig.upload(std::vector<uint32_t>(kWords));
  EXPECT_EQ(rig.run({words, 0}, {.grid = {kBlocks}, .block = {kInBlock}}), Outcome::kSuccess);
  std::string labels;
  for (const report::Finding& finding : rig.sink.findings) {
    for (const report::Site& site : finding.sites) labels += site.label + "\n";
  }
  return labels;
}

TEST(RaceShadow, KnowsWhichLaneOfAScatterTouchedAWord) {
  constexpr uint32_t kLast = 512 * 256 - 1;
  for (const char* access : {"ld.global.u32 %r3, [%d2]", "st.global.u8 [%d2+1], 0"}) {
    EXPECT_EQ(race_after_scatter(access, kLast), "");
    EXPECT_NE(race_after_scatter(access, kLast - 2).find("lane 29"), std::string::npos);
    EXPECT_NE(race_after_scatter(access, kLast - 256 - 20).find("lane 11"), std::string::npos);
  }
}

TEST(RaceShadow, AgreesWithThePlainModelAcrossCompaction) {
  Census census;
  for (uint64_t seed = 1'000'000; seed < 1'000'000 + seeds(20) && !HasFailure(); ++seed) {
    Program program = Generator(seed).generate();
    // A barrier of the whole block would empty the history.
    for (Step& step : program.steps) {
      if (step.text == "bar.sync 0;") step.text = "bar.warp.sync -1;";
    }
    const size_t at = program.steps.size() / 2 + seed % (program.steps.size() / 2);
    program.steps.insert(program.steps.begin() + static_cast<ptrdiff_t>(at), {filler(false, at)});
    compare_variants(program, seed, census);
  }
  EXPECT_GT(census.single, census.programs / 8);
}

/// Threads 0 and 1 of each block are %p0 and %p1, the other threads of its first warp %p2, and block b is %p(4 + b).
Program written_out(std::vector<Step> steps, uint32_t blocks = 1) {
  return {.shape = {.grid = {blocks}},
          .prologue =
              "mov.u32 %r41, %ctaid.x; mov.u64 %d31, arena; cvta.shared.u64 %d31, %d31;\n"
              "setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %t, 1; setp.gt.u32 %p2, %t, 1;\n"
              "setp.eq.and.u32 %p4, %r41, 0, %p0; setp.eq.and.u32 %p5, %r41, 1, %p0; "
              "setp.eq.and.u32 %p6, %r41, 2, %p0;\n",
          .steps = std::move(steps)};
}

/// Block 0 writes, the last block reads, and each waits for the one before it and then passes the flag on.
Program random_relay(uint64_t seed) {
  Dice dice(seed);
  const uint32_t blocks = 3 + dice.below(3);
  Program program = written_out({}, blocks);
  for (uint32_t block = 0; block < blocks; ++block) {
    std::string text = fmt::format("setp.eq.and.u32 %p7, %r41, {0}, %p0; @!%p7 bra END{0};\n", block);
    const auto maybe_fence = [&](const char* half) {
      if (dice.one_in(2)) text += fmt::format("fence.{}.gpu;\n", dice.pick({"sc", half}));
    };
    text += fmt::format("WAIT{0}: ld.{1}.gpu.u32 %r1, [%a]; setp.ne.u32 %p8, %r1, {0}; @%p8 bra WAIT{0};\n", block,
                        dice.pick({"relaxed", "acquire"}));
    maybe_fence("acquire");
    text += block == 0 ? "st.u32 [%a+4], 7;\n" : block == blocks - 1 ? "ld.u32 %r2, [%a+4];\n" : "";
    maybe_fence("release");
    const char* order = dice.pick({"relaxed", "release"});
    text += dice.one_in(2) ? fmt::format("st.{}.gpu.u32 [%a], {};", order, block + 1)
                           : fmt::format("red.{}.gpu.add.u32 [%a], 1;", order);
    program.steps.push_back({fmt::format("{}\nEND{}:", text, block)});
  }
  return program;
}

TEST(RaceShadow, AMessageArrivesExactlyWhenTheManualSaysSo) {
  uint64_t ordered = 0, lost_at_a_store = 0;
  for (uint64_t seed = 0; seed < seeds(300) && !HasFailure(); ++seed) {
    const Program program = random_relay(seed);
    const Verdict manual = ask_model(program, Sequences::kEndAtStores);
    EXPECT_TRUE(agrees(program, manual, true)) << "seed " << seed;
    ordered += manual.races.certain.empty() ? 1 : 0;
    lost_at_a_store += manual.races.certain != ask_model(program, Sequences::kNeverEnd).races.certain ? 1 : 0;
  }
  EXPECT_GT(ordered, 30U);
  EXPECT_GT(lost_at_a_store, 30U);
}

void expect_only(const Program& program, LinePair race) {
  const Verdict model = ask_model(program);
  EXPECT_EQ(model.races.certain, std::set{race}) << program.body();
  EXPECT_TRUE(agrees(program, model, true));
}

TEST(RaceShadow, CompactionKeepsAPlainStoreBehindAnAtomicOfTheSameThread) {
  for (const std::string memory : {"%d31", "%a"}) {
    expect_only(written_out({{"@%p0 st.u32 [" + memory + "], 0;"},
                             {"@%p0 red.add.u32 [" + memory + "], 1;"},
                             {filler(memory == "%a", 0)},
                             {"@%p1 red.add.u32 [" + memory + "], 1;"}}),
                {1, 4});
  }
}

TEST(RaceShadow, MoreReadsThanCanBePostponedAreAllRemembered) {
  expect_only(written_out({{"@%p0 ld.u32 %r1, [%d31];"},
                           {fmt::format(".loc 1 {} 0\nmov.u32 %r9, 0; AGAIN: ld.u32 %r1, [%d31+4]; add.u32 %r9, %r9, 1;"
                                        "setp.lt.u32 %p3, %r9, 5000; @%p3 bra AGAIN;",
                                        kUnmodelledLine)},
                           {"@%p1 st.u32 [%d31], 1;"}}),
              {1, 3});
}

TEST(RaceShadow, ReadsOfAGlobalPageAreRememberedHoweverManyAreListed) {
  for (const int reads : {1, 254, 255, 600}) {
    const std::string others = fmt::format(
        ".loc 1 {} 0\nmov.u32 %r9, 0; AGAIN: mad.wide.u32 %d9, %r9, 4, %a; @%p4 ld.u32 %r1, [%d9+4];"
        "add.u32 %r9, %r9, 1; setp.lt.u32 %p3, %r9, {}; @%p3 bra AGAIN;",
        kUnmodelledLine, reads);
    expect_only(written_out({{"@%p4 ld.u32 %r1, [%a];"}, {others}, {"@%p5 st.u32 [%a], 1;"}}, 2), {1, 3});
  }
}

TEST(RaceShadow, SealedReadsStillConflictWithAWriteFromTheLastBlock) {
  expect_only(written_out({{"ld.u32 %r1, [%a];"}, {"bar.sync 0;"}, {"@%p6 st.u32 [%a], 1;"}}, 3), {1, 3});
}

}  // namespace
}  // namespace wg::check

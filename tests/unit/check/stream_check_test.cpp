// The stream check drops, defers and merges what it has seen. A model that keeps everything must agree with it.
#include "check/stream/stream_check.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <set>

namespace wg::check {
namespace {

constexpr uint64_t kPage = Footprint::kPageBytes;

class CountingSink final : public report::Sink {
 public:
  void finding(report::Finding finding) override { findings.push_back(std::move(finding)); }
  void gap(report::Gap /*gap*/) override {}
  void note(std::string /*text*/) override {}
  void add_stats(const report::Stats& /*delta*/) override {}
  void progress(const std::string& /*kernel*/, uint64_t /*done*/, uint64_t /*blocks*/) override {}

  std::vector<report::Finding> findings;
};

struct Action {
  std::shared_ptr<Command> command = std::make_shared<Command>();
  MemorySpan span;
  std::set<memory::Address> bytes;
};

bool conflict(const Action& one, const Action& other) {
  if (one.span.use == Use::kRead && other.span.use == Use::kRead) return false;
  if (one.command->clock.covers(other.command->stamp) || other.command->clock.covers(one.command->stamp)) return false;
  return std::ranges::any_of(one.bytes, [&](memory::Address byte) { return other.bytes.contains(byte); });
}

/// Three streams that wait for each other and are waited for at random, with accesses around a page boundary.
std::vector<Action> random_program(std::mt19937& random, const memory::Allocation& allocation) {
  Chains chains;
  std::array<StreamClock, 3> streams;
  StreamClock host;
  std::vector<Action> actions(30);
  for (uint64_t sequence = 0; Action& action : actions) {
    StreamClock& stream = streams.at(random() % streams.size());
    if (random() % 2 == 0) (random() % 4 == 0 ? host : stream).join(streams.at(random() % streams.size()));
    stream.join(host);
    Command& command = *action.command;
    command.kind = random() % 2 == 0 ? Command::Kind::kKernel : Command::Kind::kCopy;
    command.stream = std::make_shared<StreamLabel>();
    command.sequence = ++sequence;
    command.stamp = chains.append(stream);
    command.clock = stream;
    action.span = {allocation.id,     allocation.base + kPage - 150 + random() % 200,
                   1 + random() % 5,  1 + random() % 3,
                   5 + random() % 40, random() % 2 == 0 ? Use::kRead : Use::kWrite};
    if (random() % 40 == 0) action.span = {allocation.id, allocation.base + kPage, kPage, 1, 0, action.span.use};
    for (uint64_t index = 0; index < action.span.rows * action.span.width; ++index) {
      action.bytes.insert(action.span.first + index / action.span.width * action.span.pitch +
                          index % action.span.width);
    }
  }
  return actions;
}

void tell(StreamCheck& check, const Action& action) {
  if (action.command->kind == Command::Kind::kCopy) {
    check.ran(action.command, {action.span});
    return;
  }
  const auto bits = std::make_shared<std::deque<Footprint::PageBits>>();
  Footprint footprint{.bits_owner = bits};
  for (const memory::Address byte : action.bytes) {
    if (footprint.touches.empty() || footprint.touches.back().page != byte - byte % kPage) {
      footprint.touches.push_back({.allocation_id = action.span.allocation_id,
                                   .page = byte - byte % kPage,
                                   .use = action.span.use,
                                   .bits = &bits->emplace_back()});
    }
    bits->back().at(byte % kPage / 64) |= uint64_t{1} << byte % 64;
  }
  check.kernel_ran(action.command, std::move(footprint), false, {});
}

TEST(StreamCheck, FindsARaceExactlyWhenThePlainModelDoesInAnyOrderOfRunning) {
  memory::AddressSpace memory;
  const memory::Allocation& allocation = memory.allocate(memory::Kind::kDevice, 2 * kPage, 0, {});
  int racy = 0;
  int silent = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::vector<Action> pending = random_program(random, allocation);
    std::vector<Action> done;
    CountingSink sink;
    StreamCheck check(memory, sink);
    while (!pending.empty()) {
      const auto next = pending.begin() + static_cast<ptrdiff_t>(random() % pending.size());
      if (std::any_of(pending.begin(), next,
                      [&](const Action& other) { return next->command->clock.covers(other.command->stamp); })) {
        continue;
      }
      sink.findings.clear();
      tell(check, *next);
      check.report();
      const bool expected = std::ranges::any_of(done, [&](const Action& other) { return conflict(*next, other); });
      ASSERT_EQ(!sink.findings.empty(), expected) << "seed " << seed;
      ++(expected ? racy : silent);
      done.push_back(*next);
      pending.erase(next);

      StreamClock settled = done.back().command->clock;
      for (const Action& action : pending) settled.meet(action.command->clock);
      check.settle(settled);
    }
  }
  EXPECT_GT(racy, 100);
  EXPECT_GT(silent, 100);
}

TEST(StreamCheck, NamesTheLineThatTouchedTheByteAmongInterleavedOnes) {
  Footprint::PageBits even{};
  Footprint::PageBits odd{};
  even.fill(0x0f0f0f0f0f0f0f0f);
  odd.fill(0xf0f0f0f0f0f0f0f0);
  Footprint footprint{.touches = {{.site = 9, .bits = &odd}, {.site = 4, .bits = &even}}};
  const std::vector<Mark> marks = marks_of(std::make_shared<Accessor>(), footprint);
  ASSERT_EQ(marks.size(), 1);
  EXPECT_EQ(marks[0].site_at(1000), 4);
  EXPECT_EQ(marks[0].site_at(1004), 9);
}

}  // namespace
}  // namespace wg::check

// Who hears of which event.
#include <gtest/gtest.h>

#include "engine/rig.h"

namespace wg::engine {
namespace {

/// Writes a letter for each event into a log that all observers share.
class Logger final : public LaunchObserver, Observer {
 public:
  Logger(std::string& log, char name, EventMask events, uint64_t unwanted_block = UINT64_MAX)
      : Observer(events), log_(log), name_(name), unwanted_block_(unwanted_block) {}

 private:
  Observer* add_worker() override { return this; }
  bool on_block_start(Block& block) override { return block.index != unwanted_block_; }
  void on_access(Context& /*context*/, const Access& access) override {
    add(access.op.space == ptx::Space::kGlobal ? 'g' : 's');
  }
  void on_fence(Context& /*context*/, Fence /*fence*/) override { add('f'); }
  bool on_fault(const Fault& /*fault*/) override {
    add('!');
    return true;
  }
  void add(char event) { log_ += {name_, event, ' '}; }

  std::string& log_;
  char name_;
  uint64_t unwanted_block_;
};

TEST(Observers, EachHearsOfTheEventsAndBlocksThatItWantsInTheOrderOfTheList) {
  Rig rig;
  rig.load_body("st.global.u32 [%a], 1; fence.sc.gpu; st.shared.u32 [word], 1;", ".shared .u32 word;");
  std::string log;
  rig.observe = [&](const LaunchSpec&) -> LaunchObservers {
    return {std::make_shared<Logger>(log, 'A', EventMask{access_to(ptx::Space::kGlobal), Event::kFence}),
            std::make_shared<Logger>(log, 'B', EventMask{}.with_accesses(), 1)};
  };
  EXPECT_EQ(rig.run({rig.upload(std::vector{0}), 0}, {.grid = {2}}), Outcome::kSuccess);
  EXPECT_EQ(log, "Ag Bg Af Bs Ag Af ");
}

TEST(Observers, TheFirstToReportAFaultKeepsIt) {
  Rig rig;
  rig.load_body("st.global.u32 [%a], 1;");
  std::string log;
  rig.observe = [&](const LaunchSpec&) -> LaunchObservers {
    return {std::make_shared<Logger>(log, 'A', EventMask{}), std::make_shared<Logger>(log, 'B', EventMask{})};
  };
  EXPECT_EQ(rig.run({0, 0}), Outcome::kSuccess);
  EXPECT_EQ(log, "A! ");
}

}  // namespace
}  // namespace wg::engine

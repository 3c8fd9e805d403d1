// One launch under the debugger.
//
// On one worker a launch does the same each time. So to go back, its writes to global memory are undone and it is run
// again up to the moment wanted, which also rebuilds every register and all that the checks know. Finding that moment
// takes one more run. That costs time in proportion to how far the launch has come, and hardly any memory.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/init/undo_log.h"
#include "debugger/time/course.h"
#include "debugger/time/debuggee.h"
#include "device/model/debugger_hooks.h"
#include "engine/simt/observer.h"

namespace wg::debugger {

class Recording final : public device::DebuggedLaunch, private engine::LaunchObserver, private engine::Observer {
 public:
  Recording(Debuggee& debuggee, engine::Engine& engine, engine::LaunchSpec spec,
            device::DebuggerHooks::Observe observe);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() override;

  engine::Launch::State run() override;
  void declare_deadlock() override;
  engine::Launch& latest() override { return *launch_; }

  // For a stop.

  const Author& author() const { return *author_; }
  const Surroundings& surroundings() const { return around_; }
  /// How many of the thread's frames, from the outermost, lead to the selected one. 0 if that is the host's.
  size_t depth_of(const LiveThread& thread, uint32_t frame, const Halt& halt) const;
  /// Sets the course on which the launch goes on. Throws InputError if it cannot.
  void plan(const Request& request, const Halt& halt);
  /// Evaluates an assignment. It becomes part of the launch's history, in place of what was to come.
  Value edit(const Expression& assignment, const std::optional<report::Thread>& thread, size_t depth);
  /// The first is set if the last write is the running operation's.
  std::pair<bool, WriteLog::Answer> writers_of(const Extent& extent) const;

 private:
  struct Restart {};

  struct Edit {
    Moment moment;
    Expression assignment;
    std::optional<report::Thread> thread;
    size_t depth = 0;
  };

  /// The latest finding that was stopped for.
  struct Story {
    report::Finding finding;
    Moment moment;
    std::optional<Extent> bytes;
    size_t site = 0, present_site = 0;  // the one that is shown, and the one that was at that moment
  };

  // In recording.cpp: running, and running again.
  void begin();
  engine::Launch::State drive(bool until_deadlock);
  void on_start(engine::Grid& grid) override;
  Observer* add_worker() override { return this; }
  void on_frame(engine::Warp& /*warp*/, engine::Frame& frame, LaneMask lanes) override {
    threads_->enter(frame, lanes);
  }
  void on_step(engine::Context& context, const engine::Instr* instr, LaneMask active) override;
  void on_access(engine::Context& context, const engine::Access& access) override;
  void on_end(engine::Outcome outcome) override;
  void on_finding(const report::Finding& finding, uint64_t block, uint32_t thread);
  void record(const engine::Context& context, const engine::Access& access);
  void compare_with_history();
  Value apply(const Edit& edit);
  Moment now() const { return {threads_->tick() + (ended_ ? 1 : 0), findings_met_}; }

  // In steering.cpp: where to stop.
  void steer(const engine::Context& context, const engine::Instr* instr);
  void search_access(const engine::Context& context, const engine::Access& access);
  std::optional<Halt> judge_sightings(bool are_over);
  std::optional<Halt> follow_stride(const engine::Context& context);
  bool stride_lives(const engine::Context& context);
  bool arrive();
  void stop(Halt halt);
  void plan_other_side();
  Stride plan_stride(const Request& request, const Halt& halt) const;
  void require_reversible();
  void search_backwards(Course course);

  Debuggee& debuggee_;
  engine::Engine& device_engine_;
  engine::Engine engine_;  // with one worker
  engine::LaunchSpec spec_;
  const device::DebuggerHooks::Observe observe_;
  const std::shared_ptr<const Author> author_;
  const memory::AddressSpace::Hold hold_;
  const uint64_t first_cycle_;
  Surroundings around_;

  // The history.
  check::UndoLog undo_;
  WriteLog shared_writes_;
  uint64_t writes_logged_ = 0;
  std::vector<uint64_t> digests_;  // of the path so far, at regular ticks
  std::vector<bool> stops_for_;    // each finding
  std::vector<Edit> edits_;
  std::optional<Story> story_;
  std::string why_irreversible_;
  uint64_t last_turn_ = 0;

  // This run of it.
  std::optional<Threads> threads_;
  std::optional<engine::Launch> launch_;
  uint64_t findings_met_ = 0, writes_met_ = 0, digest_ = 0;
  size_t edits_met_ = 0;
  Moment operation_start_;
  std::optional<std::pair<uint64_t, uint32_t>> first_warp_;
  std::optional<Touch> touch_;  // the running operation's latest
  std::vector<Sighting> sightings_;
  bool ended_ = false, interrupted_ = false, diverged_ = false;

  Course course_;
  uint64_t course_stop_ = 0;  // the stop at which it was set; a later one, in another launch, ends it
};

}  // namespace wg::debugger

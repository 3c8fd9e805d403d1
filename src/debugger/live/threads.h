// The threads of a launch that is being traced: where each stands, and which registers it has written.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "debugger/code/function_map.h"
#include "engine/simt/grid.h"
#include "report/finding.h"

namespace wg::debugger {

using engine::LaneMask;

template <class T>
using ByLane = std::array<T, engine::kWarpSize>;

struct FrameRecord {
  FunctionMap* map = nullptr;
  ByLane<uint64_t> entered{};             // the tick of the call
  ByLane<uint32_t> previous{};            // the lane's latest operation in this call, or FunctionMap::kNone
  std::vector<ByLane<uint64_t>> written;  // the tick of each kept register's latest write
};

/// One frame of a thread's stack as the source has it, so there may be several for a real frame.
struct Level {
  engine::Frame* frame = nullptr;
  const FrameRecord* record = nullptr;
  uint32_t operation = 0;
  const Position* position = nullptr;
};

struct LiveThread {
  engine::Warp* warp = nullptr;
  unsigned lane = 0;
  engine::Frame* frame = nullptr;
  const engine::Instr* next = nullptr;
  engine::Wait wait = engine::Wait::kReady;
  uint32_t key = 0;     // see Strand
  bool midway = false;  // `next` has begun, so its results are neither old nor new
};

class Threads {
 public:
  explicit Threads(engine::Grid& grid) : grid(grid) {}

  void enter(engine::Frame& frame, LaneMask lanes);
  /// Ends the running operation, and starts the next tick with this one.
  void advance(engine::Context& context, const engine::Instr* instr, LaneMask active);
  /// Ends the running operation, when no other follows.
  void finish();
  void note_begun() { running_.begun = true; }

  /// Counts operations, from 1.
  uint64_t tick() const { return tick_; }
  FrameRecord& running_record() const { return *running_.record; }
  /// The lanes of the running operation.
  LiveThread running(unsigned lane) const;
  std::optional<report::Thread> first_running() const;

  std::vector<engine::Block*> blocks() const;
  /// None if it has exited.
  std::optional<LiveThread> live(engine::Warp& warp, unsigned lane) const;
  /// Throws InputError, saying why the thread is not there.
  LiveThread find(const report::Thread& thread) const;
  bool is_live(const report::Thread& thread) const;
  report::Thread name(uint64_t block, uint32_t thread) const;
  report::Thread name(const LiveThread& thread) const;
  /// Outermost first.
  std::vector<Level> levels(const LiveThread& thread) const;

  engine::Grid& grid;

 private:
  engine::Block* resident(Dim3 position) const;

  struct Running {
    engine::Warp* warp = nullptr;
    engine::Frame* frame = nullptr;
    FrameRecord* record = nullptr;
    const engine::Instr* instr = nullptr;
    LaneMask lanes = 0, active = 0;
    bool begun = false;
  };

  std::unordered_map<const engine::Frame*, FrameRecord> records_;
  Running running_;
  uint64_t tick_ = 0;
};

/// How many of the levels lead to the innermost that is the user's own; all if none is.
size_t own_depth(const std::vector<Level>& levels);
/// "a.cu:12", for the innermost frame that is the user's own.
std::string own_place(engine::Site site);

/// "block (0,0,0) thread (5,0,0)".
std::string text_of(const report::Thread& thread);
/// "a.cu:12".
std::string short_place(std::string_view file, int line);

}  // namespace wg::debugger

// Where a step of one thread ends. It is shown each operation that the thread reaches.
#pragma once

#include <optional>
#include <vector>

#include "debugger/live/threads.h"
#include "debugger/wire/protocol.h"

namespace wg::debugger {

class Stepper {
 public:
  /// `start` is the thread's stack down to the selected frame. `verb` is kStep, kNext, kFinish or kStepInstruction.
  Stepper(Verb verb, const std::vector<Level>& start);

  // Both return how many of the frames to show. A line that begins with a call is shown in the caller.

  /// Forwards: whether the step ends here.
  std::optional<size_t> ends_at(const std::vector<Level>& now) const;
  /// Backwards: whether the step could end here. It is shown all from the launch's start, and the last such place wins.
  std::optional<size_t> could_end_at(const std::vector<Level>& now);

 private:
  /// A call, and the place in it, by names that hold when the launch is run again.
  struct Spot {
    const engine::Instr* call = nullptr;
    const Instance* instance = nullptr;
    std::string_view file;
    uint32_t line = 0;

    explicit Spot(const Level& level);
    bool operator==(const Spot&) const = default;
  };

  size_t calls_in_common(const std::vector<Level>& now) const;
  size_t visible_depth(const std::vector<Level>& now) const;

  Verb verb_;
  std::vector<Spot> start_;
  bool skips_libraries_;
  std::pair<const engine::Function*, uint32_t> statement_;  // where it began, or backwards, where it last was
  std::optional<std::pair<size_t, Spot>> previous_;
};

}  // namespace wg::debugger

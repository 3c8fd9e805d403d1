// The user's breakpoints and watchpoints, and whether an operation or access meets one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "debugger/live/view.h"
#include "debugger/values/expression.h"
#include "debugger/wire/protocol.h"

namespace wg::debugger {

/// Where a thread is to be shown, and why.
struct Halt {
  Stop stop;
  size_t depth = 0;  // of the frames to show, from the outermost; 0: all
};

/// What `watch` was given: bytes, whose meaning is fixed from then on.
struct Watched {
  const Type* type = nullptr;
  Extent extent;
  uint64_t launch = 0;  // to which shared memory belongs
};

/// An access to watched bytes. It is judged once it is over.
struct Sighting {
  uint32_t number = 0;
  Region region;
  Bytes before;
  bool writes = false;
  engine::Where where;  // of the warp's first lane
  LaneMask lanes = 0;
};

class Breakpoints {
 public:
  explicit Breakpoints(std::function<void(Bound)> on_bound) : on_bound_(std::move(on_bound)) {}

  /// The enabled ones.
  void replace(std::vector<Breakpoint> all);
  void watch(uint32_t number, Watched watched) { watched_[number] = watched; }
  bool has_watchpoints() const { return has_watchpoints_; }

  /// Whether one of `lanes` enters a breakpoint's code with the operation that is about to run. A breakpoint on a whole
  /// kernel that has no condition holds only for the launch's `first_warp`.
  std::optional<Halt> check(const Surroundings& around, uint32_t operation, LaneMask lanes, bool first_warp);

  void look_at(const engine::Context& context, const engine::Access& access, std::vector<Sighting>& sightings) const;
  std::optional<Halt> judge(const Surroundings& around, const Sighting& sighting, bool is_over) const;

 private:
  struct Entry {
    Breakpoint given;
    std::optional<Expression> condition;
    int line = 0;  // the nearest that has code in the running kernel
    std::vector<std::string> lambdas;
  };

  void bind(const engine::Program& program);
  void mark(FunctionMap& map);
  static bool covers(const Entry& entry, const Position& position);
  /// One on a variable that is not set yet is false. If it cannot be evaluated, it holds, and adds a line to `stop`.
  static bool condition_holds(const Entry& entry, Scope& scope, Stop& stop);

  std::function<void(Bound)> on_bound_;
  std::vector<Entry> entries_;
  std::map<uint32_t, Watched> watched_;
  std::set<std::pair<uint32_t, int>> told_;
  const engine::DebugMap* bound_to_ = nullptr;  // the kernel's
  uint64_t edition_ = 0;                        // of the marks
  bool has_watchpoints_ = false;
};

}  // namespace wg::debugger

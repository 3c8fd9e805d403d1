// The program as expressions see it: from one frame of one thread, or with no thread, only global memory.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "debugger/live/memory.h"
#include "debugger/live/variables.h"

namespace wg::debugger {

/// What all views share.
struct Surroundings {
  memory::AddressSpace& space;
  const Threads* threads = nullptr;           // null outside a launch
  const std::vector<Value>* shown = nullptr;  // $1, $2 and so on
  /// Called before memory is changed. Empty where nothing may be.
  std::function<void(const Region*)> before_change;
};

class View final : public Scope {
 public:
  explicit View(const Surroundings& around);
  /// `depth` counts frames from the outermost, from 1; 0 is the innermost.
  View(const Surroundings& around, const LiveThread& thread, size_t depth = 0);
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  Value variable(std::string_view name) override;
  const Type* type(std::string_view name) override;
  Bytes read(uint64_t address, uint64_t size) override { return memory.locate(address, size).read(); }
  void write(const Value& place, const Bytes& bytes) override;
  std::string describe(uint64_t address) override { return memory.describe(address); }

  /// These throw InputError if there is no thread.
  const FrameVariables& variables() const;
  const Level& level() const { return (variables(), level_); }
  /// All that `variable` takes, registers and globals aside.
  std::vector<std::string> names() const;

  const std::optional<LiveThread> thread;
  const Memory memory;

 private:
  std::optional<Value> built_in(std::string_view name) const;

  const Surroundings& around_;
  Level level_;
  std::optional<FrameVariables> variables_;
  const memory::AddressSpace::Hold hold_;
};

}  // namespace wg::debugger

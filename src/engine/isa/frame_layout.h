// Where a function keeps its local variables and the arguments of its calls.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ptx/syntax.h"

namespace wg::engine {

/// A place in a thread's stack that is known from the running frame alone.
struct StackSlot {
  bool incoming = false;  // relative to the caller's argument area, not to the frame
  uint32_t offset = 0, size = 0;
};

/// The operands of a call statement.
struct CallOperands {
  const ptx::Operand* target = nullptr;
  std::vector<const ptx::Operand*> values;  // results, then arguments
  size_t result_count = 0;

  explicit CallOperands(const ptx::Statement& call);
};

/// A call's results and arguments lie in the caller's frame, in that order, each on a 16-byte boundary. The callee
/// works on them in place.
class FrameLayout {
 public:
  static constexpr uint32_t kArgumentAlignment = 16;

  /// Throws InputError if the frame cannot fit a stack.
  FrameLayout(const ptx::Function& function, const ptx::Body& body);

  uint32_t bytes() const { return bytes_; }
  uint32_t alignment() const { return alignment_; }
  /// For a .local variable, a parameter of a function, or a .param variable that some call passes.
  std::optional<StackSlot> slot(uint32_t variable) const { return slots_[variable]; }
  /// Where a call's area starts; none if it passes a variable that another call has placed elsewhere.
  std::optional<uint32_t> argument_area(const ptx::Statement& call) const;

  /// Whether the register is %SP or %SPL, which nvcc points at the one array that holds all of a frame's variables.
  bool is_depot_pointer(const ptx::Operand& operand) const;
  StackSlot depot() const { return depot_.value_or(StackSlot()); }
  /// The variable that starts `offset` bytes into the depot. It ends where the next one whose address is taken starts.
  std::optional<StackSlot> depot_object(int64_t offset) const;

  /// The room that a value of a call takes in its area.
  uint32_t room_for(const ptx::Operand& value) const;

 private:
  uint32_t reserve(uint64_t size, uint64_t alignment);
  void place_calls();
  void find_depot_objects();

  const ptx::Body& body_;
  uint32_t bytes_ = 0, alignment_ = 1;
  std::vector<std::optional<StackSlot>> slots_;
  std::vector<std::pair<const ptx::Statement*, uint32_t>> areas_;
  std::optional<StackSlot> depot_;
  std::vector<int64_t> depot_starts_;
};

}  // namespace wg::engine

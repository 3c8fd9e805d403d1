// What a conditional node decides by.
//
// The value is a word of device memory, and the program's handle is its address. cudaGraphSetConditional is a plain
// store to it, and the node reads it as a copy would. So the checks find a kernel that sets it with no path to the
// node, threads that set different values, and a value that is undefined, without knowing anything of conditional
// nodes.
#pragma once

#include <cstdint>
#include <optional>

#include "device/model/call.h"
#include "device/model/context.h"
#include "memory/allocation.h"

namespace wg::device {

class Condition {
 public:
  /// Without an `initial` value, it is undefined at the start of each launch.
  Condition(Call& call, Context& context, std::optional<uint32_t> initial);
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition();

  Address handle() const { return word_.base; }
  /// A launch of its graph begins.
  void reset();
  /// The command of a conditional node reads it.
  uint32_t read(const check::CommandPtr& command);

  const std::shared_ptr<Context> context;
  Handle node = nullptr;  // the one that uses it, unless that has been destroyed

 private:
  const std::optional<uint32_t> initial_;
  memory::Allocation& word_;
};

}  // namespace wg::device

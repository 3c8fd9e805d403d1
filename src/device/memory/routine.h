// Work that the host computes in place of kernels that ship no PTX: cuBLAS, cuFFT and a framework's own operators.
// It takes its place in a stream like a launch, and its operands are checked for bounds, lifetime, definedness and
// stream races. Give it to `submit`, as a RoutineWork.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "check/common/host_use.h"
#include "check/stream/command.h"
#include "device/memory/operand.h"

namespace wg::device {

/// A routine's run that other processes take part in, and that may wait for them.
class Exchange {
 public:
  /// After kFailed, which must have been reported, the context fails as after a deadlock.
  enum class Progress : uint8_t { kWaiting, kMoved, kDone, kFailed };

  virtual ~Exchange() = default;
  /// Goes as far as it can without waiting. It runs as Routine::compute does.
  virtual Progress advance() = 0;
};

struct Routine {
  const char* name = "";  // lasts for ever
  std::vector<Operand> operands;
  /// Runs in stream order, without the device lock, and once for each launch of a graph. It gets the bytes at each
  /// operand's `base`, or null for an operand with no elements. It is left out if an operand is out of bounds or freed.
  /// An exception becomes a gap. Empty if the caller has computed the results itself.
  std::function<void(std::span<uint8_t* const>)> compute;
  /// Why it may be on the wrong stream. Shown with any stream race of its.
  std::shared_ptr<const check::StreamAdvice> advice;
  /// For operands that depend on what device memory holds when the routine starts, such as an array of pointers. It
  /// gets the bytes of each operand, or null for one that cannot be accessed, and may change the operands or add more.
  std::function<void(std::span<uint8_t* const>, std::vector<Operand>&)> revise;
  /// The device that must have access to the operands. Without it, that of the stream in which it runs, which for a
  /// node of a graph is where the graph is launched.
  std::optional<int> device;
  /// In place of `compute`. It gets each operand's bytes, with no allocation where they are none or cannot be accessed.
  /// It runs even then, since others wait for it, and itself says which bytes of a kCarry operand are defined.
  std::function<std::unique_ptr<Exchange>(std::span<const check::Range>)> exchange;
};

}  // namespace wg::device

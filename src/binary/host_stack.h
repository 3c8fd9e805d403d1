#pragma once

#include <cstdint>

#include "frameworks/framework.h"
#include "report/finding.h"

namespace wg::binary {

/// An interned call stack of the program: four bytes, cheap to take and to keep. Frames inside warpgrind are left out.
class HostStack {
 public:
  HostStack() = default;

  /// The calling thread's stack.
  static HostStack capture();
  /// The same at less cost, for a call that comes very often. `what` tells it from others that a framework makes on
  /// behalf of the same line of Python.
  static HostStack capture_repeat(uint64_t what);
  /// From a signal handler: the stack that starts at the interrupted instruction. `context` is the ucontext_t.
  static HostStack capture_interrupted(const void* context);
  /// A stack that was taken earlier, perhaps by another process. `frames` gives it back as it is.
  static HostStack recorded(const report::Stack& frames);

  /// Frames with `object` and `offset` filled in. Right even if the library has been closed since. In a Python program,
  /// the interpreter's own frames give way to Python's, which come with their source positions.
  report::Stack frames() const;
  /// Whose code made the call. Never that of a framework which only forwards calls.
  const frameworks::Framework& framework() const;

  uint32_t id() const { return id_; }
  explicit operator bool() const { return id_ != 0; }

 private:
  explicit HostStack(uint32_t id) : id_(id) {}

  uint32_t id_ = 0;
};

}  // namespace wg::binary

// Keeps other host threads out of the way while CUDA starts in a process, and while the process ends.
#pragma once

namespace wg::device {

/// Held while the model starts, and across fork: a child that was forked in between would wait for ever for
/// half-made objects. Fork handlers cannot do this, since starting registers some. A thread may nest it.
class StartLock {
 public:
  StartLock();
  StartLock(const StartLock&) = delete;
  StartLock& operator=(const StartLock&) = delete;
  ~StartLock();
};

/// False before the first call, and in a child that was forked after it: such a child cannot use CUDA.
bool is_running();
bool is_forked_child();
void mark_running();
void mark_forked_child();

/// The calling thread is taking the last steps of exit, which must see the last of the work.
void begin_exit();
/// After that, any other thread sleeps here until the process has gone.
void stay_out_of_exit();

}  // namespace wg::device

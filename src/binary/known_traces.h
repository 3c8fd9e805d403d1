// Recognises a stack that has been unwound before.
//
// Unwinding through .eh_frame costs about a microsecond a frame, too much for every launch. So each stack is unwound
// once, and remembered with the places where its return addresses lie. A later call at the same stack pointer that
// finds the same return addresses in the same places has the same stack: each return address fixes the size of the
// next frame, and with it the next place. (A frame of varying size could fool this only by leaving every old word
// intact.) The stacks at one stack pointer form a tree, so each place is read once however many of them there are.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace wg::binary {

struct RawFrame {
  uintptr_t pc = 0;
  const uintptr_t* slot = nullptr;  // where a call would have left `pc`
  bool interrupted = false;         // `pc` is an instruction that a signal stopped, and no return address
};

class KnownTraces {
 public:
  /// The id of the stack that is on the calling thread now, or 0. With `inner_only`, its outer frames may differ.
  uint32_t recall(uintptr_t depth, bool inner_only) const;
  /// The frames are those of the calling thread, and the first `inner` of them are its inner ones.
  void remember(uintptr_t depth, std::span<const RawFrame> frames, size_t inner, uint32_t id);
  void clear() { *this = {}; }

 private:
  struct Word {
    const uintptr_t* slot;
    uintptr_t pc;
  };
  struct Trace;
  struct Fork {
    size_t place;  // among the words of the trace that it leaves
    uintptr_t pc;
    std::unique_ptr<Trace> trace;
  };
  struct Trace {
    size_t skipped = 0;  // the frames that it shares with the trace that it leaves
    std::vector<Word> words;
    size_t inner = 0;
    uint32_t id = 0;
    std::vector<Fork> forks;
  };

  /// Follows the calling thread's stack as far as it is known. `place` is then the first word that differs, if any
  /// does.
  static Trace& follow(Trace& root, bool inner_only, size_t& place);

  std::unordered_map<uintptr_t, std::unique_ptr<Trace>> roots_;
  size_t count_ = 0;
};

}  // namespace wg::binary

#include "binary/known_traces.h"

#include <algorithm>

namespace wg::binary {
namespace {

constexpr size_t kMostTraces = 1 << 15;
constexpr size_t kWhole = SIZE_MAX;

/// A place is read only once those below it have matched, so it is never outside the live stack.
__attribute__((no_sanitize("address", "thread"))) uintptr_t word_at(const uintptr_t* slot) { return *slot; }

}  // namespace

KnownTraces::Trace& KnownTraces::follow(Trace& root, bool inner_only, size_t& place) {
  for (Trace* trace = &root;;) {
    const size_t end = inner_only ? std::max(trace->inner, trace->skipped) - trace->skipped : trace->words.size();
    place = 0;
    while (place < end && word_at(trace->words[place].slot) == trace->words[place].pc) ++place;
    if (place == end) {
      place = kWhole;
      return *trace;
    }
    const uintptr_t pc = word_at(trace->words[place].slot);
    const auto fork =
        std::ranges::find_if(trace->forks, [&](const Fork& each) { return each.pc == pc && each.place == place; });
    if (fork == trace->forks.end()) return *trace;
    trace = fork->trace.get();
  }
}

uint32_t KnownTraces::recall(uintptr_t depth, bool inner_only) const {
  const auto root = roots_.find(depth);
  if (root == roots_.end()) return 0;
  size_t place = 0;
  const Trace& trace = follow(*root->second, inner_only, place);
  return place == kWhole ? trace.id : 0;
}

void KnownTraces::remember(uintptr_t depth, std::span<const RawFrame> frames, size_t inner, uint32_t id) {
  const auto is_in_place = [](const RawFrame& frame) { return !frame.interrupted && word_at(frame.slot) == frame.pc; };
  if (frames.empty() || !std::ranges::all_of(frames, is_in_place)) return;
  if (++count_ == kMostTraces) clear();
  const auto trace_from = [&](size_t skipped) {
    auto trace = std::make_unique<Trace>(Trace{.skipped = skipped, .inner = inner, .id = id});
    for (const RawFrame& frame : frames.subspan(skipped)) trace->words.push_back({frame.slot, frame.pc});
    return trace;
  };
  std::unique_ptr<Trace>& root = roots_[depth];
  if (!root) {
    root = trace_from(0);
    return;
  }
  size_t place = 0;
  Trace& nearest = follow(*root, false, place);
  if (place == kWhole) return;
  // After a frame of varying size, the place may hold no return address at all. The newer stack is then the one to
  // keep.
  const size_t shared = nearest.skipped + place;
  if (shared < frames.size() && frames[shared].slot == nearest.words[place].slot) {
    nearest.forks.push_back({place, frames[shared].pc, trace_from(shared)});
  } else {
    root = trace_from(0);
  }
}

}  // namespace wg::binary

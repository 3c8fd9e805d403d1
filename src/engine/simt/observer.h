// The one way to watch a kernel. The checks, the debugger and the search for deadlocks are all observers, and the
// engine knows none of them by name.
//
// A launch has a list of LaunchObservers. Each gives every worker thread an Observer of its own, so that only what
// blocks share needs a lock. An Observer says once which events it wants, and for each block whether it wants that
// block. An event then costs one call for each observer that wants it, and nothing for the others.
//
// An observer only looks: it never changes the program's registers or memory. It keeps its state for a block or a
// frame in their `attached`.
#pragma once

#include <array>
#include <bit>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/simt/events.h"
#include "engine/simt/launch_spec.h"
#include "engine/simt/tensor_memory.h"
#include "support/function_ref.h"

namespace wg::engine {

struct Grid;

/// Each stands for one group of Observer's methods.
enum class Event : uint8_t {
  kBlockEnd,
  kFrame,
  kStep,
  kStepEnd,
  kRegisters,
  kNonFinite,
  kStrongWrite,
  kStrongRead,
  kFence,
  kGridDependency,
  kBarrier,
  kAsyncGroup,
  kMbarrier,
  kStaging,
  kTensorMemory,
  kProgress,
  /// No event: the observer goes on watching a block after an assertion has failed in it. For a check, what the rest of
  /// the block does without those threads is no finding.
  kAfterAssertion,
  /// No event: it needs a plain access to global memory only if that is Allocation::shadowed, or it traces the warp. An
  /// access is plain unless it is a bulk one or an atomic that rounds.
  kOnlyShadowed,
  kFirstAccess,  // one for each space: see `access_to`
};

constexpr size_t kEvents = static_cast<size_t>(Event::kFirstAccess) + kSpaces.size();

constexpr Event access_to(ptx::Space space) {
  return static_cast<Event>(static_cast<size_t>(Event::kFirstAccess) + row_of(space));
}

class EventMask {
 public:
  constexpr EventMask(std::initializer_list<Event> events) {
    for (const Event event : events) bits_ |= 1U << static_cast<unsigned>(event);
  }

  constexpr bool has(Event event) const { return ((bits_ >> static_cast<unsigned>(event)) & 1) != 0; }
  constexpr EventMask with(EventMask more) const {
    more.bits_ |= bits_;
    return more;
  }
  /// With the accesses to every space, or only to those in which accesses can race.
  constexpr EventMask with_accesses(bool only_contended = false) const {
    EventMask more = *this;
    for (const SpaceInfo& info : kSpaces) {
      if (info.contended || !only_contended) more.bits_ |= EventMask{access_to(info.space)}.bits_;
    }
    return more;
  }
  constexpr EventMask with_contended_accesses() const { return with_accesses(true); }

 private:
  uint32_t bits_ = 0;
};

/// Belongs to one worker, and sees the blocks that it runs. A block stays with its worker, and so does its cluster.
class Observer {
 public:
  explicit Observer(EventMask events) : events(events) {}
  virtual ~Observer() = default;

  const EventMask events;
  /// Its bit in Warp::traced_by.
  ObserverSet self() const { return self_; }

  /// Always called. Returns whether it wants this block's events.
  virtual bool on_block_start(Block& /*block*/) { return true; }
  /// kBlockEnd. The block's whole cluster has ended.
  virtual void on_block_end(Block& /*block*/) {}

  // kFrame.
  /// `lanes` start their kernel, or a call of the frame's function.
  virtual void on_frame(Warp& /*warp*/, Frame& /*frame*/, LaneMask /*lanes*/) {}
  /// The active lanes have grown their stacks from `from`.
  virtual void on_stack_growth(Context& /*context*/, uint32_t /*from*/) {}

  /// kStep, which is slow. `context.lanes` have reached `instr`, and `active` of them pass its guard. The observer may
  /// hold them here for as long as it likes. To abandon the launch it may throw anything but a std::exception.
  virtual void on_step(Context& /*context*/, const Instr* /*instr*/, LaneMask /*active*/) {}
  /// kStepEnd, which is slow too. The operation has run in `frame`.
  virtual void on_step_end(const Context& /*context*/, const Frame& /*frame*/, const Instr* /*instr*/,
                           LaneMask /*active*/) {}

  // kRegisters.
  /// Only while the observer is in the warp's `traced_by`: before each operation, for the lanes that will run it. A
  /// collective comes when its lanes have gathered. `context.active` may be empty under a guard.
  virtual void on_operation(Context& /*context*/, const Instr& /*instr*/, const Detail& /*detail*/, Site /*site*/) {}
  /// The operation that has just run left `lanes` of `row` with a value that PTX does not define. `source` says
  /// where it is from.
  virtual void on_unspecified(Context& /*context*/, Site /*site*/, Row /*row*/, LaneMask /*lanes*/,
                              const char* /*source*/) {}
  /// Lanes at different instructions meet in a collective, and their operands move through a frame of its own.
  virtual void on_row_copy(Frame& /*to*/, Row /*to_row*/, Frame& /*from*/, Row /*from_row*/, LaneMask /*lanes*/) {}

  /// kNonFinite. `cells` are about to be written to the result's row, and some may be NaNs or infinities.
  virtual void on_non_finite(Context& /*context*/, const Instr& /*instr*/, const void* /*cells*/) {}
  virtual void on_tensor_overflow(Context& /*context*/, const TensorOverflow& /*overflow*/) {}

  /// `access_to(space)`. Before the data moves.
  virtual void on_access(Context& /*context*/, const Access& /*access*/) {}
  /// kStrongWrite. A strong store or an atomic, after every `on_access` for it and before its data moves.
  virtual void on_strong_write(Context& /*context*/, const Access& /*access*/) {}
  /// kStrongRead. A strong load or an atomic, after its data has moved.
  virtual void on_strong_read(Context& /*context*/, const Access& /*access*/) {}
  /// kFence.
  virtual void on_fence(Context& /*context*/, Fence /*fence*/) {}
  /// kGridDependency. The active lanes wait for the launch before theirs, or else let the one after it start.
  virtual void on_grid_dependency(Context& /*context*/, bool /*waits*/) {}

  // kBarrier.
  virtual void on_warp_sync(Warp& /*warp*/, LaneMask /*lanes*/) {}
  /// For a barrier with a thread count. One without a count needs only its completion.
  virtual void on_barrier_arrive(Warp& /*warp*/, uint32_t /*barrier*/) {}
  virtual void on_barrier_complete(Block& /*block*/, uint32_t /*barrier*/) {}
  virtual void on_cluster_arrive(Warp& /*warp*/, bool /*release*/) {}
  virtual void on_cluster_complete(Cluster& /*cluster*/) {}
  virtual void on_cluster_wait(Warp& /*warp*/) {}

  // kAsyncGroup. The active lanes close a group of an agent's operations, or wait until at most `pending` are left.
  virtual void on_commit(Context& /*context*/, Agent /*agent*/) {}
  virtual void on_wait(Context& /*context*/, Agent /*agent*/, uint32_t /*pending*/) {}

  // kMbarrier.
  /// With an agent other than the thread, what arrives is the lanes' earlier operations of that agent.
  virtual void on_mbarrier_arrive(Context& /*context*/, Mbarrier /*mbarrier*/, LaneMask /*lanes*/, Agent /*agent*/,
                                  Order /*order*/) {}
  virtual void on_mbarrier_complete(Mbarrier /*mbarrier*/) {}
  virtual void on_mbarrier_pass(Context& /*context*/, Mbarrier /*mbarrier*/, LaneMask /*lanes*/, Order /*order*/) {}

  // kStaging.
  /// A bulk operation starts to fill the worker's staging buffer. What it does not read from memory is a constant.
  virtual void on_staging(uint32_t /*bytes*/) {}
  /// These staged bytes were read from past the end of an allocation, and so may hold anything.
  virtual void on_staged_excess(Context& /*context*/, const Instr* /*instr*/, uint32_t /*at*/, uint32_t /*bytes*/) {}
  /// Whether the observer follows some of the staged bytes, and so must be shown where each piece of them goes.
  virtual bool follows_staged_bytes() const { return false; }

  /// kTensorMemory. Before the data moves, and after the reads of shared memory that the operation makes.
  virtual void on_tensor_access(Context& /*context*/, const TensorAccess& /*access*/) {}

  // kProgress.
  /// The active lanes wait for something other than a plain value, such as the phase of an mbarrier.
  virtual void on_blocked(const Context& /*context*/, const Instr* /*instr*/, FunctionRef<std::string()> /*on_what*/) {}
  /// A thread has called malloc or free.
  virtual void on_heap_change() {}

 private:
  friend class ObserverList;

  ObserverSet self_ = 0;
};

/// One worker's observers.
class ObserverList {
 public:
  static constexpr unsigned kMost = 8 * sizeof(ObserverSet);

  /// For `for (Observer& observer : range)`.
  struct Range {
    const ObserverList* list;
    unsigned left;

    Observer& operator*() const { return *list->observers_[std::countr_zero(left)]; }
    void operator++() { left &= left - 1; }
    bool operator==(std::default_sentinel_t /*end*/) const { return left == 0; }
    Range begin() const { return *this; }
    static std::default_sentinel_t end() { return {}; }
  };

  /// Observers hear of an event in the order of their places. It replaces the one that was there.
  void put(unsigned place, Observer& observer) {
    observers_.at(place) = &observer;
    observer.self_ = static_cast<ObserverSet>(1U << place);
    for (size_t event = 0; event < kEvents; ++event) {
      listeners_[event] &= ~observer.self_;
      if (observer.events.has(static_cast<Event>(event))) listeners_[event] |= observer.self_;
    }
  }

  ObserverSet listeners(Event event) const { return listeners_[static_cast<size_t>(event)]; }
  Range among(ObserverSet some) const { return {this, some}; }

 private:
  std::array<ObserverSet, kEvents> listeners_{};
  std::array<Observer*, kMost> observers_{};
};

/// Those who watch the running block, and want the event.
[[gnu::always_inline]] inline ObserverList::Range observers_of(const Context& context, Event event) {
  return {context.observers, context.watchers == 0 ? 0U : context.watchers & context.observers->listeners(event)};
}

/// Those who want Observer::on_operation for the running warp.
inline ObserverList::Range tracers_of(const Context& context) {
  return {context.observers, static_cast<unsigned>(context.watchers & context.warp->traced_by)};
}

/// Belongs to one launch. What goes wrong in a kernel is told to it from any worker, whoever watches the block.
class LaunchObserver {
 public:
  virtual ~LaunchObserver() = default;

  virtual void on_start(Grid& /*grid*/) {}
  /// Called for each worker that takes part, while none runs. The result may be null, and must last as long as this.
  virtual Observer* add_worker() { return nullptr; }

  /// Returns whether it has reported the fault, in which case later observers do not hear of it. If nobody has, the
  /// launch fails wherever a GPU's would.
  virtual bool on_fault(const Fault& /*fault*/) { return false; }
  virtual void on_misuse(const Misuse& /*misuse*/) {}
  virtual void on_violation(const Violation& /*violation*/) {}
  virtual void on_bad_free(const BadFree& /*free*/) {}
  /// A failed assertion, or a trap if `condition` is empty.
  virtual void on_assertion(Where /*where*/, uint32_t /*count*/, std::string_view /*condition*/) {}
  virtual void on_deadlock(const Deadlock& /*deadlock*/) {}

  /// The end of a time slice, with no worker running.
  virtual void on_pause() {}
  virtual void on_end(Outcome /*outcome*/) {}
};

using LaunchObservers = std::vector<std::shared_ptr<LaunchObserver>>;

}  // namespace wg::engine

// What the program has said of a launch, beyond its arguments.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "check/common/footprint.h"
#include "memory/layout.h"

namespace wg::check {

struct Kin;
struct Permissions;

/// A framework's array that was passed to the call which makes the launch.
struct View {
  std::string description;  // "the tensor of shape (4, 200) and strides (256, 1)"
  memory::Address pointer;
  memory::Layout layout;
  bool is_whole_array = false;  // the rest of its allocation holds other arrays, which the call knows nothing of
};

struct Intent {
  std::vector<View> views;
  std::shared_ptr<const Permissions> permissions;  // those that its thread has bound: see memory/pools.h
  bool is_trial = false;                           // all that it writes will be undone: see other_orders.h
  bool expects_overflow = false;                   // a loss scaler is looking for the largest scale that works
};

inline const Intent kNoIntent;

/// What a launch needs from the device model. Each may be left empty.
struct LaunchHooks {
  /// Called when the launch ends, if the stream check is on and the launch is checked.
  std::function<void(Footprint)> take_footprint;
  /// Whether the free of this allocation is unordered with the launch. If so an access to it is a stream race, which
  /// the stream check reports from the footprint, and no use after free.
  std::function<bool(const memory::Allocation&)> free_is_concurrent;
  std::shared_ptr<const Intent> intent;
  /// If it calls the device runtime, or a kernel has launched it: see order/family.h.
  std::shared_ptr<Kin> kin;
};

}  // namespace wg::check

// The checks that watch kernels (memory, init, race, sync, numeric), as the device model sees them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "check/common/host_use.h"
#include "check/common/intent.h"
#include "check/common/write_log.h"
#include "engine/launch.h"
#include "memory/address_space.h"
#include "report/sink.h"
#include "support/run_options.h"

namespace wg::check {

class Pools;

/// Hears of each distinct finding of a launch at the moment when it first occurs, with the index of the block and of
/// the thread. The launch then sends its findings only if it ends.
using FindingHook = std::function<void(const report::Finding&, uint64_t block, uint32_t thread)>;

/// One for the process. Thread-safe. Each method does nothing where its check is off.
class KernelChecks {
 public:
  KernelChecks(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink);
  ~KernelChecks();

  /// Call it just before the launch first runs, and hand the result to engine::Launch.
  /// If the launch is `alone`, with no other work that could run beside it, it may first be tried in other orders.
  engine::LaunchObservers observe(const engine::LaunchSpec& spec, LaunchHooks hooks, FindingHook on_finding = {},
                                  bool alone = false);
  /// Whether --kernel and the launch range took in the launch that was observed last.
  bool selected_latest() const;

  // Device memory starts undefined. The device model says, as it carries them out, how copies and fills change that.

  /// The bytes were filled, or copied from host memory.
  void defined(Range to);
  void lost(Range bytes, Loss loss);
  /// A copy between two allocations of which neither is host-visible.
  void copied(Range to, Range from, const HostCall* call = nullptr);
  /// A copy to host memory of any kind, as `rows` runs that start `pitch` bytes apart, the first being `from`.
  void copied_out(Range from, const HostCall& call, uint64_t rows = 1, uint64_t pitch = 0);
  /// The launch is over, and what uses these bytes next cannot be seen. Computed garbage and conflicting bytes warn.
  void left_behind(Range bytes, const engine::LaunchSpec& spec);
  /// The same for NaNs, infinities and wrapped integers, each of which is reported only once.
  void numbers_left_behind(Range bytes);
  /// Reports elements that are wholly unwritten, or hold computed garbage.
  void computed_with(const Argument& argument, const HostCall& call);
  /// A routine has run. Call it after `computed_with`. What it wrote still needs `defined_by_routine`.
  void ran_routine(std::span<const Argument> arguments, const HostCall& call);
  /// As `defined`, but NaNs, infinities and wrapped integers keep the marks that `ran_routine` gave them.
  void defined_by_routine(Range to);
  /// The program's own pool has taken the bytes back.
  void undefined(Range bytes);

  bool is_defined(Range bytes);

  /// What the program has said of its own pools.
  Pools& pools();

  // An operator that only moves elements moves their states too. A state is 0 for an element that may be used.

  /// Returns false, and leaves `states` alone, if every byte is defined. `states` may be empty. With
  /// `computing`, they are the states of what that call computes from each element.
  bool read_states(Range elements, std::span<uint64_t> states, const HostCall* computing = nullptr);
  void write_states(Range elements, std::span<const uint64_t> states);

  // The same between processes: see init/packed_undefined.h.

  std::string pack_undefined(Range elements, uint32_t element_bytes, FunctionRef<report::Site()> handed_on);
  void unpack_undefined(std::string_view packed, uint64_t from, Range to, bool is_computed);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::check

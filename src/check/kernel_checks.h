// The checks that watch kernels (memory, init, race, sync), as the device model sees them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "binary/host_stack.h"
#include "check/footprint.h"
#include "engine/launch.h"
#include "memory/address_space.h"
#include "report/sink.h"
#include "support/function_ref.h"
#include "support/run_options.h"

namespace wg::check {

/// A run of bytes inside one live allocation.
struct Range {
  memory::Allocation* allocation = nullptr;
  uint64_t offset = 0, bytes = 0;
};

/// The API call that moves the bytes.
struct HostCall {
  std::string_view name;
  binary::HostStack stack;
};

/// An array that a library's routine or a framework's operator computes with.
struct Argument {
  std::string_view name;
  memory::Allocation& allocation;
  uint32_t element_bytes;
  FunctionRef<void(FunctionRef<void(Range)>)> for_each_row;
};

/// Hears of each distinct finding of a launch at the moment when it first occurs, with the index of the block and of
/// the thread. The launch then sends its findings only if it ends.
using FindingHook = std::function<void(const report::Finding&, uint64_t block, uint32_t thread)>;

/// What a launch needs from the stream check. Both may be left empty.
struct StreamHooks {
  /// Called when the launch ends, if the stream check is on and the launch is checked.
  std::function<void(Footprint)> take_footprint;
  /// Whether the free of this allocation is unordered with the launch. If so an access to it is a stream race, which
  /// the stream check reports from the footprint, and no use after free.
  std::function<bool(const memory::Allocation&)> free_is_concurrent;
};

/// One for the process. Thread-safe. Each method does nothing where its check is off.
class KernelChecks {
 public:
  KernelChecks(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink);
  ~KernelChecks();

  /// Call it just before the launch first runs, and hand the result to engine::Launch.
  std::unique_ptr<engine::LaunchObserver> observe(const engine::LaunchSpec& spec, StreamHooks hooks,
                                                  FindingHook on_finding = {});
  /// Whether --kernel and the launch range took in the launch that was observed last.
  bool selected_latest() const;

  // Device memory starts undefined. The device model says, as it carries them out, how copies and fills change that.

  /// The bytes were filled, or copied from host memory.
  void defined(Range to);
  /// A copy between two allocations of which neither is host-visible.
  void copied(Range to, Range from);
  /// A copy to host memory of any kind, as `rows` runs that start `pitch` bytes apart, the first being `from`.
  void copied_out(Range from, const HostCall& call, uint64_t rows = 1, uint64_t pitch = 0);
  /// The launch is over, and what uses these bytes next cannot be seen. Computed garbage and contested bytes warn.
  void left_behind(Range bytes, const engine::LaunchSpec& spec);
  /// Reports elements that are wholly unwritten, or hold computed garbage.
  void computed_with(const Argument& argument, const HostCall& call);

  // An operator that only moves elements moves their states too. A state is 0 for an element that may be used.

  /// Returns false, and leaves `states` alone, if every byte is defined. `states` may be empty.
  bool read_states(Range elements, std::span<uint64_t> states);
  void write_states(Range elements, std::span<const uint64_t> states);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wg::check

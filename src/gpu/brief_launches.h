// The latest launches and copies that the model has not heard of (repeats.h), with as much as a report would need of
// each.
#pragma once

#include <vector>

#include "check/stream/reaches.h"
#include "gpu/pending_launch.h"
#include "gpu/slot.h"

namespace wg::gpu {

/// What a graph does at each launch, for as long as its buffers live.
struct GraphRoutine {
  std::vector<PendingLaunch> launches;
  std::vector<NamedWork> steps;
  std::vector<BufferPtr> buffers;  // each once
};

struct BriefLaunch {
  check::Command::Kind kind = check::Command::Kind::kKernel;
  uint64_t batch = 0;
  uint64_t stretch = 0;      // its number
  Kernel* kernel = nullptr;  // null for a copy, a fill or a graph
  uint64_t graph_launch = 0;
  const char* call = "";
  binary::HostStack stack;
  report::LaunchShape shape;
  uint64_t ordinal = 0, arguments = 0;  // as in PendingLaunch and Reach
};

struct BriefPointer {
  Slot* slot = nullptr;
  Tenant tenant;
  Address at = 0;
  uint32_t parameter_offset = 0;
  bool whole = false;
  bool only_reads = false;  // that is certain
  uint64_t bytes = 1;
  uint64_t launch = 0;
};

/// Stretches, launches and pointers are numbered from 1. The device lock guards it.
class BriefLaunches {
 public:
  /// Never destroyed.
  static BriefLaunches& instance();

  /// Returns its number.
  uint64_t add(check::CommandPtr stretch);
  /// A command of this kind in its place. If it is long past, all come after that.
  std::shared_ptr<check::Command> command_in(uint64_t stretch, check::Command::Kind kind) const;

  /// Returns its number. The pointers become their slots' latest uses.
  uint64_t add(const BriefLaunch& launch, std::span<const BriefPointer> pointers,
               std::shared_ptr<const GraphRoutine> graph);

  /// Adds those of the batch from number `first` on, as far as they are remembered.
  void expand(uint64_t batch, uint64_t first, std::vector<PendingLaunch>& launches) const;
  /// Tells the stream check of the slot's uses, unless they are long past.
  void tell_uses(Slot& slot, uint64_t allocation_id) const;

 private:
  /// A GPU's queue holds about a thousand launches.
  static constexpr size_t kLaunches = 2048, kPointers = 8192, kStretches = 2048;

  const BriefPointer* pointer(uint64_t number) const;
  /// `node` is the command that it had at an earlier launch of the graph, or null.
  check::CommandPtr command_of(const BriefLaunch& launch, const check::Command* node = nullptr) const;
  void tell_use(const BriefPointer& given, uint64_t allocation_id) const;

  std::vector<check::CommandPtr> stretches_ = std::vector<check::CommandPtr>(kStretches);
  std::vector<BriefLaunch> launches_ = std::vector<BriefLaunch>(kLaunches);
  std::vector<std::shared_ptr<const GraphRoutine>> graphs_{kLaunches};  // in the places of their launches
  std::vector<BriefPointer> pointers_ = std::vector<BriefPointer>(kPointers);
  uint64_t stretch_count_ = 0, launch_count_ = 0, pointer_count_ = 0;
};

}  // namespace wg::gpu

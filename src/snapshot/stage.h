// Sets a snapshot up for the engine, with its memory at the addresses that it had.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "check/kernel_checks.h"
#include "engine/launch.h"
#include "snapshot/snapshot.h"

namespace wg::snapshot {

/// It uses nothing but the snapshot: no file, and no code of the host's.
class Stage {
 public:
  /// Of `options`, the choice of launches is ignored, and --sample-blocks says which blocks run at all.
  Stage(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink);
  ~Stage();

  /// Until `clear`, a launch with this spec works on the snapshot's own bytes. Throws InputError.
  engine::LaunchSpec set_up(Snapshot& snapshot);
  /// After the launch: reports the garbage that it has left in memory, whose later uses cannot be seen.
  void check_leftovers(const engine::LaunchSpec& spec);
  /// Brings the snapshot's variables, and what is undefined in each buffer, up to date with the launch.
  void read_back(Snapshot& snapshot);
  void clear();

  // A buffer that has an id can stay from one launch to the next, with what the checks know of its bytes.

  /// For buffer number `index` of the latest snapshot. `clear` then leaves it.
  void keep(size_t index, uint64_t id);
  /// Null unless it is kept.
  memory::Allocation* kept(uint64_t id) const;
  void drop(uint64_t id);
  const std::map<uint64_t, memory::Allocation*>& all_kept() const { return kept_; }
  memory::Allocation& placed(size_t index) const { return *placed_[index]; }

  engine::Engine engine;
  check::KernelChecks checks;

 private:
  /// Parsing a module again for each launch would take longer than most launches.
  struct Loaded {
    std::shared_ptr<const std::vector<std::string>> ptx;
    std::unique_ptr<engine::Module> module;
    std::map<std::string, memory::Allocation*> variables;
  };

  Loaded& load(const Snapshot& snapshot);
  void unload(Loaded& loaded);
  memory::Allocation& place(const Buffer& buffer, std::shared_ptr<uint8_t> bytes);

  const uint64_t sample_blocks_;
  engine::Gpu gpu_;
  std::vector<Loaded> modules_;
  std::vector<memory::Allocation*> placed_;  // for each buffer
  std::vector<memory::Allocation*> own_;     // those that are not variables, nor kept
  std::map<uint64_t, memory::Allocation*> kept_;
};

/// Which bytes of a live allocation are undefined.
std::vector<ByteRange> undefined_ranges(check::KernelChecks& checks, memory::Allocation& allocation);

/// The blocks that run of a launch with this spec.
uint64_t running_blocks(const engine::LaunchSpec& spec);

}  // namespace wg::snapshot

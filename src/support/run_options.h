// What the user asked of a run. The command line fills it in; the library in the program obeys it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace wg {

struct CheckSet {
  bool memory = true, init = true, race = true, sync = true, stream = true, leak = true, api = true, numeric = true;

  static constexpr CheckSet none() { return {false, false, false, false, false, false, false, false}; }
  bool operator==(const CheckSet&) const = default;
};

struct RunOptions {
  std::string arch = "sm_90a";
  bool arch_is_given = false;  // if not, a program that has code only for a later GPU runs as that one
  int devices = 1;
  uint32_t sms = 0;  // 0: as many as the architecture's usual GPU has
  CheckSet checks;
  bool strict = false;
  std::string kernel;                    // POSIX extended regex, searched in the mangled and the plain name; empty: all
  std::string kernel_exclude;            // the same, for kernels to leave unchecked; empty: none
  uint64_t launch_skip = 0;              // matching launches to leave unchecked first
  uint64_t launch_count = 0;             // matching launches to check; 0: all
  uint64_t sample_blocks = 0;            // blocks of each launch to check; 0: all
  uint64_t seed = 1;                     // 1 is the natural order of warps and blocks
  int jobs = 0;                          // 0: one for each core
  bool deterministic = false;            // floating-point atomic additions must be ordered, like plain writes
  bool predicts_overflow = false;        // list the addresses that would wrap with larger arrays
  bool tries_other_orders = true;        // run kernels that pass flags in further schedules first
  bool reports_unwritten_reads = false;  // as initcheck does: any read of global memory that nothing has written
  uint64_t test_budget = 100;            // billions of instructions for each phase of a test; 0: no limit

  bool on_gpu = false;
  bool deep_checks = true;  // of the first launches, if the user has chosen none
  bool compare = false;
  std::string capture;                   // an absolute path; empty: none
  std::optional<uint64_t> guard_budget;  // bytes that small allocations may waste on guards of their own
  std::string command;                   // the program and its arguments, quoted for a shell; empty if not known

  /// Whether the user has said which launches of a run on a GPU go to the engine as well.
  bool chooses_deep_checks() const {
    return on_gpu && (compare || !capture.empty() || !kernel.empty() || launch_skip != 0 || launch_count != 0);
  }
  bool checks_deeply() const {
    return chooses_deep_checks() ||
           (on_gpu && deep_checks && (checks.memory || checks.init || checks.race || checks.sync || checks.numeric));
  }
};

}  // namespace wg

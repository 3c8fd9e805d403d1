// A checked process as the collector knows it: who it is, and how much of its work could still be lost.
#pragma once

#include <string>
#include <vector>

namespace wg::report {

/// Who had a finding.
struct Witness {
  int pid = 0;
  std::vector<std::string> command;
  std::string rank;  // from the variables of MPI, Slurm or torchrun; empty if there are none
  std::string test;  // as a test runner names it

  bool operator==(const Witness&) const = default;
};

/// The calling process.
Witness own_witness();

/// Counts operations that have been enqueued and not yet checked. The count outlives the process, however it ends.
void add_pending_work(int change);

/// Only a sample of a launch's blocks ran, as the mode that the user chose says. The run is incomplete, and may pass.
void report_sample(std::string what);

/// For a process that leaves by _exit with `status`. Returns the status to leave with, which under `warpgrind env` is
/// the report's.
int status_at_abrupt_exit(int status);

}  // namespace wg::report

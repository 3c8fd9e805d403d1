// Snapshots of launches that the engine itself is about to run.
#pragma once

#include "check/kernel_checks.h"
#include "engine/analysis.h"
#include "engine/launch.h"
#include "ptx/host_variables.h"
#include "snapshot/snapshot.h"

namespace wg::snapshot {

/// Throws Unsupported if a kernel with these effects needs what no snapshot holds.
void require_portable(engine::Effects effects);

/// A buffer for a variable of the module, at `base`.
Buffer buffer_for(const ptx::Variable& variable, memory::Address base);

/// Throws Unsupported.
Snapshot snapshot_of(const engine::LaunchSpec& spec, engine::Module& module, memory::AddressSpace& memory,
                     check::KernelChecks& checks);

/// Writes it for --capture, and tells the collector. A failure is a gap.
void save(Snapshot snapshot, const std::vector<std::string>& source_files, const std::string& path, report::Sink& sink);

/// What the report says of a launch of which only some blocks ran.
std::string sample_text(std::string_view kernel, uint64_t running, uint64_t blocks);

}  // namespace wg::snapshot

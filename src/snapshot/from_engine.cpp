#include "snapshot/from_engine.h"

#include <fmt/core.h>

#include <cstring>

#include "snapshot/file.h"
#include "snapshot/gather.h"
#include "snapshot/stage.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/process_table.h"

namespace wg::snapshot {

void require_portable(engine::Effects effects) {
  if (effects.has(engine::effect::kTextures))
    throw Unsupported("it uses textures or surfaces, which a snapshot does not hold");
  if (effects.has(engine::effect::kDeviceRuntime))
    throw Unsupported("it uses the device runtime, and a snapshot holds only one grid");
}

Buffer buffer_for(const ptx::Variable& variable, memory::Address base) {
  return {.kind = variable.managed                       ? memory::Kind::kManaged
                  : variable.space == ptx::Space::kConst ? memory::Kind::kConstant
                                                         : memory::Kind::kVariable,
          .base = base,
          .size = variable.size,
          .symbol = std::string(variable.name)};
}

Snapshot snapshot_of(const engine::LaunchSpec& spec, engine::Module& module, memory::AddressSpace& memory,
                     check::KernelChecks& checks) {
  const ptx::Linker& linker = module.linker();
  require_portable(engine::effects_of(linker, *linker.find(spec.kernel->info().name)));
  std::vector<std::string> units;
  for (const auto& unit : linker.units()) units.push_back(unit->text());
  Snapshot snapshot{.architecture = spec.gpu->arch,
                    .sm_count = spec.gpu->sm_count,
                    .stack_bytes = spec.gpu->stack_bytes,
                    .heap_bytes = spec.gpu->heap_bytes,
                    .ptx = std::make_shared<const std::vector<std::string>>(std::move(units)),
                    .kernel = spec.kernel->info().name,
                    .shape = {spec.number, spec.grid, spec.block, spec.dynamic_shared},
                    .cluster = spec.cluster,
                    .explicit_cluster = spec.explicit_cluster,
                    .cooperative = spec.cooperative,
                    .resident_blocks = spec.resident_blocks,
                    .parameters = spec.parameters,
                    .stack = spec.stack.frames()};
  const memory::AddressSpace::Hold hold(memory);
  for (const ptx::Variable* variable : ptx::host_variables(linker))
    snapshot.buffers.push_back(buffer_for(*variable, module.variable(variable->name)->base));
  gather(snapshot, memory, [&](Buffer& buffer, memory::Allocation* allocation) {
    if (allocation == nullptr) allocation = module.variable(buffer.symbol);
    std::memcpy(buffer.bytes.get(), allocation->storage, buffer.size);
    buffer.undefined = undefined_ranges(checks, *allocation);
  });
  return snapshot;
}

void save(Snapshot snapshot, const std::vector<std::string>& source_files, const std::string& path,
          report::Sink& sink) try {
  snapshot.program = own_executable();
  for (const std::string& file : source_files) snapshot.sources[file];
  sink.captured(write_draft(snapshot, path));
} catch (const InputError& error) {
  sink.gap({.message = error.what()});
}

std::string sample_text(std::string_view kernel, uint64_t running, uint64_t blocks) {
  return fmt::format("the engine ran a sample of {} of the {:d} in a launch of `{}`; --sample-blocks sets how many",
                     counted(running, "block"), blocks, kernel);
}

}  // namespace wg::snapshot

// Loads any text as PTX, reads its debug data, and runs its kernels for a time slice under every check.
#include "check/checked_rig.h"
#include "debugger/values/format.h"
#include "engine/analysis.h"
#include "engine/simt/tensor_map.h"
#include "fuzz/target.h"

namespace wg::fuzz {
namespace {

constexpr size_t kMostKernels = 2;

void read_debug_data(const ptx::DebugInfo& info) {
  for (const ptx::DebugInfo::Entry& entry : info.entries()) {
    try {
      info.text(entry);
      info.locations(entry);
      if (entry.tag == ptx::dwarf::Tag::kSubprogram) info.variable_registers(entry);
      debugger::format_type(*debugger::type_from(info, info.referent(entry, ptx::dwarf::At::kType)));
    } catch (const InputError&) {
      continue;
    }
  }
}

void run(check::CheckedRig& rig, const std::string& name, uint32_t variant) {
  const engine::Kernel* kernel = rig.module->kernel(name);
  if (kernel == nullptr) return;
  const ptx::Definition& definition = *rig.module->linker().find(name);
  engine::effects_of(rig.module->linker(), definition);

  const uint64_t data = rig.upload(std::vector<uint8_t>(4100, 1));
  const std::vector<uint8_t> pattern(64, 0x5a);
  const uint64_t bystander = rig.upload(pattern);
  const engine::TensorMap map{
      .address = data, .strides = {64}, .extents = {64, 64}, .box = {32, 8}, .element_strides = {1, 1}, .rank = 2};
  std::vector<uint64_t> arguments;
  for (const engine::Parameter& parameter : kernel->info().parameters) {
    if (arguments.size() < 2) engine::use_of_pointer(rig.module->linker(), definition, arguments.size(), 0);
    arguments.push_back(parameter.size < 8 ? 40 : arguments.size() == 1 ? rig.upload(std::vector{map}) : data);
  }
  // A GPU would refuse the launch.
  if (kernel->info().static_shared_bytes > 228 << 10 || kernel->info().local_bytes > 512 << 10) return;
  const uint32_t blocks = variant % 4 == 0 ? 2 : 1, threads = variant % 3 == 0 ? 128 : 45;
  const engine::Outcome outcome =
      rig.run(arguments, {.grid = {blocks}, .block = {threads}, .dynamic_shared = 64, .cluster = {blocks}}, name);
  require(outcome == engine::Outcome::kSuccess || !rig.sink.gaps.empty() || !rig.sink.findings.empty(),
          "a launch failed, and nothing says why");
  require(rig.download<uint8_t>(bystander) == pattern, "a kernel changed memory that it was not given");
}

}  // namespace

void try_input(std::string_view input) {
  check::CheckedRig rig;
  rig.most_slices = 1;
  rig.load(std::string(input));
  if (const ptx::DebugInfo* info = rig.module->linker().units()[0]->debug_info()) read_debug_data(*info);
  std::vector<std::string> names = rig.module->kernel_names();
  names.resize(std::min(names.size(), kMostKernels));
  for (const std::string& name : names) run(rig, name, static_cast<uint32_t>(input.size()));
}

}  // namespace wg::fuzz

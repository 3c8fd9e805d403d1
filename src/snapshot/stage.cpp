#include "snapshot/stage.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/ir/program.h"
#include "engine/passes/symbols.h"
#include "support/error.h"

namespace wg::snapshot {
namespace {

using memory::Allocation;

/// A GPU's guard ranges are twice as long, so nothing else was this near.
constexpr uint64_t kDeviceMargin = 64 << 20, kOtherMargin = 256;
constexpr uint64_t kMostSharedBytes = 256 << 10;
constexpr size_t kMostModules = 16;

RunOptions for_every_launch(RunOptions options) {
  options.kernel = options.kernel_exclude = "";
  options.launch_skip = options.launch_count = options.sample_blocks = 0;
  return options;
}

memory::Origin origin_of(const Event& event) { return {event.call, binary::HostStack::recorded(event.stack)}; }

void check_fit(const engine::Kernel* kernel, const Snapshot& snapshot) {
  if (kernel == nullptr) throw InputError(fmt::format("its PTX has no kernel `{}`", snapshot.kernel));
  const std::vector<engine::Parameter>& parameters = kernel->info().parameters;
  if (!parameters.empty() && snapshot.parameters.size() < parameters.back().offset + parameters.back().size)
    throw InputError("its arguments do not fit the kernel's parameters");
  if (uint64_t{kernel->info().static_shared_bytes} + snapshot.shape.dynamic_shared > kMostSharedBytes)
    throw InputError("it has more shared memory than any GPU");
}

}  // namespace

Stage::Stage(const RunOptions& options, memory::AddressSpace& memory, report::Sink& sink)
    : engine(memory, sink, options.jobs, options.seed),
      checks(for_every_launch(options), memory, sink),
      sample_blocks_(options.sample_blocks) {}

Stage::~Stage() {
  clear();
  for (Loaded& loaded : modules_) unload(loaded);
}

Allocation& Stage::place(const Buffer& buffer, std::shared_ptr<uint8_t> bytes) {
  const uint64_t margin = buffer.kind == memory::Kind::kDevice ? kDeviceMargin : kOtherMargin;
  return engine.memory.place({buffer.kind, buffer.base, buffer.size, margin}, std::move(bytes), origin_of(buffer.made));
}

void Stage::unload(Loaded& loaded) {
  loaded.module.reset();
  for (const auto& [name, variable] : loaded.variables) engine.memory.forget(*variable);
}

Stage::Loaded& Stage::load(const Snapshot& snapshot) {
  // A module goes when its variables have moved, or other memory has taken their place.
  const auto is_outdated = [&](const Loaded& loaded) {
    return std::ranges::any_of(snapshot.buffers, [&](const Buffer& buffer) {
      const auto own = loaded.ptx == snapshot.ptx ? loaded.variables.find(buffer.symbol) : loaded.variables.end();
      if (own != loaded.variables.end()) return own->second->base != buffer.base;
      return std::ranges::any_of(loaded.variables, [&](const auto& variable) {
        return variable.second->base < buffer.base + buffer.size &&
               buffer.base < variable.second->base + variable.second->size;
      });
    });
  };
  for (auto loaded = modules_.begin(); loaded != modules_.end();) {
    const bool stays = modules_.size() < kMostModules && !is_outdated(*loaded);
    if (!stays) unload(*loaded);
    loaded = stays ? loaded + 1 : modules_.erase(loaded);
  }
  if (const auto known = std::ranges::find(modules_, snapshot.ptx, &Loaded::ptx); known != modules_.end())
    return *known;

  Loaded& loaded =
      modules_.emplace_back(Loaded{snapshot.ptx, std::make_unique<engine::Module>(*snapshot.ptx, engine.memory, 0)});
  for (const Buffer& buffer : snapshot.buffers) {
    if (buffer.symbol.empty()) continue;
    const ptx::Definition* declared = loaded.module->linker().find(buffer.symbol);
    if (declared == nullptr || declared->variable == nullptr || declared->variable->size != buffer.size ||
        loaded.variables.contains(buffer.symbol))
      throw InputError(fmt::format("the variable `{}` does not fit its PTX", buffer.symbol));
    Allocation& variable = *(loaded.variables[buffer.symbol] = &place(buffer, buffer.new_bytes()));
    variable.name = engine::source_name(buffer.symbol);
    loaded.module->bind_variable(buffer.symbol, variable);
  }
  return loaded;
}

engine::LaunchSpec Stage::set_up(Snapshot& snapshot) {
  clear();
  Loaded& loaded = load(snapshot);
  for (const Buffer& buffer : snapshot.buffers) {
    if (Allocation* known = kept(buffer.id)) {
      std::memcpy(known->storage, buffer.bytes.get(), buffer.size);
      placed_.push_back(known);
      continue;
    }
    const auto variable = loaded.variables.find(buffer.symbol);
    const bool is_variable = variable != loaded.variables.end();
    Allocation& allocation = is_variable ? *variable->second : *own_.emplace_back(&place(buffer, buffer.bytes));
    placed_.push_back(&allocation);
    if (!buffer.live) {
      engine.memory.release(allocation, origin_of(buffer.freed));
      continue;
    }
    if (is_variable) std::memcpy(allocation.storage, buffer.bytes.get(), buffer.size);
    uint64_t defined_from = 0;
    for (const ByteRange gap : buffer.undefined) {
      checks.defined({&allocation, defined_from, gap.offset - defined_from});
      defined_from = gap.offset + gap.bytes;
    }
    checks.defined({&allocation, defined_from, buffer.size - defined_from});
  }
  for (const Buffer& buffer : snapshot.buffers) {
    if (buffer.reinitialised) loaded.module->initialise_variable(buffer.symbol);
  }
  const engine::Kernel* kernel = loaded.module->kernel(snapshot.kernel);
  check_fit(kernel, snapshot);
  snapshot.parameters.resize(kernel->info().parameter_bytes);

  gpu_.arch = snapshot.architecture;
  gpu_.sm_count = snapshot.sm_count;
  gpu_.stack_bytes = snapshot.stack_bytes;
  gpu_.heap_bytes = snapshot.heap_bytes;
  gpu_.heap_used = 0;
  for (const Buffer& buffer : snapshot.buffers) {
    if (buffer.live && buffer.kind == memory::Kind::kHeap) gpu_.heap_used += buffer.size;
  }
  const uint64_t sample = sample_blocks_ != 0 ? sample_blocks_ : snapshot.sample_blocks;
  const bool samples = sample != 0 && sample < snapshot.shape.grid.volume() && !snapshot.cooperative;
  return {.kernel = kernel,
          .gpu = &gpu_,
          .number = snapshot.shape.number,
          .grid = snapshot.shape.grid,
          .block = snapshot.shape.block,
          .cluster = snapshot.cluster,
          .explicit_cluster = snapshot.explicit_cluster,
          .cooperative = snapshot.cooperative,
          .dynamic_shared = snapshot.shape.dynamic_shared,
          .resident_blocks = snapshot.resident_blocks,
          .sampled_clusters = samples ? std::max<uint64_t>(sample / snapshot.cluster.volume(), 1) : 0,
          .parameters = snapshot.parameters,
          .stack = binary::HostStack::recorded(snapshot.stack)};
}

void Stage::check_leftovers(const engine::LaunchSpec& spec) {
  for (Allocation* allocation : placed_) {
    if (!allocation->live) continue;
    checks.left_behind({allocation, 0, allocation->size}, spec);
    checks.numbers_left_behind({allocation, 0, allocation->size});
  }
}

void Stage::read_back(Snapshot& snapshot) {
  for (size_t index = 0; Buffer& buffer : snapshot.buffers) {
    Allocation& allocation = *placed_[index++];
    if (!allocation.live) continue;
    if (!buffer.symbol.empty()) std::memcpy(buffer.bytes.get(), allocation.storage, buffer.size);
    buffer.undefined = undefined_ranges(checks, allocation);
  }
}

void Stage::keep(size_t index, uint64_t id) {
  std::erase(own_, placed_[index]);
  kept_[id] = placed_[index];
}

Allocation* Stage::kept(uint64_t id) const {
  const auto found = kept_.find(id);
  return found != kept_.end() ? found->second : nullptr;
}

void Stage::drop(uint64_t id) {
  if (const auto found = kept_.extract(id)) engine.memory.forget(*found.mapped());
}

void Stage::clear() {
  for (Allocation* allocation : std::exchange(own_, {})) engine.memory.forget(*allocation);
  placed_.clear();
  engine.memory.for_each_live([&](Allocation& allocation) {
    if (allocation.kind == memory::Kind::kHeap) engine.memory.release(allocation, {});
  });
}

std::vector<ByteRange> undefined_ranges(check::KernelChecks& checks, Allocation& allocation) {
  constexpr uint64_t kStep = 64 << 10;
  std::vector<ByteRange> ranges;
  std::vector<uint64_t> states;
  for (uint64_t start = 0; start < allocation.size; start += kStep) {
    states.resize(std::min(kStep, allocation.size - start));
    if (!checks.read_states({&allocation, start, states.size()}, states)) continue;
    for (uint64_t at = start; const uint64_t state : states) {
      if (state != 0 && (ranges.empty() || ranges.back().offset + ranges.back().bytes != at)) ranges.push_back({at});
      if (state != 0) ++ranges.back().bytes;
      ++at;
    }
  }
  return ranges;
}

uint64_t running_blocks(const engine::LaunchSpec& spec) {
  return spec.sampled_clusters != 0 ? spec.sampled_clusters * spec.cluster.volume() : spec.grid.volume();
}

}  // namespace wg::snapshot

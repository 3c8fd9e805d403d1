#include "check/memory/steering.h"

#include <algorithm>

#include "check/common/checked_launch.h"
#include "check/common/write_log.h"
#include "check/init/init_checker.h"
#include "support/unaligned.h"

namespace wg::check {
namespace {

constexpr size_t kMostLoadsShown = 2;
/// Of an output, only so much is looked at to see whether the launch has left it unwritten.
constexpr uint64_t kOutputBytesSeen = 64 << 10;

/// The latest run of a steering load.
struct SteeringLoad {
  engine::Site site = 0;
  engine::LaneMask lanes = 0;
  memory::Address origin = 0;
  std::array<uint32_t, engine::kWarpSize> offsets{};
};

/// A frame's, by the number of their bit.
struct SteeringLoads {
  std::vector<SteeringLoad> loads;
};

std::optional<Writer> writer_at(const memory::AddressSpace& memory, memory::Address at) {
  const memory::Allocation* allocation = memory.find(at);
  return allocation != nullptr && allocation->live ? last_writer(*allocation, at - allocation->base) : std::nullopt;
}

class SteeringObserver final : public engine::Observer {
 public:
  explicit SteeringObserver(CheckedLaunch& /*launch*/) : Observer({engine::access_to(ptx::Space::kGlobal)}) {}

  /// In the kernel itself: one address that each load has read, and its site.
  std::array<std::pair<memory::Address, engine::Site>, engine::kWarpSize> samples{};

 private:
  void on_access(engine::Context& context, const engine::Access& access) override {
    engine::Frame& frame = *context.frame;
    const uint32_t bit = frame.function->detail(access.instr).provenance.load_bit;
    if (bit == 0) return;
    const unsigned index = engine::first_lane(bit);
    std::vector<SteeringLoad>& loads = frame.attached.get<SteeringLoads>().loads;
    if (index >= loads.size()) loads.resize(index + 1);
    const memory::Address origin = access.allocation->base + access.origin;
    loads[index] = {frame.site(access.instr), access.lanes, origin, access.offsets};
    if (frame.caller == nullptr)
      samples[index] = {origin + access.offsets[engine::first_lane(access.lanes)], loads[index].site};
  }
};

class SteeringCheck final : public WorkerObservers<SteeringObserver> {
 public:
  explicit SteeringCheck(CheckedLaunch& launch) : WorkerObservers(launch), launch_(launch) {}

 private:
  void on_start(engine::Grid& grid) override { kernel_sites_ = grid.kernel_sites; }

  void on_end(engine::Outcome /*outcome*/) override {
    if (!launch_.checks.init || workers.empty()) return;
    const std::vector<engine::Detail>& details = launch_.spec().kernel->program().functions.front().details;
    uint64_t judged = 0;
    for (uint32_t at = 0; at < details.size(); ++at) {
      const engine::Provenance& from = details[at].provenance;
      if (details[at].opcode != engine::Opcode::kStore || from.control_loads == 0 || (from.parameters & ~judged) == 0)
        continue;
      note_if_skipped(kernel_sites_ + at, from.parameters & ~judged, from.control_loads);
      judged |= from.parameters;
    }
  }

  void note_if_skipped(engine::Site store, uint64_t parameters, uint32_t loads) const {
    const std::vector<uint8_t>& bytes = launch_.spec().parameters;
    const std::shared_lock lock(init_state_of(launch_.process).shadows);
    for (size_t at = 0; at + sizeof(memory::Address) <= bytes.size(); at += sizeof(memory::Address)) {
      if ((engine::Provenance::parameter_bit(at) & parameters) == 0) continue;
      const auto pointer = read_unaligned<memory::Address>(&bytes[at]);
      memory::Allocation* output = launch_.process.memory.find(pointer);
      if (output == nullptr || !output->live || !output->contains(pointer, 1)) continue;
      const uint64_t offset = pointer - output->base;
      if (!Definedness::of(*output).is_defined(offset, std::min(kOutputBytesSeen, output->size - offset)))
        log_skipped_stores(*output, causes_of(store, loads));
    }
  }

  std::vector<SkippedStore> causes_of(engine::Site store, uint32_t loads) const {
    std::vector<SkippedStore> causes;
    for (const unsigned index : engine::lanes_of(loads)) {
      const auto [address, load] = workers.front()->samples[index];
      const std::optional<Writer> writer = load != 0 ? writer_at(launch_.process.memory, address) : std::nullopt;
      if (writer && causes.size() < kMostLoadsShown) causes.push_back({store, load, *writer});
    }
    return causes;
  }

  CheckedLaunch& launch_;
  engine::Site kernel_sites_ = 0;
};

}  // namespace

std::vector<report::Site> sources_of_address(const memory::AddressSpace& memory, const engine::Frame& frame,
                                             const engine::Instr& access, unsigned lane) {
  const auto* record = frame.attached.find<SteeringLoads>();
  std::vector<report::Site> sites;
  size_t shown = 0;
  for (const unsigned index : engine::lanes_of(frame.function->detail(&access).provenance.address_loads)) {
    if (record == nullptr || index >= record->loads.size() || shown == kMostLoadsShown) break;
    const SteeringLoad& load = record->loads[index];
    // Another lane may have loaded it for the whole warp.
    const unsigned loader = engine::has_lane(load.lanes, lane) ? lane : engine::first_lane(load.lanes);
    const std::optional<Writer> writer =
        load.lanes != 0 ? writer_at(memory, load.origin + load.offsets[loader]) : std::nullopt;
    if (!writer) continue;
    sites.push_back({"load", "the address is computed from what is loaded here", engine::stack_of(load.site)});
    writer->add_sites(sites, "those bytes");
    ++shown;
  }
  return sites;
}

LaunchCheck observe_steering(CheckedLaunch& launch) {
  const bool wanted =
      launch.checks.stream && launch.spec().kernel->program().effects.has(engine::effect::kSteeringLoad);
  return wanted ? std::make_unique<SteeringCheck>(launch) : nullptr;
}

}  // namespace wg::check

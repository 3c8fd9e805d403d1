// Holds a kernel's accesses to what the program has said of its own pools. See pools.h.
//
// An access that strays from one region into another is valid by the pool's account. It gets a warning if the code
// shows that its pointer came from a different region. That is no error, since a kernel may be given a whole pool by
// the address of its first region.
#include <fmt/core.h>

#include <algorithm>

#include "check/common/checked_launch.h"
#include "check/memory/own_pointers.h"
#include "check/memory/pools.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

class PoolObserver final : public engine::Observer {
 public:
  explicit PoolObserver(CheckedLaunch& launch)
      : Observer({engine::access_to(ptx::Space::kGlobal)}),
        launch_(launch),
        pools_(*launch.process.attached.find<Pools>()) {}

 private:
  /// The bytes that an operation was last allowed.
  struct Recent {
    const engine::Instr* instr = nullptr;
    engine::Use use = engine::Use::kRead;
    uint64_t version = 0;
    Pools::Bytes bytes;
  };

  bool on_block_start(engine::Block& block) override { return launch_.samples(block); }

  void on_access(engine::Context& context, const engine::Access& access) override {
    Recent& recent = recent_[reinterpret_cast<uintptr_t>(access.instr) / sizeof(engine::Instr) % recent_.size()];
    if (const uint64_t version = pools_.version();
        recent.instr != access.instr || recent.use != access.op.use || recent.version != version)
      recent = {access.instr, access.op.use, version};
    const memory::Address origin = access.allocation->base + access.origin;
    const uint32_t bytes = access.used == UINT32_MAX ? access.bytes : std::bit_width(access.used);
    for (const unsigned lane : engine::lanes_of(access.lanes)) {
      const Pools::Bytes wanted{origin + access.offsets[lane], origin + access.offsets[lane] + bytes};
      if (recent.bytes.first <= wanted.first && wanted.end <= recent.bytes.end) continue;
      Pools::Verdict verdict = pools_.judge({*access.allocation, wanted, static_cast<Footprint::Use>(access.op.use),
                                             launch_.spec().gpu->ordinal, launch_.intent().permissions.get()},
                                            access.issuers == 0);
      if (!verdict.fault) verdict.fault = find_stray(context, access, wanted.first);
      if (verdict.fault) return report(context, access, lane, std::move(*verdict.fault));
      recent.bytes = verdict.allowed;
    }
  }

  std::optional<report::Finding> find_stray(const engine::Context& context, const engine::Access& access,
                                            memory::Address at) const {
    const uint64_t parameters = context.frame->function->detail(access.instr).provenance.parameters;
    std::optional<Pools::Bytes> own;
    for (const memory::Address pointer : pointers_into(*access.allocation, launch_.spec(), parameters)) {
      own = pools_.own_region(*access.allocation, pointer);
      if (!own || own->holds(at)) return std::nullopt;
    }
    if (!own) return std::nullopt;
    report::Finding finding = pools_.describe_stray(own->first, at);
    finding.severity = report::Severity::kWarning;
    finding.notes.emplace_back("the kernel's pointer is to that region, and the access lands in another");
    return finding;
  }

  void report(const engine::Context& context, const engine::Access& access, unsigned lane, report::Finding finding) {
    engine::Where where =
        engine::where(context, access.instr, access.issuers != 0 ? access.issuers : engine::lane_bit(lane));
    where.site = context.frame->line_site(access.instr);
    launch_.findings.add(
        {finding.kind, object_key(*access.allocation), where.site}, where, 1,
        [&] {
          const std::string what = fmt::format("{}-byte {}", access.bytes, name_of(access.op.use));
          report::Finding whole = finding;
          whole.message = fmt::format("{} {}", what, finding.message);
          whole.sites.insert(whole.sites.begin(), launch_.findings.site(name_of(access.op.use), where, what));
          return whole;
        },
        finding.severity == report::Severity::kError ? 1 : 0);
  }

  CheckedLaunch& launch_;
  const Pools& pools_;
  std::array<Recent, 64> recent_{};
};

}  // namespace

void set_up_pools(CheckedProcess& process) { process.attached.get<Pools>(); }

LaunchCheck observe_pools(CheckedLaunch& launch) {
  const bool wanted = launch.checks.memory && launch.process.attached.find<Pools>()->in_use();
  return wanted ? std::make_unique<WorkerObservers<PoolObserver>>(launch) : nullptr;
}

}  // namespace wg::check

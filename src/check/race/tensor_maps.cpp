// Finds a tensor map in global memory that its block overwrites while a copy may still be reading it.
//
// A tensor copy fetches its map at some time after its issue. It has done so once it is complete. Libraries also rely
// on cp.async.bulk.wait_group in the issuing warp, even for loads, which belong to no group. Either of the two will do,
// which the race check's own records cannot say, so they take the fetch for an ordinary read at the issue.
#include <algorithm>

#include "check/common/checked_launch.h"
#include "check/order/happens_before.h"
#include "engine/simt/tensor_map.h"

namespace wg::check {
namespace {

/// Of one block. A pipeline has fewer stages than this.
constexpr size_t kMostFetches = 32;

struct MapFetches {
  struct Fetch {
    memory::Address map;
    Stamp stamp;  // of the copy's access to shared memory
    engine::Where where;
  };

  std::vector<Fetch> latest;
};

class MapObserver final : public engine::Observer {
 public:
  explicit MapObserver(CheckedLaunch& launch)
      : Observer(engine::EventMask{engine::Event::kAsyncGroup}.with_contended_accesses()), launch_(launch) {}

 private:
  static std::vector<MapFetches::Fetch>& fetches_of(engine::Block& block) {
    return block.attached.get<MapFetches>().latest;
  }

  bool on_block_start(engine::Block& block) override {
    fetches_of(block).clear();
    return launch_.samples(block);
  }

  void on_wait(engine::Context& context, engine::Agent agent, uint32_t /*pending*/) override {
    if (agent != engine::Agent::kBulkRead && agent != engine::Agent::kBulkWrite) return;
    std::erase_if(fetches_of(*context.block), [&](const MapFetches::Fetch& fetch) {
      return fetch.where.thread / engine::kWarpSize == context.warp->index;
    });
  }

  void on_access(engine::Context& context, const engine::Access& access) override {
    if (access.op.space == ptx::Space::kGlobal) {
      if (access.op.use != engine::Use::kRead && access.issuers == 0) check_write(context, access);
    } else if (access.issuers != 0 && access.staged_at == 0 && access.owner == context.block &&
               context.frame->function->detail(access.instr).effects.has(engine::effect::kTensorMaps)) {
      const memory::Address map = context.value(access.instr->sources()[1], engine::first_lane(access.issuers));
      if (!memory::AddressSpace::is_device_address(map)) return;
      std::vector<MapFetches::Fetch>& fetches = fetches_of(*context.block);
      if (fetches.size() == kMostFetches) fetches.erase(fetches.begin());
      fetches.push_back({map, stamp_of(context, access), engine::where(context, access.instr, access.issuers)});
    }
  }

  void check_write(const engine::Context& context, const engine::Access& access) {
    const BlockOrder& order = order_of(*context.block);
    const memory::Address origin = access.allocation->base + access.origin;
    for (const MapFetches::Fetch& fetch : fetches_of(*context.block)) {
      if (!access.allocation->contains(fetch.map, 1)) continue;
      for (const unsigned lane : engine::lanes_of(access.lanes)) {
        if (origin + access.offsets[lane] - fetch.map < sizeof(engine::EncodedTensorMap) &&
            order.known_to_lane(context.warp->index, lane, fetch.stamp) == 0)
          return report(fetch.where, engine::where(context, access.instr, engine::lane_bit(lane)),
                        context.frame->line_site(access.instr));
      }
    }
  }

  void report(engine::Where copy, engine::Where write, engine::Site line) {
    LaunchFindings& findings = launch_.findings;
    findings.add({report::Kind::kDataRace, 0, copy.site, line}, write, 1, [&] {
      return report::Finding{
          .message = "a thread overwrites a tensor map that a tensor copy may still be reading",
          .sites = {findings.site("write", write, "(2) write"), findings.site("read", copy, "(1) copy issued")},
          .why = "a copy fetches its map at some time after its issue, and nothing waits for (1) before (2).",
          .help = "wait for the copies that use the map, or alternate between two maps"};
    });
  }

  CheckedLaunch& launch_;
};

}  // namespace

LaunchCheck observe_tensor_maps(CheckedLaunch& launch) {
  const bool wanted = launch.checks.race && launch.spec().kernel->program().effects.has(engine::effect::kTensorMaps);
  return wanted ? std::make_unique<WorkerObservers<MapObserver>>(launch) : nullptr;
}

}  // namespace wg::check

// Records the bytes of global memory that a launch touches, for the stream check.
#include <atomic>
#include <mutex>

#include "check/common/checked_launch.h"
#include "check/stream/footprint_recorder.h"

namespace wg::check {
namespace {

/// What the workers of a launch share. See Footprint for the flags.
struct FootprintLaunch {
  const CheckedLaunch& checked;
  std::atomic<bool> fenced = false, fenced_system = false, launched_dependents = false;
};

/// In the first block of a cluster. See Footprint::Touch.
struct EarlyCluster {
  bool early = true;
};

class FootprintObserver final : public engine::Observer {
 public:
  explicit FootprintObserver(FootprintLaunch& launch)
      : Observer({engine::access_to(ptx::Space::kGlobal), engine::Event::kFence, engine::Event::kGridDependency}),
        launch_(launch),
        deterministic_(launch.checked.process.options.deterministic) {}

  FootprintRecorder recorder;

 private:
  static bool& is_early(const engine::Context& context) {
    return context.block->cluster->blocks.front().attached.find<EarlyCluster>()->early;
  }

  bool on_block_start(engine::Block& block) override {
    block.attached.get<EarlyCluster>().early = true;
    return true;
  }

  void on_access(engine::Context& context, const engine::Access& access) override {
    const engine::MemoryOp op = access.op;
    const bool strong = op.strong() && op.scope >= engine::Scope::kGpu && !(deterministic_ && op.rounds);
    if (op.order > engine::Order::kRelaxed) note_fence(op.scope);
    const Spans spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used);
    bool& early = is_early(context);
    recorder.record({.allocation_id = access.allocation->id,
                     .site = context.frame->line_site(access.instr),
                     .use = static_cast<Footprint::Use>(op.use),
                     .strong = strong,
                     .system = strong && op.scope == engine::Scope::kSystem,
                     .early = early},
                    access.allocation->base + access.origin, spans.begin(), spans.end());
    if (strong && op.use != engine::Use::kWrite) early = false;
  }

  void on_fence(engine::Context& /*context*/, engine::Fence fence) override {
    if (fence.kind == engine::Fence::Kind::kMemory) note_fence(fence.scope);
  }

  void on_grid_dependency(engine::Context& context, bool waits) override {
    if (waits) {
      is_early(context) = false;
    } else if (!launch_.launched_dependents.load(std::memory_order_relaxed)) {
      launch_.launched_dependents = true;
    }
  }

  void note_fence(engine::Scope scope) {
    if (scope >= engine::Scope::kGpu && !launch_.fenced.load(std::memory_order_relaxed)) launch_.fenced = true;
    if (scope == engine::Scope::kSystem) launch_.fenced_system = true;
  }

  FootprintLaunch& launch_;
  const bool deterministic_;
};

class FootprintCheck final : public WorkerObservers<FootprintObserver, FootprintLaunch> {
 public:
  explicit FootprintCheck(const CheckedLaunch& checked) : WorkerObservers(launch_), launch_{checked} {}

 private:
  /// An access to memory whose free is unordered with the launch is a stream race, and no use after free.
  bool on_fault(const engine::Fault& fault) override {
    const auto& is_concurrent = launch_.checked.stream_hooks.free_is_concurrent;
    const memory::Allocation* freed = fault.kind == engine::Fault::Kind::kFreed ? fault.allocation : nullptr;
    if (freed == nullptr || !is_concurrent || !is_concurrent(*freed)) return false;
    const std::lock_guard lock(freed_mutex_);
    if (!freed_touches_) freed_touches_ = std::make_unique<FootprintRecorder>();
    const Span span{0, static_cast<uint32_t>(fault.bytes), 1, false};
    const Footprint::Touch touch{.allocation_id = freed->id,
                                 .site = fault.where.site,
                                 .use = static_cast<Footprint::Use>(fault.use),
                                 .freed = true};
    freed_touches_->record(touch, fault.address, &span, &span + 1);
    return true;
  }

  void on_end(engine::Outcome /*outcome*/) override {
    Footprint footprint{.fenced = launch_.fenced,
                        .fenced_system = launch_.fenced_system,
                        .launched_dependents = launch_.launched_dependents,
                        .stack_of = engine::stack_of};
    auto owners = std::make_shared<std::vector<std::shared_ptr<const void>>>();
    for (const auto& worker : workers) owners->push_back(worker->recorder.hand_over(footprint));
    if (freed_touches_) owners->push_back(freed_touches_->hand_over(footprint));
    footprint.bits_owner = owners;
    launch_.checked.stream_hooks.take_footprint(std::move(footprint));
  }

  FootprintLaunch launch_;
  std::mutex freed_mutex_;
  std::unique_ptr<FootprintRecorder> freed_touches_;
};

}  // namespace

LaunchCheck observe_footprint(CheckedLaunch& launch) {
  return launch.checks.stream && launch.stream_hooks.take_footprint ? std::make_unique<FootprintCheck>(launch)
                                                                    : nullptr;
}

}  // namespace wg::check

// Records the bytes of global memory that a launch touches, for the stream check.
#include <atomic>
#include <deque>
#include <mutex>

#include "check/common/checked_launch.h"
#include "check/stream/cluster_phases.h"
#include "check/stream/footprint_recorder.h"
#include "check/stream/footprint_shortcuts.h"
#include "check/stream/fresh_managed.h"
#include "check/stream/step_log.h"

namespace wg::check {
namespace {

/// Holding an access back costs time, and matters only in a launch that sets flags. So a worker stops after this many,
/// until the launch runs a fence. It is also the most that a cluster holds at once.
constexpr size_t kMostHeld = 4096;

/// What the workers of a launch share. See Footprint for the flags.
struct FootprintLaunch {
  explicit FootprintLaunch(CheckedLaunch& checked) : checked(checked), fresh_managed(checked.findings) {}

  const CheckedLaunch& checked;
  FreshManaged fresh_managed;
  std::atomic<bool> fenced = false, fenced_system = false, launched_dependents = false, reads_atomics = false;
  std::atomic<bool> triggered_unordered = true, wrote_host_after_fence = false;
};

/// Writes only if it must, since the workers share the flag's cache line.
void set_shared(std::atomic<bool>& flag, bool value = true) {
  if (flag.load(std::memory_order_relaxed) != value) flag = value;
}

struct FootprintBlock {
  ClusterPhases* phases = nullptr;
};

class FootprintObserver final : public engine::Observer {
 public:
  explicit FootprintObserver(FootprintLaunch& launch)
      : Observer({engine::access_to(ptx::Space::kGlobal), engine::Event::kFence, engine::Event::kGridDependency,
                  engine::Event::kBlockEnd, engine::Event::kStrongWrite, engine::Event::kStrongRead,
                  engine::Event::kBarrier, engine::Event::kMbarrier}),
        launch_(launch),
        deterministic_(launch.checked.process.options.deterministic),
        log_(launch.checked.spec().kernel->program().effects.has(engine::effect::kPolls | engine::effect::kReleases)) {}

  /// Adds its touches to `footprint`. They point into `owners`.
  void hand_over(Footprint& footprint, std::vector<std::shared_ptr<const void>>& owners) {
    if (shortcuts_) shortcuts_->finish();
    for (ClusterPhases& phases : clusters_) phases.flush(recorder_, false);  // a launch that fails leaves some behind
    if (!log_.is_open()) footprint.steps.reset();
    footprint.had_too_many_steps |= log_.has_given_up();
    if (footprint.steps) footprint.steps->insert(footprint.steps->end(), log_.steps().begin(), log_.steps().end());
    recorder_.hand_over(footprint, owners);
  }

 private:
  static ClusterPhases& phases_of(const engine::Block& block) { return *block.attached.find<FootprintBlock>()->phases; }

  bool is_flag(const engine::Access& access) const {
    const engine::MemoryOp op = access.op;
    return op.strong() && op.scope >= engine::Scope::kGpu && !(deterministic_ && op.rounds);
  }

  bool on_block_start(engine::Block& block) override {
    if (block.rank == 0) {
      if (spare_.empty()) spare_.push_back(&clusters_.emplace_back());
      starting_ = spare_.back();
      spare_.pop_back();
      starting_->reset(static_cast<uint32_t>(block.cluster->blocks.size()), static_cast<uint32_t>(block.warps.size()));
    }
    block.attached.get<FootprintBlock>().phases = starting_;
    return true;
  }

  void on_block_end(engine::Block& block) override {
    if (block.rank != 0) return;
    ClusterPhases& phases = phases_of(block);
    phases.flush(recorder_, true);
    if (!phases.triggered_unordered()) set_shared(launch_.triggered_unordered, false);
    spare_.push_back(&phases);
    if (log_.is_open()) log_.end_cluster(block);
  }

  [[gnu::always_inline]] static Footprint::Touch touch_of(const engine::Context& context, const engine::Access& access,
                                                          bool strong) {
    return {.allocation_id = access.allocation->id,
            .site = context.frame->line_site(access.instr),
            .use = static_cast<Footprint::Use>(access.op.use),
            .strong = strong,
            .system = strong && access.op.scope == engine::Scope::kSystem,
            .phase = phases_of(*context.block).phase_of(*context.warp)};
  }

  bool holds_back() const { return ever_held_ < kMostHeld || launch_.fenced.load(std::memory_order_relaxed); }

  void on_access(engine::Context& context, const engine::Access& access) override {
    if (!shortcuts_ || access.used != UINT32_MAX || holds_back() ||
        !shortcuts_->extend(context, access, phases_of(*context.block).phase_of(*context.warp)))
      follow(context, access);
  }

  bool begin_shortcut(const engine::Context& context, const engine::Access& access, const Spans& spans) {
    if (!FootprintShortcuts::suits(access, spans) || holds_back() || access.op.strong() || access.issuers != 0 ||
        access.used != UINT32_MAX || log_.is_open() || FreshManaged::follows(*access.allocation))
      return false;
    if (!shortcuts_) shortcuts_ = std::make_unique<FootprintShortcuts>(recorder_);
    return shortcuts_->begin(context, access, touch_of(context, access, false));
  }

  [[gnu::noinline]] void follow(engine::Context& context, const engine::Access& access) {
    const Spans spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used);
    if (begin_shortcut(context, access, spans)) return;
    const engine::MemoryOp op = access.op;
    const engine::Warp& warp = *context.warp;
    const memory::Allocation& allocation = *access.allocation;
    ClusterPhases& phases = phases_of(*context.block);
    const bool strong = is_flag(access);
    if (log_.is_open() && (!strong || op.use != engine::Use::kRead))
      log_.add(strong ? Footprint::Step::Kind::kSetsFlag : Footprint::Step::Kind::kAccess, context, access);
    if (op.order > engine::Order::kRelaxed) note_fence(phases, op.scope);
    const Footprint::Touch touch = touch_of(context, access, strong);
    if (FreshManaged::follows(allocation) && launch_.checked.checks.init)
      launch_.fresh_managed.access(context, access, spans, !touch.phase.unheard, fresh_cache_);
    if (strong) {
      if (op.use == engine::Use::kAtomic && !access.loaded.empty()) set_shared(launch_.reads_atomics);
      recorder_.record(touch, allocation.base + access.origin, spans);
      if (op.use != engine::Use::kRead) phases.write_flag(warp);
      if (op.use != engine::Use::kRead && phases.held() != 0 && phases.has_released_all())
        phases.flush(recorder_, false);
      if (op.use != engine::Use::kWrite) phases.read_flag(warp);
      return;
    }
    if (phases.fenced_system() && op.use != engine::Use::kRead && allocation.host_visible())
      set_shared(launch_.wrote_host_after_fence);
    if (!holds_back()) return recorder_.record(touch, allocation.base + access.origin, spans);
    if (phases.held() >= kMostHeld) phases.flush(recorder_, false);
    phases.hold(warp, touch, access, spans);
    ever_held_ += spans.count();
    // An asynchronous copy tells other warps of its end by itself.
    if (op.agent != engine::Agent::kThread) publish(warp);
  }

  void on_fence(engine::Context& context, engine::Fence fence) override {
    if (fence.kind != engine::Fence::Kind::kMemory) return;
    note_fence(phases_of(*context.block), fence.scope);
    if (log_.is_open() && fence.scope == engine::Scope::kSystem) log_.fence(*context.warp, fence.order);
  }

  void note_fence(ClusterPhases& phases, engine::Scope scope) {
    if (scope < engine::Scope::kGpu) return;
    phases.fence(scope);
    set_shared(launch_.fenced);
    if (scope == engine::Scope::kSystem) set_shared(launch_.fenced_system);
  }

  void on_grid_dependency(engine::Context& context, bool waits) override {
    ClusterPhases& phases = phases_of(*context.block);
    if (waits) return phases.wait_for_primary(*context.warp);
    phases.launch_dependents(*context.warp);
    set_shared(launch_.launched_dependents);
  }

  // The ways in which the warps of a cluster order each other.

  void publish(const engine::Warp& warp) {
    phases_of(*warp.block).publish(warp);
    if (log_.is_open()) log_.publish(warp);
  }

  void catch_up(const engine::Warp& warp) {
    phases_of(*warp.block).catch_up(warp);
    if (log_.is_open()) log_.catch_up(warp);
  }

  void on_strong_write(engine::Context& context, const engine::Access& /*access*/) override { publish(*context.warp); }
  void on_strong_read(engine::Context& context, const engine::Access& access) override {
    catch_up(*context.warp);
    if (log_.is_open() && access.op.space == ptx::Space::kGlobal && is_flag(access) && !access.loaded.empty())
      log_.add(Footprint::Step::Kind::kReadsFlag, context, access);
  }
  void on_cluster_arrive(engine::Warp& warp, bool /*release*/) override { publish(warp); }
  void on_cluster_wait(engine::Warp& warp) override { catch_up(warp); }

  void on_warp_sync(engine::Warp& warp, engine::LaneMask /*lanes*/) override {
    if (log_.is_open()) log_.sync_warp(warp);
  }

  void on_barrier_complete(engine::Block& block, uint32_t /*barrier*/) override {
    if (log_.is_open()) log_.barrier(block);
    ClusterPhases& phases = phases_of(block);
    if (!phases.has_anything_to_pass()) return;
    for (const engine::Warp& warp : block.warps) {
      phases.publish(warp);
      phases.catch_up(warp);
    }
  }

  void on_mbarrier_arrive(engine::Context& context, engine::Mbarrier /*mbarrier*/, engine::LaneMask /*lanes*/,
                          engine::Agent /*agent*/, engine::Order /*order*/) override {
    publish(*context.warp);
  }

  void on_mbarrier_pass(engine::Context& context, engine::Mbarrier /*mbarrier*/, engine::LaneMask /*lanes*/,
                        engine::Order /*order*/) override {
    catch_up(*context.warp);
  }

  FootprintLaunch& launch_;
  const bool deterministic_;
  StepLog log_;
  FootprintRecorder recorder_;
  std::unique_ptr<FootprintShortcuts> shortcuts_;
  std::deque<ClusterPhases> clusters_;
  std::vector<ClusterPhases*> spare_;
  ClusterPhases* starting_ = nullptr;  // a cluster's blocks start together, in the order of their ranks
  size_t ever_held_ = 0;
  FreshManaged::Cache fresh_cache_{};
};

class FootprintCheck final : public WorkerObservers<FootprintObserver, FootprintLaunch> {
 public:
  explicit FootprintCheck(CheckedLaunch& checked) : WorkerObservers(launch_), launch_(checked) {}

 private:
  /// An access to memory whose free is unordered with the launch is a stream race, and no use after free.
  bool on_fault(const engine::Fault& fault) override {
    const auto& is_concurrent = launch_.checked.hooks.free_is_concurrent;
    const memory::Allocation* freed = fault.kind == engine::Fault::Kind::kFreed ? fault.allocation : nullptr;
    if (freed == nullptr || !is_concurrent || !is_concurrent(*freed)) return false;
    const std::lock_guard lock(freed_mutex_);
    if (!freed_touches_) freed_touches_ = std::make_unique<FootprintRecorder>();
    const Footprint::Touch touch{.allocation_id = freed->id,
                                 .site = fault.where.site,
                                 .use = static_cast<Footprint::Use>(fault.use),
                                 .freed = true};
    freed_touches_->record(touch, fault.address, static_cast<uint32_t>(fault.bytes));
    return true;
  }

  void on_end(engine::Outcome /*outcome*/) override {
    Footprint footprint{.fenced = launch_.fenced,
                        .fenced_system = launch_.fenced_system,
                        .reads_atomics = launch_.reads_atomics,
                        .launched_dependents = launch_.launched_dependents,
                        .triggered_unordered = launch_.triggered_unordered,
                        .wrote_host_after_fence = launch_.wrote_host_after_fence,
                        .steps = std::vector<Footprint::Step>(),
                        .stack_of = engine::stack_of};
    auto owners = std::make_shared<std::vector<std::shared_ptr<const void>>>();
    for (const auto& worker : workers) worker->hand_over(footprint, *owners);
    if (freed_touches_) freed_touches_->hand_over(footprint, *owners);
    footprint.bits_owner = owners;
    launch_.checked.hooks.take_footprint(std::move(footprint));
  }

  FootprintLaunch launch_;
  std::mutex freed_mutex_;
  std::unique_ptr<FootprintRecorder> freed_touches_;
};

}  // namespace

LaunchCheck observe_footprint(CheckedLaunch& launch) {
  return launch.checks.stream && launch.hooks.take_footprint ? std::make_unique<FootprintCheck>(launch) : nullptr;
}

}  // namespace wg::check

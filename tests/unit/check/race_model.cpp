#include "check/race_model.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "check/race/store_in_flight.h"

namespace wg::check {
namespace {

using namespace engine;

constexpr int kBlockLevel = 0, kClusterLevel = 1, kGpuLevel = 2, kLevels = 3;

int level_of(Scope scope) { return std::min(static_cast<int>(scope), kGpuLevel); }

/// Accesses, by their numbers.
class Events {
 public:
  bool has(size_t event) const { return event / 64 < words_.size() && ((words_[event / 64] >> event % 64) & 1) != 0; }
  void add(size_t event) {
    if (words_.size() <= event / 64) words_.resize(event / 64 + 1);
    words_[event / 64] |= uint64_t{1} << event % 64;
  }
  void join(const Events& other) {
    if (words_.size() < other.words_.size()) words_.resize(other.words_.size());
    uint64_t* to = words_.data();
    const uint64_t* from = other.words_.data();
    for (size_t i = other.words_.size(); i-- > 0;) to[i] |= from[i];
  }

 private:
  std::vector<uint64_t> words_;
};

struct Knowledge {
  Events known;
  Events fenced[kLevels];   // what a relaxed write would publish
  Events pending[kLevels];  // what a fence would acquire

  void join(const Knowledge& other) {
    known.join(other.known);
    for (int level = 0; level < kLevels; ++level) {
      fenced[level].join(other.fenced[level]);
      pending[level].join(other.pending[level]);
    }
  }
};

/// One lane's access.
struct LaneAccess {
  int line;
  uint64_t block, cluster;
  const Knowledge* thread;
  MemoryOp op;
  std::vector<size_t> equal_stores;  // of the same instruction: the same value at the same place
};

class Model final : public LaunchObserver, Observer {
 public:
  Model(const LaunchSpec& spec, ModelRaces& races, Sequences sequences)
      : Observer(EventMask{Event::kStrongRead, Event::kFence, Event::kBarrier}.with_accesses()),
        races_(races),
        sequences_(sequences),
        block_threads_((spec.block.volume() + kWarpSize - 1) / kWarpSize * kWarpSize),
        threads_(spec.grid.volume() * block_threads_),
        before_barrier_(spec.grid.volume()),
        before_flag_(spec.grid.volume()) {}

  Observer* add_worker() override { return this; }

 private:
  void on_access(Context& context, const Access& access) override {
    const auto [known, added] = lines_.try_emplace(access.instr);
    if (added) known->second = stack_of(context.frame->site(access.instr)).at(0).line;
    if (known->second == kUnmodelledLine) return;
    const uint64_t block = context.block->index;
    const size_t first = events_.size();
    for (const unsigned lane : lanes_of(access.lanes)) {
      const size_t number = events_.size();
      events_.push_back({known->second, block, context.block->cluster->index, &thread(*context.warp, lane), access.op,
                         equal_stores(context, access, lane, first)});
      thread(*context.warp, lane).known.add(number);
      std::vector<size_t> overlapping;
      for (uint32_t byte = 0; byte < access.bytes; ++byte) {
        std::vector<size_t>& history = histories_[place_of(access, lane, byte)];
        if (history != overlapping) compare(overlapping = history, events_.back());
        history.push_back(number);
      }
    }
    if (!access.op.strong() || access.op.use == Use::kRead) return;
    if (access.op.use == Use::kWrite && widest_level(access) == kGpuLevel) before_flag_[block] = before_barrier_[block];
    for_each_flag(context, access, [&](Knowledge& writer, int level, Events& flag) {
      Events& own = released_[{&writer, &flag}];
      if (releases(access.op.order)) own = writer.known;
      if (sequences_ == Sequences::kEndAtStores && access.op.use == Use::kWrite) flag = {};
      flag.join(own);
      flag.join(writer.fenced[level]);
    });
  }

  /// The access's lanes are numbered from `number` on.
  static std::vector<size_t> equal_stores(const Context& context, const Access& access, unsigned lane, size_t number) {
    std::vector<size_t> numbers;
    if (access.op.use != Use::kWrite || access.op.strong()) return numbers;
    for (const unsigned other : lanes_of(access.lanes)) {
      if (access.offsets[other] == access.offsets[lane] &&
          stored_by(context, access, other) == stored_by(context, access, lane))
        numbers.push_back(number);
      ++number;
    }
    return numbers;
  }

  void compare(const std::vector<size_t>& history, const LaneAccess& later) {
    for (const size_t number : history) {
      const LaneAccess& earlier = events_[number];
      const Scope needed = earlier.block == later.block       ? Scope::kBlock
                           : earlier.cluster == later.cluster ? Scope::kCluster
                                                              : Scope::kGpu;
      if (earlier.op.use == Use::kRead && later.op.use == Use::kRead) continue;
      if (earlier.op.strong() && later.op.strong() && earlier.op.scope >= needed && later.op.scope >= needed) continue;
      if (later.thread->known.has(number)) {
        races_.ordered_conflicts += earlier.thread != later.thread ? 1 : 0;
        continue;
      }
      const LinePair lines = std::minmax(earlier.line, later.line);
      races_.possible.insert(lines);
      if (earlier.op.use == Use::kRead && earlier.block != later.block && number < before_flag_[earlier.block])
        continue;
      races_.certain.insert(lines);
      const auto is_known = [&](size_t store) { return later.thread->known.has(store); };
      if (later.op.use == Use::kRead && std::ranges::any_of(earlier.equal_stores, is_known)) continue;
      if (earlier.op.use != Use::kWrite || later.op.use != Use::kWrite) races_.with_a_read.insert(lines);
    }
  }

  void on_strong_read(Context& context, const Access& access) override {
    if (lines_[access.instr] == kUnmodelledLine) return;
    for_each_flag(context, access, [&](Knowledge& reader, int level, const Events& flag) {
      (acquires(access.op.order) ? reader.known : reader.pending[level]).join(flag);
    });
    if (access.op.order == Order::kAcquireRelease)
      for_each_flag(context, access, [](const Knowledge& writer, int, Events& flag) { flag.join(writer.known); });
  }

  void on_fence(Context& context, Fence fence) override {
    for (const unsigned lane : lanes_of(context.active)) {
      Knowledge& own = thread(*context.warp, lane);
      for (int level = 0; level <= level_of(fence.scope) && acquires(fence.order); ++level)
        own.known.join(own.pending[level]);
      for (int level = 0; level <= level_of(fence.scope) && releases(fence.order); ++level)
        own.fenced[level].join(own.known);
    }
  }

  void on_warp_sync(Warp& warp, LaneMask lanes) override {
    Knowledge all;
    for (const unsigned lane : lanes_of(lanes)) all.join(thread(warp, lane));
    for (const unsigned lane : lanes_of(lanes)) thread(warp, lane) = all;
  }

  void on_barrier_arrive(Warp& warp, uint32_t barrier) override {
    Knowledge& all = barriers_[{warp.block->index, barrier}];
    for (const unsigned lane : lanes_of(warp.launched)) all.join(thread(warp, lane));
  }

  void on_barrier_complete(Block& block, uint32_t barrier) override {
    const Barrier& state = block.barriers[barrier];
    for (Warp& warp : block.warps) {
      if (state.expected == 0) on_barrier_arrive(warp, barrier);
    }
    const Knowledge all = std::exchange(barriers_[{block.index, barrier}], {});
    for (const unsigned warp : lanes_of(state.waiting_warps)) {
      for (const unsigned lane : lanes_of(block.warps[warp].launched)) thread(block.warps[warp], lane) = all;
    }
    if (lane_count(state.waiting_warps) == block.warps.size()) before_barrier_[block.index] = events_.size();
  }

  void on_cluster_arrive(Warp& warp, bool release) override {
    for (const unsigned lane : lanes_of(warp.launched)) {
      const Knowledge& own = thread(warp, lane);
      arriving_[warp.block->cluster->index].join(release ? own.known : own.fenced[kClusterLevel]);
    }
  }
  void on_cluster_complete(Cluster& cluster) override { completed_[cluster.index] = arriving_[cluster.index]; }
  void on_cluster_wait(Warp& warp) override {
    for (const unsigned lane : lanes_of(warp.launched))
      thread(warp, lane).known.join(completed_[warp.block->cluster->index]);
  }

  Knowledge& thread(const Warp& warp, unsigned lane) {
    return threads_[warp.block->index * block_threads_ + warp.index * kWarpSize + lane];
  }

  static uint64_t place_of(const Access& access, unsigned lane, uint32_t byte) {
    const uint64_t start = access.op.space == ptx::Space::kShared ? access.owner->index << 20 : access.allocation->base;
    return start + access.offsets[lane] + byte;
  }

  static int widest_level(const Access& access) {
    return std::min(level_of(access.op.scope), access.op.space == ptx::Space::kShared ? kClusterLevel : kGpuLevel);
  }

  /// Each word has a flag for every block, every cluster and the GPU.
  template <class Visit>
  void for_each_flag(const Context& context, const Access& access, Visit visit) {
    const uint64_t audiences[kLevels] = {context.block->index, context.block->cluster->index, 0};
    for (const unsigned lane : lanes_of(access.lanes)) {
      for (uint32_t byte = 0; byte < access.bytes; byte += 4) {
        for (int level = kBlockLevel; level <= widest_level(access); ++level) {
          const uint64_t word = place_of(access, lane, byte) / 4;
          visit(thread(*context.warp, lane), level, flags_[word << 8 | audiences[level] << 2 | level]);
        }
      }
    }
  }

  ModelRaces& races_;
  Sequences sequences_;
  /// What a thread has released at a flag. Its later strong writes there release that again.
  std::map<std::pair<const Knowledge*, const Events*>, Events> released_;
  size_t block_threads_;
  std::vector<Knowledge> threads_;
  /// For each block, the number of events at its last barrier, and at the last one before a store to a flag.
  std::vector<size_t> before_barrier_, before_flag_;
  std::vector<LaneAccess> events_;
  std::map<const Instr*, int> lines_;
  std::map<uint64_t, std::vector<size_t>> histories_;
  std::map<uint64_t, Events> flags_, arriving_, completed_;
  std::map<std::pair<uint64_t, uint32_t>, Knowledge> barriers_;
};

}  // namespace

engine::LaunchObservers observe_with_model(const engine::LaunchSpec& spec, ModelRaces& races, Sequences sequences) {
  return {std::make_shared<Model>(spec, races, sequences)};
}

}  // namespace wg::check

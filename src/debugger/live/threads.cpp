#include "debugger/live/threads.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/simt/worker.h"
#include "support/dim3_text.h"
#include "support/error.h"

namespace wg::debugger {

using engine::kWarpSize;
using engine::lanes_of;

namespace {

template <class T>
void set_lanes(ByLane<T>& values, LaneMask lanes, T value) {
  if (lanes == engine::kAllLanes) return values.fill(value);
  for (const unsigned lane : lanes_of(lanes)) values[lane] = value;
}

bool contains(Dim3 extent, Dim3 at) { return at.x < extent.x && at.y < extent.y && at.z < extent.z; }

}  // namespace

void Threads::enter(engine::Frame& frame, LaneMask lanes) {
  FrameRecord& record = records_[&frame];
  if (record.map == nullptr) {
    record.map = &FunctionMap::of(*frame.function);
    record.written.resize(record.map->kept_count());
  }
  // A block may start before its predecessor's last operation has been accounted for.
  if (running_.frame == &frame) finish();
  set_lanes(record.entered, lanes, tick_);
  set_lanes(record.previous, lanes, FunctionMap::kNone);
}

void Threads::finish() {
  if (running_.lanes == 0) return;
  FrameRecord& record = *running_.record;
  const engine::Instr& instr = *running_.instr;
  for (size_t index = 0; index < instr.result_count; ++index) {
    const uint32_t kept = record.map->kept_number(record.map->result_register(instr, index));
    if (kept != FunctionMap::kNone) set_lanes(record.written[kept], running_.active, tick_);
  }
  set_lanes(record.previous, std::exchange(running_.lanes, 0), record.map->function.position(&instr));
}

void Threads::advance(engine::Context& context, const engine::Instr* instr, LaneMask active) {
  finish();
  FrameRecord* record = context.frame == running_.frame ? running_.record : &records_.at(context.frame);
  running_ = {context.warp, context.frame, record, instr, context.lanes, active};
  ++tick_;
}

LiveThread Threads::running(unsigned lane) const {
  return {
      .warp = running_.warp, .lane = lane, .frame = running_.frame, .next = running_.instr, .midway = running_.begun};
}

std::optional<report::Thread> Threads::first_running() const {
  return running_.lanes != 0 ? std::optional(name(running(engine::first_lane(running_.lanes)))) : std::nullopt;
}

std::vector<engine::Block*> Threads::blocks() const {
  std::vector<engine::Block*> found;
  for (const auto& worker : grid.workers) {
    for (const auto& cluster : worker->resident) {
      for (engine::Block& block : cluster->blocks) found.push_back(&block);
    }
  }
  return found;
}

engine::Block* Threads::resident(Dim3 position) const {
  const std::vector<engine::Block*> all = blocks();
  const auto found = std::ranges::find(all, position, &engine::Block::position);
  return found != all.end() ? *found : nullptr;
}

std::optional<LiveThread> Threads::live(engine::Warp& warp, unsigned lane) const {
  if (!engine::has_lane(warp.live, lane)) return std::nullopt;
  for (const engine::Strand& strand : warp.parked()) {
    if (!engine::has_lane(strand.lanes, lane)) continue;
    const bool waits = strand.wait > engine::Wait::kYielded;
    return LiveThread{&warp, lane, strand.frame, strand.pc, strand.wait, strand.key, waits};
  }
  return &warp == running_.warp && engine::has_lane(running_.lanes, lane) ? std::optional(running(lane)) : std::nullopt;
}

bool Threads::is_live(const report::Thread& thread) const {
  engine::Block* block = resident(thread.block);
  const uint64_t index = grid.spec.block.index(thread.thread);
  return block != nullptr && contains(grid.spec.block, thread.thread) &&
         live(block->warps[index / kWarpSize], index % kWarpSize).has_value();
}

LiveThread Threads::find(const report::Thread& thread) const {
  const engine::LaunchSpec& spec = grid.spec;
  if (!contains(spec.grid, thread.block) || !contains(spec.block, thread.thread)) {
    throw InputError(fmt::format("there is no {}: the grid is {} and each block {}", text_of(thread),
                                 position_text(spec.grid), position_text(spec.block)));
  }
  engine::Block* block = resident(thread.block);
  if (block == nullptr) {
    throw InputError(
        fmt::format("block {} is not running now, since blocks take turns here; reach it by a breakpoint with `if "
                    "blockIdx.x == {}`",
                    position_text(thread.block), thread.block.x));
  }
  const uint64_t index = spec.block.index(thread.thread);
  const std::optional<LiveThread> found = live(block->warps[index / kWarpSize], index % kWarpSize);
  if (!found) throw InputError(text_of(thread) + " has exited");
  return *found;
}

report::Thread Threads::name(uint64_t block, uint32_t thread) const {
  return {grid.spec.grid.position(block), grid.spec.block.position(thread), static_cast<int>(thread / kWarpSize),
          static_cast<int>(thread % kWarpSize)};
}

report::Thread Threads::name(const LiveThread& thread) const {
  return name(thread.warp->block->index, thread.warp->index * kWarpSize + thread.lane);
}

std::vector<Level> Threads::levels(const LiveThread& thread) const {
  std::vector<Level> found;
  const engine::Instr* at = thread.next;
  for (engine::Frame* frame = thread.frame; frame != nullptr; at = frame->call, frame = frame->caller) {
    const FrameRecord& record = records_.at(frame);
    const uint32_t operation = frame->function->position(at);
    for (const Position* position = &record.map->position(operation); position != nullptr; position = position->caller)
      found.push_back({frame, &record, operation, position});
  }
  std::ranges::reverse(found);
  return found;
}

size_t own_depth(const std::vector<Level>& levels) {
  size_t depth = levels.size();
  while (depth > 0 && levels[depth - 1].position->is_library()) --depth;
  return depth != 0 ? depth : levels.size();
}

std::string own_place(engine::Site site) {
  const report::Stack stack = engine::stack_of(site);
  const auto own = std::ranges::find_if(stack, [](const report::Frame& frame) {
    return !Position{.file = frame.file, .line = static_cast<uint32_t>(frame.line)}.is_library();
  });
  const report::Frame& frame = own != stack.end() ? *own : stack.front();
  return short_place(frame.file, frame.line);
}

std::string text_of(const report::Thread& thread) { return thread_text(thread.block, thread.thread); }

std::string short_place(std::string_view file, int line) {
  return line == 0 ? "an unknown line" : fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

}  // namespace wg::debugger

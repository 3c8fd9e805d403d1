#include "engine/simt/worker.h"

#include <utility>

#include "engine/simt/addresses.h"

namespace wg::engine {
namespace {

/// A GPU's largest stack, 512 KiB, holds about this many small frames.
constexpr uint32_t kMaxCallDepth = 16384;
constexpr uint32_t kFrameAlignment = 32;
constexpr uint32_t kReturnAddressBytes = 8;

bool is_on_chain(const Frame* frame, const Function& function) {
  while (frame != nullptr && frame->function != &function) frame = frame->caller;
  return frame != nullptr;
}

}  // namespace

Worker::Worker(Grid& grid, uint64_t first_cycle)
    : grid(grid), idle_cycles(first_cycle), spare_frames_(grid.program.functions.size()) {
  context.worker = this;
  context.observers = &observers;
  context.non_finite_cells = non_finite_cells_.data();
}

void Worker::fail(Outcome outcome) {
  grid.fail(outcome);
  context.limit = nullptr;
  context.fuel = 0;
}

void Worker::fault(const Fault& fault, Outcome outcome) {
  for (const auto& observer : grid.observers) {
    if (observer->on_fault(fault)) return;
  }
  if (outcome != Outcome::kSuccess) fail(outcome);
}

void Worker::give_way() {
  if (!grid.takes_turns) return;
  grid.gave_way = true;
  yield_turn(context);
}

void Worker::misuse(const Misuse& misuse) const {
  if (grid.asserted) return;
  for (const auto& observer : grid.observers) observer->on_misuse(misuse);
}

void Worker::violation(const Violation& violation) const {
  if (grid.asserted) return;
  for (const auto& observer : grid.observers) observer->on_violation(violation);
}

void prepare_frame(Frame& frame, const Function& function) {
  frame.function = &function;
  frame.registers.resize(function.register_bytes / sizeof(CacheLine));
}

void clear_unset_registers(Frame& frame, LaneMask lanes) {
  if (frame.function->unset.empty()) return;
  Context view;
  enter(view, frame);
  for (const auto& [row, first_read] : frame.function->unset) {
    static constexpr std::array<uint32_t, kWarpSize> kZeros{};
    if (row.width() == Width::k32) {
      write_row(view.row<uint32_t>(row), kZeros.data(), lanes);
    } else {
      for (const unsigned lane : lanes_of(lanes)) view.set_value(row, lane, 0);
    }
  }
}

Site Worker::sites_for(const Function& callee, const Frame& caller, const Instr* call) {
  // A recursive call reuses the sites of the outer one, or the number of call chains would grow without bound.
  for (const Frame* outer = &caller; outer != nullptr; outer = outer->caller) {
    if (outer->function == &callee) return outer->sites;
  }
  const Site site = caller.site(call);
  Site& first = call_sites_[uint64_t{site} << 32 | callee.index];
  if (first == 0) first = grid.program.sites_for(callee, site);
  return first;
}

Frame* Worker::enter_frame(const Function& callee, const Instr* call, uint32_t arguments) {
  Frame& caller = *context.frame;
  const uint32_t alignment = std::max(kFrameAlignment, callee.local_alignment);
  const uint32_t base = (caller.local_top + alignment - 1) / alignment * alignment;
  if (caller.depth == kMaxCallDepth || base + callee.local_bytes >= local_address::kStackBytes) return nullptr;
  // Without recursion the driver knows what a kernel needs, and makes the stack that large.
  const bool recursive = caller.recursive || is_on_chain(&caller, callee);
  const uint32_t stack_bytes = caller.stack_bytes + kReturnAddressBytes + callee.least_stack_bytes;
  if (recursive && stack_bytes > grid.spec.gpu->stack_bytes) return nullptr;
  Frame* frame = caller.first_callee;
  while (frame != nullptr && (frame->call != call || frame->function != &callee || frame->local_base != base)) {
    frame = frame->next_sibling;
  }
  if (frame == nullptr) {
    std::vector<Frame*>& spare = spare_frames_[callee.index];
    if (spare.empty()) {
      spare.push_back(frames_.emplace_back(std::make_unique<Frame>()).get());
      prepare_frame(*spare.back(), callee);
    }
    frame = spare.back();
    spare.pop_back();
    frame->sites = sites_for(callee, caller, call);
    frame->depth = caller.depth + 1;
    frame->recursive = recursive;
    frame->stack_bytes = stack_bytes;
    frame->caller = &caller;
    frame->call = call;
    frame->next_sibling = std::exchange(caller.first_callee, frame);
    frame->local_base = base;
    frame->local_top = base + callee.local_bytes;
    frame->arguments = caller.local_base + arguments;
    context.warp->reserve_stack(frame->local_top);
  }
  frame->lanes |= context.lanes;
  clear_unset_registers(*frame, context.lanes);
  return frame;
}

void Worker::leave_frame(Frame& frame, LaneMask lanes) {
  frame.lanes &= ~lanes;
  if (frame.lanes != 0) return;
  Frame** link = &frame.caller->first_callee;
  while (*link != &frame) link = &(*link)->next_sibling;
  *link = frame.next_sibling;
  spare_frames_[frame.function->index].push_back(&frame);
}

}  // namespace wg::engine

// Where a recorded launch stops.
#include <fmt/core.h>

#include <algorithm>

#include "debugger/time/recording.h"
#include "debugger/values/format.h"
#include "engine/simt/worker.h"
#include "support/error.h"

namespace wg::debugger {
namespace {

using Kind = Course::Kind;
using Reason = Stop::Reason;

bool same_thread(const report::Thread& one, const report::Thread& other) {
  return one.block == other.block && one.thread == other.thread;
}

bool in_warp(const engine::Context& context, const report::Thread& thread) {
  return context.warp->index == static_cast<uint32_t>(thread.warp) && context.block->position == thread.block;
}

}  // namespace

/// Does what belongs to this moment. Returns whether it has stopped here.
bool Recording::arrive() {
  while (edits_met_ < edits_.size() && edits_[edits_met_].moment <= now()) apply(edits_[edits_met_++]);
  if (course_.kind == Kind::kRun || now() < course_.until) return false;
  if (course_.kind == Kind::kSearch) {
    judge_sightings(now().tick > operation_start_.tick);
    course_ = {.kind = Kind::kSeek, .until = course_.best, .halt = std::move(course_.halt)};
    if (course_.until != now()) throw Restart();
  }
  stop(std::move(course_.halt));
  return true;
}

void Recording::stop(Halt halt) {
  do {
    if (!halt.stop.thread || !threads_->is_live(*halt.stop.thread)) {
      halt.stop.thread = threads_->first_running();
      if (halt.stop.thread && !threads_->is_live(*halt.stop.thread)) halt.stop.thread.reset();
      halt.depth = 0;
    }
    if (halt.stop.thread && halt.depth == 0)
      halt.depth = own_depth(threads_->levels(threads_->find(*halt.stop.thread)));
    course_ = {};
    interrupted_ = false;
    debuggee_.hold(std::move(halt), this);
    course_stop_ = debuggee_.stops;
    halt = course_.halt;
  } while (course_.kind == Kind::kSeek && course_.until == now());
  if (course_.kind == Kind::kSearch || (course_.kind == Kind::kSeek && course_.until < now())) throw Restart();
}

std::optional<Halt> Recording::judge_sightings(bool are_over) {
  std::optional<Halt> first;
  for (const Sighting& sighting : std::exchange(sightings_, {})) {
    std::optional<Halt> halt = debuggee_.breakpoints.judge(around_, sighting, are_over);
    if (halt && first) {
      first->stop.lines.push_back(fmt::format("Also watchpoint {}:", sighting.number));
      std::ranges::move(halt->stop.lines, std::back_inserter(first->stop.lines));
    } else if (halt) {
      first = std::move(halt);
    }
  }
  if (course_.kind == Kind::kRun) return first;
  if (first && course_.kind == Kind::kSearch && !course_.side) {
    std::tie(course_.best, course_.halt) = std::pair(operation_start_, std::move(*first));
    course_.halt.stop.lines.emplace_back("This is just before it.");
  }
  return std::nullopt;
}

std::optional<Halt> Recording::follow_stride(const engine::Context& context) {
  Stride& stride = *course_.stride;
  if (!in_warp(context, stride.thread) || !engine::has_lane(context.lanes, stride.thread.lane)) return std::nullopt;
  const LiveThread thread = threads_->running(stride.thread.lane);
  const std::vector<Level> levels = threads_->levels(thread);
  const auto depth = course_.kind == Kind::kRun ? stride.stepper.ends_at(levels) : stride.stepper.could_end_at(levels);
  if (!depth) return std::nullopt;
  Halt halt{{.reason = Reason::kStep, .thread = stride.thread}, *depth};
  if (stride.result) {
    View view(around_, thread);
    halt.stop.lines.push_back("Value returned is " + format_value(*stride.result, view));
  }
  return halt;
}

void Recording::steer(const engine::Context& context, const engine::Instr* instr) {
  if (std::exchange(diverged_, false) && course_.kind != Kind::kRun) {
    return stop({{.reason = Reason::kInterrupt, .lines = {"Stopped short, because " + why_irreversible_ + '.'}}});
  }
  if (interrupted_) return stop({{.reason = Reason::kInterrupt}});
  if (arrive() || course_.kind == Kind::kSeek || course_.side) return;
  if (course_.stride && course_stop_ != debuggee_.stops) course_.stride.reset();

  std::optional<Halt> halt = sightings_.empty() ? std::nullopt : judge_sightings(true);
  // While one thread steps, the others pass the breakpoints.
  LaneMask lanes = context.lanes;
  if (course_.stride)
    lanes &= in_warp(context, course_.stride->thread) ? engine::lane_bit(course_.stride->thread.lane) : 0;
  const bool first_warp = *first_warp_ == std::pair(context.block->index, context.warp->index);
  if (!halt && lanes != 0)
    halt = debuggee_.breakpoints.check(around_, context.frame->function->position(instr), lanes, first_warp);
  if (course_.stride) {
    std::optional<Halt> stepped = follow_stride(context);
    if (!halt) halt = std::move(stepped);
    const report::Thread& thread = course_.stride->thread;
    if (!halt && course_.kind == Kind::kRun && !stride_lives(context))
      halt = Halt{{.reason = Reason::kStep, .lines = {fmt::format("The thread has exited: {}.", text_of(thread))}}};
  }
  if (!halt) return;
  if (course_.kind == Kind::kRun) return stop(std::move(*halt));
  std::tie(course_.best, course_.halt) = std::pair(now(), std::move(*halt));
}

/// A thread can have exited only when its warp's turn changes hands.
bool Recording::stride_lives(const engine::Context& context) {
  const report::Thread& thread = course_.stride->thread;
  const bool runs = in_warp(context, thread) && engine::has_lane(context.lanes, thread.lane);
  return !std::exchange(course_.stride->ran_last, runs) || runs || threads_->is_live(thread);
}

void Recording::search_access(const engine::Context& context, const engine::Access& access) {
  Side& side = *course_.side;
  const LaneMask lanes = access.issuers != 0 ? access.issuers : access.lanes;
  if (!in_warp(context, side.thread) || !engine::has_lane(lanes, side.thread.lane)) return;
  const Position& position =
      FunctionMap::of(*context.frame->function).position(context.frame->function->position(access.instr));
  if (static_cast<int>(position.line) != side.place.line || static_cast<int>(position.column) != side.place.column)
    return;
  const bool meets = side.bytes && engine::has_lane(touch_->lanes_at(*side.bytes), side.thread.lane);
  if (side.met_them && !meets) return;
  side.met_them = meets;
  course_.best = operation_start_;
  course_.halt = {{.reason = Reason::kStep, .lines = {side.title}, .thread = side.thread}};
}

size_t Recording::depth_of(const LiveThread& thread, uint32_t frame, const Halt& halt) const {
  const bool hides = halt.depth != 0 && same_thread(*halt.stop.thread, threads_->name(thread));
  const size_t shown = hides ? halt.depth : threads_->levels(thread).size();
  return frame < shown ? shown - frame : 0;
}

void Recording::require_reversible() {
  const bool used_heap = !threads_->grid.workers.empty() && !threads_->grid.workers[0]->heap_stacks.empty();
  if (used_heap) why_irreversible_ = "it has called malloc or free";
  if (spec_.runtime != nullptr) why_irreversible_ = "it uses the device runtime, or a kernel has launched it";
  if (!why_irreversible_.empty()) throw InputError("this launch cannot be run backwards, because " + why_irreversible_);
}

void Recording::search_backwards(Course course) {
  require_reversible();
  course.kind = Kind::kSearch;
  course.best = {1, 0};
  course.halt = {{.reason = Reason::kLaunchStart, .lines = {"Reached the start of the launch."}}};
  if (course.stride) course.halt.stop.thread = course.stride->thread;
  course_ = std::move(course);
}

Stride Recording::plan_stride(const Request& request, const Halt& halt) const {
  if (!request.thread) throw InputError("no thread is selected");
  const LiveThread thread = threads_->find(*request.thread);
  std::vector<Level> levels = threads_->levels(thread);
  const size_t depth = depth_of(thread, request.frame, halt);
  if (depth == 0) throw InputError("the selected frame is the host's, and only device code can be stepped");
  if (request.verb == Verb::kFinish && depth == 1) throw InputError("the selected frame is the kernel's own");
  if (request.verb != Verb::kStepInstruction) levels.resize(depth);
  if (request.verb <= Verb::kNext && levels.back().position->line == 0)
    throw InputError("this code has no line information; use `stepi`, or compile it with -lineinfo");
  Stride stride{Stepper(request.verb, levels), threads_->name(thread)};
  if (request.verb == Verb::kFinish && !request.backward)
    stride.result = View(around_, thread, depth).variables().result();
  return stride;
}

void Recording::plan(const Request& request, const Halt& halt) {
  if (request.verb == Verb::kOtherSide) return plan_other_side();
  Course course{.until = now()};
  if (request.verb != Verb::kContinue) course.stride = plan_stride(request, halt);
  if (request.backward) return search_backwards(std::move(course));
  // A step into a call that is hidden where the thread stands takes no time.
  if (request.verb == Verb::kStep && request.frame == 0) {
    const report::Thread& thread = course.stride->thread;
    if (const auto depth = course.stride->stepper.ends_at(threads_->levels(threads_->find(thread))))
      course = {.kind = Kind::kSeek, .until = now(), .halt = {{.reason = Reason::kStep, .thread = thread}, *depth}};
  }
  course_ = std::move(course);
}

void Recording::plan_other_side() {
  if (!story_) throw InputError("this launch has not stopped at a finding");
  const std::vector<report::Site>& sites = story_->finding.sites;
  size_t next = story_->site;
  do {
    next = (next + 1) % sites.size();
  } while (next != story_->site && (!sites[next].thread || sites[next].stack.empty()));
  if (next == story_->site) throw InputError("the finding has only one thread");
  const report::Site& site = sites[next];
  Course course{.kind = Kind::kSeek, .until = story_->moment};
  course.halt = {{.reason = Reason::kStep, .lines = {site.label}, .thread = site.thread}};
  if (next != story_->present_site && story_->finding.kind == report::Kind::kDataRace) {
    course.side = Side{*site.thread, site.stack[0], "Back just before " + site.label, story_->bytes};
    search_backwards(std::move(course));
  } else {
    if (now() > story_->moment) require_reversible();
    if (now() == story_->moment) threads_->find(*site.thread);
    course_ = std::move(course);
  }
  story_->site = next;
}

}  // namespace wg::debugger

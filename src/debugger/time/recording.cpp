#include "debugger/time/recording.h"

#include <algorithm>

#include "engine/run/worker_pool.h"
#include "engine/simt/worker.h"
#include "support/function_name.h"

namespace wg::debugger {
namespace {

using State = engine::Launch::State;

constexpr uint64_t kTicksBetweenLooks = 1 << 12;  // at the socket, and at the history

}  // namespace

Recording::Recording(Debuggee& debuggee, engine::Engine& engine, engine::LaunchSpec spec,
                     device::DebuggerHooks::Observe observe)
    : Observer(engine::EventMask{engine::Event::kFrame, engine::Event::kStep, engine::Event::kAfterAssertion}
                   .with_contended_accesses()),
      debuggee_(debuggee),
      device_engine_(engine),
      engine_(engine.memory, engine.sink, 1, engine.seed),
      spec_(std::move(spec)),
      observe_(std::move(observe)),
      author_(std::make_shared<Author>(Author{without_generated_namespaces(spec_.kernel->info().plain_name),
                                              spec_.stack,
                                              {spec_.number, spec_.grid, spec_.block, spec_.dynamic_shared}})),
      hold_(engine.memory),
      first_cycle_(engine.cycles),
      around_{.space = engine.memory, .shown = &debuggee.shown},
      last_turn_(debuggee.turns) {
  begin();
  debuggee_.recordings.push_back(this);
  interrupted_ = debuggee_.poll();
}

Recording::~Recording() {
  const std::scoped_lock lock(debuggee_.mutex);
  std::erase(debuggee_.recordings, this);
  device_engine_.cycles = std::max(device_engine_.cycles, engine_.cycles);
}

void Recording::begin() {
  launch_.reset();
  undo_.restore();
  engine_.cycles = first_cycle_;
  findings_met_ = writes_met_ = digest_ = edits_met_ = 0;
  ended_ = false;
  first_warp_.reset();
  sightings_.clear();
  const auto hook = [this](const report::Finding& finding, uint64_t block, uint32_t thread) {
    on_finding(finding, block, thread);
  };
  engine::LaunchObservers observers = observe_(spec_, hook);
  // It comes before the checks, so that it stops before they report. The launch is ours, and so does not own us.
  observers.emplace(observers.begin(), std::shared_ptr<void>(), static_cast<LaunchObserver*>(this));
  launch_.emplace(engine_, spec_, std::move(observers));
}

void Recording::on_start(engine::Grid& grid) { around_.threads = &threads_.emplace(grid); }

State Recording::run() { return drive(false); }

void Recording::declare_deadlock() { drive(true); }

State Recording::drive(bool until_deadlock) {
  const std::scoped_lock lock(debuggee_.mutex);
  if (last_turn_ != debuggee_.turns && threads_->tick() != 0)
    why_irreversible_ = "other work has run in the middle of it";
  last_turn_ = ++debuggee_.turns;
  for (State state = until_deadlock ? State::kStalled : State::kRunning;;) {
    try {
      // Threads that are all blocked reach no further moment, other than their deadlock.
      const bool travels = course_.kind != Course::Kind::kRun;
      if (state == State::kStalled && (travels ? threads_->tick() >= course_.until.tick : until_deadlock)) {
        threads_->finish();
        launch_->declare_deadlock();
      }
      state = launch_->run();
    } catch (const Restart&) {
      begin();
      state = State::kRunning;
    }
    // Other work gets a turn only if this launch could be waiting for it.
    const bool yields = course_.kind == Course::Kind::kRun && !until_deadlock &&
                        (state == State::kStalled || spec_.kernel->program().polls());
    if (state == State::kDone || yields) return state;
  }
}

void Recording::on_step(engine::Context& context, const engine::Instr* instr, LaneMask active) {
  threads_->advance(context, instr, active);
  touch_.reset();
  digest_ = digest_ * 0x9e3779b97f4a7c15 + context.frame->site(instr) + context.lanes;
  if (threads_->tick() % kTicksBetweenLooks == 0) {
    compare_with_history();
    interrupted_ = debuggee_.poll() || interrupted_;
  }
  if (!first_warp_) first_warp_.emplace(context.block->index, context.warp->index);
  steer(context, instr);
  operation_start_ = now();
}

void Recording::compare_with_history() {
  const uint64_t index = threads_->tick() / kTicksBetweenLooks - 1;
  if (index == digests_.size()) digests_.push_back(digest_);
  if (digests_[index] == digest_) return;
  digests_.resize(index);
  digests_.push_back(digest_);
  diverged_ = true;
  why_irreversible_ = "it took another path when it was run again, so something outside it has changed its memory";
}

void Recording::on_access(engine::Context& context, const engine::Access& access) {
  touch_.emplace(access);
  if (access.op.space == ptx::Space::kGlobal && access.op.strong() && access.op.scope == engine::Scope::kSystem &&
      access.allocation->host_visible())
    why_irreversible_ = "it talks with the host through pinned or managed memory";
  if (course_.side) search_access(context, access);
  if (debuggee_.breakpoints.has_watchpoints() && course_.kind != Course::Kind::kSeek)
    debuggee_.breakpoints.look_at(context, access, sightings_);
  if (access.op.use != engine::Use::kRead) record(context, access);
}

void Recording::record(const engine::Context& context, const engine::Access& access) {
  const uint64_t ordinal = writes_met_++;
  const bool global = access.op.space == ptx::Space::kGlobal;
  if (global) undo_.save(access);
  if (ordinal < writes_logged_) return;
  writes_logged_ = writes_met_;
  (global ? debuggee_.global_writes : shared_writes_)
      .add({author_, *touch_, ordinal, threads_->tick(), where(context, access.instr, engine::lane_bit(0))});
}

std::pair<bool, WriteLog::Answer> Recording::writers_of(const Extent& extent) const {
  WriteLog::Answer answer =
      (extent.shared ? shared_writes_ : debuggee_.global_writes).look_up(extent, {author_.get(), writes_met_});
  return {answer.last && answer.last->author == author_ && answer.last->tick == now().tick, std::move(answer)};
}

void Recording::on_finding(const report::Finding& finding, uint64_t block, uint32_t thread) {
  threads_->note_begun();
  const size_t index = findings_met_++;
  if (index >= stops_for_.size()) {
    stops_for_.resize(index + 1);
    stops_for_[index] = debuggee_.offer(finding);
  }
  if (arrive() || course_.kind != Course::Kind::kRun || !stops_for_[index]) return;
  // The report may lead with the earlier access of a race, which is in the past.
  const report::Thread at_fault = threads_->name(block, thread);
  const auto site = std::ranges::find_if(finding.sites, [&](const report::Site& each) {
    return each.thread && each.thread->block == at_fault.block && each.thread->thread == at_fault.thread;
  });
  story_ = Story{finding, now(), touch_ ? std::optional(touch_->extent_of(at_fault.lane)) : std::nullopt,
                 site != finding.sites.end() ? static_cast<size_t>(site - finding.sites.begin()) : 0};
  story_->present_site = story_->site;
  stop({{.reason = Stop::Reason::kFinding, .finding = finding, .thread = at_fault}});
}

void Recording::on_end(engine::Outcome outcome) {
  const std::optional<report::Thread> last = threads_->first_running();
  threads_->finish();
  ended_ = true;
  if (arrive()) return;
  if (std::optional<Halt> halt = judge_sightings(true)) stop(std::move(*halt));
  if (outcome == engine::Outcome::kUnsupported || (outcome != engine::Outcome::kSuccess && findings_met_ == 0)) {
    stop({{.reason = Stop::Reason::kLaunchEnd, .lines = {"The launch has failed."}, .thread = last}});
  } else if (course_.stride && course_stop_ == debuggee_.stops) {
    stop({{.reason = Stop::Reason::kLaunchEnd, .lines = {"The launch has ended."}}});
  }
}

Value Recording::apply(const Edit& edit) {
  Surroundings changing = around_;
  changing.before_change = [this](const Region* region) {
    if (region != nullptr && region->first.allocation != nullptr)
      undo_.save(*region->first.allocation, region->first.offset, region->size);
  };
  std::optional<View> view;
  edit.thread ? view.emplace(changing, threads_->find(*edit.thread), edit.depth) : view.emplace(changing);
  return evaluate(edit.assignment, *view);
}

Value Recording::edit(const Expression& assignment, const std::optional<report::Thread>& thread, size_t depth) {
  Edit made{now(), assignment, thread, depth};
  Value value = apply(made);
  edits_.resize(edits_met_++);
  edits_.push_back(std::move(made));
  digests_.resize(std::min<size_t>(digests_.size(), threads_->tick() / kTicksBetweenLooks));
  stops_for_.resize(findings_met_);
  if (story_ && story_->moment > now()) story_.reset();
  writes_logged_ = writes_met_;
  for (WriteLog* log : {&shared_writes_, &debuggee_.global_writes}) log->forget_future({author_.get(), writes_met_});
  return value;
}

}  // namespace wg::debugger

#include "device/graph/conditional_node.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "device/graph/condition.h"
#include "device/graph/loop_watch.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/queue/executor.h"
#include "device/queue/reservation.h"
#include "device/queue/submit.h"

namespace wg::device {
namespace {

using ConditionalKind = ConditionalWork::Kind;

class ConditionalLaunch;
class BodyRun;

/// One run of a step that has graphs inside it.
class InnerRun {
 public:
  InnerRun(const Step& step, size_t lane, check::StreamClock start);
  ~InnerRun();

  /// Enqueues all that it can. Returns whether nothing is left, and then `clock` is its end.
  bool advance(ConditionalLaunch& launch);
  /// Its decision has read this value.
  void choose(uint32_t value);

  const Step& step;
  check::StreamClock clock;
  std::optional<LoopWatch> loop;

 private:
  enum class State : uint8_t { kUndecided, kDeciding, kInBody, kEnded };

  const size_t lane_;
  State state_ = State::kUndecided;
  std::unique_ptr<BodyRun> body_;
};

/// One run of a body, or of a child graph inside one.
class BodyRun {
 public:
  BodyRun(const Steps& steps, size_t lane, const check::StreamClock& start)
      : end(start),
        steps_(steps),
        lane_(lane),
        start_(start),
        placed_(steps.all.size()),
        inner_(steps.all.size()),
        is_placed_(steps.all.size()) {}

  /// As InnerRun::advance.
  bool advance(ConditionalLaunch& launch) {
    for (const size_t index : steps_.order) {
      const auto is_placed = [&](size_t dependency) -> bool { return is_placed_[dependency]; };
      if (is_placed_[index] || !std::ranges::all_of(steps_.all[index].dependencies, is_placed)) continue;
      is_placed_[index] = place(launch, index);
      end.join(placed_[index].end);
    }
    return std::ranges::count(is_placed_, false) == 0;
  }

  check::StreamClock end;

 private:
  bool place(ConditionalLaunch& launch, size_t index);

  const Steps& steps_;
  const size_t lane_;
  const check::StreamClock start_;
  std::vector<Placed> placed_;
  std::vector<std::unique_ptr<InnerRun>> inner_;
  std::vector<bool> is_placed_;
};

/// An outermost conditional node, in one launch of its graph. Its pending decisions own it.
class ConditionalLaunch : public std::enable_shared_from_this<ConditionalLaunch> {
 public:
  /// It copies the step, since the program may update the graph while the launch is pending.
  ConditionalLaunch(Submission& submission, Step step)
      : reservation(submission, step.width()), step_(std::move(step)), run_(step_, 0, reservation.start) {}

  void advance() { run_.advance(*this); }

  Reservation reservation;

 private:
  const Step step_;
  InnerRun run_;
};

class DecisionTask final : public Task {
 public:
  DecisionTask(ConditionalLaunch& launch, InnerRun& run)
      : Task(Affinity::kExecutorThread), launch_(launch.shared_from_this()), run_(run) {
    context = condition().context;
  }

  bool start() override {
    is_stuck_ = run_.loop && run_.loop->is_stuck();
    return Task::start();
  }

  State run() override { return is_stuck_ && run_.loop && !run_.loop->is_released() ? State::kStalled : State::kDone; }

  WaitsOn waits_on() const override {
    return run_.loop && run_.loop->reads_host_memory() ? WaitsOn::kHostMemory : WaitsOn::kDeviceMemory;
  }

  void declare_deadlock() override {
    context->failure = Status::kLaunchTimeout;
    run_sink().finding(
        {.kind = report::Kind::kDeadlock,
         .message = "a WHILE node never ends",
         .sites = {{"wait", "the node is added here", command->node_stack.frames()}},
         .why = "an iteration of its body changes no memory and leaves the condition true, so the next does the same.",
         .help = "call `cudaGraphSetConditional(handle, 0)` in the body when the loop is done"});
  }

  void finish() override {
    if (context->failure != Status::kSuccess) return;
    try {
      run_.choose(condition().read(command));
      launch_->advance();
    } catch (const std::exception& error) {
      context->failure = Status::kUnknown;
      run_sink().gap({.message = fmt::format("the body of a conditional node could not be run: {}", error.what()),
                      .stack = command->node_stack.frames()});
    }
  }

 private:
  Condition& condition() const { return *std::get<ConditionalWork>(run_.step.work).condition; }

  const std::shared_ptr<ConditionalLaunch> launch_;
  InnerRun& run_;
  bool is_stuck_ = false;
};

class ResetTask final : public Task {
 public:
  explicit ResetTask(std::vector<std::shared_ptr<Condition>> conditions)
      : Task(Affinity::kAnyThread), conditions_(std::move(conditions)) {}

  void finish() override {
    for (const auto& condition : conditions_) condition->reset();
  }

 private:
  const std::vector<std::shared_ptr<Condition>> conditions_;
};

InnerRun::InnerRun(const Step& step, size_t lane, check::StreamClock start)
    : step(step), clock(std::move(start)), lane_(lane) {
  if (std::holds_alternative<ConditionalWork>(step.work)) return;
  body_ = std::make_unique<BodyRun>(step.inner.front(), lane, clock);
  state_ = State::kInBody;
}

InnerRun::~InnerRun() = default;

void InnerRun::choose(uint32_t value) {
  const bool by_number = std::get<ConditionalWork>(step.work).kind == ConditionalKind::kSwitch;
  const uint32_t chosen = by_number ? value : value != 0 ? 0 : 1;
  state_ = chosen < step.inner.size() ? State::kInBody : State::kEnded;
  if (state_ == State::kInBody) body_ = std::make_unique<BodyRun>(step.inner[chosen], lane_, clock);
}

bool InnerRun::advance(ConditionalLaunch& launch) {
  if (state_ == State::kInBody && body_->advance(launch)) {
    clock = std::move(body_->end);
    state_ = loop ? State::kUndecided : State::kEnded;
  }
  if (state_ == State::kUndecided) {
    if (!loop && std::get<ConditionalWork>(step.work).kind == ConditionalKind::kWhile)
      loop.emplace(step, launch.reservation.graph_launch);
    launch.reservation.submit(lane_, clock, step.stack, [&](Submission& submission) {
      enqueue_task(submission, check::Command::Kind::kDecision, std::make_unique<DecisionTask>(launch, *this));
    });
    state_ = State::kDeciding;
  }
  return state_ == State::kEnded;
}

bool BodyRun::place(ConditionalLaunch& launch, size_t index) {
  const Step& step = steps_.all[index];
  Placed& placed = placed_[index];
  if (!inner_[index]) {
    std::vector<check::Overlap> overlaps = follow(step, placed_, placed.start = start_);
    if (step.inner.empty()) {
      launch.reservation.submit(lane_ + step.lane, placed.end = placed.start, step.stack, [&](Submission& submission) {
        placed.kernel = enqueue_plain(submission, step, std::move(overlaps));
      });
      return true;
    }
    inner_[index] = std::make_unique<InnerRun>(step, lane_ + step.lane, placed.start);
  }
  if (!inner_[index]->advance(launch)) return false;
  placed.end = inner_[index]->clock;
  return true;
}

}  // namespace

void enqueue_conditional(Submission& submission, const Step& step) {
  // From now on the host must keep off the memory that a body may use. The reservation stands for that work.
  step.for_each([&](const Step& each) {
    if (const auto* kernel = std::get_if<KernelWork>(&each.work)) announce(submission, *kernel);
    if (const auto* copy = std::get_if<CopyWork>(&each.work)) announce(submission, *copy);
    if (const auto* fill = std::get_if<FillWork>(&each.work)) announce(submission, *fill);
    if (const auto* routine = std::get_if<RoutineWork>(&each.work)) announce(submission, *routine);
  });
  std::make_shared<ConditionalLaunch>(submission, step)->advance();
}

void enqueue_resets(Submission& submission, std::vector<std::shared_ptr<Condition>> conditions) {
  enqueue_task(submission, check::Command::Kind::kMarker, std::make_unique<ResetTask>(std::move(conditions)));
}

}  // namespace wg::device

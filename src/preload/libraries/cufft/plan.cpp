#include "preload/libraries/cufft/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "device/memory/operand.h"
#include "device/memory/routine.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/routine_task.h"
#include "device/queue/submit.h"

namespace wg::preload::libraries::cufft {
namespace {

using device::Operand;

// A handle is never used again, and is no number that an uninitialised variable is likely to hold.
constexpr int kFirstHandle = 0x2f0f'0001;

enum Direction : int { CUFFT_FORWARD = -1, CUFFT_INVERSE = 1 };

/// A call of cufftSetStream that no transform has followed yet, and which a later plan may turn out to have missed.
struct StreamChoice {
  int handle = 0;
  int thread = 0;
  bool lost = false;  // the handle was no plan's, and no plan has been made on that thread since
  binary::HostStack stack;
};

struct Plans {
  std::map<int, Plan> live;
  int next_handle = kFirstHandle;
  std::deque<StreamChoice> choices;  // the newest first, and one for each handle
};

Plans& plans() {
  static Plans all;
  return all;
}

void forget_choice(int handle) {
  std::erase_if(plans().choices, [&](const StreamChoice& choice) { return choice.handle == handle; });
}

void remember(StreamChoice choice) {
  constexpr size_t kMostChoices = 64;
  std::deque<StreamChoice>& choices = plans().choices;
  forget_choice(choice.handle);
  choices.push_front(choice);
  if (choices.size() > kMostChoices) choices.pop_back();
}

/// Why a plan that is made now, into a variable that holds `old_handle`, would be left on the default stream.
check::StreamAdvice advise(Call& call, int old_handle) {
  std::deque<StreamChoice>& choices = plans().choices;
  // A compiler may pass anything for an uninitialised variable, so a lost call need not have had `old_handle`.
  const auto missed = std::ranges::find_if(choices, [&](const StreamChoice& choice) {
    return choice.lost ? choice.thread == call.thread.number
                       : choice.handle == old_handle && old_handle >= kFirstHandle;
  });
  if (missed == choices.end()) {
    return {.help = "the plan runs on the default stream, since `cufftSetStream` was never called on it",
            .label = "the plan is made here",
            .stack = call.stack()};
  }
  const char* fault = std::exchange(missed->lost, false)
                          ? "That call failed, since the handle was not yet a plan's"
                          : "That call gave the stream to the handle that the variable held until then";
  return {
      .why = fmt::format("a cuFFT plan was left on the default stream, because `cufftSetStream` came before `{}` made "
                         "it. {}, and every new plan starts on the default stream.",
                         call.name(), fault),
      .help = fmt::format("call `cufftSetStream` after `{}`, and check what it returns", call.name()),
      .label = "`cufftSetStream` comes here, before the plan is made",
      .stack = missed->stack};
}

Operand operand_of(const char* name, Operand::Access access, const void* data, const Layout& layout, int64_t batches) {
  const int64_t bytes = bytes_of(layout.type);
  Operand operand{name, access, reinterpret_cast<memory::Address>(data), static_cast<uint32_t>(bytes)};
  operand.axes.push_back({static_cast<uint64_t>(batches), layout.distance * bytes});
  for (size_t axis = 0; axis < layout.lengths.size(); ++axis) {
    operand.axes.push_back({static_cast<uint64_t>(layout.lengths[axis]), layout.strides[axis] * bytes});
  }
  return operand;
}

}  // namespace

Plan& create_plan(Call& call, int* variable) {
  int& handle = deref(variable);
  call.context();
  Plan& plan = plans().live[plans().next_handle];
  plan.advice = std::make_shared<check::StreamAdvice>(advise(call, handle));
  handle = plans().next_handle++;
  return plan;
}

Plan& plan_of(int handle) {
  const auto found = plans().live.find(handle);
  if (found != plans().live.end()) return found->second;
  if (handle >= kFirstHandle && handle < plans().next_handle) throw Error(kInvalidPlan, "the plan has been destroyed");
  throw Error(kInvalidPlan, "the plan was never made; its handle may be uninitialised");
}

const Problem& problem_of(const Plan& plan) {
  require(plan.problem.has_value(), "the handle has been created, but no `cufftMakePlan*` has made its plan",
          kInvalidPlan);
  return *plan.problem;
}

void destroy_plan(Call& call, int handle) {
  constexpr int kNullPlan = -1;
  if (handle == kNullPlan) return;
  const Plan& plan = plan_of(handle);
  const bool frees_memory = plan.problem && plan.allocates;
  plans().live.erase(handle);
  forget_choice(handle);
  if (frees_memory) wait_for_device(call);
}

void set_stream(Call& call, int handle, const void* stream) {
  if (stream != nullptr) remember({handle, call.thread.number, !plans().live.contains(handle), call.stack()});
  try {
    Plan& plan = plan_of(handle);
    call.stream(stream);
    plan.stream = stream;
    plan.advice.reset();
  } catch (Error& error) {
    if (error.status == Status::kInvalidHandle) error.status = Status::kInvalidValue;
    if (error.status == kInvalidPlan) error.help = "make the plan first: a new plan starts on the default stream";
    throw;
  }
}

void execute(Call& call, int handle, const void* input, const void* output, int direction) {
  const Plan& plan = plan_of(handle);
  const Problem& problem = problem_of(plan);
  const Types types = problem.types;
  if (types.from != types.to) direction = is_complex(types.to) ? CUFFT_FORWARD : CUFFT_INVERSE;
  require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE,
          "the direction is neither CUFFT_FORWARD nor CUFFT_INVERSE");
  require(input != nullptr && output != nullptr, input == nullptr ? "`idata` is null" : "`odata` is null");
  const int64_t alignment = 2 * bytes_of(real_of(types.from));
  if ((reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(output)) % alignment != 0) {
    throw Error(Status::kInvalidValue,
                fmt::format("`idata` and `odata` must be aligned to {} bytes, even if they are real", alignment));
  }
  require(plan.allocates || plan.work_area != nullptr,
          "automatic allocation is off, and `cufftSetWorkArea` has given the plan no work area", kNoWorkspace);

  forget_choice(handle);
  // Beside blocking streams the mistake is no race, and only costs time.
  if (plan.advice && !plan.advice->why.empty()) device::run_sink().note(plan.advice->why);

  const Layout from = problem.input(input == output), to = problem.output(input == output);
  auto routine = std::make_shared<device::Routine>(device::Routine{.name = call.name(), .advice = plan.advice});
  // cuFFT may use the input of a transform to real numbers as scratch space.
  const auto input_access = is_complex(types.to) ? Operand::Access::kRead : Operand::Access::kUpdate;
  routine->operands = {operand_of("idata", input_access, input, from, problem.batches),
                       operand_of("odata", Operand::Access::kWrite, output, to, problem.batches)};
  // An H200 overwrote all of it in every transform of several dimensions, and none in those of one.
  routine->operands[0].clobbered =
      !is_complex(types.to) && input != output && std::ranges::count(problem.lengths, 1) < 2;
  if (plan.work_area != nullptr) {
    routine->operands.push_back({.name = "workArea",
                                 .access = Operand::Access::kWrite,
                                 .base = reinterpret_cast<memory::Address>(plan.work_area),
                                 .axes = {{problem.work_bytes(), 1}}});
  }
  routine->compute = [from, to, direction, lengths = problem.lengths,
                      batches = problem.batches](std::span<uint8_t* const> bytes) {
    transform(lengths, batches, direction == CUFFT_INVERSE, from, bytes[0], to, bytes[1]);
  };
  device::Stream& stream = call.stream(plan.stream);
  routine->device = stream.context.device.ordinal;
  submit(call, stream, device::RoutineWork{std::move(routine)});
}

}  // namespace wg::preload::libraries::cufft

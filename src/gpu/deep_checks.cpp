#include "gpu/deep_checks.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "device/model/architecture.h"
#include "device/model/intent.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "frameworks/owners.h"
#include "gpu/comparing.h"
#include "gpu/own_calls.h"
#include "gpu/snapshots.h"
#include "snapshot/from_engine.h"
#include "support/function_name.h"

namespace wg::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatienceAtEnd = 30s;
constexpr auto kForEver = 10'000h;
constexpr uint64_t kMostWaitingJobs = 256, kMostStepsBetweenJobs = 4096;
constexpr uint64_t kMarkedFromUsersLine = 64;

uint64_t most_waiting_bytes() {
  static const uint64_t bytes =
      std::min(uint64_t{2} << 30, static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 16);
  return bytes;
}

/// The driver is about to refuse such a launch.
bool is_impossible(const snapshot::Snapshot& snapshot) {
  const Dim3 grid = snapshot.shape.grid, cluster = snapshot.cluster;
  return snapshot.resident_blocks == 0 || grid.volume() == 0 || grid.x > device::kLargestGrid.x ||
         grid.y > device::kLargestGrid.y || grid.z > device::kLargestGrid.z || cluster.volume() > 16 ||
         grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0 ||
         (snapshot.cooperative && grid.volume() > snapshot.resident_blocks);
}

bool is_launched_as_own(const report::Stack& launch, const frameworks::Framework& framework) {
  const auto in_python =
      std::ranges::find_if(launch, [](const report::Frame& frame) { return frame.file.ends_with(".py"); });
  return in_python != launch.end() && &frameworks::owner_of(in_python->file) == &framework &&
         !frameworks::is_in_package(in_python->file, framework.transpiler);
}

/// The user cannot change it, and its library may take seconds to unpack.
bool is_shipped(const PendingLaunch& launch) {
  const std::shared_ptr<Image>& image = launch.kernel->image;
  const frameworks::Framework& caller = launch.command->stack.framework();
  return !image || frameworks::owner_of(image->origin).ships_kernels ||
         frameworks::owner_of(image->origin).compiles_own_kernels || caller.spreads_calls ||
         (caller.compiles_own_kernels && is_launched_as_own(launch.command->stack.frames(), caller));
}

/// A program often aborts over the very result that a check is about to explain.
void catch_abort() {
  struct sigaction action{};
  if (sigaction(SIGABRT, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int number) {
    if (!device::is_forked_child()) DeepChecks::instance()->finish_before_abort();
    raise(number);
  };
  action.sa_flags = SA_RESETHAND | SA_NODEFER;
  sigaction(SIGABRT, &action, nullptr);
}

std::string short_name_of(const PendingLaunch& launch) { return bare_function_name(launch.command->kernel); }

}  // namespace

DeepChecks* DeepChecks::instance() {
  static auto* const checks = device::run_options().checks_deeply() ? new DeepChecks(device::run_options()) : nullptr;
  return checks;
}

DeepChecks::DeepChecks(const RunOptions& options)
    : options_(options), is_users_choice_(options.chooses_deep_checks()), filter_(options), runs_(options) {}

bool DeepChecks::is_chosen(const PendingLaunch& launch) {
  Kernel& kernel = *launch.kernel;
  if (!kernel.selected) kernel.selected = filter_.matches(kernel.info) && (is_users_choice_ || !is_shipped(launch));
  return *kernel.selected;
}

bool DeepChecks::has_ptx(const PendingLaunch& launch) {
  const DeepBudget::Charge charge(budget_);
  if (launch.kernel->definition() != nullptr) return true;
  const std::string rebuild = fmt::format(
      "rebuild with `warpgrind build --ptx -- COMMAND`, or with `-gencode arch=compute_{0},code=compute_{0}`",
      engine_architecture(launch.kernel->architecture));
  report::Sink& sink = device::run_sink();
  if (!launch.by_vendor && !options_.kernel.empty()) {
    sink.gap({.message = fmt::format("`{}` has no PTX, so it cannot run on the engine", short_name_of(launch)),
              .stack = launch.command->stack.frames(),
              .help = rebuild});
  } else if (!launch.by_vendor) {
    sink.note("some of the program's own kernels have no PTX, and so no deep check; " + rebuild);
  } else if (is_users_choice_) {
    sink.note("kernels that have no PTX, as those of PyTorch and cuBLAS, have no deep check");
  }
  if (!is_users_choice_) launch.kernel->selected = false;
  return false;
}

bool DeepChecks::has_room(const PendingLaunch& launch) {
  if (budget_.has_time() && waiting_jobs_ < kMostWaitingJobs && waiting_bytes_ < most_waiting_bytes() &&
      captures_under_way == 0)
    return true;
  if (launch.kernel->deep_checks == 0)
    device::run_sink().note("the budget for deep checks ran out before some kernels; `--kernel` chooses one");
  return false;
}

bool DeepChecks::wants(const PendingLaunch& launch, std::span<const uint8_t> parameters) {
  if (!is_chosen(launch)) return false;
  if (is_users_choice_) return launch.kernel->definition() != nullptr;
  return budget_.wants(launch, parameters, waiting_jobs_) && has_room(launch) && has_ptx(launch);
}

void DeepChecks::pass_over_in_graph(const PendingLaunch& launch) {
  if (!is_users_choice_ && launch.kernel->deep_checks != 0) return;
  runs_.pass_over(fmt::format("`{}` ran in a graph that cannot be taken apart, and had no deep check there",
                              short_name_of(launch)));
}

bool DeepChecks::wait_for(HookedCall& hooked, const GpuStream& stream) {
  if (hooked.wait_unseen(stream, is_users_choice_ ? kPatienceAtEnd : DeepBudget::kPatience)) return true;
  budget_.note_wait_in_vain();
  return false;
}

std::shared_ptr<DeepJob> DeepChecks::make_job(HookedCall& hooked, GpuContext& context, const PendingLaunch& launch,
                                              const LaunchRequest& request, std::span<const uint8_t> parameters) const {
  auto job = std::make_shared<DeepJob>();
  job->command = launch.command;
  job->effects = launch.kernel->effects();
  job->has_counted_kernel = {launch.kernel, &launch.kernel->has_run_on_engine};
  job->expects_overflow = device::expects_overflow;
  job->snapshot = take_snapshot(hooked, context, launch, request, parameters,
                                is_users_choice_ ? UINT64_MAX : DeepBudget::kMostSnapshotBytes);
  bool is_alone = true;
  check::StreamClock known = launch.command->clock;
  known.join(context.watch->done);
  for (const snapshot::Buffer& buffer : job->snapshot.buffers) {
    if (buffer.live) job->bytes += buffer.size;
    job->reaches_host |= buffer.is_hosts();
    // Work in other streams may be filling other parts of it, which neither the snapshot nor the worker would show.
    const Slot* slot = buffer.id != 0 ? slot_at(buffer.base) : nullptr;
    is_alone = is_alone && (slot == nullptr || slot->busy.is_before(known));
  }
  job->may_follow = may_follow_ && is_alone;
  return is_impossible(job->snapshot) ? nullptr : job;
}

void DeepChecks::begin(HookedCall& hooked, const GpuStream& stream, PendingLaunch& launch, const LaunchRequest& request,
                       std::span<const uint8_t> parameters) try {
  if (is_users_choice_) {
    if (!is_chosen(launch) || !filter_.admits_next()) return;
    // A capture is of one launch, and the others are left alone unless a count asks for them.
    if (jobs_ != 0 && !options_.capture.empty() && options_.launch_count == 0 && !options_.compare) return;
  }
  if (is_users_choice_ ? !has_ptx(launch) : !wants(launch, parameters)) return;
  const DeepBudget::Charge charge(budget_);
  Kernel& kernel = *launch.kernel;
  if (kernel.deep_checks++ == 0) ask_for_origin(kernel, request.function);
  if (!kernel.has_own_ptx()) {
    device::run_sink().note(fmt::format(
        "some kernels have PTX only for an older GPU than their machine code, and it may be other code{0}; `-gencode "
        "arch=compute_{1},code=compute_{1}` adds the right one",
        is_users_choice_ ? "" : ", so they have no deep check", kernel.ptx_architecture));
    if (!is_users_choice_) return void(kernel.selected = false);
  }
  budget_.note_taken(launch, parameters);
  snapshot::require_portable(kernel.effects());
  if (wait_for(hooked, stream)) {
    launch.deep = make_job(hooked, stream.context, launch, request, parameters);
  } else if (!stream.context.lost) {
    runs_.pass_over(
        fmt::format("a launch of `{}` had no deep check, since its stream stayed busy", short_name_of(launch)));
  }
} catch (const device::Error&) {
  return;  // another stream's fault, which the launch is about to show
} catch (const std::runtime_error& error) {
  std::string message = fmt::format("`{}` cannot run on the engine: {}", short_name_of(launch), error.what());
  if (!is_users_choice_) return device::run_sink().note(std::move(message));
  device::run_sink().gap({.message = std::move(message), .stack = launch.command->stack.frames()});
}

void DeepChecks::end(HookedCall& hooked, const GpuStream& stream, const PendingLaunch& launch) {
  const DeepBudget::Charge charge(budget_);
  const std::shared_ptr<DeepJob> job = launch.deep;
  const bool is_refused = hooked.result() != CUDA_SUCCESS && !stream.context.lost;
  if (is_refused) return job->conclude(false);
  job->has_ended = !stream.context.lost && wait_for(hooked, stream);
  if (job->has_ended) stream.context.watch->poll();
  job->has_failed = stream.context.lost;
  if (jobs_++ == 0) catch_abort();
  is_following_ = true;
  steps_since_job_ = 0;
  ++waiting_jobs_;
  waiting_bytes_ += job->bytes;
  worker_.add([this, job] {
    runs_.run(*job);
    waiting_bytes_ -= job->bytes;
    --waiting_jobs_;
  });
  if (!is_users_choice_ && !job->has_failed) return;
  {
    const device::Unlocked unlocked;
    worker_.wait(kForEver);
  }
  if (job->has_ended && job->before) compare_results(stream.context, launch, *job, device::run_sink());
}

void DeepChecks::finish() {
  const DeepBudget::Charge charge(budget_);
  const device::Unlocked unlocked;
  if (!worker_.wait(kPatienceAtEnd))
    device::run_sink().note("some deep checks were still waiting for a core after 30 s, and were not waited for");
}

void DeepChecks::finish_before_abort() { worker_.wait(kPatienceAtEnd); }

void DeepChecks::mark_unwritten(HookedCall& hooked, const GpuStream& stream, const Tenant& tenant, uint64_t seen) {
  if (!is_users_choice_) {
    if (seen >= kMarkedFromUsersLine || (seen >= kMarkedFromOneLine && !tenant.made.framework().is_user())) return;
    if (!budget_.has_time() || tenant.size > DeepBudget::kMostSnapshotBytes) return;
  }
  if (!options_.checks.init || tenant.size < sizeof kUnwritten || captures_under_way != 0) return;
  const DeepBudget::Charge charge(budget_);
  // A framework may give the memory to another stream at once, whose results the marks must not overwrite.
  if (!wait_for(hooked, stream)) return;
  const OwnCalls own(stream.context.real, OwnCalls::kWaits);
  require_success(hooked.drive([&] {
    CUstream in = stream.context.own_stream;
    const CUresult result = WG_DRIVER(cuMemsetD32Async)(tenant.base, kUnwritten, tenant.size / sizeof kUnwritten, in);
    return result != CUDA_SUCCESS ? result : WG_DRIVER(cuStreamSynchronize)(in);
  }),
                  "mark new memory");
}

void DeepChecks::follow(std::function<void(snapshot::DryRunner&)> step) {
  if (is_following_ && ++steps_since_job_ > kMostStepsBetweenJobs) lose_track();
  if (is_following_) worker_.add([this, step = std::move(step)] { runs_.follow(step); });
}

void DeepChecks::tell_of_lost_track() {
  worker_.add([this] { runs_.follow([](snapshot::DryRunner& runner) { runner.lose_track(); }); });
}

void DeepChecks::judge_later(HostTouch touch, check::CommandPtr launch) {
  worker_.add([this, touch = std::move(touch), launch = std::move(launch)] { runs_.judge(touch, *launch); });
}

}  // namespace wg::gpu

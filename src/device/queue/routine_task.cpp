#include "device/queue/routine_task.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "check/kernel_checks.h"
#include "device/memory/box.h"
#include "device/memory/details.h"
#include "device/memory/kernel_checks.h"
#include "device/memory/operand.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"
#include "memory/description.h"
#include "support/resource_limits.h"

namespace wg::device {
namespace {

using check::Use;

/// By name: the calls that the report has yet to count.
std::map<const char*, uint64_t>& uncounted_routines() {
  static auto* const counts = new std::map<const char*, uint64_t>;
  return *counts;
}

Use use_of(const Operand& operand) { return operand.writes() ? Use::kWrite : Use::kRead; }

class RoutineTask final : public Task {
 public:
  explicit RoutineTask(std::shared_ptr<const Routine> routine)
      : Task(routine->compute || routine->exchange ? Affinity::kExecutorThread : Affinity::kAnyThread),
        routine_(std::move(routine)) {
    command = std::make_shared<check::Command>();
    command->call = routine_->name;
    command->advice = routine_->advice;
  }

  bool start() override {
    if (!Task::start()) return false;
    hold_.emplace(address_space());
    for (const Operand& operand : routine_->revise ? revised() : routine_->operands) opened_.push_back(open(operand));
    return true;
  }

  State run() override {
    const check::HostCall call{routine_->name, stack()};
    if (!exchange_) begin(call);
    if (exchange_) {
      auto progress = Exchange::Progress::kFailed;
      guarded([&] { progress = exchange_->advance(); });
      if (progress == Exchange::Progress::kWaiting) return State::kStalled;
      if (progress == Exchange::Progress::kMoved) return State::kGaveWay;
      has_failed_ = progress == Exchange::Progress::kFailed;
      exchange_.reset();
    }
    follow_numbers(call);
    // Even after a fault, so that one bug is one finding.
    for (const Opened& each : opened_) {
      if (each.allocation == nullptr || !each.operand.writes()) continue;
      if ((possible_ || routine_->exchange) && each.operand.access == Operand::Access::kCarry) continue;
      each.for_each_row(
          [&](check::Range row) { each.operand.clobbered ? clobber(row) : kernel_checks().defined_by_routine(row); });
    }
    return State::kDone;
  }

  WaitsOn waits_on() const override { return WaitsOn::kOtherProcess; }

  void finish() override {
    if (gave_up_ && context->failure == Status::kSuccess) context->failure = Status::kNotSupported;
    if (has_failed_ && context->failure == Status::kSuccess) context->failure = Status::kLaunchTimeout;
    notify(&Listener::touched, command, Touched{.spans = std::move(spans_), .carried_out = possible_});
  }

 private:
  struct Opened {
    const Operand& operand;
    OperandLayout layout;
    memory::Allocation* allocation = nullptr;  // null if it is empty, or cannot be accessed

    uint64_t offset_of(Address at) const { return at - allocation->base; }
    void for_each_row(FunctionRef<void(check::Range)> visit) const {
      if (operand.runs) {
        for (const auto [offset, bytes] : *operand.runs) visit({allocation, offset_of(operand.base + offset), bytes});
        return;
      }
      layout.for_each_sheet([&](Address at) {
        for (uint64_t row = 0; row < layout.rows; ++row)
          visit({allocation, offset_of(at) + row * layout.pitch, layout.width});
      });
    }
  };

  binary::HostStack stack() const { return command->node_stack ? command->node_stack : command->stack; }

  const std::vector<Operand>& revised() {
    revised_ = routine_->operands;
    std::vector<uint8_t*> bytes;
    for (const Operand& operand : revised_) {
      const OperandLayout layout(operand);
      const memory::Allocation* whole = layout.empty() ? nullptr : box_of(layout).whole();
      bytes.push_back(whole != nullptr && whole->live ? whole->storage + (operand.base - whole->base) : nullptr);
    }
    routine_->revise(bytes, revised_);
    return revised_;
  }

  Opened open(const Operand& operand) {
    Opened opened{operand, OperandLayout(operand)};
    const OperandLayout& layout = opened.layout;
    if (layout.empty()) return opened;
    if (operand.indexed) command->indexed.emplace_back(layout.first, layout.first + layout.span - 1);
    const Box box = box_of(layout);
    const std::optional<BoxFault> fault = box.fault();
    const bool races =
        fault && fault->freed && run_options().checks.stream && freed_unordered(*fault->allocation, command->clock);
    if (box.pageable()) {
      report({.kind = report::Kind::kOutOfBounds,
              .message = fmt::format("`{}` is given {} for `{}`, which must be device memory", routine_->name,
                                     operand.base == 0 ? "a null pointer" : "a host pointer", operand.name),
              .sites = {{.role = operand.writes() ? "write" : "read", .stack = stack().frames()}}},
             operand);
    } else if (fault && !races) {
      report(describe(*fault, routine_->name, use_of(operand), stack()), operand);
    } else if (!fault && box.whole() == nullptr) {
      give_up(fmt::format("its operand `{}` runs over several mappings", operand.name));
    } else if (!fault && !may_use(*box.whole(), operand)) {
      if (possible_) report(describe_forbidden(*box.whole(), operand), operand);
      possible_ = false;
    } else if (box.whole() != nullptr && operand.runs) {
      for (const auto [offset, bytes] : *operand.runs)
        spans_.push_back({box.whole()->id, operand.base + offset, bytes, 1, 0, use_of(operand)});
    } else if (box.whole() != nullptr) {
      layout.for_each_sheet([&](Address at) {
        spans_.push_back({box.whole()->id, at, layout.width, layout.rows, layout.pitch, use_of(operand)});
      });
    }
    if (!fault) opened.allocation = box.whole();
    possible_ = possible_ && opened.allocation != nullptr;
    return opened;
  }

  int device() const { return routine_->device.value_or(context->device.ordinal); }

  bool may_use(const memory::Allocation& allocation, const Operand& operand) const {
    return ((operand.writes() ? allocation.writers : allocation.readers) >> device() & 1) != 0;
  }

  report::Finding describe_forbidden(memory::Allocation& allocation, const Operand& operand) const {
    const std::string access = fmt::format("`{}` on device {} {} {}", routine_->name, device(),
                                           operand.writes() ? "writes" : "reads", memory::describe(allocation));
    report::Finding finding{.kind = report::Kind::kOutOfBounds,
                            .sites = {{.role = operand.writes() ? "write" : "read", .stack = stack().frames()}}};
    if ((allocation.readers >> device() & 1) != 0) {
      finding.message = access + ", which it may only read";
    } else {
      finding.message =
          fmt::format("{} on device {}, which device {} has no access to", access, allocation.device, device());
      const Details& details = details_of(allocation);
      const bool is_mapping = allocation.kind == memory::Kind::kDevice && !details.context;
      const char* grant = details.pool ? "cudaMemPoolSetAccess"
                          : is_mapping ? "cuMemSetAccess"
                                       : "cudaDeviceEnablePeerAccess";
      finding.help = fmt::format("give device {} access with `{}`", device(), grant);
      if (allocation.device != device())
        finding.help += fmt::format(", or make the call with a handle and a stream of device {}", allocation.device);
    }
    memory::add_life_story(finding.sites, allocation);
    return finding;
  }

  void report(report::Finding finding, const Operand& operand) const {
    finding.sites.front().label = fmt::format("`{}` is at fault", operand.name);
    if (run_options().checks.memory) run_sink().finding(std::move(finding));
  }

  void check_defined(const Opened& each, const check::HostCall& call) const {
    const auto rows = [&](FunctionRef<void(check::Range)> visit) { each.for_each_row(visit); };
    kernel_checks().computed_with({each.operand.name, *each.allocation, each.operand.element_bytes, rows}, call);
  }

  void follow_numbers(const check::HostCall& call) const {
    const auto is_marked = [](const Opened& each) {
      return each.allocation != nullptr && each.allocation->has_numbers;
    };
    if (std::ranges::none_of(opened_, is_marked)) return;
    using Reading = check::Argument::Reading;
    std::deque<std::function<void(FunctionRef<void(check::Range)>)>> rows;
    std::vector<check::Argument> arguments;
    for (const Opened& each : opened_) {
      const Operand& operand = each.operand;
      if (each.allocation == nullptr) continue;
      rows.emplace_back([&each](FunctionRef<void(check::Range)> visit) { each.for_each_row(visit); });
      const Reading reading = operand.carried || operand.access == Operand::Access::kMove ? Reading::kCarries
                              : operand.reads()                                           ? Reading::kComputes
                                                                                          : Reading::kNone;
      arguments.push_back({operand.name, *each.allocation, operand.element_bytes, rows.back(), operand.format, reading,
                           operand.writes()});
    }
    kernel_checks().ran_routine(arguments, call);
  }

  void begin(const check::HostCall& call) {
    std::vector<uint8_t*> bytes;
    std::vector<check::Range> ranges;
    for (const Opened& each : opened_) {
      const uint64_t offset = each.allocation != nullptr ? each.offset_of(each.operand.base) : 0;
      bytes.push_back(each.allocation != nullptr ? each.allocation->storage + offset : nullptr);
      if (routine_->exchange) ranges.push_back({each.allocation, offset, each.layout.span});
      if (each.allocation != nullptr && each.operand.reads() && each.operand.access != Operand::Access::kMove)
        check_defined(each, call);
    }
    if (routine_->exchange) guarded([&] { exchange_ = routine_->exchange(ranges); });
    if (possible_ && routine_->compute) guarded([&] { routine_->compute(bytes); });
  }

  void guarded(FunctionRef<void()> work) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      give_up(out_of_memory_text());
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }

  void give_up(std::string_view reason) {
    gave_up_ = true;
    run_sink().gap(
        {.message = fmt::format("`{}` could not be run: {}", routine_->name, reason), .stack = stack().frames()});
  }

  const std::shared_ptr<const Routine> routine_;
  std::optional<memory::AddressSpace::Hold> hold_;
  std::vector<Operand> revised_;
  std::vector<Opened> opened_;
  std::vector<check::MemorySpan> spans_;
  std::unique_ptr<Exchange> exchange_;  // while it is under way
  bool possible_ = true, gave_up_ = false, has_failed_ = false;
};

}  // namespace

void enqueue(Submission& submission, const RoutineWork& work) {
  // The first is counted at once, in case the process never exits normally.
  const auto [entry, first] = uncounted_routines().try_emplace(work.routine->name, 0);
  first ? run_sink().ran_on_host(work.routine->name, 1) : void(++entry->second);

  announce(submission, work);
  enqueue_task(submission, check::Command::Kind::kRoutine, std::make_unique<RoutineTask>(work.routine));
}

void report_routine_counts() {
  for (const auto& [name, count] : std::exchange(uncounted_routines(), {})) {
    if (count != 0) run_sink().ran_on_host(name, count);
  }
}

}  // namespace wg::device

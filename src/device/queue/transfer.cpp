#include "device/queue/transfer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "check/kernel_checks.h"
#include "device/memory/box.h"
#include "device/memory/details.h"
#include "device/memory/kernel_checks.h"
#include "device/model/architecture.h"
#include "device/model/capture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/queue/executor.h"
#include "device/queue/foreign_wait.h"
#include "device/queue/submit.h"
#include "device/queue/waits.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

std::atomic<bool> adapter_judges_copies = false;

using check::Use;

using CommandKind = check::Command::Kind;

// cudaMemcpy from pageable memory may return before the bytes reach the device. On an H200, a kernel on a non-blocking
// stream then read stale bytes in 296 of 300 tries with 1 MiB, and in none with 256 KiB or less.
constexpr uint64_t kLargestPromptUpload = 256 << 10;
// From this size on, zeroing gives the pages back instead.
constexpr uint64_t kSmallestDiscard = 64 << 20;

check::Range range_of(const Run& run, uint64_t bytes) { return {run.allocation, run.at - run.allocation->base, bytes}; }

/// Work on boxes of memory, which are looked up only when it runs: they may have been freed or mapped meanwhile.
class BoxTask : public Task {
 public:
  explicit BoxTask(const Submission& submission, Affinity affinity = Affinity::kAnyThread)
      : Task(affinity), may_race_(run_options().checks.stream && !submission.clock.covers(executor().enqueued())) {}

  void finish() override {
    notify(&Listener::touched, command, Touched{std::move(spans_), changed_nothing_, possible_});
  }

 protected:
  /// Returns whether the box can be accessed. If not, that has been reported, or will be as a stream race.
  bool open(const Box& box, Use use, bool strong = false) {
    if (!hold_) hold_.emplace(address_space());
    const std::optional<BoxFault> fault = box.fault();
    if (fault &&
        !(fault->freed && run_options().checks.stream && freed_unordered(*fault->allocation, command->clock))) {
      const binary::HostStack stack = command->node_stack ? command->node_stack : command->stack;
      if (run_options().checks.memory) run_sink().finding(describe(*fault, command->call, use, stack));
      return false;
    }
    if (!listeners().empty()) box.add_spans(spans_, use, strong);
    return !fault;
  }

  const bool may_race_;
  bool changed_nothing_ = may_race_;
  bool possible_ = false;  // all of its boxes can be accessed

 private:
  std::optional<memory::AddressSpace::Hold> hold_;
  std::vector<check::MemorySpan> spans_;
};

class CopyTask final : public BoxTask {
 public:
  CopyTask(const Submission& submission, const CopyWork& work) : BoxTask(submission), work_(work) {}
  CopyTask(const CopyTask&) = delete;
  CopyTask& operator=(const CopyTask&) = delete;
  ~CopyTask() override { executor().staged_bytes -= staged_.size(); }

  /// Takes the source's bytes now, so that the program may reuse its buffer.
  void stage() {
    const Extent& extent = work_.extent;
    staged_.reserve(extent.width * extent.height * extent.depth);
    const Box from(address_space(), work_.from, extent);
    for (uint64_t row = 0; row < from.rows(); ++row) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(from.row(row));
      staged_.insert(staged_.end(), bytes, bytes + extent.width);
    }
    work_.from = {
        .base = reinterpret_cast<Address>(staged_.data()), .pitch = extent.width, .slice_rows = extent.height};
    executor().staged_bytes += staged_.size();
  }

  bool start() override {
    if (!Task::start()) return false;
    to_.emplace(address_space(), work_.to, work_.extent);
    from_.emplace(address_space(), work_.from, work_.extent);
    const bool readable = open(*from_, Use::kRead);
    possible_ = open(*to_, Use::kWrite) && readable;
    return true;
  }

  State run() override {
    if (!possible_) return State::kDone;
    const bool dense = to_->dense() && from_->dense();
    const uint64_t rows = dense ? 1 : to_->rows(), width = dense ? to_->span() : work_.extent.width;
    const bool leaves = from_->whole() != nullptr && to_->on_host();
    if (leaves) check_leaving(rows, width);
    for (uint64_t row = 0; row < rows; ++row) {
      for (uint64_t done = 0; done < width;) {
        const Run to = to_->run_at(to_->row(row) + done), from = from_->run_at(from_->row(row) + done);
        const uint64_t bytes = std::min({width - done, to.most, from.most});
        if (from.allocation != nullptr && to_->on_host() && !leaves) copied_out(range_of(from, bytes), 1, 0);
        move(to, from, bytes);
        done += bytes;
      }
    }
    return State::kDone;
  }

 private:
  check::HostCall host_call() const {
    return {command->call, command->node_stack ? command->node_stack : command->stack};
  }

  void copied_out(check::Range range, uint64_t rows, uint64_t pitch) {
    const check::HostCall call = host_call();
    if (adapter_judges_copies && call.stack.framework().adapter_judges_copies) return;
    kernel_checks().copied_out(range, call, rows, pitch);
  }

  /// A slice at a time, since gaps are judged by the whole.
  void check_leaving(uint64_t rows, uint64_t width) {
    const uint64_t slice = std::min(rows, work_.extent.height);
    for (uint64_t row = 0; row < rows; row += slice) {
      copied_out(range_of(from_->run_at(from_->row(row)), width), slice, work_.from.pitch);
    }
  }

  void move(const Run& to, const Run& from, uint64_t bytes) {
    changed_nothing_ = changed_nothing_ && std::memcmp(to.bytes, from.bytes, bytes) == 0;
    if (to.allocation != nullptr && !to.allocation->host_visible()) memory::expect_full_write(to.bytes, bytes);
    std::memmove(to.bytes, from.bytes, bytes);
    if (to.allocation == nullptr) return;
    if (to_->on_host() || from_->on_host()) {
      kernel_checks().defined(range_of(to, bytes));
    } else {
      const check::HostCall call = host_call();
      kernel_checks().copied(range_of(to, bytes), range_of(from, bytes), &call);
    }
  }

  CopyWork work_;
  std::vector<uint8_t> staged_;
  std::optional<Box> to_, from_;
};

class FillTask final : public BoxTask {
 public:
  FillTask(const Submission& submission, const FillWork& work) : BoxTask(submission), work_(work) {}

  bool start() override {
    if (!Task::start()) return false;
    to_.emplace(address_space(), work_.to, work_.extent);
    possible_ = open(*to_, Use::kWrite);
    return true;
  }

  State run() override {
    if (!possible_) return State::kDone;
    const uint64_t rows = to_->dense() ? 1 : to_->rows(), width = to_->dense() ? to_->span() : work_.extent.width;
    for (uint64_t row = 0; row < rows; ++row) {
      for (uint64_t done = 0; done < width;) {
        const Run to = to_->run_at(to_->row(row) + done);
        const uint64_t bytes = std::min(width - done, to.most);
        set(to, bytes);
        if (to.allocation != nullptr) kernel_checks().defined(range_of(to, bytes));
        done += bytes;
      }
    }
    return State::kDone;
  }

 private:
  void set(const Run& to, uint64_t bytes) {
    const uint32_t size = work_.element_bytes;
    // Bytes repeat the first element if they equal themselves, moved on by one element.
    changed_nothing_ = changed_nothing_ && std::memcmp(to.bytes, &work_.value, size) == 0 &&
                       std::memcmp(to.bytes, to.bytes + size, bytes - size) == 0;
    const bool on_device = to.allocation != nullptr && !to.allocation->host_visible();
    if (on_device) memory::expect_full_write(to.bytes, bytes);
    const uint32_t value = size == 4 ? work_.value : work_.value & ((1U << 8 * size) - 1);
    if (on_device && value == 0 && bytes >= kSmallestDiscard) return memory::zero_lazily(to.bytes, bytes);
    if (size == 1 || value == 0) {
      std::memset(to.bytes, static_cast<int>(value), bytes);
    } else if (size == 2) {
      std::fill_n(reinterpret_cast<uint16_t*>(to.bytes), bytes / 2, static_cast<uint16_t>(value));
    } else {
      std::fill_n(reinterpret_cast<uint32_t*>(to.bytes), bytes / 4, value);
    }
  }

  FillWork work_;
  std::optional<Box> to_;
};

class ValueTask final : public BoxTask {
 public:
  ValueTask(const Submission& submission, const ValueWork& work)
      : BoxTask(submission, Affinity::kExecutorThread), work_(work) {}

  bool start() override {
    if (!Task::start()) return false;
    const Box box(address_space(), {.base = work_.at}, {.width = work_.bytes});
    if (!open(box, writes() ? Use::kWrite : Use::kRead, true)) return false;
    word_ = box.run_at(work_.at);
    return possible_ = true;
  }

  State run() override {
    return (work_.bytes == 4 ? act<uint32_t>() : act<uint64_t>()) ? State::kDone : State::kStalled;
  }

  void finish() override {
    BoxTask::finish();
    if (!word_.allocation->host_visible()) return;
    if (writes()) {
      notify(&Listener::host_may_have_seen, *command);
    } else {
      notify(&Listener::may_have_waited, *command, executor().host_clock());
    }
  }

  WaitsOn waits_on() const override {
    if (word_.allocation->shared && foreign_wait_.may_end(std::array<const memory::Allocation*, 1>{word_.allocation}))
      return WaitsOn::kOtherProcess;
    return word_.allocation->host_visible() ? WaitsOn::kHostMemory : WaitsOn::kDeviceMemory;
  }

  void declare_deadlock() override {
    context->failure = Status::kLaunchTimeout;
    foreign_wait_.explain(command->call);
    run_sink().finding({.kind = report::Kind::kDeadlock,
                        .message = fmt::format("`{}` waits for a value that nothing is left to write", command->call),
                        .sites = {{.role = "wait",
                                   .label = fmt::format("waits for {:#x}", work_.value),
                                   .stack = command->stack.frames()}}});
  }

 private:
  bool writes() const { return work_.action == ValueWork::Action::kWrite; }

  template <class Word>
  bool act() {
    // An export may have moved the storage since the last slice.
    const std::atomic_ref word(
        *reinterpret_cast<Word*>(word_.allocation->storage + (word_.at - word_.allocation->base)));
    const auto value = static_cast<Word>(work_.value);
    switch (work_.action) {
      case ValueWork::Action::kWrite:
        word = value;
        kernel_checks().defined(range_of(word_, sizeof value));
        return true;
      case ValueWork::Action::kWaitAtLeast:
        return static_cast<std::make_signed_t<Word>>(word - value) >= 0;
      case ValueWork::Action::kWaitEqual:
        return word == value;
      case ValueWork::Action::kWaitAnd:
        return (word & value) != 0;
      default:
        return static_cast<Word>(~(word | value)) != 0;
    }
  }

  ValueWork work_;
  Run word_;
  mutable ForeignWait foreign_wait_;
};

/// A GPU accepts such a copy, and moves its parts in no fixed order.
void report_overlap(Call& call, const Box& to, const Box& from) {
  if (to.whole() == nullptr || to.whole() != from.whole() || to.on_host() || !to.dense() || !from.dense()) return;
  const uint64_t distance = std::max(to.row(0), from.row(0)) - std::min(to.row(0), from.row(0));
  if (distance == 0 || distance >= to.span()) return;
  run_sink().finding(
      {.kind = report::Kind::kApiError,
       .message = fmt::format("the source and destination of `{}` overlap, so its result is undefined", call.name()),
       .sites = {{.role = "call",
                  .label = fmt::format("moves {} by {}", counted(to.span(), "byte"), distance),
                  .stack = call.stack().frames()}},
       .help = "copy through a second buffer"});
}

}  // namespace

Residence residence_of(const Box& box) {
  if (box.pageable()) return Residence::kPageable;
  if (!box.on_host()) return Residence::kDevice;
  return box.whole()->kind == memory::Kind::kManaged ? Residence::kManaged : Residence::kPinned;
}

bool plan_copy(Submission& submission, Residence to, Residence from, uint64_t bytes, Blocking blocking) {
  using enum Residence;
  const bool synchronous = blocking == Blocking::kSynchronous, strict = run_options().strict;
  const bool host_to_host = to == kPinned && (from == kPageable || from == kPinned);
  const bool late_upload =
      synchronous && from == kPageable && to == kDevice && (strict || bytes > kLargestPromptUpload);
  submission.host_waits = to == kPageable || host_to_host || (synchronous && (to != kDevice || from != kDevice));
  submission.returns_early = late_upload || (synchronous && !submission.host_waits);
  submission.tolerated = late_upload && !strict;
  return !late_upload;
}

void validate(Call& call, const CopyWork& work) {
  if (work.extent.empty()) return;
  for (const Place* place : {&work.to, &work.from}) {
    const bool many_rows = work.extent.height > 1 || work.extent.depth > 1;
    if (place->pitch == 0 && !many_rows) continue;
    require(work.extent.width <= place->pitch, "a row is wider than the pitch",
            many_rows ? Status::kInvalidPitch : Status::kInvalidValue);
    require(!many_rows || place->pitch <= kLargestPitch, "the pitch exceeds the device's largest",
            Status::kInvalidPitch);
    require(work.extent.depth == 1 || work.extent.height <= place->slice_rows, "the copy has more rows than a slice",
            Status::kInvalidPitch);
    require(place->x <= place->pitch - work.extent.width, "the rows, from their x position, run past the pitch");
  }
  validate_box(call, work.from, work.extent, Use::kRead, executor().host_clock());
  validate_box(call, work.to, work.extent, Use::kWrite, executor().host_clock());
}

void validate(Call& call, const FillWork& work) {
  if (work.extent.empty()) return;
  require(work.element_bytes == 1 || work.element_bytes == 2 || work.element_bytes == 4,
          "the element size is not 1, 2 or 4");
  const bool many_rows = work.extent.height > 1 || work.extent.depth > 1;
  require(!many_rows || work.extent.width <= work.to.pitch, "a row is wider than the pitch");
  require(work.extent.depth == 1 || work.extent.height <= work.to.slice_rows, "the fill has more rows than a slice");
  require((work.to.first() | (many_rows ? work.to.pitch : 0)) % work.element_bytes == 0,
          "the elements are not aligned");
  Place to = work.to;
  to.side = Place::Side::kDevice;
  validate_box(call, to, work.extent, Use::kWrite, executor().host_clock());
}

void validate(Call& call, const ValueWork& work) {
  require(work.at % work.bytes == 0, "the address is not aligned");
  validate_box(call, {.base = work.at, .side = Place::Side::kDevice}, {.width = work.bytes},
               work.action == ValueWork::Action::kWrite ? Use::kWrite : Use::kRead, executor().host_clock());
}

void enqueue(Submission& submission, const CopyWork& work) {
  if (work.extent.empty()) return;
  auto task = std::make_unique<CopyTask>(submission, work);
  if (submission.stages) task->stage();
  announce(submission, work);
  enqueue_task(submission, CommandKind::kCopy, std::move(task));
}

void enqueue(Submission& submission, const FillWork& work) {
  if (work.extent.empty()) return;
  announce(submission, work);
  enqueue_task(submission, CommandKind::kFill, std::make_unique<FillTask>(submission, work));
}

void enqueue(Submission& submission, const ValueWork& work) {
  enqueue_task(submission, CommandKind::kValue, std::make_unique<ValueTask>(submission, work));
}

void copy(Call& call, Stream& stream, const CopyWork& work, Blocking blocking) {
  if (work.extent.empty()) return;
  validate(call, work);
  const bool synchronous = blocking == Blocking::kSynchronous;
  if (stream.capture) {
    if (synchronous) forbid_capture(stream);
    return stream.capture->add(call, stream, work);
  }
  const Box to(address_space(), work.to, work.extent), from(address_space(), work.from, work.extent);
  if (run_options().checks.api) report_overlap(call, to, from);
  Submission submission = next_submission(call, stream);
  const bool waits_for_copy = plan_copy(submission, residence_of(to), residence_of(from), to.span(), blocking);
  submission.stages = from.pageable() && !submission.host_waits && !executor().idle();
  const check::StreamClock before = submission.clock;
  enqueue(submission, work);
  advance(stream, submission.clock);
  if (!submission.host_waits) return;
  Context& context = stream.context;
  executor().wait_for(submission.clock);
  synchronize(call, waits_for_copy ? submission.clock : before, context);
}

void copy_between(Call& call, Device& to, Device& from, const CopyWork& work) {
  Stream& stream = call.default_stream();
  if (work.extent.empty()) return;
  validate(call, work);
  forbid_capture(stream);
  Submission submission = next_submission(call, stream);
  submission.returns_early = true;
  for (const Device* device : {&to, &from}) submission.clock.join(device->primary->blocking_work);
  enqueue(submission, work);
  advance(stream, submission.clock);
  for (const Device* device : {&to, &from}) advance(*device->primary->legacy_stream, submission.clock);
}

void fill(Call& call, Stream& stream, const FillWork& work, Blocking blocking) {
  if (work.extent.empty()) return;
  validate(call, work);
  const bool synchronous = blocking == Blocking::kSynchronous;
  if (stream.capture) return stream.capture->add(call, stream, work);
  Submission submission = next_submission(call, stream);
  submission.host_waits = synchronous && Box(address_space(), work.to, work.extent).on_host();
  submission.returns_early = synchronous && !submission.host_waits;
  enqueue(submission, work);
  advance(stream, submission.clock);
  if (submission.host_waits) synchronize(call, submission.clock, stream.context);
}

void leave_copies_to_adapter() { adapter_judges_copies = true; }

}  // namespace wg::device

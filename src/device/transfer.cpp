#include "device/transfer.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "check/kernel_checks.h"
#include "check/stream/stream_check.h"
#include "device/activity_observer.h"
#include "device/allocations.h"
#include "device/box.h"
#include "device/context.h"
#include "device/debugger_hooks.h"
#include "device/graph.h"
#include "device/host_watch.h"
#include "device/platform.h"
#include "device/registered_sources.h"
#include "device/tasks.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

std::atomic<bool> adapter_judges_copies = false;

using check::Use;
using memory::Allocation;
using OperationKind = check::Operation::Kind;

// cudaMemcpy from pageable memory may return before the bytes reach the device. On an H200, a kernel on a non-blocking
// stream then read stale bytes in 296 of 300 tries with 1 MiB, and in none with 256 KiB or less.
constexpr uint64_t kLargestPromptUpload = 256 << 10;
// From this size on, zeroing gives the pages back instead.
constexpr uint64_t kSmallestDiscard = 64 << 20;

check::Range range_of(const Run& run, uint64_t bytes) { return {run.allocation, run.at - run.allocation->base, bytes}; }

/// Work on boxes of memory, which are looked up only when it runs: they may have been freed or mapped meanwhile.
class BoxTask : public Task {
 public:
  BoxTask(Platform& platform, const Slot& slot, Seat seat = Seat::kAnywhere)
      : Task(seat),
        platform_(platform),
        may_race_(platform.stream_check && !slot.clock.covers(platform.executor->enqueued())) {}

  void finish() override {
    if (DebuggerHooks::installed != nullptr) DebuggerHooks::installed->ran(*operation, spans_);
    if (!platform_.stream_check) return;
    for (const check::MemorySpan& span : spans_) {
      if (span.use == Use::kWrite) platform_.registered_sources->drop(span.allocation_id);
    }
    platform_.stream_check->ran(operation, std::move(spans_), changed_nothing_);
  }

 protected:
  /// Returns whether the box can be accessed. If not, that has been reported, or will be as a stream race.
  bool open(const Box& box, Use use, bool strong = false) {
    if (!hold_) hold_.emplace(platform_.memory);
    const std::optional<BoxFault> fault = box.fault();
    if (fault && !(fault->freed && platform_.stream_check && freed_unordered(*fault->allocation, operation->clock))) {
      const binary::HostStack stack = operation->node_stack ? operation->node_stack : operation->stack;
      if (platform_.options.checks.memory) platform_.sink.finding(describe(*fault, operation->call, use, stack));
      return false;
    }
    if (platform_.stream_check || DebuggerHooks::installed != nullptr) box.add_spans(spans_, use, strong);
    return !fault;
  }

  Platform& platform_;
  const bool may_race_;
  bool changed_nothing_ = may_race_;

 private:
  std::optional<memory::AddressSpace::Hold> hold_;
  std::vector<check::MemorySpan> spans_;
};

class CopyTask final : public BoxTask {
 public:
  /// `watches_source`: it is registered memory, which the host might change too early.
  CopyTask(const Slot& slot, const CopyWork& work, bool watches_source)
      : BoxTask(slot.call.platform, slot), work_(work), watches_source_(watches_source) {}
  CopyTask(const CopyTask&) = delete;
  CopyTask& operator=(const CopyTask&) = delete;
  ~CopyTask() override { platform_.executor->staged_bytes -= staged_.size(); }

  /// Takes the source's bytes now, so that the program may reuse its buffer.
  void stage() {
    const Extent& extent = work_.extent;
    staged_.reserve(extent.width * extent.height * extent.depth);
    const Box from(platform_.memory, work_.from, extent);
    for (uint64_t row = 0; row < from.rows(); ++row) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(from.row(row));
      staged_.insert(staged_.end(), bytes, bytes + extent.width);
    }
    work_.from = {
        .base = reinterpret_cast<Address>(staged_.data()), .pitch = extent.width, .slice_rows = extent.height};
    platform_.executor->staged_bytes += staged_.size();
  }

  bool start() override {
    if (!Task::start()) return false;
    to_.emplace(platform_.memory, work_.to, work_.extent);
    from_.emplace(platform_.memory, work_.from, work_.extent);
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

  void finish() override {
    std::vector<check::MemorySpan> source;
    if (possible_ && watches_source_) from_->add_spans(source, Use::kRead, false);
    for (const check::MemorySpan& span : source) platform_.registered_sources->add(span, operation->stamp);
    BoxTask::finish();
  }

 private:
  void copied_out(check::Range range, uint64_t rows, uint64_t pitch) {
    const check::HostCall call{operation->call, operation->node_stack ? operation->node_stack : operation->stack};
    if (adapter_judges_copies && call.stack.framework() == Framework::kPyTorch) return;
    platform_.kernel_checks->copied_out(range, call, rows, pitch);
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
      platform_.kernel_checks->defined(range_of(to, bytes));
    } else {
      platform_.kernel_checks->copied(range_of(to, bytes), range_of(from, bytes));
    }
  }

  CopyWork work_;
  const bool watches_source_;
  std::vector<uint8_t> staged_;
  std::optional<Box> to_, from_;
  bool possible_ = false;
};

class FillTask final : public BoxTask {
 public:
  FillTask(const Slot& slot, const FillWork& work) : BoxTask(slot.call.platform, slot), work_(work) {}

  bool start() override {
    if (!Task::start()) return false;
    to_.emplace(platform_.memory, work_.to, work_.extent);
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
        if (to.allocation != nullptr) platform_.kernel_checks->defined(range_of(to, bytes));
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
  bool possible_ = false;
};

class ValueTask final : public BoxTask {
 public:
  ValueTask(const Slot& slot, const ValueWork& work)
      : BoxTask(slot.call.platform, slot, Seat::kExecutor), work_(work) {}

  bool start() override {
    if (!Task::start()) return false;
    const Box box(platform_.memory, {.base = work_.at}, {.width = work_.bytes});
    if (!open(box, writes() ? Use::kWrite : Use::kRead, true)) return false;
    word_ = box.run_at(work_.at);
    return true;
  }

  State run() override {
    return (work_.bytes == 4 ? act<uint32_t>() : act<uint64_t>()) ? State::kDone : State::kStalled;
  }

  void finish() override {
    BoxTask::finish();
    if (!platform_.stream_check || hope() != Hope::kHostMemory) return;
    if (writes()) {
      platform_.stream_check->assume_host_saw(*operation);
    } else {
      platform_.stream_check->assume_waited(*operation, platform_.executor->host_clock());
    }
  }

  Hope hope() const override { return word_.allocation->host_visible() ? Hope::kHostMemory : Hope::kDeviceMemory; }

  void declare_deadlock() override {
    context->failure = Status::kLaunchTimeout;
    platform_.sink.finding(
        {.kind = report::Kind::kDeadlock,
         .message = fmt::format("`{}` waits for a value that nothing is left to write", operation->call),
         .sites = {{.role = "wait",
                    .label = fmt::format("waits for {:#x}", work_.value),
                    .stack = operation->stack.frames()}}});
  }

 private:
  bool writes() const { return work_.action == ValueWork::Action::kWrite; }

  template <class Word>
  bool act() {
    const std::atomic_ref word(*reinterpret_cast<Word*>(word_.bytes));
    const auto value = static_cast<Word>(work_.value);
    switch (work_.action) {
      case ValueWork::Action::kWrite:
        word = value;
        platform_.kernel_checks->defined(range_of(word_, sizeof value));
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
};

void watch(Slot& slot, const Place& place, const Extent& extent) {
  if (!slot.call.platform.host_watch->active()) return;
  slot.call.hold_memory();
  const Box box(slot.call.platform.memory, place, extent);
  if (box.whole() != nullptr) slot.call.platform.host_watch->guard(*box.whole(), box.row(0), box.span(), slot.clock);
}

/// A GPU accepts such a copy, and moves its parts in no fixed order.
void report_overlap(Call& call, const Box& to, const Box& from) {
  if (to.whole() == nullptr || to.whole() != from.whole() || to.on_host() || !to.dense() || !from.dense()) return;
  const uint64_t distance = std::max(to.row(0), from.row(0)) - std::min(to.row(0), from.row(0));
  if (distance == 0 || distance >= to.span()) return;
  call.platform.sink.finding(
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

bool plan_copy(Slot& slot, Residence to, Residence from, uint64_t bytes, Blocking blocking) {
  using enum Residence;
  const bool synchronous = blocking == Blocking::kSynchronous, strict = slot.call.platform.options.strict;
  const bool host_to_host = to == kPinned && (from == kPageable || from == kPinned);
  const bool late_upload =
      synchronous && from == kPageable && to == kDevice && (strict || bytes > kLargestPromptUpload);
  slot.host_waits = to == kPageable || host_to_host || (synchronous && (to != kDevice || from != kDevice));
  slot.returns_early = late_upload || (synchronous && !slot.host_waits);
  slot.tolerated = late_upload && !strict;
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
  validate_box(call, work.from, work.extent, Use::kRead);
  validate_box(call, work.to, work.extent, Use::kWrite);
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
  validate_box(call, to, work.extent, Use::kWrite);
}

void validate(Call& call, const ValueWork& work) {
  require(work.at % work.bytes == 0, "the address is not aligned");
  validate_box(call, {.base = work.at, .side = Place::Side::kDevice}, {.width = work.bytes},
               work.action == ValueWork::Action::kWrite ? Use::kWrite : Use::kRead);
}

void enqueue(Slot& slot, const CopyWork& work) {
  if (work.extent.empty()) return;
  Platform& platform = slot.call.platform;
  const Allocation* source =
      platform.stream_check && !slot.host_waits ? allocation_at(slot.call, work.from.first()) : nullptr;
  const bool registered = source != nullptr && source->kind == memory::Kind::kRegistered;
  if (registered) {
    platform.registered_sources->verify_at(work.from.first());
    slot.call.let_work_run();  // what the host writes next must come after the copy here, to be seen
  }
  auto task = std::make_unique<CopyTask>(slot, work, registered);
  if (slot.stages) task->stage();
  tell_observer(slot, work);
  enqueue_task(slot, OperationKind::kCopy, std::move(task));
  if (slot.host_waits) return;
  watch(slot, work.to, work.extent);
  watch(slot, work.from, work.extent);
}

void enqueue(Slot& slot, const FillWork& work) {
  if (work.extent.empty()) return;
  tell_observer(slot, work);
  enqueue_task(slot, OperationKind::kFill, std::make_unique<FillTask>(slot, work));
  if (!slot.host_waits) watch(slot, work.to, work.extent);
}

void enqueue(Slot& slot, const ValueWork& work) {
  enqueue_task(slot, OperationKind::kValue, std::make_unique<ValueTask>(slot, work));
}

void copy(Call& call, Stream& stream, const CopyWork& work, Blocking blocking) {
  if (work.extent.empty()) return;
  validate(call, work);
  const bool synchronous = blocking == Blocking::kSynchronous;
  if (stream.capture) {
    if (synchronous) forbid_capture(call, stream);
    return capture(call, stream, work);
  }
  const Box to(call.platform.memory, work.to, work.extent), from(call.platform.memory, work.from, work.extent);
  if (call.platform.options.checks.api) report_overlap(call, to, from);
  Slot slot = next_slot(call, stream);
  const bool waits_for_copy = plan_copy(slot, residence_of(to), residence_of(from), to.span(), blocking);
  slot.stages = from.pageable() && !slot.host_waits && !call.platform.executor->idle();
  const order::Clock before = slot.clock;
  enqueue(slot, work);
  advance(stream, slot.clock);
  if (!slot.host_waits) return;
  Context& context = stream.context;
  call.platform.executor->wait_for(slot.clock);
  call.synchronize(waits_for_copy ? slot.clock : before, context);
}

void copy_between(Call& call, Device& to, Device& from, const CopyWork& work) {
  Stream& stream = call.default_stream();
  if (work.extent.empty()) return;
  validate(call, work);
  forbid_capture(call, stream);
  Slot slot = next_slot(call, stream);
  slot.returns_early = true;
  for (const Device* device : {&to, &from}) slot.clock.join(device->primary->blocking_work);
  enqueue(slot, work);
  advance(stream, slot.clock);
  for (const Device* device : {&to, &from}) advance(*device->primary->legacy_stream, slot.clock);
}

void fill(Call& call, Stream& stream, const FillWork& work, Blocking blocking) {
  if (work.extent.empty()) return;
  validate(call, work);
  const bool synchronous = blocking == Blocking::kSynchronous;
  if (stream.capture) return capture(call, stream, work);
  Slot slot = next_slot(call, stream);
  slot.host_waits = synchronous && Box(call.platform.memory, work.to, work.extent).on_host();
  slot.returns_early = synchronous && !slot.host_waits;
  enqueue(slot, work);
  advance(stream, slot.clock);
  if (slot.host_waits) call.synchronize(slot.clock, stream.context);
}

void leave_pytorch_copies_to_adapter() { adapter_judges_copies = true; }

}  // namespace wg::device

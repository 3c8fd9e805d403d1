#include "device/queue/shared_events.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <utility>

#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/queue/executor.h"
#include "device/queue/foreign_wait.h"
#include "device/queue/submit.h"
#include "device/queue/waits.h"
#include "memory/storage.h"
#include "support/process_table.h"

namespace wg::device {
namespace {

struct Ticket {
  uint32_t number = 0;  // 0 if there has been no record
  int process = 0;
};

struct EventSlot {
  static constexpr uint64_t kMagic = 0x746e'6576'6567'77;  // "wgevent"

  uint64_t magic;
  std::atomic<Ticket> latest;
  /// Records in different streams end in any order, so each of the recent ones has a place of its own.
  std::array<std::atomic<uint32_t>, 28> done;

  Ticket take_ticket() {
    Ticket last = latest;
    while (!latest.compare_exchange_weak(last, {last.number + 1, getpid()})) continue;
    return {last.number + 1, getpid()};
  }
  bool is_done(Ticket ticket) const {
    return static_cast<int32_t>(done[ticket.number % done.size()] - ticket.number) >= 0;
  }
  void mark_done(Ticket ticket) {
    std::atomic<uint32_t>& place = done[ticket.number % done.size()];
    for (uint32_t last = place; static_cast<int32_t>(ticket.number - last) > 0;) {
      if (place.compare_exchange_weak(last, ticket.number)) return;
    }
  }
};
static_assert(memory::kPageBytes % sizeof(EventSlot) == 0 && std::atomic<Ticket>::is_always_lock_free);

std::shared_ptr<EventSlot> slot_in(const std::shared_ptr<uint8_t>& page, const Piece& piece) {
  return {page, reinterpret_cast<EventSlot*>(page.get() + piece.offset % memory::kPageBytes)};
}

class SharedEvent final : public Event {
 public:
  SharedEvent(Context& context, unsigned flags, const Piece& piece, std::shared_ptr<EventSlot> slot)
      : Event(context, flags), piece(piece), slot(std::move(slot)), is_known_to_others(piece.process != getpid()) {}

  bool is_foreign(Ticket ticket) const { return ticket.number != own_ticket; }

  const Piece piece;
  const std::shared_ptr<EventSlot> slot;
  bool is_known_to_others;
  uint32_t own_ticket = 0;      // the last that it took
  check::CommandPtr unnoticed;  // its last record, if that ran before any other process could know of the event
};

SharedEvent* as_shared(Event& event) { return dynamic_cast<SharedEvent*>(&event); }

check::StreamClock& seen_by_others() {
  static auto* const clock = new check::StreamClock;
  return *clock;
}

class PublishTask final : public Task {
 public:
  PublishTask(SharedEvent& event, Ticket ticket) : Task(Affinity::kAnyThread), event_(share(event)), ticket_(ticket) {}

  bool start() override { return true; }  // a fault in this process must not leave the others waiting

  void finish() override {
    event_->slot->mark_done(ticket_);
    if (event_->is_known_to_others) return others_may_have_seen(*command);
    event_->unnoticed = command;
  }

 private:
  std::shared_ptr<SharedEvent> event_;
  Ticket ticket_;
};

class ForeignRecordTask final : public Task {
 public:
  ForeignRecordTask(Call& call, const SharedEvent& event, Ticket ticket)
      : Task(event.slot->is_done(ticket) ? Affinity::kAnyThread : Affinity::kExecutorThread),
        call_(call.name()),
        stack_(call.stack()),
        slot_(event.slot),
        ticket_(ticket) {}

  State run() override { return slot_->is_done(ticket_) ? State::kDone : State::kStalled; }
  void finish() override { may_have_heard_from_others(*command); }

  WaitsOn waits_on() const override {
    // In this order, since the record may be the last thing that its process does.
    if (!wg::is_running(ticket_.process)) return slot_->is_done(ticket_) ? WaitsOn::kOtherProcess : WaitsOn::kItself;
    return wait_.may_end(ticket_.process) ? WaitsOn::kOtherProcess : WaitsOn::kDeviceMemory;
  }

  void declare_deadlock() override {
    context->failure = Status::kLaunchTimeout;
    const bool has_ended = !wg::is_running(ticket_.process);
    if (!has_ended) wait_.explain(call_);
    run_sink().finding({.kind = report::Kind::kDeadlock,
                        .message = fmt::format("`{}` waits for an event whose record can never complete", call_),
                        .sites = {{.role = "wait",
                                   .label = fmt::format("waits for process {}, which {}", ticket_.process,
                                                        has_ended ? "has ended" : "is waiting too"),
                                   .stack = stack_.frames()}}});
  }

 private:
  const char* call_;
  binary::HostStack stack_;
  std::shared_ptr<EventSlot> slot_;
  Ticket ticket_;
  mutable ForeignWait wait_;
};

void await_ticket(Call& call, SharedEvent& event, Ticket ticket) {
  auto task = std::make_unique<ForeignRecordTask>(call, event, ticket);
  const auto command = task->command = std::make_shared<check::Command>();
  task->context = share(event.context);
  command->call = call.name();
  command->clock = executor().host_clock();
  executor().enqueue(std::move(task));
  synchronize(call, command->clock, event.context);
}

}  // namespace

Event& create_shared_event(Call& call, unsigned flags) {
  static Piece next;
  static auto* const page = new std::shared_ptr<uint8_t>;
  Context& context = call.context();
  if (next.offset % memory::kPageBytes == 0) {
    const Piece fresh = ProcessFile::own().cut(memory::kPageBytes);
    *page = map_file(ProcessFile::own().descriptor(), fresh.offset, memory::kPageBytes);
    next = fresh;
  }
  auto& event = call.handles.make<SharedEvent>(context, flags, next, slot_in(*page, next));
  event.slot->magic = EventSlot::kMagic;
  next.offset += sizeof(EventSlot);
  return event;
}

Piece export_event(Event& event) {
  SharedEvent* shared = as_shared(event);
  if (shared == nullptr || shared->piece.process != getpid())
    throw Error(Status::kInvalidHandle, "the event was not created in this process as an interprocess one");
  shared->is_known_to_others = true;
  if (const check::CommandPtr record = std::exchange(shared->unnoticed, nullptr)) others_may_have_seen(*record);
  return shared->piece;
}

Event& import_event(Call& call, const Piece& handle) {
  Context& context = call.context();
  if (handle.process == getpid()) {
    throw Error(Status::kInvalidContext, "the handle is from this same process",
                "use the event that the handle was made from");
  }
  const std::shared_ptr<ProcessFile> file = ProcessFile::holding(handle);
  std::shared_ptr<EventSlot> slot;
  if (file && handle.offset % sizeof(EventSlot) == 0) {
    const uint64_t page = memory::round_down(handle.offset, memory::kPageBytes);
    slot = slot_in(map_file(file->descriptor(), page, memory::kPageBytes), handle);
  }
  require(slot && slot->magic == EventSlot::kMagic, "the handle is not valid, or its process has exited",
          Status::kMapFailed);
  ProcessFile::own();  // where the others look to see whether this process is waiting
  return call.handles.make<SharedEvent>(context, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, handle,
                                        std::move(slot));
}

void publish_record(Submission& submission, Event& event) {
  SharedEvent* shared = as_shared(event);
  if (shared == nullptr) return;
  const Ticket ticket = shared->slot->take_ticket();
  shared->own_ticket = ticket.number;
  enqueue_task(submission, check::Command::Kind::kMarker, std::make_unique<PublishTask>(*shared, ticket));
}

bool enqueue_foreign_wait(Submission& submission, Event& event) {
  if (!has_foreign_record(event)) return false;
  const SharedEvent& shared = *as_shared(event);
  enqueue_task(submission, check::Command::Kind::kMarker,
               std::make_unique<ForeignRecordTask>(submission.call, shared, shared.slot->latest));
  return true;
}

bool has_foreign_record(Event& event) {
  const SharedEvent* shared = as_shared(event);
  return shared != nullptr && shared->is_foreign(shared->slot->latest);
}

void await_foreign_record(Call& call, Event& event) {
  SharedEvent& shared = *as_shared(event);
  await_ticket(call, shared, shared.slot->latest);
}

bool query_foreign_record(Call& call, Event& event) {
  SharedEvent& shared = *as_shared(event);
  const Ticket ticket = shared.slot->latest;
  if (!shared.slot->is_done(ticket) && wg::is_running(ticket.process)) {
    call.afterwards(sched_yield);
    return false;
  }
  await_ticket(call, shared, ticket);
  return true;
}

void others_may_have_seen(const check::Command& command) {
  seen_by_others().join(command.clock);
  notify(&Listener::host_may_have_seen, command);  // the other process may tell this one's host
}

void may_have_heard_from_others(const check::Command& command) {
  seen_by_others().join(executor().host_clock());
  notify(&Listener::may_have_waited, command, seen_by_others());
}

}  // namespace wg::device

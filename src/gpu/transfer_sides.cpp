#include "gpu/transfer_sides.h"

#include "device/memory/box.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "gpu/deep_checks.h"
#include "gpu/host_pages.h"
#include "gpu/records.h"

namespace wg::gpu {

Sides::Sides(HookedCall& hooked, device::Submission& submission) : hooked_(hooked), submission_(submission) {
  submission.call.hold_memory();
}

void Sides::add(const device::CopyWork& work) {
  moves_.push_back(
      {side_at(work.from, work.extent, check::Use::kRead), side_at(work.to, work.extent, check::Use::kWrite)});
}

void Sides::add(const device::FillWork& work) {
  moves_.push_back({std::nullopt, side_at(work.to, work.extent, check::Use::kWrite)});
}

Sides::Side Sides::side_at(const device::Place& place, const device::Extent& extent, check::Use use) {
  if (place.base == 0 || extent.empty()) return {.is_array = true};
  bring_up_to_date(hooked_, place.first());
  const device::Box box(device::address_space(), place, extent);
  const std::optional<device::BoxFault> fault = box.fault();
  const memory::Allocation* allocation = fault ? fault->allocation : box.whole();
  if (allocation == nullptr) return {};
  const bool races = fault && fault->freed && device::freed_unordered(*allocation, submission_.clock);
  if (fault && !races) {
    // The driver knows the bounds of the memory that it placed, and what lies beside it.
    if (!buffer_of(*allocation)->slot) return {};
    const binary::HostStack stack = submission_.node_stack ? submission_.node_stack : submission_.call.stack();
    device::run_sink().finding(describe(*fault, submission_.call.name(), use, stack));
    are_valid_ = false;
    return {};
  }
  Side side{buffer_of(*allocation)};
  box.add_spans(side.spans, use, false);
  for (const check::MemorySpan& span : side.spans)
    reaches_.push_back({span, !box.dense() || box.span() != allocation->size});
  return side;
}

const check::CommandPtr& Sides::mirror(check::Command::Kind kind) {
  command_ = mirror_work(submission_, kind, nullptr, reaches_);
  for (const auto& [from, to] : moves_) {
    // Between two places on the host, the driver copies with threads of its own.
    const bool stays_on_host = from && !from->is_on_device() && !to.is_on_device();
    for (const BufferPtr& buffer : {from ? from->buffer : nullptr, to.buffer}) {
      if (buffer && buffer->holds_slot()) buffer->slot->busy.add(*command_);
      if (buffer && stays_on_host) HostPages::instance().open(*buffer);
    }
  }
  return command_;
}

void Sides::follow() const {
  for (const Move& move : moves_) {
    follow_values(move);
    if (!move.from || move.from->is_on_device() == move.to.is_on_device()) continue;
    const Side& hosts = move.to.is_on_device() ? *move.from : move.to;
    if (hosts.spans.size() == 1) HostPages::instance().close_for_copy(command_, hosts.buffer, hosts.spans.front());
  }
}

void Sides::follow_values(const Move& move) const {
  DeepChecks* deep = DeepChecks::instance();
  if (deep == nullptr || !deep->is_following()) return;
  const auto rows_of = [](const Side& side, size_t index = 0) -> snapshot::DryRunner::Rows {
    const check::MemorySpan& span = side.spans[index];
    return {span.allocation_id, span.first - side.buffer->story.base, span.width, span.rows, span.pitch};
  };
  const check::HostCall call{command_->call, command_->stack};
  const auto& [from, to] = move;
  if (!from || !from->is_on_device()) {
    for (size_t index = 0; index < to.spans.size(); ++index)
      deep->follow([rows = rows_of(to, index)](snapshot::DryRunner& runner) { runner.overwritten(rows); });
  } else if (from->spans.size() != 1 || to.spans.size() > 1 || to.is_array ||
             (!to.is_on_device() && call.stack.framework().adapter_judges_copies)) {
    deep->lose_track();
  } else if (to.is_on_device()) {
    deep->follow([to = rows_of(to), from = rows_of(*from)](snapshot::DryRunner& runner) { runner.copied(to, from); });
  } else {
    deep->follow([rows = rows_of(*from), call](snapshot::DryRunner& runner) { runner.copied_out(rows, call); });
  }
}

}  // namespace wg::gpu

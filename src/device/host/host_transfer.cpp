#include "device/host/host_transfer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "check/kernel_checks.h"
#include "device/memory/allocations.h"
#include "device/memory/kernel_checks.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/queue/executor.h"

namespace wg::device {
namespace {

bool is_read(const check::MemorySpan& span) { return span.use == check::Use::kRead; }

Box box_around(const std::vector<check::MemorySpan>& spans) {
  Address first = spans.front().first, end = first;
  for (const check::MemorySpan& span : spans) {
    first = std::min(first, span.first);
    end = std::max(end, span.first + (span.rows - 1) * span.pitch + span.width);
  }
  return {address_space(), {.base = first}, {.width = end - first}};
}

/// As much of the span as lies in the allocation.
void define_rows(memory::Allocation& allocation, const check::MemorySpan& span) {
  for (uint64_t row = 0; row < span.rows; ++row) {
    const Address at = span.first + row * span.pitch;
    const Address first = std::max(at, allocation.base),
                  end = std::min(at + span.width, allocation.base + allocation.size);
    if (first < end) kernel_checks().defined({&allocation, first - allocation.base, end - first});
  }
}

}  // namespace

HostTransfer::HostTransfer(std::vector<HostBuffer> buffers, std::shared_ptr<const check::StreamAdvice> advice)
    : hold_(address_space()), advice_(std::move(advice)) {
  for (HostBuffer& buffer : buffers) {
    const Box box = box_around(buffer.spans);
    Opened& opened = opened_.emplace_back(Opened{std::move(buffer), box});
    const bool is_sound = box.whole() != nullptr && box.whole()->live;
    if (!is_sound) opened.scratch.resize(box.span());
    const uint8_t* first = is_sound ? box.run_at(box.row(0)).bytes : opened.scratch.data();
    opened.view = reinterpret_cast<Address>(first) + (opened.buffer.pointer - box.row(0));
  }
}

bool HostTransfer::can_use(const Opened& opened, Call& call) {
  if (const std::optional<BoxFault> fault = opened.box.fault()) {
    const check::Use use = std::ranges::all_of(opened.buffer.spans, is_read) ? check::Use::kRead : check::Use::kWrite;
    if (run_options().checks.memory) run_sink().finding(describe(*fault, call.name(), use, call.stack()));
    return false;
  }
  if (opened.scratch.empty()) return true;
  run_sink().gap({.message = fmt::format("`{}` could not be run: its buffer runs over several mappings", call.name()),
                  .stack = call.stack().frames()});
  return false;
}

void HostTransfer::begin(Call& call) {
  // Pending work goes first, so that a missing wait shows as a race and not also as its consequences.
  if (!executor().idle()) executor().wait_until_quiet();
  const check::HostCall host_call{call.name(), call.stack()};
  Touched touched{.carried_out = true};
  for (const Opened& opened : opened_) {
    if (!can_use(opened, call)) continue;
    memory::Allocation& allocation = *opened.box.whole();
    for (check::MemorySpan span : opened.buffer.spans) {
      span.allocation_id = allocation.id;
      touched.spans.push_back(span);
      if (is_read(span))
        kernel_checks().copied_out({&allocation, span.first - allocation.base, span.width}, host_call, span.rows,
                                   span.pitch);
    }
  }
  // Already now, and even after a fault, so that one bug is one finding.
  for (const Opened& opened : opened_) {
    memory::Allocation* allocation = allocation_at(call, opened.buffer.pointer);
    for (const check::MemorySpan& span : opened.buffer.spans) {
      if (allocation != nullptr && !is_read(span)) define_rows(*allocation, span);
    }
  }
  auto command = std::make_shared<check::Command>(check::Command{
      .kind = check::Command::Kind::kHostAccess, .call = call.name(), .stack = call.stack(), .advice = advice_});
  executor().stamp_lasting_action(*command);
  command_ = std::move(command);
  notify(&Listener::touched, command_, touched);
  executor().review();
}

void HostTransfer::end() {
  if (const check::CommandPtr command = std::exchange(command_, nullptr)) executor().learn(command->clock);
}

Address unchecked_view(Call& call, Address at) {
  memory::Allocation* allocation = allocation_at(call, at);
  if (allocation == nullptr || allocation->host_visible()) return at;
  kernel_checks().defined({allocation, 0, allocation->size});
  return reinterpret_cast<Address>(allocation->storage) + (at - allocation->base);
}

}  // namespace wg::device

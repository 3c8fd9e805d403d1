#include "device/memory/box.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/memory/details.h"
#include "device/memory/graph_memory.h"
#include "device/memory/operand.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "memory/description.h"
#include "memory/storage.h"
#include "support/printable.h"

namespace wg::device {
namespace {

using memory::AddressSpace;
using memory::Allocation;

constexpr uint64_t kEndless = ~uint64_t{0};

uint64_t span_of(const Place& place, const Extent& extent) {
  uint64_t span = 0;
  const bool overflows = __builtin_mul_overflow(place.slice_rows, extent.depth - 1, &span) ||
                         __builtin_add_overflow(span, extent.height - 1, &span) ||
                         __builtin_mul_overflow(span, place.pitch, &span) ||
                         __builtin_add_overflow(span, extent.width, &span);
  return overflows ? kEndless : span;
}

}  // namespace

Box::Box(const AddressSpace& memory, const Place& place, const Extent& extent)
    : memory_(memory),
      place_(place),
      extent_(extent),
      first_(place.first()),
      span_(span_of(place, extent)),
      start_(memory.find(first_)) {
  // Beside or after a registration, the program's memory is simply pageable.
  const bool in_host_memory = start_ != nullptr && start_->host_visible() && !AddressSpace::is_device_address(first_);
  if (in_host_memory && !(start_->live && start_->contains(first_, 1))) start_ = nullptr;
}

Address Box::row(uint64_t index) const {
  return first_ + place_.pitch * (index % extent_.height + index / extent_.height * place_.slice_rows);
}

std::optional<BoxFault> Box::fault() const {
  if (pageable()) return std::nullopt;
  Allocation* allocation = start_;
  for (Address at = first_; allocation != nullptr && allocation->contains(at, 1); allocation = memory_.find(at)) {
    if (!allocation->live) return BoxFault{allocation, true, first_, span_};
    at = allocation->base + allocation->size;
    if (at - first_ >= span_) return std::nullopt;
    if (allocation->host_visible()) break;  // only mappings adjoin
  }
  return BoxFault{start_, start_ != nullptr && !start_->live, first_, span_};
}

Run Box::run_at(Address at) const {
  if (pageable()) return {nullptr, at, reinterpret_cast<uint8_t*>(at), kEndless};
  Allocation* allocation = start_->contains(at, 1) ? start_ : memory_.find(at);
  const uint64_t offset = at - allocation->base;
  return {allocation, at, allocation->storage + offset, allocation->size - offset};
}

void Box::add_spans(std::vector<check::MemorySpan>& spans, check::Use use, bool strong) const {
  if (pageable()) return;
  if (whole() != nullptr && dense()) {
    spans.push_back({start_->id, first_, span_, 1, 0, use, strong});
  } else if (whole() != nullptr) {
    for (uint64_t index = 0; index < rows(); index += extent_.height) {
      spans.push_back({start_->id, row(index), extent_.width, extent_.height, place_.pitch, use, strong});
    }
  } else {
    for (uint64_t index = 0; index < rows(); ++index) {
      for (Address at = row(index), end = at + extent_.width; at < end;) {
        const Allocation* allocation = memory_.find(at);
        if (allocation == nullptr || !allocation->contains(at, 1)) return;
        const uint64_t bytes = std::min(end, allocation->base + allocation->size) - at;
        spans.push_back({allocation->id, at, bytes, 1, 0, use, strong});
        at += bytes;
      }
    }
  }
}

report::Finding describe(const BoxFault& fault, std::string_view call, check::Use use, binary::HostStack stack) {
  const bool reads = use == check::Use::kRead;
  const std::string access = fmt::format("`{}` {} {}", call, reads ? "reads" : "writes", counted(fault.span, "byte"));
  report::Finding finding{.kind = fault.freed ? report::Kind::kUseAfterFree : report::Kind::kOutOfBounds};
  finding.sites.push_back({.role = reads ? "read" : "write",
                           .label = reads ? "the source is at fault" : "the destination is at fault",
                           .stack = stack.frames()});
  if (fault.allocation == nullptr) {
    finding.message = fmt::format("{} at a device address that belongs to no allocation", access);
    return finding;
  }
  const Allocation& allocation = *fault.allocation;
  const auto offset = static_cast<int64_t>(fault.first - allocation.base);
  const std::string what = memory::describe(allocation);
  if (fault.freed) {
    finding.message = fmt::format("{} of {} that has been freed", access, what);
  } else if (offset < 0) {
    finding.message = fmt::format("{} from {} before {}", access, counted(-offset, "byte"), what);
  } else {
    finding.message = fmt::format("{} at offset {} of {}", access, offset, what);
    if (fault.span < kEndless / 2) {
      finding.notes.push_back(
          fmt::format("that is {} past its end", counted(offset + fault.span - allocation.size, "byte")));
    }
  }
  memory::add_life_story(finding.sites, allocation);
  return finding;
}

void validate_box(Call& call, const Place& place, const Extent& extent, check::Use use,
                  const check::StreamClock& known) {
  const char* side = use == check::Use::kRead ? "source" : "destination";
  if (place.first() < memory::kPageBytes) throw Error(Status::kInvalidValue, fmt::format("the {} is null", side));
  call.hold_memory();
  const Box box(address_space(), place, extent);
  if (box.pageable() && place.side == Place::Side::kDevice) {
    throw Error(Status::kInvalidValue, fmt::format("the {} should be device memory, but is a host pointer", side),
                "check the order of the arguments, and the direction if the call takes one");
  }
  require(box.span() < uint64_t{1} << 47 || !box.pageable(), "the size is beyond any machine's memory");
  const std::optional<BoxFault> fault = box.fault();
  if (!fault || GraphMemory::holds(fault->first, fault->span)) return;
  // Whether a free in another stream has run yet is chance, and must not decide what is reported.
  if (fault->freed && box.whole() != nullptr && freed_unordered(*fault->allocation, known)) return;
  report::Finding finding = describe(*fault, call.name(), use, call.stack());
  if (!run_options().checks.memory) throw Error(Status::kInvalidValue, finding.message);
  run_sink().finding(std::move(finding));
  throw Error::quiet(Status::kInvalidValue);
}

Box box_of(const OperandLayout& layout) { return {address_space(), {.base = layout.first}, {.width = layout.span}}; }

}  // namespace wg::device

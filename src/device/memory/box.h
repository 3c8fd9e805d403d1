// The rows of bytes that one side of a copy or fill covers, and what lies behind them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "check/stream/history.h"
#include "device/memory/operand.h"
#include "device/model/call.h"
#include "device/model/work.h"
#include "memory/address_space.h"

namespace wg::device {

/// Bytes that follow each other in one allocation, or in pageable memory.
struct Run {
  memory::Allocation* allocation = nullptr;  // null: pageable
  Address at = 0;
  uint8_t* bytes = nullptr;  // never protected
  uint64_t most = 0;
};

/// Why a box cannot be accessed.
struct BoxFault {
  memory::Allocation* allocation = nullptr;  // the nearest, if there is one
  bool freed = false;
  Address first = 0;
  uint64_t span = 0;
};

/// The caller holds the address space while it uses one.
class Box {
 public:
  Box(const memory::AddressSpace& memory, const Place& place, const Extent& extent);

  uint64_t rows() const { return extent_.height * extent_.depth; }
  Address row(uint64_t index) const;
  /// From its first byte to its last; the largest number if that overflows.
  uint64_t span() const { return span_; }
  bool dense() const { return span_ == extent_.width * rows(); }

  bool pageable() const { return start_ == nullptr && !memory::AddressSpace::is_device_address(first_); }
  bool on_host() const { return pageable() || (start_ != nullptr && start_->host_visible()); }
  /// The allocation that holds all of it. Null also where it runs over several mappings.
  memory::Allocation* whole() const { return start_ != nullptr && start_->contains(first_, span_) ? start_ : nullptr; }

  std::optional<BoxFault> fault() const;
  /// For an address in a box with no fault.
  Run run_at(Address at) const;
  void add_spans(std::vector<check::MemorySpan>& spans, check::Use use, bool strong) const;

 private:
  const memory::AddressSpace& memory_;
  Place place_;
  Extent extent_;
  Address first_;
  uint64_t span_;
  memory::Allocation* start_;
};

report::Finding describe(const BoxFault& fault, std::string_view call, check::Use use, binary::HostStack stack);

/// Throws, having reported any fault of memory as such. `known` is what the host has waited for.
void validate_box(Call& call, const Place& place, const Extent& extent, check::Use use,
                  const check::StreamClock& known);

/// From the lowest byte of an operand to its highest.
Box box_of(const OperandLayout& layout);

}  // namespace wg::device

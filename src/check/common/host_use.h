// Device memory as a call of the host uses it.
#pragma once

#include <cstdint>
#include <string_view>

#include "binary/host_stack.h"
#include "memory/allocation.h"
#include "support/function_ref.h"
#include "support/number_formats.h"

namespace wg::check {

/// A run of bytes inside one live allocation.
struct Range {
  memory::Allocation* allocation = nullptr;
  uint64_t offset = 0, bytes = 0;
};

/// The API call that moves the bytes.
struct HostCall {
  std::string_view name;
  binary::HostStack stack;
};

/// Why bytes that were defined no longer are: another allocation lies in the same memory, and has been written.
struct Loss {
  binary::HostStack written, replayed, other_made;  // `replayed` is empty unless a graph wrote it
  uint64_t first = 0, end = 0;                      // around all that the allocation has ever lost
};

/// An array that a library's routine or a framework's operator works on.
struct Argument {
  enum class Reading : uint8_t {
    kNone,
    kCarries,  // it only moves the elements, or computes with each by itself
    kComputes,
  };

  std::string_view name;
  memory::Allocation& allocation;
  uint32_t element_bytes;
  FunctionRef<void(FunctionRef<void(Range)>)> for_each_row;
  const NumberFormat* format = nullptr;
  Reading reading = Reading::kComputes;
  bool writes = false;
};

}  // namespace wg::check

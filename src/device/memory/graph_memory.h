#pragma once

#include <cstdint>
#include <memory>

#include "memory/allocation.h"

namespace wg::device {

/// The addresses of an allocation node.
struct GraphMemory {
  GraphMemory(int device, uint64_t bytes);
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;
  ~GraphMemory();

  static bool starts_at(memory::Address at);
  /// Whether the range lies in the addresses of some node, which hold memory only while their graph says so.
  static bool holds(memory::Address first, uint64_t span);
  /// The allocation that started at `at` has been freed. It need not be a graph's.
  static void note_freed(memory::Address at);

  const int device;
  const uint64_t bytes;
  const memory::Address base;
  uint64_t accessors;  // by device

  /// From a launch of its allocation node until it is freed, it keeps itself alive.
  std::shared_ptr<GraphMemory> self;
};

}  // namespace wg::device

// The functions that the driver provides to every kernel: printf, malloc, free, assert and cudaGraphSetConditional.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/isa/decoder.h"
#include "memory/allocation.h"

namespace wg::engine {

struct CallSlots {
  std::vector<StackSlot> results, arguments;
  std::vector<uint32_t> declared_bytes;  // of the results, then of the arguments
};

/// Returns false if `name` is none of them.
bool emit_builtin(Decoder& decoder, std::string_view name, const CallSlots& slots);

// The kernels' heap. `call` is the name that reports give the operation.
memory::Origin heap_origin(const Context& context, const Instr* instr, const char* call);
/// 0 if there is no room.
uint64_t heap_allocate(const Context& context, const Instr* instr, uint64_t size, const char* call);
void heap_free(Context& context, const Instr* instr, unsigned lane, uint64_t address, const char* call);

/// What a kernel's printf needs from the kernel's memory.
struct PrintfArguments {
  /// The next argument, which has 4 or 8 bytes.
  std::function<uint64_t(uint32_t bytes)> next;
  /// At most `limit` characters of the string at an address.
  std::function<std::string(uint64_t address, size_t limit)> string_at;
};

std::string format_printf(std::string_view format, const PrintfArguments& arguments);

}  // namespace wg::engine

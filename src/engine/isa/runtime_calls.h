// A kernel's calls of the device runtime, the library behind dynamic parallelism.
//
// The engine does not know what they mean. It gathers a call's arguments, and hands them to the DeviceRuntime of the
// launch, one thread at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/isa/builtins.h"
#include "engine/simt/context.h"

namespace wg::engine {

/// One thread's call. What it does to memory is checked like the thread's own accesses.
struct RuntimeCall {
  /// Returns false if the bytes cannot be read, which has been reported. They are then zeroes.
  bool read(uint64_t address, std::span<uint8_t> bytes) const;
  /// Whole words of 32 bits.
  void write(uint64_t address, std::span<const uint8_t> bytes) const;
  template <class T>
  void write(uint64_t address, const T& value) const {
    write(address, std::span(reinterpret_cast<const uint8_t*>(&value), sizeof value));
  }
  /// "shared" or "local" if the value points to such memory of the thread, and otherwise null.
  const char* private_space_of(uint64_t value) const;

  Context& context;
  const Instr* instr;
  unsigned lane;
  std::string_view name;  // as the source spells it
  bool per_thread;        // its null stream is the thread's own
  /// The arguments. A structure takes a word for each 8 bytes, or for each 4 if its size is no multiple of 8.
  std::span<const uint64_t> words;
};

/// Belongs to one launch. Any worker may call it.
class DeviceRuntime {
 public:
  virtual ~DeviceRuntime() = default;

  /// Returns the call's result. Throws Unsupported.
  virtual uint64_t call(const RuntimeCall& call) = 0;
};

/// Returns false if `name` is no function of the device runtime.
bool emit_runtime_call(Decoder& decoder, std::string_view name, const CallSlots& slots);

}  // namespace wg::engine

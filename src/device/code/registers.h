// How many registers each thread of a kernel takes. That decides whether a block fits on an SM, and PTX does not say
// it.
#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <string>
#include <unordered_map>

#include "device/code/code.h"
#include "engine/module.h"

namespace wg::device {

/// The most that each thread can have, if `blocks` of `threads` must fit on one SM.
uint32_t registers_that_fit(uint64_t threads, uint32_t blocks = 1);

/// Of each thread of one kernel.
struct Registers {
  uint32_t estimate = 0;
  /// Valid if only ptxas knows better, which then runs at the first call of `exact`. The module must still be there.
  std::shared_future<uint32_t> asked;

  uint32_t exact() const { return asked.valid() && asked.get() != 0 ? asked.get() : estimate; }
};

/// Those of one library.
class RegisterCounts {
 public:
  /// Takes the count from the machine code for the GPU. Without any, it asks ptxas where the answer can decide a
  /// launch, as the driver would, and elsewhere takes the count for another GPU or a small one.
  Registers of(const Code& code, const engine::Module& module, const engine::Kernel& kernel, int architecture);

 private:
  using Counts = std::unordered_map<std::string, uint32_t>;

  void read(const Code& code, int architecture);

  bool has_read_ = false;
  Counts exact_, other_gpu_;
  std::optional<uint32_t> limit_;  // that the build gave ptxas
};

}  // namespace wg::device

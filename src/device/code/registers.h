// How many registers each thread of a kernel takes. That decides whether a block fits on an SM, and PTX does not say
// it.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "device/code/code.h"
#include "engine/module.h"

namespace wg::device {

/// The most that each thread can have, if `blocks` of `threads` must fit on one SM.
uint32_t registers_that_fit(uint64_t threads, uint32_t blocks = 1);

/// Those of one library.
class RegisterCounts {
 public:
  /// Takes the count from the machine code for the GPU. Without any, it asks ptxas where the answer can decide a
  /// launch, as the driver would, and elsewhere takes the count for another GPU or a small one.
  uint32_t of(const Code& code, const engine::Module& module, const engine::Kernel& kernel, int architecture);

 private:
  using Counts = std::unordered_map<std::string, uint32_t>;

  void read(const Code& code, int architecture);

  bool has_read_ = false;
  Counts exact_, other_gpu_;
};

}  // namespace wg::device

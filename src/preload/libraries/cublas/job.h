// What every routine has in common: pointer modes, batches, and its place in the handle's stream.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "preload/libraries/cublas/array.h"
#include "preload/libraries/cublas/handle.h"

namespace wg::preload::libraries::cublas {

enum class Batching : uint8_t { kNone, kStrided, kPointers };

struct Job {
  std::vector<Array> arrays;
  /// Runs once for each member of the batch, with a view of each array.
  std::function<void(std::span<const View>)> compute;
  Batching batching = Batching::kNone;
  int64_t batches = 1;
};

/// Scalars on the host are read now. If one is a result, the call waits for the stream.
void run(Call& call, const Handle& handle, Job job);

/// Throws kInvalidValue.
void require_not_negative(std::initializer_list<std::pair<const char*, int64_t>> sizes);

/// Reports arguments that cuBLAS accepts, although its result is then undefined.
void report_misuse(Call& call, const std::string& message, const std::string& help);

}  // namespace wg::preload::libraries::cublas

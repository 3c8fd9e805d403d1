// What every routine has in common: pointer modes, batches, and its place in the handle's stream.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "preload/libraries/handle.h"
#include "preload/libraries/routines/array.h"

namespace wg::preload::libraries {

struct Job {
  std::vector<Array> arrays;
  /// Runs once for each member of the batch, with a view of each array.
  std::function<void(Views)> compute;
  int64_t batches = 1;
};

/// Scalars on the host are read now. If one is a result, the call waits for the stream.
void run(Call& call, const Queue& queue, Job job);

/// Throws kInvalidValue.
void require_not_negative(std::initializer_list<std::pair<const char*, int64_t>> sizes);

/// Reports a product's output that shares an element with an input, or with another member of its batch. The libraries
/// accept that, although the result is then undefined.
void report_overlaps(Call& call, const Array& output, std::initializer_list<const Array*> inputs, int64_t batches);

}  // namespace wg::preload::libraries

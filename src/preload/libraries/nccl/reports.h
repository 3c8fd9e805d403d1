// The findings about ranks that do not fit together. One rank reports each, with the stacks of all, and then breaks up
// the communicator, so that the others stop waiting.
#pragma once

#include <span>
#include <string>

#include "preload/libraries/nccl/communicator.h"

namespace wg::preload::libraries::nccl {

struct Caller {
  int rank;
  const Message* message;
};

/// Reports how the callers' operations differ, and returns whether they can go on. `number` counts those that they have
/// had together.
bool agree(Communicator& communicator, std::span<const Caller> callers, uint64_t number);

/// The operation at `waiting` needs a rank that has left.
void report_departure(Communicator& communicator, report::Site waiting, const Signature& signature, int rank);

/// "rank 1", "ranks 0, 2"
std::string ranks_text(std::span<const int> ranks);

}  // namespace wg::preload::libraries::nccl

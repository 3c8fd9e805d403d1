// The calls of NCCL that make, describe and end communicators.
#pragma once

#include "preload/libraries/table.h"

namespace wg::preload::libraries::nccl {

void add_communicators(Table& table);

}  // namespace wg::preload::libraries::nccl

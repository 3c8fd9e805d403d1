// Whether arrays share an element. Those that merely interleave, as the blocks of one matrix do, are common and share
// none.
#pragma once

#include "preload/libraries/routines/array.h"

namespace wg::preload::libraries {

/// Of two batches, only the first members are compared.
bool overlap(const Array& one, const Array& other);
/// Whether two members of a strided batch do.
bool members_overlap(const Array& array, int64_t batches);

}  // namespace wg::preload::libraries

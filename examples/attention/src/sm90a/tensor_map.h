// Describes a tensor to the copy engine, TMA.
#pragma once

#include <cuda.h>

#include "attention.h"

namespace attention::sm90a {

/// A map whose box is one panel of a Tile with `tile_rows` rows. Rows past `rows` are read as zeros.
CUtensorMap make_tensor_map(const Problem& problem, const Tensor& tensor, int rows, int heads, int tile_rows);

}  // namespace attention::sm90a

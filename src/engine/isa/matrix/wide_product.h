// The wgmma that kernels spend their time in: dense, and into 32-bit sums. It spreads A once for all columns, and needs
// no step of its own to transpose B. It gives the bits that product.h does, unless the processor multiplies bf16
// itself.
#pragma once

#include "engine/ir/instr.h"
#include "engine/isa/matrix/product.h"

namespace wg::engine::matrix {

/// For an operation with the operands that wgmma.cpp gives it. Null if the product or the processor is not suited.
Handler wide_product_handler(const Product& product);

}  // namespace wg::engine::matrix

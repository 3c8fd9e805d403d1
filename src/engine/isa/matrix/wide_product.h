// The wgmma that kernels spend their time in: dense, of f16 or bf16, into f32. It gives the bits that product.h does,
// but spreads A once for all columns, and needs no step of its own to transpose B.
#pragma once

#include "engine/ir/instr.h"
#include "engine/isa/matrix/product.h"

namespace wg::engine::matrix {

/// For an operation with the operands that wgmma.cpp gives it. Null if the product or the processor is not suited.
Handler wide_product_handler(const Product& product);

}  // namespace wg::engine::matrix

// Keeps the two floats of an .f32x2 operand in rows of their own.
//
// Such an instruction is decoded as a split of each source, two f32 operations and a join, so the checks see plain
// floats. Compilers put a join before it and a split after it, too:
//
//     mov.b64 x, {a, b};  mul.f32x2 y, x, x;  mov.b64 {c, d}, y;
//
// Within a basic block, a split of a register whose words are at hand is dropped. So is a join that nothing reads any
// more. Here that leaves the two multiplications.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// For a listing as it was decoded.
void bypass_float_pairs(Listing& listing);

}  // namespace wg::engine

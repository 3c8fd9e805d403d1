// Tells the volatile loads of flags from those of data.
//
// PTX treats every volatile access as relaxed, so by the manual two of them never race. That is what a program wants of
// a flag, since it looks at the value to learn whether another thread has been there:
//
//     while (*flag == 0) {}
//
// It is no help to a load whose value is simply used, which needs the write to be over just as a plain load does:
//
//     out[t] = tile[63 - t];
//
// Nor does it help a load that a store to the same word depends on, since two threads that do so lose an update. Both
// get Trait::kUnpolled, and the race check takes them for plain loads. A value that cannot be followed, because it goes
// to the stack or to another function, counts as a flag.
#pragma once

#include "engine/ir/listing.h"

namespace wg::engine {

/// For an ordered listing whose private stores are known.
void find_unpolled_loads(Listing& listing);

}  // namespace wg::engine

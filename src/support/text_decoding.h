// Turns bytes into text. Every reader of users' files comes through here.
#pragma once

#include <string_view>

#include "support/function_ref.h"

namespace wg {

/// Returns the input piece by piece, and then empty pieces. The first has at least four bytes if the input has.
using ByteSource = FunctionRef<std::string_view()>;

/// Passes the input to `take` piece by piece, as UTF-8 without a byte order mark. The input is UTF-8, UTF-16 or
/// UTF-32. Stray bytes in UTF-8 are kept, so that a file that is written back loses nothing.
void decode_text(ByteSource next_bytes, FunctionRef<void(std::string_view)> take);

}  // namespace wg

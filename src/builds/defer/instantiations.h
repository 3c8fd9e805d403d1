// Reading a source that only instantiates function templates. Projects split a long compile into many such files:
//
//     #include "launch.h"
//     template void launch<half, 64>(Params&);
//     template <> void launch<half, 96>(Params& params) { launch_padded<half>(params); }
//
// This looks only at the shape of the text. The compiler has the last word on what it means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/function_ref.h"

namespace wg::builds {

struct SplitSource {
  std::string includes;  // up to the last #include, without comments and blank lines
  std::string body;      // the rest
  size_t body_line = 0;  // where that starts
};

/// Nothing if the body could change the meaning of text that follows it, differs between host and device, or has a
/// kernel.
std::optional<SplitSource> split_source(std::string_view text);

enum class Linkage : uint8_t { kWeak, kStrong };

/// A preprocessed body, with each explicit instantiation (weak) and specialisation (strong) turned into a
/// specialisation whose statements are `statements(linkage)`. It defines the same symbols, and instantiates nothing.
/// Nothing if the body has anything but those, named namespaces and `using`, or has none of them.
///
/// What a header has declared as `extern template` can no longer be specialised. So if `pointers` names a section, each
/// instantiation instead becomes a pointer to its function in that section, and leaves the function undefined.
std::optional<std::string> hollow_out(std::string_view body, FunctionRef<std::string(Linkage)> statements,
                                      std::string_view pointers = {});

}  // namespace wg::builds

// The two kinds of image that warpgrind makes itself, in place of a linker's or a compiler's result.
//
// A linked image is a list of PTX texts and fatbins, and only warpgrind loads it. A carrier is a cubin, byte for byte
// as NVIDIA's compiler made it, with a linked image behind its end. Its ELF headers do not mention that tail.
#pragma once

#include <string>

#include "binary/bytes.h"
#include "device/code/code.h"

namespace wg::device {

/// What a linker makes of `code`: the PTX itself if there is nothing else.
std::string linked_image(const Code& code);
/// What makes `cubin` a carrier of `code`.
std::string carried_tail(binary::Bytes cubin, const Code& code);
/// `cubin`, carrying `code` in place of anything that it carried.
std::string carrier_image(binary::Bytes cubin, const Code& code);

}  // namespace wg::device

// The sections that `warpgrind build` adds to what a compiler has written. They are not loaded. Linkers join those of
// one name and strip keeps them, so what is added to an object reaches the executable, the library and the wheel. Most
// hold zstd frames, which can be told apart again after they have been joined.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.h"

namespace wg::builds {

inline binary::Bytes bytes_of(const std::string& text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline std::string_view text_of(binary::Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Returns false, with the file as it was, if it is no ELF file for the host or cannot be written.
bool add_section(const std::string& path, std::string_view name, std::string contents);
/// Changes the bytes of the file at `place`, which points into `elf`, its mapping. Throws InputError.
void overwrite(const std::string& path, const binary::Elf& elf, const uint8_t* place, std::string_view bytes);

/// One zstd frame.
std::string compress(std::string_view text);
/// Nothing if the frame is damaged, or holds more than `most` bytes.
std::optional<std::string> decompress(std::string_view frame, uint64_t most);
/// The frames of all sections of that name, each section up to where it is damaged.
std::vector<std::string_view> frames_in(const binary::Elf& elf, std::string_view name);

}  // namespace wg::builds

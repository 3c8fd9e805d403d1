#include "device/code/image_parts.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file_descriptor.h"
#include "support/stable_hash.h"

namespace wg::device {
namespace {

using binary::Bytes;

/// A cubin may end in this much that its headers do not account for.
constexpr size_t kMostPadding = 256;

std::vector<Bytes> units_of(Bytes image) {
  std::vector<Bytes> units;
  for (size_t at = kLinkedMark.size();; at += units.back().size()) {
    const auto size = binary::load<uint64_t>(image, at, "the linked image");
    if (size == 0) return units;
    at += sizeof size;
    units.push_back(binary::slice(image, at, size, "the linked image"));
  }
}

/// A copy of as many of these bytes as exist. A caller that gives no size may have nothing mapped behind its cubin, and
/// the kernel says so where our own read would crash.
std::string peek(Bytes bytes) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return {};
  const FileDescriptor out(ends[0]), in(ends[1]);
  constexpr size_t kSmallestPage = 4096;
  const size_t in_page =
      std::min(bytes.size(), kSmallestPage - reinterpret_cast<uintptr_t>(bytes.data()) % kSmallestPage);
  std::string copy;
  for (const Bytes part : {bytes.first(in_page), bytes.subspan(in_page)}) {
    if (syscall(SYS_write, in.get(), part.data(), part.size()) != static_cast<long>(part.size())) break;
    copy += text_of(part);
  }
  return copy;
}

std::optional<ImageParts> parts_of_cubin(Bytes image) {
  if (image.size() < sizeof(Elf64_Ehdr)) return std::nullopt;
  const uint64_t end = cubin_size(image.data());
  if (end >= image.size()) return std::nullopt;
  const size_t padding = peek(image.subspan(end, std::min(image.size() - end, kMostPadding))).find(kCarriedMark);
  if (padding == std::string::npos) return std::nullopt;
  const Bytes cubin = image.first(end + padding), tail = image.subspan(cubin.size() + kCarriedMark.size());
  if (binary::load<uint64_t>(tail, 0, "the cubin's PTX") != stable_hash(text_of(cubin))) return std::nullopt;
  return ImageParts{cubin, units_of(tail.subspan(sizeof(uint64_t)))};
}

}  // namespace

uint64_t cubin_size(const void* start) {
  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  // A cubin ends with its two tables.
  return std::max(header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                  header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize);
}

std::optional<ImageParts> parts_of(const void* image, size_t size) {
  constexpr size_t kAnySize = size_t{1} << 40;
  const Bytes bytes(static_cast<const uint8_t*>(image), size != 0 ? size : kAnySize);
  const auto starts_with = [&](std::string_view mark) {
    return bytes.size() >= mark.size() && std::strncmp(static_cast<const char*>(image), mark.data(), mark.size()) == 0;
  };
  if (starts_with(kLinkedMark)) return ImageParts{.units = units_of(bytes)};
  return starts_with(ELFMAG) ? parts_of_cubin(bytes) : std::nullopt;
}

}  // namespace wg::device

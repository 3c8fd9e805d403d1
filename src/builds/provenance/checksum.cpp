#include "builds/provenance/checksum.h"

#include <fcntl.h>
#include <libdeflate.h>

#include <array>

#include "builds/machine/files.h"
#include "support/file_descriptor.h"

namespace wg::builds {
namespace {

/// Each compile sums all of its project's headers, which is megabytes with CUTLASS. zlib gives the same values, but
/// would take longer over them than all else that a wrapped compile does.
void extend(Checksum& checksum, std::string_view text) {
  checksum.size += text.size();
  checksum.crc = libdeflate_crc32(checksum.crc, text.data(), text.size());
}

}  // namespace

Checksum Checksum::of(std::string_view contents) {
  Checksum checksum;
  extend(checksum, contents);
  return checksum;
}

Checksum Checksum::of_file(const std::string& path) { return sum_file(path).value_or(SummedFile{}).checksum; }

// With the sum out of the way, system calls are what a header costs, and one that fits the buffer takes four.
std::optional<SummedFile> sum_file(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  Checksum checksum;
  std::array<char, size_t{64} << 10> piece;
  while (true) {
    // Unlike read, pread takes nothing from a pipe or a terminal.
    const ssize_t got = pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(checksum.size));
    const std::optional<FileStatus> status = status_of(file.get());
    if (!status) return std::nullopt;
    if (got > 0 && status->is_file) extend(checksum, {piece.data(), static_cast<size_t>(got)});
    if (got <= 0 || !status->is_file || checksum.size >= status->size) return SummedFile{checksum, status->changed};
  }
}

}  // namespace wg::builds

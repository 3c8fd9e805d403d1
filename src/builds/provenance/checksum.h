// The size and CRC-32 by which a record knows a file's contents.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wg::builds {

struct Checksum {
  uint64_t size = 0;
  uint32_t crc = 0;  // zlib's

  static Checksum of(std::string_view contents);
  /// That of empty contents if `path` is no regular file or cannot be read.
  static Checksum of_file(const std::string& path);
  friend bool operator==(const Checksum&, const Checksum&) = default;
};

struct SummedFile {
  Checksum checksum;    // of empty contents, if it is no regular file
  int64_t changed = 0;  // its ctime once it had been read, on the scale of file_time_now
};

/// Nothing if `path` cannot be opened.
std::optional<SummedFile> sum_file(const std::string& path);

}  // namespace wg::builds

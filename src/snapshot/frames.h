// Streams of Zstandard frames, with checksums. Everything here throws InputError.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/file_descriptor.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace wg::snapshot {

class FrameWriter {
 public:
  explicit FrameWriter(int fd);

  void write(const void* bytes, size_t size) { compress(bytes, size, false); }
  void end() { compress(nullptr, 0, true); }

 private:
  void compress(const void* bytes, size_t size, bool last);

  int fd_;
  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::vector<char> output_;
};

class FrameReader {
 public:
  explicit FrameReader(FileDescriptor file);

  /// Between frames: the next bytes as they are in the file. Fewer at its end.
  std::string read_raw(size_t size);
  /// Of the current frame, or of one that starts here.
  void read(void* to, size_t size);
  void skip(uint64_t size);
  /// All of the frame must have been read. Compares its checksum.
  void end_frame();

 private:
  bool refill();
  /// Returns how many bytes it gave.
  size_t decompress(void* to, size_t room);

  FileDescriptor file_;
  std::shared_ptr<ZSTD_DCtx_s> context_;
  std::vector<char> input_;
  size_t next_ = 0, end_ = 0;  // in `input_`
  bool frame_ended_ = false;
};

}  // namespace wg::snapshot

#include "snapshot/frames.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace wg::snapshot {
namespace {

/// Tensors hardly compress, so a higher level would only take longer.
constexpr int kLevel = 1;

}  // namespace

FrameWriter::FrameWriter(int fd) : fd_(fd), context_(ZSTD_createCCtx(), ZSTD_freeCCtx), output_(ZSTD_CStreamOutSize()) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

void FrameWriter::compress(const void* bytes, size_t size, bool last) {
  ZSTD_inBuffer input{bytes, size, 0};
  for (size_t left = 1; last ? left != 0 : input.pos < size;) {
    ZSTD_outBuffer output{output_.data(), output_.size(), 0};
    left = ZSTD_compressStream2(context_.get(), &output, &input, last ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left) != 0) throw InputError(ZSTD_getErrorName(left));
    if (!write_all(fd_, {output_.data(), output.pos})) throw InputError(std::strerror(errno));
  }
}

FrameReader::FrameReader(FileDescriptor file)
    : file_(std::move(file)), context_(ZSTD_createDCtx(), ZSTD_freeDCtx), input_(ZSTD_DStreamInSize()) {
  if (!context_) throw std::bad_alloc();
}

bool FrameReader::refill() {
  while (next_ == end_) {
    const ssize_t got = ::read(file_.get(), input_.data(), input_.size());
    if (got == 0) return false;
    if (got < 0 && errno != EINTR) throw InputError(std::strerror(errno));
    next_ = 0;
    end_ = static_cast<size_t>(std::max<ssize_t>(got, 0));
  }
  return true;
}

std::string FrameReader::read_raw(size_t size) {
  std::string bytes;
  while (bytes.size() < size && refill()) {
    const size_t step = std::min(size - bytes.size(), end_ - next_);
    bytes.append(&input_[next_], step);
    next_ += step;
  }
  return bytes;
}

size_t FrameReader::decompress(void* to, size_t room) {
  const bool has_input = refill();
  ZSTD_inBuffer input{input_.data(), end_, next_};
  ZSTD_outBuffer output{to, room, 0};
  const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
  if (ZSTD_isError(result) != 0) throw InputError(std::string("it is damaged: ") + ZSTD_getErrorName(result));
  next_ = input.pos;
  frame_ended_ = result == 0;
  if (!has_input && output.pos == 0 && !frame_ended_) throw InputError("it has been cut short");
  return output.pos;
}

void FrameReader::read(void* to, size_t size) {
  for (size_t done = 0; done < size; done += decompress(static_cast<char*>(to) + done, size - done)) {
    if (frame_ended_) throw InputError("it is damaged: it holds less than it describes");
  }
}

void FrameReader::skip(uint64_t size) {
  std::vector<char> scratch(std::min<uint64_t>(size, ZSTD_DStreamOutSize()));
  for (uint64_t left = size, step = 0; left != 0; left -= step)
    read(scratch.data(), step = std::min<uint64_t>(left, scratch.size()));
}

void FrameReader::end_frame() {
  for (char extra = 0; !frame_ended_;) {
    if (decompress(&extra, 1) != 0) throw InputError("it is damaged: it holds more than it describes");
  }
  frame_ended_ = false;
}

}  // namespace wg::snapshot

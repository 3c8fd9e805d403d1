// Each compile sums all of its project's headers, which is megabytes with CUTLASS, and zlib's CRC takes longer over
// them than all else that a wrapped compile does. So where the processor can, the text is first folded into 64 bytes
// that have the same remainder, as in Gopal and others, "Fast CRC Computation for Generic Polynomials Using PCLMULQDQ
// Instruction" (Intel, 2009). zlib sums those, and the value is the one that it would give for the whole.
#include "builds/provenance/checksum.h"

#include <fcntl.h>
#include <zlib.h>

#include <array>
#include <cstring>

#include "builds/machine/files.h"
#include "support/file_descriptor.h"

#ifdef __x86_64__
#include <wmmintrin.h>
#endif

namespace wg::builds {
namespace {

uint32_t plain_crc(uint32_t crc, const void* bytes, size_t size) {
  return static_cast<uint32_t>(crc32_z(crc, static_cast<const Bytef*>(bytes), size));
}

#ifdef __x86_64__

/// x to this power, modulo the CRC's polynomial, in the reflected form that the carry-less product needs.
consteval int64_t power_of_x(size_t exponent) {
  constexpr uint32_t kPolynomial = 0xEDB88320;
  uint32_t value = 0x80000000;
  for (size_t i = 0; i < exponent; ++i) value = (value >> 1) ^ ((value & 1) != 0 ? kPolynomial : 0);
  return int64_t{value} << 1;
}

/// Adds the whole blocks of `text` to `crc`, and takes them off it.
[[gnu::target("pclmul")]] uint32_t take_blocks(uint32_t crc, std::string_view& text) {
  // Four independent products hide the instruction's latency.
  struct Lane {
    __m128i bits;
  };
  std::array<Lane, 4> folded{};
  constexpr size_t kBlock = sizeof folded;
  if (text.size() < kBlock) return crc;
  std::memcpy(folded.data(), text.data(), kBlock);
  folded[0].bits ^= _mm_cvtsi32_si128(static_cast<int>(~crc));
  const __m128i shift = _mm_set_epi64x(power_of_x((8 * kBlock) - 32), power_of_x((8 * kBlock) + 32));
  const char* next = text.data() + kBlock;
  for (size_t blocks = text.size() / kBlock; blocks > 1; --blocks) {
    for (auto& [bits] : folded) {
      bits = _mm_clmulepi64_si128(bits, shift, 0x00) ^ _mm_clmulepi64_si128(bits, shift, 0x11) ^
             _mm_loadu_si128(reinterpret_cast<const __m128i*>(next));
      next += sizeof bits;
    }
  }
  text.remove_prefix(next - text.data());
  // zlib inverts the value that it starts from, and `crc` is already in the first lane.
  return plain_crc(~0U, folded.data(), kBlock);
}

#endif

void extend(Checksum& checksum, std::string_view text) {
  checksum.size += text.size();
#ifdef __x86_64__
  if (__builtin_cpu_supports("pclmul")) checksum.crc = take_blocks(checksum.crc, text);
#endif
  if (!text.empty()) checksum.crc = plain_crc(checksum.crc, text.data(), text.size());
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

// NVIDIA's container for the PTX and machine code of one translation unit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.h"
#include "support/arch.h"

namespace wg::binary {

/// Refers to the bytes that it was read from.
struct FatbinEntry {
  enum class Kind : uint8_t { kPtx, kCubin, kOther };
  enum class Compression : uint8_t { kNone, kLz4, kZstd };

  Kind kind = Kind::kOther;
  Compression compression = Compression::kNone;
  Arch arch;
  std::string_view source;  // the file that was compiled, where nvcc recorded it (-lineinfo, -G, -rdc)
  Bytes payload;
  uint64_t plain_size = 0;

  /// The decompressed payload; PTX without its trailing NULs. Throws InputError if it is damaged.
  std::string contents() const;
  /// Under `warpgrind build --ptx-only`, the PTX of an entry is only a header and a comment. The comment holds the id
  /// of the recipe from which a run compiles the real PTX. Empty for any other entry.
  std::string_view deferred_id() const;
};

/// The comment is "//", these many characters and a NUL. That is what fits in place of the blank lines in empty PTX.
constexpr size_t kDeferredIdSize = 9;

/// Whether these four readable bytes start a fatbin.
bool is_fatbin(const void* start);

/// The extent of the fatbin at `start` in this process's memory, from its header. Throws InputError if there is none.
Bytes fatbin_at(const void* start);

/// The entries of the fatbin at the start of `bytes`. Decompresses nothing. Throws InputError if it is damaged.
std::vector<FatbinEntry> read_fatbin(Bytes bytes);

/// The fatbins that a section such as .nv_fatbin holds back to back. Throws InputError if it is damaged.
std::vector<Bytes> split_fatbins(Bytes section);

}  // namespace wg::binary

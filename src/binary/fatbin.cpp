// A fatbin is a 16-byte header and a run of entries, each a header and a payload. The field offsets are those that
// nvcc 11 to 13 write.
#include "binary/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>

namespace wg::binary {
namespace {

constexpr uint32_t kMagic = 0xBA55ED50;
constexpr uint64_t kLz4Flag = 0x2000, kZstdFlag = 0x8000, kOneGpuFlag = 0x100000, kFamilyFlag = 0x200000;

// Ten times the largest PTX met in practice (a -G build of FlashAttention 3), and within LZ4's int sizes.
constexpr uint64_t kMostPlainBytes = uint64_t{1} << 30;
// One LZ4 length byte stands for at most 255 bytes.
constexpr uint64_t kMostLz4Ratio = 255;

struct Header {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t body_size;
};

struct EntryHeader {
  uint16_t kind, version;
  uint32_t header_size;
  uint64_t payload_size;
  uint32_t compressed_size, options_offset;
  uint16_t code_minor, code_major;
  uint32_t arch, name_offset, name_size;
  uint64_t flags, reserved, plain_size;
};
static_assert(sizeof(Header) == 16 && sizeof(EntryHeader) == 64);

[[noreturn]] void damaged(const std::string& how) { throw InputError("damaged fatbin: " + how); }

uint64_t total_size(const Header& header) {
  if (header.magic != kMagic) damaged("it does not start with the fatbin signature");
  if (header.header_size < sizeof header || header.body_size >> 40 != 0) damaged("its header has impossible sizes");
  return header.header_size + header.body_size;
}

Bytes first_fatbin(Bytes bytes) {
  return slice(bytes, 0, total_size(load<Header>(bytes, 0, "damaged fatbin: its header")), "damaged fatbin: its body");
}

std::string_view source_name(const EntryHeader& header, Bytes entry) {
  if (uint64_t{header.name_offset} + header.name_size > header.header_size) return {};
  const std::string_view name(reinterpret_cast<const char*>(entry.data()) + header.name_offset, header.name_size);
  return name.substr(0, name.find('\0'));
}

FatbinEntry read_entry(const EntryHeader& header, Bytes bytes) {
  if (header.header_size < sizeof header) damaged("an entry's header is too small");
  FatbinEntry entry;
  entry.payload = slice(bytes, header.header_size, header.payload_size, "damaged fatbin: an entry");
  entry.plain_size = header.payload_size;
  if (header.kind == 1) entry.kind = FatbinEntry::Kind::kPtx;
  if (header.kind == 2) entry.kind = FatbinEntry::Kind::kCubin;
  entry.arch.number = static_cast<int>(header.arch);
  if ((header.flags & kFamilyFlag) != 0) entry.arch.suffix = 'f';
  if ((header.flags & kOneGpuFlag) != 0) entry.arch.suffix = 'a';
  entry.source = source_name(header, bytes);
  if ((header.flags & (kLz4Flag | kZstdFlag)) != 0) {
    entry.compression =
        (header.flags & kZstdFlag) != 0 ? FatbinEntry::Compression::kZstd : FatbinEntry::Compression::kLz4;
    entry.payload = slice(entry.payload, 0, header.compressed_size, "damaged fatbin: an entry's compressed data");
    entry.plain_size = header.plain_size;
  }
  return entry;
}

std::string expand_lz4(Bytes packed, uint64_t size) {
  if (packed.size() > LZ4_MAX_INPUT_SIZE || size > packed.size() * kMostLz4Ratio) {
    damaged("an entry claims more bytes than its LZ4 data can hold");
  }
  std::string plain(size, '\0');
  const int got = LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data()), plain.data(),
                                      static_cast<int>(packed.size()), static_cast<int>(size));
  if (got != static_cast<int>(size)) damaged("an entry's LZ4 data does not decompress to its stated size");
  return plain;
}

std::string expand_zstd(Bytes packed, uint64_t size) {
  const uint64_t framed = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (framed != ZSTD_CONTENTSIZE_UNKNOWN && framed != size) damaged("an entry's zstd frame is not of its stated size");
  std::string plain(size, '\0');
  const size_t got = ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
  if (ZSTD_isError(got) != 0) damaged(std::string("an entry's zstd data is unreadable: ") + ZSTD_getErrorName(got));
  if (got != size) damaged("an entry's zstd data does not decompress to its stated size");
  return plain;
}

}  // namespace

std::string FatbinEntry::contents() const {
  if (plain_size > kMostPlainBytes)
    damaged("an entry claims " + std::to_string(plain_size) + " bytes; the limit is 1 GiB");
  std::string plain;
  switch (compression) {
    case Compression::kNone:
      plain.assign(reinterpret_cast<const char*>(payload.data()), payload.size());
      break;
    case Compression::kLz4:
      plain = expand_lz4(payload, plain_size);
      break;
    case Compression::kZstd:
      plain = expand_zstd(payload, plain_size);
      break;
  }
  if (kind == Kind::kPtx) plain.resize(plain.find_last_not_of('\0') + 1);
  return plain;
}

std::string_view FatbinEntry::deferred_id() const {
  constexpr size_t kLongestHeader = 128;
  if (kind != Kind::kPtx || compression != Compression::kNone || payload.size() > kLongestHeader) return {};
  const std::string_view text(reinterpret_cast<const char*>(payload.data()), payload.size());
  const std::string_view whole = text.substr(0, text.find('\0')), last_line = whole.substr(whole.rfind('\n') + 1);
  return last_line.starts_with("//") && last_line.size() == 2 + kDeferredIdSize ? last_line.substr(2) : "";
}

bool is_fatbin(const void* start) { return std::memcmp(start, &kMagic, sizeof kMagic) == 0; }

Bytes fatbin_at(const void* start) {
  if (start == nullptr || !is_fatbin(start)) damaged("it does not start with the fatbin signature");
  Header header;
  std::memcpy(&header, start, sizeof header);
  return {static_cast<const uint8_t*>(start), total_size(header)};
}

std::vector<FatbinEntry> read_fatbin(Bytes bytes) {
  Bytes rest = first_fatbin(bytes);
  rest = rest.subspan(load<Header>(rest, 0, "damaged fatbin: its header").header_size);
  std::vector<FatbinEntry> entries;
  while (!rest.empty()) {
    const auto header = load<EntryHeader>(rest, 0, "damaged fatbin: an entry's header");
    entries.push_back(read_entry(header, rest));
    rest = rest.subspan(header.header_size + header.payload_size);
  }
  return entries;
}

std::vector<Bytes> split_fatbins(Bytes section) {
  std::vector<Bytes> fatbins;
  while (true) {
    // The linker pads with zeros between the contributions of two objects.
    section = {std::ranges::find_if(section, [](uint8_t byte) { return byte != 0; }), section.end()};
    if (section.empty()) return fatbins;
    fatbins.push_back(first_fatbin(section));
    section = section.subspan(fatbins.back().size());
  }
}

}  // namespace wg::binary

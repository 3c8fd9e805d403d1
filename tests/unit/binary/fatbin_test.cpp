#include "binary/fatbin.h"

#include <gtest/gtest.h>
#include <lz4.h>
#include <zstd.h>

#include <random>

namespace wg::binary {
namespace {

using Compression = FatbinEntry::Compression;
using Buffer = std::vector<uint8_t>;

const std::string kPtx = ".version 8.0\n.target sm_90a\n" + std::string(200, '\n') + ".entry k() { ret; }\n";

template <class T>
void put(Buffer& buffer, size_t at, T value) {
  std::memcpy(&buffer.at(at), &value, sizeof value);
}

Buffer fatbin(Compression compression) {
  const std::string plain = kPtx + '\0';
  std::string payload(1024, '\0');
  uint64_t flags = 0x100011;
  if (compression == Compression::kLz4) {
    payload.resize(LZ4_compress_default(plain.data(), payload.data(), static_cast<int>(plain.size()), 1024));
    flags |= 0x2000;
  } else if (compression == Compression::kZstd) {
    payload.resize(ZSTD_compress(payload.data(), payload.size(), plain.data(), plain.size(), 1));
    flags |= 0x8000;
  } else {
    payload = plain;
  }
  const uint64_t padded = (payload.size() + 7) / 8 * 8;
  Buffer bytes(16 + 72 + padded);
  put<uint64_t>(bytes, 0, 0x0010'0001'BA55ED50);
  put<uint64_t>(bytes, 8, 72 + padded);
  put<uint16_t>(bytes, 16, 1);
  put<uint32_t>(bytes, 16 + 4, 72);
  put<uint64_t>(bytes, 16 + 8, padded);
  put<uint32_t>(bytes, 16 + 16, payload.size());
  put<uint32_t>(bytes, 16 + 28, 90);
  put<uint32_t>(bytes, 16 + 32, 64);
  put<uint32_t>(bytes, 16 + 36, 4);
  put<uint64_t>(bytes, 16 + 40, flags);
  put<uint64_t>(bytes, 16 + 56, plain.size());
  std::memcpy(&bytes[16 + 64], "a.cu", 4);
  std::memcpy(&bytes[16 + 72], payload.data(), payload.size());
  return bytes;
}

class Fatbin : public testing::TestWithParam<Compression> {};

TEST_P(Fatbin, GivesBackItsPtx) {
  const Buffer bytes = fatbin(GetParam());
  EXPECT_EQ(fatbin_at(bytes.data()).size(), bytes.size());
  const auto entries = read_fatbin(bytes);
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].kind, FatbinEntry::Kind::kPtx);
  EXPECT_EQ(entries[0].compression, GetParam());
  EXPECT_EQ(entries[0].arch, (Arch{90, 'a'}));
  EXPECT_EQ(entries[0].source, "a.cu");
  EXPECT_EQ(entries[0].contents(), kPtx);
}

TEST_P(Fatbin, RefusesEveryTruncation) {
  const Buffer bytes = fatbin(GetParam());
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_THROW(read_fatbin({bytes.data(), size}), InputError);
}

TEST_P(Fatbin, DamageIsReadOrRefusedButNeverFatal) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    Buffer bytes = fatbin(GetParam());
    bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
    try {
      for (const FatbinEntry& entry : read_fatbin(bytes)) EXPECT_LE(entry.contents().size(), 2 * kPtx.size());
    } catch (const InputError& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("damaged fatbin")) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

INSTANTIATE_TEST_SUITE_P(Each, Fatbin, testing::Values(Compression::kNone, Compression::kLz4, Compression::kZstd));

TEST(FatbinSection, SplitsAcrossPadding) {
  Buffer section = fatbin(Compression::kZstd);
  section.resize(section.size() + 24);
  const Buffer second = fatbin(Compression::kNone);
  section.insert(section.end(), second.begin(), second.end());
  section.resize(section.size() + 8);
  const auto fatbins = split_fatbins(section);
  ASSERT_EQ(fatbins.size(), 2U);
  EXPECT_EQ(read_fatbin(fatbins[1]).at(0).contents(), kPtx);
  section.push_back(1);
  EXPECT_THROW(split_fatbins(section), InputError);
}

}  // namespace
}  // namespace wg::binary

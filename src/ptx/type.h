#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace wg::ptx {

// clang-format off
enum class Type : uint8_t {
  kPred,
  kB1, kB8, kB16, kB32, kB64, kB128,
  kU2, kU4, kU8, kU16, kU32, kU64, kU16x2,
  kS2, kS4, kS8, kS16, kS32, kS64, kS16x2,
  kF16, kF16x2, kBf16, kBf16x2, kTf32, kF32, kF32x2, kF64,
  kE4m3, kE5m2, kE3m2, kE2m3, kE2m1, kUe8m0, kUe4m3,
  kE4m3x2, kE5m2x2, kE3m2x2, kE2m3x2, kE2m1x2, kUe8m0x2, kS2f6x2,
  kE4m3x4, kE5m2x4, kE3m2x4, kE2m3x4, kE2m1x4,
};
// clang-format on

/// The type that a modifier such as "u32" names.
std::optional<Type> parse_type(std::string_view name);
std::string_view name_of(Type type);
/// In the packed types, each 6-bit number has a byte to itself.
unsigned bits_of(Type type);
inline unsigned bytes_of(Type type) { return (bits_of(type) + 7) / 8; }
constexpr bool is_signed(Type type) { return type >= Type::kS2 && type <= Type::kS16x2; }
constexpr bool is_float(Type type) { return type >= Type::kF16; }

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParam, kConst, kRegister };

std::string_view name_of(Space space);

}  // namespace wg::ptx

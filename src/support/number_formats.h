// Every format of a single number: its layout, its conversions, and its names in PTX, in C++ and in CUDA's enums.
//
// A format that is narrower than a byte, such as fp4, or that has no sign or mantissa, such as a block's scale, is a
// row like any other: a number is handled as the low bits of a uint64_t, however it is packed in memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "support/small_floats.h"

namespace wg {

/// cudaDataType. Programs may pass any int.
// clang-format off
enum class DataType : int {
  CUDA_R_32F = 0, CUDA_R_64F = 1, CUDA_R_16F = 2, CUDA_R_8I = 3,
  CUDA_C_32F = 4, CUDA_C_64F = 5, CUDA_C_16F = 6, CUDA_C_8I = 7,
  CUDA_R_8U = 8, CUDA_C_8U = 9, CUDA_R_32I = 10, CUDA_C_32I = 11, CUDA_R_32U = 12, CUDA_C_32U = 13,
  CUDA_R_16BF = 14, CUDA_C_16BF = 15, CUDA_R_16I = 20, CUDA_C_16I = 21, CUDA_R_16U = 22, CUDA_C_16U = 23,
  CUDA_R_64I = 24, CUDA_C_64I = 25, CUDA_R_64U = 26, CUDA_C_64U = 27, CUDA_R_8F_E4M3 = 28, CUDA_R_8F_E5M2 = 29,
};
// clang-format on

/// CUtensorMapDataType, in its order.
enum class TensorMapType : uint8_t {
  kU8,
  kU16,
  kU32,
  kS32,
  kU64,
  kS64,
  kF16,
  kF32,
  kF64,
  kBf16,
  kF32Ftz,
  kTf32,
  kTf32Ftz,
  // Packed elements, which have no format of their own. Padding gives each sixteen of them 16 bytes of shared memory.
  kU4,
  kU4Padded,
  kU6Padded
};

struct NumberFormat {
  std::string_view name;  // in PTX
  unsigned bits = 0;      // that it takes up. tf32 leaves the lowest 13 unused.
  bool is_signed = true;
  unsigned exponent_bits = 0, mantissa_bits = 0;  // both 0 for an integer

  /// Exact, but for a 64-bit integer. Higher bits are ignored.
  double (*decode)(uint64_t bits) = nullptr;
  /// Rounds to nearest even. What is narrower than f32 is rounded to f32 first, as in CUDA's own conversions.
  uint64_t (*encode)(double value) = nullptr;

  std::optional<DataType> real_type, complex_type;
  std::optional<TensorMapType> tensor_map_type, flushing_tensor_map_type;
  /// Of a floating-point format, as the demangler spells them: the language's or CUDA's, PyTorch's and CUTLASS's.
  std::array<std::string_view, 3> cpp_names;

  constexpr bool is_floating() const { return exponent_bits != 0; }
  constexpr unsigned bytes() const { return (bits + 7) / 8; }
};

namespace formats {

template <class T>
constexpr NumberFormat integer(std::string_view name, DataType real, DataType complex,
                               std::optional<TensorMapType> tensor_map_type = std::nullopt) {
  return {.name = name,
          .bits = 8 * sizeof(T),
          .is_signed = std::is_signed_v<T>,
          .decode = [](uint64_t bits) { return static_cast<double>(static_cast<T>(bits)); },
          .encode = [](double value) -> uint64_t {
            // llrint does not reach the upper half of a u64.
            if (std::is_same_v<T, uint64_t> && value >= 0x1p63) return std::llrint(value - 0x1p64);
            return static_cast<std::make_unsigned_t<T>>(std::llrint(value));
          },
          .real_type = real,
          .complex_type = complex,
          .tensor_map_type = tensor_map_type};
}

template <float (*kWiden)(uint32_t)>
double widened(uint64_t bits) {
  return kWiden(static_cast<uint32_t>(bits));
}

template <uint32_t (*kNarrow)(float)>
uint64_t narrowed(double value) {
  return kNarrow(static_cast<float>(value));
}

using enum DataType;

inline constexpr NumberFormat kU8 = integer<uint8_t>("u8", CUDA_R_8U, CUDA_C_8U, TensorMapType::kU8);
inline constexpr NumberFormat kU16 = integer<uint16_t>("u16", CUDA_R_16U, CUDA_C_16U, TensorMapType::kU16);
inline constexpr NumberFormat kU32 = integer<uint32_t>("u32", CUDA_R_32U, CUDA_C_32U, TensorMapType::kU32);
inline constexpr NumberFormat kU64 = integer<uint64_t>("u64", CUDA_R_64U, CUDA_C_64U, TensorMapType::kU64);
inline constexpr NumberFormat kS8 = integer<int8_t>("s8", CUDA_R_8I, CUDA_C_8I);
inline constexpr NumberFormat kS16 = integer<int16_t>("s16", CUDA_R_16I, CUDA_C_16I);
inline constexpr NumberFormat kS32 = integer<int32_t>("s32", CUDA_R_32I, CUDA_C_32I, TensorMapType::kS32);
inline constexpr NumberFormat kS64 = integer<int64_t>("s64", CUDA_R_64I, CUDA_C_64I, TensorMapType::kS64);

// clang-format off
inline constexpr NumberFormat kF64{
    .name = "f64", .bits = 64, .exponent_bits = 11, .mantissa_bits = 52,
    .decode = [](uint64_t bits) { return std::bit_cast<double>(bits); },
    .encode = [](double value) { return std::bit_cast<uint64_t>(value); },
    .real_type = CUDA_R_64F, .complex_type = CUDA_C_64F, .tensor_map_type = TensorMapType::kF64,
    .cpp_names = {"double"}};
inline constexpr NumberFormat kF32{
    .name = "f32", .bits = 32, .exponent_bits = 8, .mantissa_bits = 23,
    .decode = widened<bits_float>, .encode = narrowed<float_bits>,
    .real_type = CUDA_R_32F, .complex_type = CUDA_C_32F,
    .tensor_map_type = TensorMapType::kF32, .flushing_tensor_map_type = TensorMapType::kF32Ftz,
    .cpp_names = {"float"}};
inline constexpr NumberFormat kTf32{
    .name = "tf32", .bits = 32, .exponent_bits = 8, .mantissa_bits = 10,
    .decode = widened<tf32_to_float>, .encode = narrowed<float_to_tf32>,
    .tensor_map_type = TensorMapType::kTf32, .flushing_tensor_map_type = TensorMapType::kTf32Ftz};
inline constexpr NumberFormat kF16{
    .name = "f16", .bits = 16, .exponent_bits = 5, .mantissa_bits = 10,
    .decode = widened<half_to_float>, .encode = narrowed<float_to_half>,
    .real_type = CUDA_R_16F, .complex_type = CUDA_C_16F, .tensor_map_type = TensorMapType::kF16,
    .cpp_names = {"__half", "c10::Half", "cutlass::half_t"}};
inline constexpr NumberFormat kBf16{
    .name = "bf16", .bits = 16, .exponent_bits = 8, .mantissa_bits = 7,
    .decode = widened<bf16_to_float>, .encode = narrowed<float_to_bf16>,
    .real_type = CUDA_R_16BF, .complex_type = CUDA_C_16BF, .tensor_map_type = TensorMapType::kBf16,
    .cpp_names = {"__nv_bfloat16", "c10::BFloat16", "cutlass::bfloat16_t"}};
inline constexpr NumberFormat kE4m3{
    .name = "e4m3", .bits = 8, .exponent_bits = 4, .mantissa_bits = 3,
    .decode = widened<e4m3_to_float>, .encode = narrowed<float_to_e4m3>,
    .real_type = CUDA_R_8F_E4M3,
    .cpp_names = {"__nv_fp8_e4m3", "c10::Float8_e4m3fn", "cutlass::float_e4m3_t"}};
inline constexpr NumberFormat kE5m2{
    .name = "e5m2", .bits = 8, .exponent_bits = 5, .mantissa_bits = 2,
    .decode = widened<e5m2_to_float>, .encode = narrowed<float_to_e5m2>,
    .real_type = CUDA_R_8F_E5M2,
    .cpp_names = {"__nv_fp8_e5m2", "c10::Float8_e5m2", "cutlass::float_e5m2_t"}};
// clang-format on

inline constexpr std::array kAll = {&kU8,  &kU16, &kU32,  &kU64, &kS8,   &kS16,  &kS32, &kS64,
                                    &kF64, &kF32, &kTf32, &kF16, &kBf16, &kE4m3, &kE5m2};

/// The first format that fits, or null.
template <class Fits>
constexpr const NumberFormat* find(Fits fits) {
  for (const NumberFormat* format : kAll) {
    if (fits(*format)) return format;
  }
  return nullptr;
}

}  // namespace formats

// Each of these gives null for a type that has no row.

/// For a complex type, that of its two parts.
constexpr const NumberFormat* format_of(DataType type) {
  return formats::find([=](const NumberFormat& row) { return row.real_type == type || row.complex_type == type; });
}

constexpr const NumberFormat* format_of(TensorMapType type) {
  return formats::find(
      [=](const NumberFormat& row) { return row.tensor_map_type == type || row.flushing_tensor_map_type == type; });
}

constexpr const NumberFormat* format_of_cpp_type(std::string_view name) {
  return formats::find(
      [=](const NumberFormat& row) { return !name.empty() && std::ranges::count(row.cpp_names, name) != 0; });
}

}  // namespace wg

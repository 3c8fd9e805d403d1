#include "support/number_formats.h"

#include <gtest/gtest.h>

#include <random>

namespace wg {
namespace {

/// What the widths say that the bits are worth, if the exponent is not the highest.
double by_the_widths(const NumberFormat& format, uint64_t sign, uint64_t exponent, uint64_t mantissa) {
  const int bias = (1 << (format.exponent_bits - 1)) - 1;
  const uint64_t digits = exponent == 0 ? mantissa : mantissa | uint64_t{1} << format.mantissa_bits;
  const int scale = std::max(static_cast<int>(exponent), 1) - bias - static_cast<int>(format.mantissa_bits);
  return std::ldexp(static_cast<double>(digits), scale) * (sign != 0 ? -1 : 1);
}

TEST(NumberFormats, ConversionsAgreeWithTheWidthsAndUndoEachOther) {
  std::mt19937_64 random(1);
  for (const NumberFormat* format : formats::kAll) {
    if (!format->is_floating()) continue;
    const unsigned unused = format->bits - 1 - format->exponent_bits - format->mantissa_bits;
    for (int trial = 0; trial < 5000; ++trial) {
      const uint64_t sign = random() % 2, exponent = random() % ((1U << format->exponent_bits) - 1),
                     mantissa = random() % (uint64_t{1} << format->mantissa_bits);
      const uint64_t bits = ((sign << format->exponent_bits | exponent) << format->mantissa_bits | mantissa) << unused;
      const double value = by_the_widths(*format, sign, exponent, mantissa);
      ASSERT_EQ(format->decode(bits), value) << format->name << ' ' << bits;
      ASSERT_EQ(format->encode(value), bits) << format->name << ' ' << value;
    }
    EXPECT_TRUE(std::isnan(format->decode(format->encode(NAN)))) << format->name;
  }
}

TEST(NumberFormats, IntegersRoundToEvenAndKeepTheirSign) {
  EXPECT_EQ(formats::kS8.encode(-2.5), 0xfeU);
  EXPECT_EQ(formats::kS8.decode(0x1fe), -2);
  EXPECT_EQ(formats::kU16.decode(0xfffe), 65534);
  EXPECT_EQ(formats::kU64.encode(0x1.8p63), uint64_t{3} << 62);
}

TEST(NumberFormats, EachNameLeadsBackToItsRow) {
  for (const NumberFormat* format : formats::kAll) {
    for (const auto type : {format->real_type, format->complex_type}) EXPECT_TRUE(!type || format_of(*type) == format);
    for (const std::string_view name : format->cpp_names)
      EXPECT_EQ(format_of_cpp_type(name), name.empty() ? nullptr : format);
  }
  constexpr std::array kBytes = {1U, 2U, 4U, 4U, 8U, 8U, 2U, 4U, 8U, 2U, 4U, 4U, 4U};  // of each CUtensorMapDataType
  for (size_t type = 0; type < kBytes.size(); ++type)
    EXPECT_EQ(format_of(static_cast<TensorMapType>(type))->bytes(), kBytes[type]) << type;
  EXPECT_EQ(format_of(static_cast<DataType>(-1)), nullptr);
}

}  // namespace
}  // namespace wg

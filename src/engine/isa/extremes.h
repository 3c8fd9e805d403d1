// min and max of floating-point numbers: a NaN loses to any number, and -0 is less than +0.
#pragma once

#include <cmath>

#include "engine/isa/lanewise.h"

namespace wg::engine {

template <bool Max, class T>
T extreme(T a, T b) {
  const T by_value = (Max ? a > b : a < b) | std::isnan(b) ? a : b;
  // Equal numbers differ at most in the sign of a zero.
  const T by_sign = from_cell<T>(Max ? to_cell(a) & to_cell(b) : to_cell(a) | to_cell(b));
  return a == b ? by_sign : by_value;
}

constexpr uint32_t kFlushes = 1, kNanWins = 2, kXorSign = 4, kMagnitudes = 8;

/// Of two operands, .abs comes only with .xorsign. Of more, it comes alone.
inline uint32_t take_extreme_options(Decoder& decoder, bool more_than_two = false) {
  const bool xor_sign = !more_than_two && decoder.take("xorsign");
  const bool magnitudes = (more_than_two || xor_sign) && decoder.take("abs");
  if (xor_sign && !magnitudes) decoder.reject(".xorsign needs .abs");
  return (decoder.take("ftz") ? kFlushes : 0) | (decoder.take("NaN") ? kNanWins : 0) | (xor_sign ? kXorSign : 0) |
         (magnitudes ? kMagnitudes : 0);
}

/// The same with options, on the bits of any format of at most 32. Bits above the format's are ignored.
template <bool Max, uint32_t Sign, uint32_t Infinity>
uint32_t extreme_with(uint32_t a, uint32_t b, uint32_t options) {
  constexpr uint32_t kMagnitude = Sign - 1;
  const uint32_t kept_if_subnormal = (options & kFlushes) != 0 ? Sign : ~0U;
  const uint32_t xor_sign = (options & kXorSign) != 0 ? Sign : 0;
  const uint32_t nan_wins = (options & kNanWins) != 0 ? ~0U : 0;
  const uint32_t kept = (options & kMagnitudes) != 0 ? kMagnitude : Sign | kMagnitude;
  const auto prepare = [=](uint32_t x) { return x & ((x & Infinity) == 0 ? kept_if_subnormal : ~0U) & kept; };
  const auto rank = [](uint32_t x) { return static_cast<int32_t>((x & Sign) != 0 ? ~(x & kMagnitude) : x); };
  const auto nan = [](uint32_t x) {
    return static_cast<int32_t>(x & kMagnitude) > static_cast<int32_t>(Infinity) ? ~0U : 0;
  };
  const uint32_t x = prepare(a), y = prepare(b);
  const uint32_t x_better = (Max ? rank(x) > rank(y) : rank(x) < rank(y)) ? ~0U : 0;
  const uint32_t number = ((x_better & ~nan(x)) | nan(y)) != 0 ? x : y;
  const uint32_t no_number = (nan(x) & nan(y)) | (nan_wins & (nan(x) | nan(y)));
  return no_number != 0 ? kMagnitude : number | ((a ^ b) & xor_sign);
}

}  // namespace wg::engine

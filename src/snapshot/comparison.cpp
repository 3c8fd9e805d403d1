#include "snapshot/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "support/number_formats.h"

namespace wg::snapshot {
namespace {

using Bytes = std::span<const uint8_t>;

/// How closely two results in one format must agree.
struct Tolerance {
  const NumberFormat& format;
  double relative;
  double least;  // below this, the bits are more likely an integer's
};

/// An error in an approximate instruction can change how a later step rounds, so these are some units in the last
/// place of what a kernel computes in on its way: f32 for f64, and tf32 or f16 for f32.
constexpr std::array<Tolerance, 4> kTolerances{{
    {formats::kF32, 1e-3, 1e-37},
    {formats::kF64, 1e-6, 1e-307},
    {formats::kF16, 4e-3, 6e-5},
    {formats::kBf16, 2e-2, 1e-30},
}};

uint64_t bits_at(Bytes bytes, size_t offset, size_t size) {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[offset], std::min(size, bytes.size() - offset));
  return bits;
}

/// A sum's error follows its terms, not the little that is left of them. So the typical element counts too.
double median_size(Bytes bytes, const NumberFormat& format) {
  constexpr size_t kSamples = 4096;
  const size_t step = (bytes.size() / format.bytes() / kSamples | 1) * format.bytes();
  std::vector<double> sizes;
  for (size_t at = 0; at < bytes.size(); at += step) {
    const double size = std::abs(format.decode(bits_at(bytes, at, format.bytes())));
    if (std::isnormal(size)) sizes.push_back(size);
  }
  if (sizes.empty()) return 0;
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  return sizes[sizes.size() / 2];
}

template <class Agree, class Show>
std::optional<Difference> find_difference(Bytes ours, Bytes theirs, size_t size, Agree agree, Show show) {
  std::optional<Difference> difference;
  for (size_t at = 0; at < ours.size(); at += size) {
    const uint64_t one = bits_at(ours, at, size), other = bits_at(theirs, at, size);
    if (one == other || agree(one, other)) continue;
    if (!difference) difference = {at, 0, show(one), show(other)};
    ++difference->count;
  }
  return difference;
}

std::optional<Difference> compare_as(const Tolerance& tolerance, Bytes ours, Bytes theirs, bool inexact,
                                     bool is_guess) {
  const NumberFormat& format = tolerance.format;
  const double typical = inexact ? median_size(theirs, format) : 0;
  const auto agree = [&](uint64_t one_bits, uint64_t other_bits) {
    const double one = format.decode(one_bits), other = format.decode(other_bits);
    if (std::isnan(one) && std::isnan(other)) return !is_guess || inexact;
    const double scale = std::abs(other) + typical;
    return inexact && std::isfinite(scale) && (!is_guess || scale >= tolerance.least) &&
           std::abs(one - other) <= tolerance.relative * scale;
  };
  return find_difference(ours, theirs, format.bytes(), agree,
                         [&](uint64_t bits) { return fmt::format("{:.9g}", format.decode(bits)); });
}

}  // namespace

std::optional<Difference> compare(Bytes ours, Bytes theirs, bool inexact, std::string_view pointer_type) {
  if (std::ranges::equal(ours, theirs)) return std::nullopt;
  const std::string_view element = pointer_type.substr(0, pointer_type.find_first_of(" *"));
  for (const Tolerance& tolerance : kTolerances) {
    if (&tolerance.format == format_of_cpp_type(element)) return compare_as(tolerance, ours, theirs, inexact, false);
  }
  const auto fits = [&](const Tolerance& tolerance) { return !compare_as(tolerance, ours, theirs, inexact, true); };
  // Unsigned types often hold the bits of floating-point numbers.
  if (inexact && element != "int" && element != "long" && std::ranges::any_of(kTolerances, fits)) return std::nullopt;
  return find_difference(
      ours, theirs, 4, [](uint64_t, uint64_t) { return false; },
      [](uint64_t bits) { return fmt::format("{:#010x}", bits); });
}

}  // namespace wg::snapshot

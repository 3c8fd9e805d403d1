#include "preload/libraries/cufft/transform.h"

#include <algorithm>
#include <bit>
#include <kissfft/kissfft.hh>
#include <numbers>
#include <span>
#include <vector>

namespace wg::preload::libraries::cufft {
namespace {

/// kissfft's time for each element grows with the length's prime factors. Beyond this one, Bluestein's method is
/// faster.
constexpr int64_t kLargestDirectFactor = 61;

bool has_small_factors(int64_t length) {
  for (int64_t factor = 2; factor <= kLargestDirectFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

/// The forward transform of one length.
class Line {
 public:
  explicit Line(int64_t length)
      : size_(has_small_factors(length) ? length : std::bit_ceil<uint64_t>(2 * length - 1)),
        fft_(size_, false),
        scratch_(size_) {
    if (size_ == length) return;
    // Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with a chirp.
    for (int64_t index = 0, square = 0; index < length; ++index) {
      chirp_.push_back(std::polar(1.0, -std::numbers::pi * static_cast<double>(square) / static_cast<double>(length)));
      scratch_[index] = scratch_[(size_ - index) % size_] = conj(chirp_.back()) / static_cast<double>(size_);
      square = (square + 2 * index + 1) % (2 * length);
    }
    filter_.resize(size_);
    spectrum_.resize(size_);
    fft_.transform(scratch_.data(), filter_.data());
  }

  void run(Number* first, int64_t stride) {
    if (chirp_.empty()) {
      fft_.transform(first, scratch_.data(), 0, 1, stride);
      for (int64_t index = 0; index < size_; ++index) first[index * stride] = scratch_[index];
      return;
    }
    const auto length = std::ssize(chirp_);
    for (int64_t index = 0; index < size_; ++index) {
      scratch_[index] = index < length ? first[index * stride] * chirp_[index] : 0;
    }
    fft_.transform(scratch_.data(), spectrum_.data());
    for (int64_t index = 0; index < size_; ++index) spectrum_[index] = conj(spectrum_[index] * filter_[index]);
    fft_.transform(spectrum_.data(), scratch_.data());
    for (int64_t index = 0; index < length; ++index) first[index * stride] = conj(scratch_[index]) * chirp_[index];
  }

 private:
  int64_t size_;
  kissfft<double> fft_;
  std::vector<Number> scratch_, chirp_, filter_, spectrum_;
};

/// Transforms every line of `length` elements that lie `stride` apart.
void transform_axis(std::span<Number> data, int64_t length, int64_t stride) {
  if (length == 1) return;
  Line line(length);
  for (int64_t slab = 0; slab < std::ssize(data); slab += length * stride) {
    for (int64_t start = slab; start < slab + stride; ++start) line.run(&data[start], stride);
  }
}

/// Gives each row of a real signal's spectrum its second half, which mirrors the first.
void complete_rows(std::span<Number> data, int64_t length) {
  for (int64_t row = 0; row < std::ssize(data); row += length) {
    for (int64_t index = length / 2 + 1; index < length; ++index) data[row + index] = conj(data[row + length - index]);
  }
}

/// Calls `visit` with the byte offset of each stored element, and with its place in `data`, whose rows are whole.
template <class Visit>
void for_each_element(const Layout& layout, std::span<Number> data, int64_t row_length, Visit visit) {
  const int64_t bytes = bytes_of(layout.type);
  Number* row = data.data();
  for (int64_t batch = 0; row != data.data() + data.size(); ++batch) {
    for (int64_t x = 0; x < layout.lengths[0]; ++x) {
      for (int64_t y = 0; y < layout.lengths[1]; ++y, row += row_length) {
        const int64_t start = batch * layout.distance + x * layout.strides[0] + y * layout.strides[1];
        for (int64_t z = 0; z < layout.lengths[2]; ++z) visit((start + z * layout.strides[2]) * bytes, row[z]);
      }
    }
  }
}

}  // namespace

void transform(const Lengths& lengths, int64_t batches, bool inverse, const Layout& from, const uint8_t* input,
               const Layout& to, uint8_t* output) {
  // The inverse transform is the forward one between two conjugations.
  const auto turn = [inverse](Number value) { return inverse ? conj(value) : value; };
  std::vector<Number> data(batches * lengths[0] * lengths[1] * lengths[2]);
  for_each_element(from, data, lengths[2],
                   [&](int64_t offset, Number& value) { value = turn(load(from.type, input + offset)); });
  transform_axis(data, lengths[0], lengths[1] * lengths[2]);
  transform_axis(data, lengths[1], lengths[2]);
  if (!is_complex(to.type)) complete_rows(data, lengths[2]);
  transform_axis(data, lengths[2], 1);
  for_each_element(to, data, lengths[2],
                   [&](int64_t offset, const Number& value) { store(to.type, output + offset, turn(value)); });
}

}  // namespace wg::preload::libraries::cufft

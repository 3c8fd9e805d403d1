// Softmax a tile at a time, and its gradient (Dao, "FlashAttention-2", algorithms 1 and 2).
//
// Exponents are in base 2, which is what the hardware has. log2(e) is folded into the scale, so that a score costs one
// multiply-add and one ex2.
#pragma once

#include <cfloat>

#include "common/fragment.cuh"

namespace attention {

DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// The state of a lane's two rows. Weights are relative to a peak, the largest score so far, so they cannot overflow.
/// When the peak moves, all that was summed before must shrink to match. Any peak gives the same quotient in the end,
/// so it stays put until a score is well above it, and most tiles skip that work.
class OnlineSoftmax {
 public:
  /// Turns scores into weights. Call `rescale` before adding what they weigh to the output.
  template <int kKeys>
  DEVICE void weigh(Fragment<kKeys>& scores, float scale_log2) {
    float largest[2] = {scores[0], scores[2]};
#pragma unroll
    for (int i = 0; i < scores.kSize; ++i) largest[half_of(i)] = fmaxf(largest[half_of(i)], scores[i]);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float candidate = quad_max(largest[half]) * scale_log2;
      const float peak = candidate > peak_[half] + kSlack ? candidate : peak_[half];
      shrink_[half] = fast_exp2(peak_[half] - peak);
      peak_[half] = peak;
      sum_[half] *= shrink_[half];
    }
#pragma unroll
    for (int i = 0; i < scores.kSize; ++i) {
      scores[i] = fast_exp2(fmaf(scores[i], scale_log2, -peak_[half_of(i)]));
      sum_[half_of(i)] += scores[i];
    }
  }

  template <int kHeadSize>
  DEVICE void rescale(Fragment<kHeadSize>& out) const {
    if (__any_sync(kAllLanes, shrink_[0] != 1 || shrink_[1] != 1)) out.scale_rows(shrink_[0], shrink_[1]);
  }

  /// Divides by the sum of the weights, and writes the output's rows and their log-sum-exp.
  template <class T, int kHeadSize>
  DEVICE void finish(Fragment<kHeadSize>& out, Rows<T> to, float* lse) const {
    float inverse[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float sum = quad_sum(sum_[half]);
      inverse[half] = sum == 0 ? 0 : __fdividef(1, sum);
      const int row = row_of_half(half);
      if (first_column() == 0 && row < to.count) lse[row] = (peak_[half] + __log2f(sum)) * (1 / kLog2E);
    }
    out.scale_rows(inverse[0], inverse[1]);
    store_rows(to, out);
  }

 private:
  static constexpr float kSlack = 6;  // so a weight is at most 64, which float16 holds

  static DEVICE float quad_max(float x) {
    x = fmaxf(x, __shfl_xor_sync(kAllLanes, x, 1));
    return fmaxf(x, __shfl_xor_sync(kAllLanes, x, 2));
  }

  static DEVICE float quad_sum(float x) {
    x += __shfl_xor_sync(kAllLanes, x, 1);
    return x + __shfl_xor_sync(kAllLanes, x, 2);
  }

  float peak_[2] = {-FLT_MAX, -FLT_MAX};  // finite, or a row that is all hidden so far would compute inf - inf
  float sum_[2] = {0, 0};                 // of this lane's columns only, until the end
  float shrink_[2] = {1, 1};
};

// In the backward pass rows are keys and columns are queries, so what belongs to a query comes from an array.

DEVICE float value_for_column(const float* values, int i) {
  const float2 pair = *reinterpret_cast<const float2*>(values + first_column() + column_offset(i & ~1));
  return i % 2 == 0 ? pair.x : pair.y;
}

/// Turns scores into probabilities. The forward pass kept the denominators, so one step is enough.
template <int kQueries>
DEVICE void recompute_softmax(Fragment<kQueries>& scores, float scale_log2, const float* lse_log2) {
#pragma unroll
  for (int i = 0; i < scores.kSize; ++i) {
    scores[i] = fast_exp2(fmaf(scores[i], scale_log2, -value_for_column(lse_log2, i)));
  }
}

/// Turns dP into dS = P (dP - delta). The scale is left to the end, where dQ and dK take it once.
template <int kQueries>
DEVICE void softmax_gradient(Fragment<kQueries>& gradient, const Fragment<kQueries>& p, const float* delta) {
#pragma unroll
  for (int i = 0; i < p.kSize; ++i) gradient[i] = p[i] * (gradient[i] - value_for_column(delta, i));
}

}  // namespace attention

// How undefined values and NaNs pass through pairs of floats and reductions.
//@ nvcc: -gencode=arch=compute_100a,code=compute_100a
//@ options: --arch sm_100a
//@ scenarios: other_half undefined_half pair_overflow dropped_overflow losing_nan winning_nan
//@ [other_half] stdout: 4
//@ [dropped_overflow] stdout: 4
//@ [losing_nan] stdout: 1
#include <cstdio>
#include <string>

__global__ void square_pair(float* out, const float* first, const float* second, bool keeps_second) {
  const float2 pair = {*first, *second};
  const float2 square = __fmul2_rn(pair, pair);  //~ [pair_overflow] warning non-finite: 1e+30 and 1e+30
  *out = keeps_second ? square.y : square.x;  //~ [undefined_half] uninitialized-read
}

template <bool kNanWins>
__global__ void largest_ratio(float* out) {
  const float ratio = static_cast<float>(threadIdx.x) / threadIdx.x;  //~ [winning_nan] warning non-finite: a NaN
  if (kNanWins) asm("redux.sync.max.NaN.f32 %0, %1, -1;" : "=f"(out[threadIdx.x]) : "f"(ratio));
  if (!kNanWins) asm("redux.sync.max.f32 %0, %1, -1;" : "=f"(out[threadIdx.x]) : "f"(ratio));
}

int main(int, char** arguments) {
  const std::string name = arguments[1];
  float *numbers = nullptr, *out = nullptr;
  cudaMalloc(&numbers, 3 * sizeof(float));
  cudaMalloc(&out, 32 * sizeof(float));
  const float written[] = {2, 1e30};
  cudaMemcpy(numbers, written, sizeof(written), cudaMemcpyHostToDevice);
  if (name == "other_half" || name == "undefined_half")
    square_pair<<<1, 1>>>(out, numbers, numbers + 2, name == "undefined_half");
  if (name == "pair_overflow" || name == "dropped_overflow")
    square_pair<<<1, 1>>>(out, numbers, numbers + 1, name == "pair_overflow");
  if (name == "losing_nan") largest_ratio<false><<<1, 32>>>(out);
  if (name == "winning_nan") largest_ratio<true><<<1, 32>>>(out);
  float result = 0;
  cudaMemcpy(&result, out, sizeof(result), cudaMemcpyDeviceToHost);
  std::printf("%g\n", result);
  cudaFree(numbers);
  cudaFree(out);
}

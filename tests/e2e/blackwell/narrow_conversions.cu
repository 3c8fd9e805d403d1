// CUDA's conversions of 6- and 4-bit floats and of scales. The device uses the instructions, and the host CUDA's own
// emulation of them. Each gets every 16-bit pattern, also as the upper half of an f32 with several lower ones.
//@ nvcc: -gencode=arch=compute_120a,code=compute_120a
//@ options: --arch sm_120a --check memory,init
//@ stdout: 0 of 4194304 differ
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstdio>
#include <cstring>
#include <vector>

constexpr unsigned kInputs = 4 << 16, kForms = 16;

template <class To, class From>
__host__ __device__ To as(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

__host__ __device__ void convert(unsigned input, unsigned* out) {
  const unsigned pattern = input % 65536, other = pattern * 40503 % 65536, lower[] = {0, 1, 0xffff, other};
  const float2 floats = {as<float>(pattern << 16 | lower[input >> 16]), as<float>(other << 16)};
  const auto bf16s = as<__nv_bfloat162_raw>(pattern << 16 | other);
  *out++ = __nv_cvt_float2_to_fp4x2(floats, __NV_E2M1, cudaRoundNearest);
  *out++ = as<unsigned>(__nv_cvt_fp4x2_to_halfraw2(pattern, __NV_E2M1));
  for (const auto format : {__NV_E2M3, __NV_E3M2}) {
    *out++ = __nv_cvt_float2_to_fp6x2(floats, format, cudaRoundNearest);
    *out++ = as<unsigned>(__nv_cvt_fp6x2_to_halfraw2(pattern & 0x3f3f, format));
  }
  for (const auto saturation : {__NV_NOSAT, __NV_SATFINITE}) {
    for (const auto rounding : {cudaRoundZero, cudaRoundPosInf}) {
      *out++ = __nv_cvt_float2_to_e8m0x2(floats, saturation, rounding);
      *out++ = __nv_cvt_bfloat162raw_to_e8m0x2(bf16s, saturation, rounding);
    }
  }
  *out++ = as<unsigned>(__nv_cvt_e8m0x2_to_bf162raw(pattern));
  *out++ = __nv_cvt_halfraw2_to_fp4x2(as<__half2_raw>(bf16s), __NV_E2M1, cudaRoundNearest);
}

__global__ void convert_all(unsigned* results) {
  const unsigned input = blockIdx.x * blockDim.x + threadIdx.x;
  convert(input, results + input * kForms);
}

int main() {
  std::vector<unsigned> found(kInputs * kForms), wanted(found.size());
  unsigned* results = nullptr;
  cudaMalloc(&results, found.size() * sizeof(unsigned));
  convert_all<<<kInputs / 256, 256>>>(results);
  cudaMemcpy(found.data(), results, found.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
  cudaFree(results);
  for (unsigned input = 0; input < kInputs; ++input) convert(input, &wanted[input * kForms]);
  unsigned differences = 0;
  for (unsigned i = 0; i < found.size(); ++i) {
    if (found[i] != wanted[i] && ++differences <= 10)
      std::printf("form %u of input %#x gives %#x, not %#x\n", i % kForms, i / kForms, found[i], wanted[i]);
  }
  std::printf("%u of %zu differ\n", differences, found.size());
}

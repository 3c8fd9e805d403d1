// Which scales a block-scaled mma selects, and what the checks make of them. Every element of A and B is 1.
//@ nvcc: -gencode=arch=compute_120a,code=compute_120a
//@ options: --arch sm_120a
//@ scenarios: selected other_byte other_thread opposite_extremes overflow given_nan padding element
//@ [selected] stdout: 320 640
//@ [opposite_extremes] stdout: 64 64
//@ [given_nan] stdout: nan nan
//@ [padding] stdout: 32 32
#include <cstdint>
#include <cstdio>
#include <string>

/// Four bytes for each lane.
struct Scales {
  uint8_t a[32][4], b[32][4];
};

__global__ void scaled(float4* out, const uint32_t* scales, uint16_t a_byte, uint16_t b_thread) {
  const uint32_t a = scales[threadIdx.x], b = scales[32 + threadIdx.x];  //~ [other_byte, other_thread] uninitialized-read
  float4 d;
  asm("mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {%0, %1, %2, %3},"
      "{%4, %4, %4, %4}, {%4, %4}, {%5, %5, %5, %5}, %6, {%7, 1}, %8, {0, %9};"
      : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)
      : "r"(0x22222222), "f"(0.0F), "r"(a), "h"(a_byte), "r"(b), "h"(b_thread));
  out[threadIdx.x] = d;  //~ [overflow] warning non-finite: a product of finite matrices
}

/// The bits of `open` are undefined in every byte of A.
__global__ void padded(float4* out, const uint32_t* unwritten, uint32_t open) {
  const uint32_t ones = 0x08080808, a = (*unwritten & open) | ones;  //~ [element] uninitialized-read
  float4 d;
  asm("mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m3.f32 {%0, %1, %2, %3},"
      "{%4, %4, %4, %4}, {%5, %5}, {%6, %6, %6, %6};"
      : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)
      : "r"(a), "r"(ones), "f"(0.0F));
  out[threadIdx.x] = d;
}

int main(int, char** arguments) {
  const std::string name = arguments[1];
  Scales* scales = nullptr;
  float4* out = nullptr;
  cudaMalloc(&scales, sizeof(Scales));
  cudaMalloc(&out, 32 * sizeof(float4));
  // Only what is selected gets written: the upper bytes of the upper two lanes for A, and the lower of the second for B.
  const auto write = [&](uint8_t upper_rows, uint8_t lower_rows, uint8_t first_block, uint8_t second_block) {
    for (int quad = 0; quad < 32; quad += 4) {
      cudaMemset(&scales->a[quad + 2][2], upper_rows, 2);
      cudaMemset(&scales->a[quad + 3][2], lower_rows, 2);
      cudaMemset(&scales->b[quad + 1][0], first_block, 1);
      cudaMemset(&scales->b[quad + 1][1], second_block, 1);
    }
  };
  if (name == "opposite_extremes") {
    write(254, 254, 0, 0);
  } else {
    write(128, 129, name == "given_nan" ? 255 : name == "overflow" ? 254 : 127, 129);
  }
  const auto* words = reinterpret_cast<const uint32_t*>(scales);
  if (name == "padding" || name == "element") {
    padded<<<1, 32>>>(out, words, name == "padding" ? 0xc3c3c3c3 : 0x04);
  } else {
    scaled<<<1, 32>>>(out, words, name == "other_byte" ? 0 : 2, name == "other_thread" ? 2 : 1);
  }
  float4 last;
  cudaMemcpy(&last, out + 31, sizeof(last), cudaMemcpyDeviceToHost);
  std::printf("%g %g\n", last.x, last.z);
  cudaFree(scales);
  cudaFree(out);
}

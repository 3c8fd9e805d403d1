// Speed: a product with no tiles, whose right side is stored by columns.
// Usage: naive_gemm [scale]
#include "irregular.cuh"

constexpr int kSide = 256;

__global__ void product(const float* a, const float* b, float* c) {
  int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < kSide; ++k) sum += a[row * kSide + k] * b[column * kSide + k];
  c[row * kSide + column] = sum;
}

bool run(int bands) {
  const std::vector<float> ones(bands * 16 * kSide, 1.0f);
  DeviceArray<float> a(ones), b{std::vector<float>(kSide * kSide, 2.0f)}, c(ones);
  time_kernels([&] { product<<<dim3(kSide / 16, bands), dim3(16, 16)>>>(a.get(), b.get(), c.get()); });
  return c.read() == std::vector<float>(ones.size(), 2.0f * kSide);
}

int main(int argc, char** argv) {
  print_ok("naive_gemm", run(scaled(24, argc, argv)));
  return exit_status;
}

// Sums that start and end off the 16 bytes to which a bulk copy is aligned.
#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <vector>

bool sums_are_right(int count, int skipped) {
  std::vector<int> values(count), sums(count);
  for (int i = 0; i < count; ++i) values[i] = i % 7;
  int *in, *out;
  cudaMalloc(&in, (skipped + count) * sizeof(int));
  cudaMalloc(&out, (skipped + count) * sizeof(int));
  cudaMemcpy(in + skipped, values.data(), count * sizeof(int), cudaMemcpyDefault);
  void* scratch = nullptr;
  size_t bytes = 0;
  cub::DeviceScan::InclusiveSum(scratch, bytes, in + skipped, out + skipped, count);
  cudaMalloc(&scratch, bytes);
  cub::DeviceScan::InclusiveSum(scratch, bytes, in + skipped, out + skipped, count);
  cudaMemcpy(sums.data(), out + skipped, count * sizeof(int), cudaMemcpyDefault);
  for (void* memory : {scratch, static_cast<void*>(in), static_cast<void*>(out)}) cudaFree(memory);
  std::partial_sum(values.begin(), values.end(), values.begin());
  return sums == values;
}

int main() { printf("%d%d%d", sums_are_right(5, 0), sums_are_right(1001, 1), sums_are_right(200003, 3)); }

// Speed: each thread follows 16 links of a random permutation.
// Usage: pointer_chase [scale]
#include "irregular.cuh"

std::vector<int> shuffled(int n) {
  std::vector<int> order(n);
  std::iota(order.begin(), order.end(), 0);
  for (int i = n - 1; i > 0; --i) std::swap(order[i], order[mix(i) % (i + 1)]);
  return order;
}

__global__ void chase(const int* next, int* end) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i;
  for (int hop = 0; hop < 16; ++hop) at = next[at];
  end[i] = at;
}

bool run(int blocks) {
  const auto next = shuffled(blocks * 256);
  DeviceArray<int> dn(next), de(next);
  time_kernels([&] { chase<<<blocks, 256>>>(dn.get(), de.get()); });
  const auto got = de.read();
  for (int i = 0; i < blocks * 256; i += 61) {
    int at = i;
    for (int hop = 0; hop < 16; ++hop) at = next[at];
    if (got[i] != at) return false;
  }
  return true;
}

int main(int argc, char** argv) {
  print_ok("pointer_chase", run(scaled(1792, argc, argv)));
  return exit_status;
}

// Speed: every thread takes one of 1,024 spin locks to add to a bucket.
// Usage: bucket_locks [scale]
#include "irregular.cuh"

constexpr int kBuckets = 1024;

__global__ void add(int* locks, int* sums) {
  int bucket = mix(blockIdx.x * blockDim.x + threadIdx.x) % kBuckets;
  while (atomicCAS(&locks[bucket], 0, 1) != 0) {}
  __threadfence();
  sums[bucket] += 1;
  __threadfence();
  atomicExch(&locks[bucket], 0);
}

bool run(int blocks) {
  std::vector<int> want(kBuckets);
  DeviceArray<int> locks(want), sums(want);
  time_kernels([&] { add<<<blocks, 256>>>(locks.get(), sums.get()); });
  for (int i = 0; i < blocks * 256; ++i) want[mix(i) % kBuckets] += 1;
  return sums.read() == want;
}

int main(int argc, char** argv) {
  print_ok("bucket_locks", run(scaled(896, argc, argv)));
  return exit_status;
}

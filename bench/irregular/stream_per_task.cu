// Speed: each small task makes a stream of its own, launches on it and destroys it, with no wait until the end.
// Usage: stream_per_task [scale]
#include "irregular.cuh"

__global__ void add_one(int* slice) { slice[threadIdx.x] += 1; }

bool run(int tasks) {
  DeviceArray<int> d{std::vector<int>(tasks * 32)};
  time_kernels([&] {
    for (int i = 0; i < tasks; ++i) {
      cudaStream_t stream;
      CHECK(cudaStreamCreate(&stream));
      add_one<<<1, 32, 0, stream>>>(d.get() + i * 32);
      CHECK(cudaStreamDestroy(stream));
    }
  });
  return d.read() == std::vector<int>(tasks * 32, 1);
}

int main(int argc, char** argv) {
  print_ok("stream_per_task", run(scaled(10000, argc, argv)));
  return exit_status;
}

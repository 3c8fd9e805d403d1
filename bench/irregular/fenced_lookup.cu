// Speed: random reads of one small table, in a kernel that ends with the usual last-block fence and ticket.
// Usage: fenced_lookup [scale]
#include "irregular.cuh"

constexpr int kEntries = 4096, kReads = 32;

__global__ void look_up(const int* table, int* out, unsigned* tickets) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int j = 0; j < kReads; ++j) sum += table[mix(i * kReads + j) % kEntries];
  out[i] = sum;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicAdd(tickets, 1) == gridDim.x - 1) *tickets = 0;
}

bool run(int blocks) {
  DeviceArray<int> table{std::vector<int>(kEntries, 1)}, out{std::vector<int>(blocks * 256)};
  DeviceArray<unsigned> tickets{std::vector<unsigned>(1)};
  time_kernels([&] { look_up<<<blocks, 256>>>(table.get(), out.get(), tickets.get()); });
  return out.read() == std::vector<int>(blocks * 256, kReads);
}

int main(int argc, char** argv) {
  print_ok("fenced_lookup", run(scaled(1024, argc, argv)));
  return exit_status;
}

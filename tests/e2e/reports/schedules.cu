// The last warp to take a ticket is the last warp only in the natural order, and only another order overruns.
//@ scenarios: natural others
//@ [natural] options: --jobs 1 --other-orders no
//@ [others] options: --schedules 8
//@ [others] stderr: to repeat: warpgrind --seed
__global__ void fill(int* tickets, int* slots) {
  if (threadIdx.x % 32 != 0) return;
  const int warp = blockIdx.x * 4 + threadIdx.x / 32;
  if (atomicAdd(tickets, 1) == 15) slots[15 - warp] = 1;  //~ [others] out-of-bounds
}

int main() {
  int *tickets, *slots;
  cudaMalloc(&tickets, sizeof(int));
  cudaMalloc(&slots, sizeof(int));
  cudaMemset(tickets, 0, sizeof(int));
  fill<<<4, 128>>>(tickets, slots);
  cudaFree(tickets);
  cudaFree(slots);
}

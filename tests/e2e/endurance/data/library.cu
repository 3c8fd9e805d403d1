// A library whose kernel is still pending when its function returns.
__device__ int steps = 20000;

__global__ void late_overflow(volatile int* data) {
  for (int step = 0; step < steps; ++step) data[0] = step;
  data[32] = 1;
}

extern "C" void launch(int* data) { late_overflow<<<1, 1>>>(data); }

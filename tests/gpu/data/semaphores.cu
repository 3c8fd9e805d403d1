struct Parameters {
  float* data;
  int* semaphore;
};

__global__ void count_up(Parameters given) { given.data[threadIdx.x] += atomicAdd(given.semaphore, 1); }

void launch_count(float* data, int* semaphore, cudaStream_t stream) { count_up<<<1, 8, 0, stream>>>({data, semaphore}); }

// Loads and stores of 256 bits. Each mistake lies in the upper 16 bytes of a lane's access.
//@ nvcc: -gencode=arch=compute_120,code=compute_120
//@ options: --arch sm_120
//@ scenarios: copy past_the_end half_aligned race unwritten sinks skipped
//@ [copy] stdout: 0 wrong
//@ [sinks] stdout: 0 wrong
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

constexpr int kThreads = 128, kWords = 8 * kThreads;

__global__ void copy(uint32_t* to, const uint32_t* from, bool races) {
  const int at = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
  uint64_t a, b, c, d;
  asm volatile("ld.global.L2::evict_first.v4.b64 {%0, %1, %2, %3}, [%4];" : "=l"(a), "=l"(b), "=l"(c), "=l"(d) : "l"(from + at));
  //~^ [past_the_end] out-of-bounds
  //~^^ [half_aligned] misaligned
  //~^^^ [unwritten] warning uninitialized-read
  asm volatile("st.global.L2::evict_last.v4.b64 [%0], {%1, %2, %3, %4};" ::"l"(to + at), "l"(a), "l"(b), "l"(c), "l"(d));  //~ [race] data-race
  if (races && at == 0) to[kWords - 1] = 0;  //~ [race] data-race
}

/// The last word of each eight is another block's, and is not read either.
__global__ void copy_in_parts(uint32_t* to, const uint32_t* from, bool finishes) {
  const int at = 8 * threadIdx.x;
  if (blockIdx.x == 1 && finishes) to[at + 7] = at + 7;
  if (blockIdx.x == 1) return;
  asm volatile(
      "{ .reg .b32 w<7>; ld.global.v8.b32 {w0, w1, w2, w3, w4, w5, w6, _}, [%1];"
      "st.global.v8.b32 [%0], {w0, w1, w2, w3, w4, w5, w6, _}; }" ::"l"(to + at),
      "l"(from + at));
}

__global__ void count_wrong(const uint32_t* words, int* wrong) {
  if (words[threadIdx.x] != threadIdx.x) atomicAdd(wrong, 1);  //~ [skipped] uninitialized-read
}

int main(int, char** arguments) {
  const std::string name = arguments[1];
  const size_t bytes = kWords * sizeof(uint32_t), missing = name == "past_the_end" ? 4 : 0;
  uint32_t *from = nullptr, *to = nullptr;
  int* wrong = nullptr;
  cudaMalloc(&from, bytes - missing + (name == "half_aligned" ? 16 : 0));
  cudaMalloc(&to, bytes);
  cudaMallocManaged(&wrong, sizeof(int));
  *wrong = 0;
  std::vector<uint32_t> words(kWords);
  std::iota(words.begin(), words.end(), 0);
  const bool in_parts = name == "sinks" || name == "skipped";
  cudaMemcpy(from, words.data(), bytes - (in_parts || name == "unwritten" ? 4 : missing), cudaMemcpyHostToDevice);
  if (in_parts) {
    copy_in_parts<<<2, kThreads>>>(to, from, name == "sinks");
    count_wrong<<<1, kWords>>>(to, wrong);
    cudaDeviceSynchronize();
  } else {
    copy<<<2, kThreads / 2>>>(to, from + (name == "half_aligned" ? 4 : 0), name == "race");
    cudaMemcpy(words.data(), to, bytes, cudaMemcpyDeviceToHost);
    for (int i = 0; i < kWords; ++i) *wrong += words[i] != i;
  }
  std::printf("%d wrong\n", *wrong);
  for (void* memory : std::initializer_list<void*>{from, to, wrong}) cudaFree(memory);
}

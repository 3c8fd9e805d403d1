// Kernels and streams that wait for a word which another process writes.
//@ scenarios: kernels host stream relay gone killed stream_killed
//@ nvcc: -lcuda
//@ incomplete: memory was shared between processes
//@ [kernels] stdout: 40
//@ [host, stream, relay] stdout: 1
//@ [gone, killed, stream_killed] stderr: which has ended
#include <cuda.h>

#include <csignal>
#include <cuda/atomic>
#include <string>

#include "partner.h"

using Flag = cuda::atomic_ref<int, cuda::thread_scope_system>;

__global__ void await(int* word, int value) {
  while (Flag(*word).load() != value) continue;  //~ [gone, killed] deadlock
}

__global__ void take_turns(int* word, int first) {
  for (int turn = first; turn < 40; turn += 2) {
    while (Flag(*word).load() != turn) continue;
    Flag(*word).store(turn + 1);
  }
}

__global__ void publish(int* data, int* word) {
  *data = 1;
  Flag(*word).store(1);
}

__global__ void consume(const int* data, int* word) {
  while (Flag(word[1]).load() != 1) continue;
  word[0] = *data;
}

void own_flag(const std::string& scenario, const Partner& partner) {
  int *word, *data, value = 0;
  cudaMalloc(&word, 2 * sizeof(int));
  cudaMalloc(&data, sizeof(int));
  cudaMemset(word, 0, 2 * sizeof(int));
  cudaStream_t one, other;
  cudaStreamCreate(&one);
  cudaStreamCreate(&other);
  cudaDeviceSynchronize();
  // The memory is exported while this waits on it.
  if (scenario.find("stream") == 0)
    cuStreamWaitValue32(one, (CUdeviceptr)word, 1, CU_STREAM_WAIT_VALUE_EQ);  //~ [stream_killed] deadlock
  if (scenario == "host" || scenario == "gone" || scenario == "killed") await<<<1, 1, 0, one>>>(word, 1);
  if (scenario == "kernels") take_turns<<<1, 1, 0, one>>>(word, 0);
  usleep(50'000);
  cudaIpcMemHandle_t handle;
  cudaIpcGetMemHandle(&handle, word);
  partner.send(handle);
  if (scenario == "relay") {  // only the other process orders these two
    publish<<<1, 1, 0, one>>>(data, word);
    consume<<<1, 1, 0, other>>>(data, word);
  }
  if (cudaDeviceSynchronize() != cudaSuccess) return;
  partner.await_exit();
  cudaMemcpy(&value, word, sizeof value, cudaMemcpyDeviceToHost);
  printf("%d\n", value);
  cudaFree(word);
  cudaFree(data);
}

void use_flag(const std::string& scenario, const Partner& partner) {
  const auto handle = partner.receive<cudaIpcMemHandle_t>();
  constexpr int kLongerThanALocalDeadlock = 400'000, kOne = 1;
  int* word;
  usleep(kLongerThanALocalDeadlock);
  cudaIpcOpenMemHandle((void**)&word, handle, cudaIpcMemLazyEnablePeerAccess);
  usleep(kLongerThanALocalDeadlock);
  if (scenario.find("killed") != std::string::npos) raise(SIGKILL);
  if (scenario == "kernels") {
    take_turns<<<1, 1>>>(word, 1);
  } else if (scenario == "relay") {
    await<<<1, 1>>>(word, 1);
    cudaMemcpy(word + 1, &kOne, sizeof kOne, cudaMemcpyHostToDevice);
  } else if (scenario != "gone") {
    cudaMemcpy(word, &kOne, sizeof kOne, cudaMemcpyHostToDevice);
  }
  cudaIpcCloseMemHandle(word);
}

int main(int, char** arguments) {
  const Partner partner;
  (partner.is_child() ? use_flag : own_flag)(arguments[1], partner);
}

// An event that two processes record and wait for. Sharing only events leaves a run complete.
//@ scenarios: stream host poll relay no_relay killed killed_poll
//@ [stream, host, poll] stdout: recorded
//@ [stream, host, poll] stdout: released
#include <csignal>
#include <string>

#include "partner.h"

__global__ void store(int* word) {
  *word = 1;  //~ [no_relay] stream-race
}

void CUDART_CB dawdle(void* is_fatal) {
  usleep(400'000);
  if (is_fatal != nullptr) raise(SIGKILL);
  puts("recorded");
}

void wait_here(const std::string& scenario, const Partner& partner) {
  cudaEvent_t event;
  cudaIpcEventHandle_t handle;
  cudaStream_t one, other;
  int* word;
  cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming);
  cudaIpcGetEventHandle(&handle, event);
  cudaStreamCreate(&one);
  cudaStreamCreate(&other);
  cudaMalloc(&word, sizeof *word);
  const bool relays = scenario.find("relay") != std::string::npos;
  if (relays) store<<<1, 1, 0, one>>>(word);
  if (scenario != "no_relay") cudaEventRecord(event, one);
  partner.send(handle);
  partner.await();
  if (scenario == "stream" || relays) cudaStreamWaitEvent(other, event);
  if (scenario == "host" || scenario == "killed") cudaEventSynchronize(event);  //~ [killed] deadlock: has ended
  if (scenario.find("poll") != std::string::npos)
    while (cudaEventQuery(event) == cudaErrorNotReady) usleep(1000);  //~ [killed_poll] deadlock: has ended
  if (relays) store<<<1, 1, 0, other>>>(word);
  if (cudaDeviceSynchronize() != cudaSuccess) return;
  if (!relays) puts("released");
  partner.await_exit();
  cudaFree(word);
}

void record_there(const std::string& scenario, const Partner& partner) {
  cudaEvent_t event;
  cudaIpcOpenEventHandle(&event, partner.receive<cudaIpcEventHandle_t>());
  cudaStreamWaitEvent(nullptr, event);
  if (scenario.find("relay") == std::string::npos)
    cudaLaunchHostFunc(nullptr, dawdle, scenario.find("killed") == 0 ? &event : nullptr);
  cudaEventRecord(event);
  partner.signal();
  cudaDeviceSynchronize();
  cudaEventDestroy(event);
}

int main(int, char** arguments) {
  const Partner partner;
  (partner.is_child() ? record_there : wait_here)(arguments[1], partner);
}

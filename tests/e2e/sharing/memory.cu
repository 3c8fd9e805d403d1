// One process exports an allocation, and another opens it.
//@ scenarios: small large zeroed overwritten past_end closed freed freed_copy exited freed_unused own_handle wrong_free
//@ scenarios: left_open
//@ incomplete: memory was shared between processes
//@ [small, large, overwritten] stdout: importer sees 5
//@ [small, large, overwritten] stdout: exporter sees 6
//@ [zeroed] stdout: importer sees 0
//@ [zeroed] stdout: exporter sees 1
#include <string>

#include "partner.h"

__global__ void increment(int* word) {
  ++*word;  //~ [past_end] out-of-bounds: from process
            //~^ [closed] use-after-free: `cudaIpcCloseMemHandle`
            //~^^ [freed] use-after-free: freed here by its owner
            //~^^^ [exited] use-after-free: has exited
}

void show(const char* who, const int* word) {
  int value = -1;
  cudaMemcpy(&value, word, sizeof value, cudaMemcpyDeviceToHost);  //~ [freed_copy] use-after-free: from process
  if (value >= 0) printf("%s sees %d\n", who, value);
}

void export_words(const std::string& scenario, const Partner& partner, size_t count) {
  int *words, *unwritten;
  const int five = 5;
  cudaMalloc(&words, count * sizeof(int));
  cudaMemcpy(words + count / 2, &five, sizeof five, cudaMemcpyHostToDevice);
  cudaIpcMemHandle_t handle;
  cudaIpcGetMemHandle(&handle, words);
  if (scenario == "own_handle")
    cudaIpcOpenMemHandle((void**)&unwritten, handle, 1);  //~ [own_handle] api-error: from this same process
  if (scenario == "zeroed") cudaMemset(words, 0, count * sizeof(int));
  if (scenario == "overwritten") {  // with undefined bytes, which the importer then replaces
    cudaMalloc(&unwritten, sizeof(int));
    cudaMemcpy(words + count / 2, unwritten, sizeof(int), cudaMemcpyDeviceToDevice);
    cudaFree(unwritten);
  }
  cudaDeviceSynchronize();
  partner.send(handle);
  partner.await();
  if (scenario == "small" || scenario == "large" || scenario == "zeroed" || scenario == "overwritten")
    show("exporter", words + count / 2);
  if (scenario == "exited") _exit(0);
  cudaFree(words);  //~ [freed, freed_copy] use-after-free
  partner.signal();
}

void import_words(const std::string& scenario, const Partner& partner, size_t count) {
  int* words;
  const int five = 5;
  const auto handle = partner.receive<cudaIpcMemHandle_t>();
  cudaIpcOpenMemHandle((void**)&words, handle, cudaIpcMemLazyEnablePeerAccess);  //~ [left_open] leak
  int* word = words + (scenario == "past_end" ? count : count / 2);
  if (scenario == "overwritten") cudaMemcpy(word, &five, sizeof five, cudaMemcpyHostToDevice);
  if (scenario == "small" || scenario == "large" || scenario == "zeroed" || scenario == "overwritten")
    show("importer", word);
  if (scenario == "wrong_free") cudaFree(words);  //~ [wrong_free] invalid-free: `cudaIpcCloseMemHandle`
  if (scenario == "closed") cudaIpcCloseMemHandle(words);
  const bool is_late = scenario.find("freed") == 0 || scenario == "exited";
  if (is_late) {
    partner.signal();
    partner.await_exit();
  }
  if (scenario == "freed_copy") show("importer", word);
  if (scenario != "freed_copy" && scenario != "freed_unused") increment<<<1, 1>>>(word);
  const bool works = cudaDeviceSynchronize() == cudaSuccess;
  if (works && scenario != "closed" && scenario != "left_open") cudaIpcCloseMemHandle(words);
  if (is_late) return;
  partner.signal();
  partner.await_exit();
}

int main(int, char** arguments) {
  const Partner partner;
  const std::string scenario = arguments[1];
  const size_t count = scenario == "zeroed" ? 16 << 20 : scenario == "large" ? 100'000 : 100;
  (partner.is_child() ? export_words : import_words)(scenario, partner, count);
}

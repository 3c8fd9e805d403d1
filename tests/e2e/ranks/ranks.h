// What the programs of several ranks share.
#pragma once

#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "../runtime/scenarios.h"

#define NCCL(call) EXPECT((call) == ncclSuccess)

struct Rank {
  int rank, size;
  ncclComm_t comm;
  cudaStream_t stream;
};

/// On the current device.
template <class T>
T* upload(const std::vector<T>& values) {
  T* at;
  OK(cudaMalloc(&at, values.size() * sizeof(T)));
  OK(cudaMemcpy(at, values.data(), values.size() * sizeof(T), kToDevice));
  OK(cudaDeviceSynchronize());
  return at;
}

/// Frees the memory too.
template <class T>
std::vector<T> download(T* at, size_t count, cudaStream_t stream) {
  std::vector<T> values(count);
  OK(cudaMemcpyAsync(values.data(), at, count * sizeof(T), kToHost, stream));
  OK(cudaStreamSynchronize(stream));
  OK(cudaFree(at));
  return values;
}

/// Runs the body in a process for each rank. The first makes the id, and the others get it through a pipe.
template <class Body>
void in_processes(int size, Body body) {
  int line[2];
  EXPECT(pipe(line) == 0);
  for (int rank = 0; rank < size; ++rank) {
    if (fork() != 0) continue;
    OK(cudaSetDevice(rank));
    ncclUniqueId id;
    if (rank == 0) NCCL(ncclGetUniqueId(&id));
    for (int other = 1; rank == 0 && other < size; ++other) EXPECT(write(line[1], &id, sizeof id) == sizeof id);
    if (rank != 0) EXPECT(read(line[0], &id, sizeof id) == sizeof id);
    Rank own{rank, size, nullptr, new_stream()};
    NCCL(ncclCommInitRank(&own.comm, size, id, rank));
    body(own);
    cudaStreamSynchronize(own.stream);
    ncclCommDestroy(own.comm);
    exit(0);
  }
  for (int status; wait(&status) > 0;) EXPECT(!WIFEXITED(status) || WEXITSTATUS(status) == 0);
}

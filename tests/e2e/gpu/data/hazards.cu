// Correct programs that warpgrind's own work could upset. Each prints what it should have computed.
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "helpers.h"

constexpr size_t kLarge = 24 << 20;

void hold_up(CUstream stream) { CU(cuLaunchHostFunc, stream, [](void*) { usleep(200'000); }, nullptr); }

std::thread on_thread(const std::function<void()>& body) {
  CUcontext context = nullptr;
  CU(cuCtxGetCurrent, &context);
  return std::thread([=] {
    CU(cuCtxSetCurrent, context);
    body();
  });
}

void* pinned_bytes(size_t bytes) {
  void* at = nullptr;
  CU(cuMemHostAlloc, &at, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  return std::memset(at, 0, bytes);
}

void capture_beside_waits() {
  std::atomic<bool> stops = false;
  std::thread waiter = on_thread([&] {
    for (CUstream idle = new_stream(); !stops;) CU(cuStreamSynchronize, idle);
  });
  const Pointer data = ints(60);
  CUstream stream = new_stream();
  size_t all = 0;
  for (int round = 0; round < 500; ++round) {
    CUgraph graph = nullptr;
    size_t nodes = 0;
    for (int twice = 0; twice < 2; ++twice) fill(data, 60, stream);
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    fill(data, 60, stream);
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphGetNodes, graph, nullptr, &nodes);
    all += nodes;
  }
  stops = true;
  waiter.join();
  std::printf("%zu\n", all);
}

void capture_beside_deep_check() {
  const Pointer data = ints(64), other = ints(64);
  CUstream busy = new_stream(), stream = new_stream();
  std::thread launcher = on_thread([&] { hold_up(busy), fill(other, 64, busy); });
  usleep(50'000);
  CU(cuGraphLaunch, captured(stream, [&] { usleep(50'000), fill(data, 64, stream); }), stream);
  launcher.join();
  wait();
  print(data + 4 * 63);
}

void free_during_capture() {
  CUstream one = new_stream(), other = new_stream(), capturing = new_stream();
  const Pointer old = ints(kLarge);
  CUgraph graph = nullptr;
  CU(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_RELAXED);
  hold_up(one);
  CU(cuMemsetD32Async, old, 1, 64, one);
  CU(cuMemFree, old);
  const Pointer next = ints(kLarge);
  CU(cuMemsetD32Async, next, 2, 64, other);
  CU(cuStreamEndCapture, capturing, &graph);
  wait();
  print(next);
}

void reuse_through_default_stream() {
  CUstream one = new_stream(0), other = new_stream(0);
  for (int round = 1; round <= 70; ++round) {
    const Pointer old = pooled_ints(kLarge, one);
    if (round == 70) hold_up(one);
    CU(cuMemsetD32Async, old, 1, 64, one);
    CU(cuMemFreeAsync, old, one);
    const Pointer next = pooled_ints(kLarge, nullptr);
    CU(cuMemsetD32Async, next, 2, 64, other);
    wait();
    if (round == 70) print(next);
    CU(cuMemFreeAsync, next, other);
  }
}

void graph_in_two_streams() {
  CUstream streams[] = {new_stream(), new_stream()};
  const Pointer data = ints(64);
  fill(data, 64);
  wait();
  CUgraphExec exec = captured(streams[0], [&] { add(data, data, 64, streams[0]); });
  hold_up(streams[0]);
  for (int round = 0; round < 20; ++round) CU(cuGraphLaunch, exec, streams[round % 2]);
  wait();
  print(data);
}

void graph_from_pageable() {
  static int values[64];
  CUstream stream = new_stream();
  const Pointer data = ints(64);
  CUgraphExec exec = captured(stream, [&] {
    CU(cuMemcpyHtoDAsync, data, values, sizeof values, stream);
    add(data, data, 64, stream);
  });
  CU(cuLaunchHostFunc, stream, [](void*) { usleep(100'000), values[0] = 37; }, nullptr);
  CU(cuGraphLaunch, exec, stream);
  wait();
  print(data);
}

void chunks_in_flight() {
  CUstream streams[] = {new_stream(), new_stream()};
  const Pointer in = ints(128), out = ints(128);
  hold_up(streams[1]);
  for (int half = 0; half < 2; ++half) CU(cuMemsetD32Async, in + 256 * half, 1, 64, streams[half]);
  for (int half = 0; half < 2; ++half) add(in + 256 * half, out + 256 * half, 64, streams[half]);
  wait();
  print(out + 4 * 127);
}

void flag_through_table() {
  const Pointer data = ints(64), table = ints(2);
  int* result = static_cast<int*>(pinned_bytes(8192));
  volatile int* flag = static_cast<int*>(pinned_bytes(8192));
  CU(cuMemcpyHtoD, table, &flag, sizeof flag);
  fill(data, 64);
  CU(cuMemcpyDtoHAsync, result, data, 256, nullptr);
  launch("signal_through_table", 1, nullptr, table);
  while (*flag == 0) {
  }
  std::printf("%d\n", result[5]);
}

void semaphore_beside_copy() {
  struct Mailbox {
    sem_t ready;
    int values[64];
  };
  auto* box = static_cast<Mailbox*>(pinned_bytes(sizeof(Mailbox)));
  const Pointer data = ints(64);
  fill(data, 64);
  sem_init(&box->ready, 0, 0);
  std::thread poster([&] { usleep(100'000), sem_post(&box->ready); });
  CU(cuMemcpyDtoHAsync, box->values, data, 256, nullptr);
  sem_wait(&box->ready);
  poster.join();
  wait();
  std::printf("%d\n", box->values[9]);
}

void fork_during_copy() {
  constexpr size_t kBytes = 16384;
  auto* host = static_cast<char*>(std::memset(std::aligned_alloc(4096, kBytes), 0, kBytes));
  CU(cuMemHostRegister, host, kBytes, 0);
  CU(cuMemcpyHtoDAsync, ints(kBytes), host, kBytes, nullptr);
  if (fork() == 0) _exit(++*static_cast<volatile char*>(host + 8000));
  int status = 0;
  ::wait(&status);
  wait();
  std::printf("%d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}

/// Prints whether nearly all memory is free again.
void many_small_ones() {
  size_t before = 0, after = 0, all = 0;
  CU(cuMemGetInfo, &before, &all);
  std::vector<Pointer> small(600);
  for (Pointer& each : small) each = ints(128 << 10);
  for (const Pointer each : small) CU(cuMemFree, each);
  CU(cuMemGetInfo, &after, &all);
  std::printf("%d\n", after + (32 << 20) > before);
}

struct Owner {
  ~Owner() { free(data); }

  CUresult (*free)(Pointer) = reinterpret_cast<CUresult (*)(Pointer)>(find_function("cuMemFree"));
  CUcontext context = nullptr;
  Pointer data = ints(64);
};

std::unique_ptr<Owner> owner;

void late_owner() {
  owner = std::make_unique<Owner>();
  CU(cuCtxGetCurrent, &owner->context);
}

void abandon_capture() {
  CUstream stream = new_stream();
  CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  TRY(cuStreamDestroy, stream);
  fill(ints(60), 60);
}

int main(int, char** arguments) {
  run({{"capture_beside_waits", capture_beside_waits},
       {"capture_beside_deep_check", capture_beside_deep_check},
       {"free_during_capture", free_during_capture},
       {"reuse_through_default_stream", reuse_through_default_stream},
       {"graph_in_two_streams", graph_in_two_streams},
       {"graph_from_pageable", graph_from_pageable},
       {"chunks_in_flight", chunks_in_flight},
       {"flag_through_table", flag_through_table},
       {"semaphore_beside_copy", semaphore_beside_copy},
       {"fork_during_copy", fork_during_copy},
       {"many_small_ones", many_small_ones},
       {"late_owner", late_owner},
       {"abandon_capture", abandon_capture}},
      arguments);
}

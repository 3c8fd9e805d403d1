// Host threads, registered memory, system calls beside pending work, and managed memory that nobody has written.
//@ nvcc: -Xcompiler -fopenmp
//@ scenarios: only_a_sleep sleep_then_work main_thread_first mutex condition_variable atomic_spin atomic_poll future join openmp
//@ scenarios: registered_read registered_kernel_result registered_kernel_input registered_source registered_file_write
//@ scenarios: registered_other_half registered_reader_thread more_system_calls raw_read_too_early
//@ scenarios: managed_never_written managed_added_to managed_zeroed_by_host managed_set managed_read_into
//@ scenarios: managed_written_by_kernel managed_second_page
#include <aio.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "scenarios.h"

__global__ void put(int* x) { x[threadIdx.x] = 7; }  //~ [only_a_sleep, sleep_then_work, main_thread_first] stream-race: host thread 2 enqueued
__global__ void get(const int* x, int* out) { out[threadIdx.x] = x[threadIdx.x]; }  //~ [managed_never_written, managed_second_page] warning uninitialized-read: never-written
__global__ void add(int* x, bool clears) {
  if (clears) x[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(x, 1);  //~ [managed_added_to] warning uninitialized-read: cudaMemset
}

static volatile int sink;

struct Scratch {
  Ints ints{kDevice, 32};

  void use() const {
    const cudaStream_t stream = new_stream();
    put<<<1, 32, 0, stream>>>(ints);
    OK(cudaStreamSynchronize(stream));
  }
};

/// One thread uses the scratch buffer and then calls `tell`. Another calls `wait` and then uses it.
template <class Tell, class Wait>
static void in_turn(Tell tell, Wait wait) {
  const Scratch scratch;
  std::thread second([&] { wait(), scratch.use(); });
  std::thread first([&] { scratch.use(), tell(); });
  first.join();
  second.join();
}

SCENARIO(only_a_sleep) { in_turn([] {}, [] { usleep(300000); }); }

SCENARIO(sleep_then_work) {
  in_turn([] {},
          [] {
            usleep(300000);
            const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
            while (std::chrono::steady_clock::now() < end) sink = 1;
          });
}

SCENARIO(main_thread_first) {
  const Scratch scratch;
  std::thread late([&] { usleep(300000), scratch.use(); });
  scratch.use();
  late.join();
}

SCENARIO(mutex) {
  const Scratch scratch;
  std::mutex mutex;
  const auto serve = [&] {
    for (int i = 0; i < 20; ++i) std::lock_guard<std::mutex>{mutex}, scratch.use();
  };
  std::thread other(serve);
  serve();
  other.join();
}

SCENARIO(condition_variable) {
  std::mutex mutex;
  std::condition_variable changed;
  bool done = false;
  in_turn([&] { std::lock_guard<std::mutex>{mutex}, done = true, changed.notify_one(); },
          [&] {
            std::unique_lock<std::mutex> lock(mutex);
            changed.wait(lock, [&] { return done; });
          });
}

static void through_atomic(int pause) {
  std::atomic<bool> done{false};
  in_turn([&] { done.store(true, std::memory_order_release); },
          [&] {
            while (!done.load(std::memory_order_acquire)) {
              if (pause != 0) usleep(pause);
            }
          });
}
SCENARIO(atomic_spin) { through_atomic(0); }
SCENARIO(atomic_poll) { through_atomic(1000); }

SCENARIO(future) {
  std::promise<void> done;
  in_turn([&] { done.set_value(); }, [future = done.get_future().share()] { future.wait(); });
}

SCENARIO(join) {
  const Scratch scratch;
  for (int i = 0; i < 3; ++i) std::thread([&] { scratch.use(); }).join();
}

SCENARIO(openmp) {
  const Scratch scratch;
#pragma omp parallel num_threads(3)
  {
#pragma omp critical
    scratch.use();
  }
}

// Registered memory.

constexpr int kInts = 4096;

struct Registered {
  Registered() { OK(cudaHostRegister(at, kInts * sizeof(int), cudaHostRegisterMapped)); }
  ~Registered() {
    OK(cudaHostUnregister(at));
    free(at);
  }

  int* at = (int*)calloc(kInts, sizeof(int));
  Ints device{kDevice, kInts};
  cudaStream_t stream = new_stream();
};

SCENARIO(registered_read) {
  Registered host;
  OK(cudaMemcpyAsync(host.at, host.device, kInts * sizeof(int), kToHost, host.stream));
  put<<<1, 32, 0, host.stream>>>(host.device);
  recorded(host.stream);
  sink = host.at[2000];  //~ [registered_read] stream-race: byte 8000
}

SCENARIO(registered_kernel_result) {
  Registered host;
  put<<<1, 32, 0, host.stream>>>(host.at + 2000);
  host.at[1999] = 1;
  sink = host.at[2000];  //~ [registered_kernel_result] stream-race: the host reads
}

SCENARIO(registered_kernel_input) {
  Registered host;
  get<<<1, 32, 0, host.stream>>>(host.at + 2000, host.device);
  sink = host.at[2000];
  host.at[2000] = 1;  //~ [registered_kernel_input] stream-race: the host writes
}

SCENARIO(registered_source) {
  Registered host;
  OK(cudaMemcpyAsync(host.device, host.at, kInts * sizeof(int), kToDevice, host.stream));
  host.at[2000] = 1;  //~ [registered_source] stream-race: the host writes
}

SCENARIO(registered_file_write) {
  Registered host;
  OK(cudaMemcpyAsync(host.at, host.device, kInts * sizeof(int), kToHost, host.stream));
  EXPECT(write(fileno(tmpfile()), host.at, 16000) == 16000);  //~ [registered_file_write] stream-race: the host reads
}

SCENARIO(registered_other_half) {
  Registered host;
  const int zeros = open("/dev/zero", O_RDONLY);
  for (int round = 0; round < 4; ++round) {
    int *busy = host.at + round % 2 * 2000, *spare = host.at + (round + 1) % 2 * 2000;
    OK(cudaMemcpyAsync(busy, host.device, 8000, kToHost, host.stream));
    for (int i = 0; i < 2000; ++i) spare[i] = i;
    EXPECT(read(zeros, spare, 8000) == 8000);
    OK(cudaStreamSynchronize(host.stream));
    EXPECT(busy[1999] == 0);
  }
}

SCENARIO(registered_reader_thread) {
  Registered host;
  int ends[2];
  EXPECT(pipe(ends) == 0);
  std::thread reader([&] { EXPECT(read(ends[0], host.at + 2000, 4) == 4); });
  usleep(50000);
  OK(cudaMemcpyAsync(host.at, host.device, 8000, kToHost, host.stream));
  EXPECT(write(ends[1], "abcd", 4) == 4);
  reader.join();
}

// System calls.

SCENARIO(more_system_calls) {
  const int zeros = open("/dev/zero", O_RDONLY);
  const auto beside_kernel = [](auto call) {
    const Ints pinned(kPinned, 1024);
    put<<<1, 32>>>(pinned);
    EXPECT(call(pinned + 32) == 256);
  };
  beside_kernel([&](int* at) {
    const iovec part{at, 256};
    return preadv2(zeros, &part, 1, 0, 0) + syscall(SYS_readv, zeros, &part, 1) - 256;
  });
  beside_kernel([](int* at) { return getrandom(at, 256, 0); });
  beside_kernel([](int* at) { return getentropy(at, 256) + 256; });
  beside_kernel([&](int* at) { return syscall(SYS_pread64, zeros, at, 256, 0); });
  beside_kernel([&](int* at) { return ioctl(zeros, FIONBIO, at) + 256; });
  beside_kernel([](int* at) { return syscall(SYS_clock_gettime, CLOCK_MONOTONIC, at) + 256; });
  beside_kernel([&](int* at) {
    aiocb request{};
    request.aio_fildes = zeros, request.aio_buf = at, request.aio_nbytes = 256;
    EXPECT(aio_read(&request) == 0);
    while (aio_error(&request) == EINPROGRESS) usleep(100);
    return aio_return(&request);
  });
  beside_kernel([](int* at) {
    static char from[256];
    const iovec to_part{at, 256}, from_part{from, 256};
    return process_vm_readv(getpid(), &to_part, 1, &from_part, 1, 0);
  });
  EXPECT(syscall(SYS_close, -1) == -1 && errno == EBADF);
}

SCENARIO(raw_read_too_early) {
  const Ints pinned(kPinned, 32);
  put<<<1, 32>>>(pinned);
  EXPECT(syscall(SYS_read, open("/dev/zero", O_RDONLY), pinned.at, 8) == 8);  //~ [raw_read_too_early] stream-race
}

// Managed memory.

template <class Use>
static void with_fresh(Use use) {
  const Ints out(kDevice, 32);
  int* fresh;
  OK(cudaMallocManaged(&fresh, 8192));
  use(fresh, out.at);
  OK(cudaFree(fresh));
}

SCENARIO(managed_never_written) { with_fresh([](int* x, int* out) { get<<<1, 32>>>(x, out); }); }
SCENARIO(managed_added_to) { with_fresh([](int* x, int*) { add<<<1, 32>>>(x, false); }); }
SCENARIO(managed_zeroed_by_host) { with_fresh([](int* x, int*) { *x = 0, add<<<1, 32>>>(x, false); }); }
SCENARIO(managed_set) { with_fresh([](int* x, int*) { cudaMemsetAsync(x, 0, 4), add<<<1, 32>>>(x, false); }); }
SCENARIO(managed_second_page) { with_fresh([](int* x, int* out) { *x = 0, get<<<1, 32>>>(x + 1024, out); }); }
SCENARIO(managed_read_into) {
  with_fresh([](int* x, int* out) {
    EXPECT(read(open("/dev/zero", O_RDONLY), x, 128) == 128);
    get<<<1, 32>>>(x, out);
  });
}
SCENARIO(managed_written_by_kernel) {
  with_fresh([](int* x, int* out) {
    add<<<1, 64>>>(x, true);
    get<<<1, 32>>>(x, out);
  });
}

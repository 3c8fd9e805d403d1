// Does what its arguments say, one step after another. A step is NAME or NAME=NUMBER.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

__device__ unsigned long long counter;

__global__ void fill(int* data) { data[threadIdx.x] = 1; }

__global__ void overflow(int* data) { data[32 + threadIdx.x] = 1; }

__global__ void endless(int* data) {
  if (data != nullptr) data[-1] = 1;
  while (atomicAdd(&counter, 1) != ~0ULL) {
  }
}

__global__ void idle() {}

__global__ void chatter(long lines) {
  for (long line = 0; line < lines; ++line) printf("%65535d\n", 0);
}

__device__ __noinline__ long descend(long depth) { return depth == 0 ? 0 : descend(depth - 1) * 3 + depth; }

__global__ void recurse(long depth) { atomicAdd(&counter, descend(depth)); }

__global__ void add_one(int* data) { ++data[blockIdx.x * blockDim.x + threadIdx.x]; }

namespace {

char** rest;  // the steps still to come

int* buffer() {
  static int* const data = [] {
    int* made = nullptr;
    cudaMalloc(&made, 32 * sizeof(int));
    return made;
  }();
  return data;
}

void own_launch() {
  int* data = nullptr;
  cudaMalloc(&data, 32 * sizeof(int));
  fill<<<1, 32, 0, cudaStreamPerThread>>>(data);
  cudaStreamSynchronize(cudaStreamPerThread);
  cudaFree(data);
}

void sweep(long mebibytes) {
  int* data = nullptr;
  if (cudaMalloc(&data, mebibytes << 20) != cudaSuccess) return;
  cudaMemset(data, 0, mebibytes << 20);
  add_one<<<mebibytes << 10, 256>>>(data);
  cudaFree(data);
}

/// A launch on data that does not compress.
void scatter(long) {
  std::vector<int> noise(1 << 16);
  for (int& word : noise) word = std::rand();
  int* data = nullptr;
  cudaMalloc(&data, noise.size() * sizeof(int));
  cudaMemcpy(data, noise.data(), noise.size() * sizeof(int), cudaMemcpyHostToDevice);
  fill<<<1, 32>>>(data);
  cudaFree(data);
}

template <class Body>
void in_threads(long count, Body body) {
  std::vector<std::thread> threads;
  while (count-- > 0) threads.emplace_back(body);
  for (std::thread& thread : threads) thread.join();
}

void leave_threads_launching(long count) {
  static std::atomic<long> launches;
  for (long made = 0; made < count; ++made) {
    std::thread([] {
      while (true) {
        idle<<<1, 32, 0, cudaStreamPerThread>>>();
        ++launches;
      }
    }).detach();
  }
  while (launches < 4 * count) usleep(100);
}

void on_small_stack(long kibibytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kibibytes << 10);
  pthread_t thread;
  pthread_create(&thread, &attributes, [](void*) -> void* { return own_launch(), nullptr; }, nullptr);
  pthread_join(thread, nullptr);
}

/// The child takes the steps up to `end`, and the parent waits for it and takes those after.
void fork_steps(long) {
  std::fflush(stdout);
  if (fork() == 0) return;
  wait(nullptr);
  while (std::string(*rest++) != "end") {
  }
}

/// Forks again and again while another thread starts CUDA and launches. Each child makes one call.
void fork_beside_launches(long count) {
  std::atomic<bool> done = false;
  std::thread launcher([&] {
    do own_launch();
    while (!done);
  });
  while (count-- > 0) {
    if (fork() == 0) std::exit(cudaFree(nullptr));
  }
  while (wait(nullptr) > 0) {
  }
  done = true;
  launcher.join();
}

void reopen_library(long rounds) {
  while (rounds-- > 0) {
    void* library = dlopen(std::getenv("LIBRARY"), RTLD_NOW);
    reinterpret_cast<void (*)(int*)>(dlsym(library, "launch"))(buffer());
    dlclose(library);
    if (dlopen(std::getenv("LIBRARY"), RTLD_NOW | RTLD_NOLOAD) != nullptr) std::puts("still loaded");
  }
}

void block_stream(long) {
  static std::atomic<bool> blocked;
  cudaLaunchHostFunc(0, [](void*) { blocked = true, sleep(1000); }, nullptr);
  while (!blocked) usleep(1000);
}

void cancel_waiting_thread(long) {
  pthread_t thread;
  cudaLaunchHostFunc(0, [](void*) { usleep(200000); }, nullptr);
  pthread_create(&thread, nullptr, [](void*) -> void* { return cudaDeviceSynchronize(), pause(), nullptr; }, nullptr);
  usleep(50000);
  pthread_cancel(thread);
  pthread_join(thread, nullptr);
}

void fault_beside_writes(long launches) {
  while (launches-- > 0) {
    overflow<<<1, 1>>>(buffer());
    while (cudaStreamQuery(0) == cudaErrorNotReady) write(STDOUT_FILENO, "text\n", 5);
  }
}

const std::map<std::string, void (*)(long)> kSteps{
    {"start", [](long) { cudaFree(nullptr); }},
    {"launch", [](long) { own_launch(); }},
    {"sweep", sweep},
    {"scatter", scatter},
    {"fault", [](long blocks) { overflow<<<blocks, 256>>>(buffer()); }},
    {"faults", [](long launches) { while (launches-- > 0) overflow<<<1, 1>>>(buffer()); }},
    {"faults-and-writes", fault_beside_writes},
    {"endless", [](long faulty) { endless<<<1, 1>>>(faulty ? buffer() : nullptr); }},
    {"largest-grid", [](long) { idle<<<dim3(0x7fffffff, 65535, 65535), 1024>>>(); }},
    {"chatter", [](long lines) { chatter<<<1, 1>>>(lines); }},
    {"stack", [](long bytes) { cudaDeviceSetLimit(cudaLimitStackSize, bytes); }},
    {"recurse", [](long depth) { recurse<<<1, 1>>>(depth); }},
    {"recurse-wide", [](long depth) { recurse<<<256, 1024>>>(depth); }},
    {"block-stream", block_stream},
    {"sync", [](long) { cudaDeviceSynchronize(); }},
    {"free", [](long) { cudaFree(buffer()); }},
    {"threads", [](long count) { in_threads(count, [] { for (int i = 0; i < 8; ++i) own_launch(); }); }},
    {"threads-exit", [](long count) { in_threads(count, [] { own_launch(), std::exit(0); }); }},
    {"threads-stay", leave_threads_launching},
    {"small-stack", on_small_stack},
    {"cancel", cancel_waiting_thread},
    {"library", reopen_library},
    {"fork", fork_steps},
    {"forks", fork_beside_launches},
    {"end", [](long) { std::exit(0); }},
    {"exec", [](long) { rest[-1] = const_cast<char*>("steps"), execv("/proc/self/exe", rest - 1); }},
    {"daemon", [](long) { daemon(1, 0); }},
    {"close-files", [](long first) { closefrom(first); }},
    {"use-up-files", [](long) { while (open("/dev/null", O_RDONLY) >= 0) continue; }},
    {"pid", [](long) { std::printf("%d\n", getpid()), std::fflush(stdout); }},
    {"sleep", [](long milliseconds) { usleep(milliseconds * 1000); }},
    {"exit-on", [](long number) { std::signal(number, [](int) { std::exit(3); }); }},
    {"exit", [](long status) { std::exit(status); }},
    {"_exit", [](long status) { _exit(status); }},
    {"pthread_exit", [](long) { pthread_exit(nullptr); }},
    {"abort", [](long) { std::abort(); }},
};

}  // namespace

int main(int, char** argv) {
  for (rest = argv + 1; *rest != nullptr;) {
    const std::string step = *rest++;
    const size_t equals = step.find('=');
    kSteps.at(step.substr(0, equals))(equals == std::string::npos ? 0 : std::stol(step.substr(equals + 1)));
  }
}

// What the host does: its own accesses, its copies of results, its leaks, and memory that it shares.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <vector>

#include "helpers.h"

int* pinned(size_t count) {
  void* at = nullptr;
  CU(cuMemHostAlloc, &at, count * sizeof(int), 0);
  return static_cast<int*>(at);
}

void read_result(bool waits, int index) {
  const Pointer data = ints(64);
  volatile int* host = pinned(128);
  host[100] = 7;
  fill(data, 64);
  CU(cuMemcpyDtoHAsync, const_cast<int*>(host), data, 256, nullptr);  // the copy to the host
  if (waits) wait();
  const int beside = host[100];
  std::printf("%d\n", beside + host[index]);  // the host's read
  wait();
}

void change_source() {
  volatile int* host = pinned(64);
  CU(cuMemcpyHtoDAsync, ints(64), const_cast<int*>(host), 256, nullptr);
  host[1] = host[0];
  wait();
}

/// One half goes to a file while the other is being copied.
void write_to_file(int half) {
  constexpr int kHalf = 4096;
  const Pointer data = ints(kHalf);
  int* host = pinned(2 * kHalf);
  fill(data, kHalf);
  CU(cuMemcpyDtoHAsync, host + kHalf, data, 4 * kHalf, nullptr);
  std::printf("%zd\n", write(fileno(tmpfile()), host + half * kHalf, 4 * kHalf));
  wait();
}

void read_in_callback() {
  static std::atomic<int> last;
  const Pointer data = ints(64);
  int* host = pinned(64);
  fill(data, 64);
  CU(cuMemcpyDtoHAsync, host, data, 256, nullptr);
  CU(cuLaunchHostFunc, nullptr, [](void* values) { last = static_cast<int*>(values)[63]; }, host);
  wait();
  std::printf("%d\n", last.load());
}

/// After the delay, the callback is under way.
void write_in_callback(int delay) {
  const Pointer data = ints(64);
  int* host = pinned(64);
  CU(cuLaunchHostFunc, nullptr, [](void* values) { usleep(250'000), *static_cast<int*>(values) = 9; }, host);
  usleep(delay);
  CU(cuMemcpyHtoDAsync, data, host, 256, nullptr);
  usleep(400'000);
  print(data);
}

void read_managed(int index) {
  Pointer data = 0;
  CU(cuMemAllocManaged, &data, 512, CU_MEM_ATTACH_GLOBAL);
  volatile int* host = reinterpret_cast<int*>(data);
  host[100] = 7;
  fill(data, 64);
  std::printf("%d\n", host[index]);  // the read of managed memory
  wait();
}

/// Half of the input is never written. `rest` says what becomes of the output.
void garbage(const std::function<void(Pointer)>& rest) {
  const Pointer in = ints(64), out = ints(64);
  fill(in, 32);
  add(in, out, 64);
  rest(out);
}

void pass_on(Pointer data) {
  const Pointer copy = ints(64), sum = ints(64);
  add(data, copy, 64);
  CU(cuMemcpyDtoD, data, copy, 256);
  add(data, sum, 64);
  print(sum + 4 * 40);  // the copy of garbage
}

void overwrite(Pointer data) {
  CU(cuMemsetD32, data + 128, 0, 32);
  print(data + 4 * 40);
}

void divide(bool is_copied) {
  const Pointer out = ints(64);
  launch("reciprocals", 64, nullptr, out);
  print(out + (is_copied ? 0 : 4));
}

void race_and_abort() {
  const Pointer data = ints(64);
  fill(data, 64);
  launch("reverse", 64, nullptr, data);
  wait();
  std::abort();
}

/// As a pool would, whose destructor comes too late for NVIDIA's runtime.
std::vector<Pointer> kept;

[[gnu::noinline]] void leak() {
  kept.push_back(ints(10));
  ints(20);  // the leak
  CU(cuMemFree, ints(30));
}

void share(char** arguments, int count) {
  const Pointer data = ints(count);
  CUipcMemHandle handle;
  fill(data, 64);
  wait();
  CU(cuIpcGetMemHandle, &handle, data);
  FILE* child = popen((std::string(arguments[0]) + ' ' + arguments[1] + " import").c_str(), "w");
  std::fwrite(&handle, sizeof handle, 1, child);
  pclose(child);
  print(data + 4 * 63);
}

void import_and_add() {
  CUipcMemHandle handle;
  Pointer data = 0;
  if (std::fread(&handle, sizeof handle, 1, stdin) != 1) std::exit(3);
  CU(cuIpcOpenMemHandle, &data, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  add(data, data, 64);
  wait();
  CU(cuIpcCloseMemHandle, data);
}

int main(int, char** arguments) {
  run({{"read_early", [] { read_result(false, 63); }},
       {"read_in_time", [] { read_result(true, 63); }},
       {"read_beside", [] { read_result(false, 100); }},
       {"change_source", change_source},
       {"write_other_half", [] { write_to_file(0); }},
       {"write_early", [] { write_to_file(1); }},
       {"read_in_callback", read_in_callback},
       {"write_in_callback", [] { write_in_callback(0); }},
       {"write_in_running_callback", [] { write_in_callback(200'000); }},
       {"managed_early", [] { read_managed(63); }},
       {"managed_beside", [] { read_managed(100); }},
       {"garbage_copied", [] { garbage(pass_on); }},
       {"garbage_overwritten", [] { garbage(overwrite); }},
       {"garbage_left_out", [] { garbage(print); }},
       {"garbage_lost", [] { garbage([](Pointer data) { fill(data, 1); }); }},
       {"infinity_copied", [] { divide(true); }},
       {"infinity_left_out", [] { divide(false); }},
       {"race_and_abort", race_and_abort},
       {"leak", leak},
       {"share_small", [&] { share(arguments, 64); }},
       {"share_large", [&] { share(arguments, 1'000'000); }},
       {"import", import_and_add}},
      arguments);
}

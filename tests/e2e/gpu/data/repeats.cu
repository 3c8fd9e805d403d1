// Bugs that come only after the same launches have gone well many times.
#include "helpers.h"

constexpr int kRounds = 200;

void late_overflow(int excess) {
  const Pointer in = ints(1000), out = ints(1000), other = ints(1000);
  fill(in, 1000);
  for (int round = 1; round <= kRounds; ++round) {
    fill(other, 1000);
    fill(out, 1000, nullptr, round == kRounds - 2 ? excess : 0);  // the late overflow
    add(in, other, 1000);
  }
  wait();
}

void late_race(bool ordered) {
  CUstream one = new_stream(), other = new_stream();
  const Pointer in = ints(64), out = ints(64);
  for (int round = 1; round <= kRounds; ++round) {
    fill(in, 64, one);  // the repeated write
    if (ordered || round != kRounds) order(one, other);
    add(in, out, 64, other);  // the repeated read
    order(other, one);
  }
  wait();
}

void late_free() {
  const Pointer data = pooled_ints(64, nullptr);
  for (int round = 1; round <= kRounds; ++round) {
    if (round == kRounds) CU(cuMemFreeAsync, data, nullptr);
    fill(data, 64);  // the repeated use
  }
  wait();
}

void late_free_elsewhere() {
  CUstream one = new_stream(), other = new_stream();
  const Pointer data = pooled_ints(64, one);
  order(one, other);
  for (int round = 1; round <= kRounds; ++round) fill(data, 64, other);
  CU(cuMemFreeAsync, data, one);
  wait();
}

/// The write is long before the race, and only reads have come since.
void race_behind_reads() {
  CUstream one = new_stream(), other = new_stream();
  const Pointer in = ints(64), out = ints(64), copy = ints(64);
  for (int round = 1; round <= kRounds; ++round) {
    CU(cuMemsetD32Async, in, 1, 64, one);  // the repeated fill
    CU(cuMemcpyDtoDAsync, out, in, 256, one);
    for (int read = 0; read < 3; ++read) add(in, out, 64, one);
  }
  add(in, copy, 64, other);
  wait();
}

void replay(const std::function<void(Pointer, Pointer, CUgraphExec, CUstream)>& rest) {
  CUstream stream = new_stream();
  const Pointer in = ints(64), out = ints(64);
  CUgraphExec exec = captured(stream, [&] {
    fill(in, 64, stream);
    add(in, out, 64, stream);  // the replayed node
  });
  for (int round = 1; round <= kRounds; ++round) CU(cuGraphLaunch, exec, stream);
  rest(in, out, exec, stream);
  wait();
}

void write_replayed(Pointer, Pointer out, CUgraphExec, CUstream) { fill(out, 64, new_stream()); }

void free_replayed(Pointer, Pointer out, CUgraphExec exec, CUstream stream) {
  CU(cuMemFree, out);
  CU(cuGraphLaunch, exec, stream);
}

void small_among_many() {
  for (int index = 0; index < 5000; ++index) ints(1 + index % 100);
  const Pointer out = ints(128);
  add(ints(64), out, 128);
  wait();
}

void new_shape() {
  const Pointer data = ints(1000);
  for (int round = 1; round <= kRounds; ++round) fill(data, 1000);
  fill(data, 1100);
  wait();
}

/// Each size is written in full, and the sum of their last elements is printed.
void reuse() {
  int sum = 0;
  for (int round = 0; round < 3 * kRounds; ++round) {
    const int count = round % 7 == 0 ? 300'000 + round % 5 : 300 + round % 11;
    const Pointer data = pooled_ints(count, nullptr);
    fill(data, 64, nullptr, count - 64);
    int last = 0;
    if (round % 50 == 0) CU(cuMemcpyDtoH, &last, data + 4 * (count - 1), sizeof last);
    sum += last;
    CU(cuMemFreeAsync, data, nullptr);
  }
  std::printf("%d\n", sum);
}

int main(int, char** arguments) {
  run({{"sound", [] { late_overflow(0); }},
       {"near_overflow", [] { late_overflow(1); }},
       {"far_overflow", [] { late_overflow(1 << 20); }},
       {"ordered", [] { late_race(true); }},
       {"race", [] { late_race(false); }},
       {"free", late_free},
       {"free_elsewhere", late_free_elsewhere},
       {"race_behind_reads", race_behind_reads},
       {"graph_race", [] { replay(write_replayed); }},
       {"graph_free", [] { replay(free_replayed); }},
       {"small_among_many", small_among_many},
       {"new_shape", new_shape},
       {"reuse", reuse}},
      arguments);
}

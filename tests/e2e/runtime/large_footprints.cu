// A large launch gathers its footprint in cheaper ways. It must still be exact to the byte.
//@ scenarios: in_run beside_run in_lines between_lines in_gather between_gathers in_fenced_gather between_fenced_gathers
#include "scenarios.h"

constexpr int kThreads = 256, kCount = 1 << 20;

/// Each thread reads one word. `spread` words lie between neighbours, and `gap` more between warps.
template <bool Fences> __global__ void read_words(const int* words, int* out, int first, int spread, int gap) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const int word = words[first + i * spread + i / 32 * gap];  //~ [in_run, in_lines, in_gather, in_fenced_gather] stream-race
  if (Fences) __threadfence();
  if (word == 12345) *out = word;
}

__global__ void write_word(int* word) {
  *word = 0;  //~ [in_run, in_lines, in_gather, in_fenced_gather] stream-race
}

/// Another stream writes the word that lies `after` the one which `thread` has read.
template <bool Fences = false> void read_beside_write(int first, int spread, int gap, int thread, int after) {
  const Ints words(kDevice, 4 * kCount), out(kDevice, 1);
  OK(cudaDeviceSynchronize());
  read_words<Fences><<<kCount / kThreads, kThreads, 0, new_stream()>>>(words, out, first, spread, gap);
  write_word<<<1, 1, 0, new_stream()>>>(words + first + thread * spread + thread / 32 * gap + after);
  OK(cudaDeviceSynchronize());
}

constexpr int kLast = kCount - 1, kLate = kLast - 64;

SCENARIO(in_run) { read_beside_write(3, 1, 0, kLast, 0); }
SCENARIO(beside_run) { read_beside_write(3, 1, 0, kLast, 1); }
SCENARIO(in_lines) { read_beside_write(0, 1, 16, kLate, 0); }
SCENARIO(between_lines) { read_beside_write(0, 1, 16, kLate, 1); }
SCENARIO(in_gather) { read_beside_write(0, 3, 0, kLate, 0); }
SCENARIO(between_gathers) { read_beside_write(0, 3, 0, kLate, 1); }
SCENARIO(in_fenced_gather) { read_beside_write<true>(0, 3, 0, kLate, 0); }
SCENARIO(between_fenced_gathers) { read_beside_write<true>(0, 3, 0, kLate, 1); }

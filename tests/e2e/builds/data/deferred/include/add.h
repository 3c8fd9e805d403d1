#pragma once

// In a static library, and called only from here.
extern "C" int bias();

inline int& calls() {
  static int count;
  return count;
}

inline int& initialisers() {
  static int count;
  return count;
}
static const int counted = ++initialisers();

template <int N>
__global__ void add_kernel(int* value, int index) {
  value[index] += N;
}

template <int N>
double add(int* value, int index, double factor) {
  static_assert(N != 4, "four is too many");
  ++calls();
  add_kernel<N><<<1, 1>>>(value, index);
  cudaDeviceSynchronize();
  return *value * factor + bias();
}

#define INSTANTIATE(N) template double add<N>(int*, int, double);

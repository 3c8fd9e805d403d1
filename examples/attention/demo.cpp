// Both passes through the C++ interface, on a small problem, compared with plain loops on the host.
#include <cuda_bf16.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "attention.h"

namespace {

// The lengths are not whole tiles, and are long enough for the pipelines to wrap around.
const attention::Problem kProblem{.type = attention::Type::kBFloat16,
                                  .batch = 2,
                                  .queries = 300,
                                  .keys = 300,
                                  .query_heads = 2,
                                  .key_heads = 1,
                                  .head_size = 64,
                                  .scale = 0.125f,
                                  .causal = true};

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using DeviceMemory = std::unique_ptr<void, decltype(&cudaFree)>;

DeviceMemory allocate(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

/// A tensor on the device, and what it should hold.
struct Array {
  Array(int rows, int heads)
      : rows(rows),
        heads(heads),
        expected(kProblem.batch * rows * heads * kProblem.head_size),
        memory(allocate(expected.size() * sizeof(__nv_bfloat16))) {}

  operator attention::Tensor() const {
    return attention::Tensor::contiguous(memory.get(), rows, heads, kProblem.head_size);
  }

  double* at(int batch, int row, int head) {
    return &expected[((batch * rows + row) * heads + head) * kProblem.head_size];
  }

  void fill(std::mt19937& random, cudaStream_t stream) {
    std::normal_distribution<float> normal;
    std::vector<__nv_bfloat16> values(expected.size());
    std::ranges::generate(values, [&] { return __nv_bfloat16(normal(random)); });
    std::ranges::transform(values, expected.begin(), __bfloat162float);
    check(cudaMemcpyAsync(memory.get(), values.data(), values.size() * sizeof values[0], cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
  }

  /// Whether every element is right, to within 2% of the largest.
  bool is_right(cudaStream_t stream) const {
    std::vector<__nv_bfloat16> values(expected.size());
    check(cudaMemcpyAsync(values.data(), memory.get(), values.size() * sizeof values[0], cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    const double tolerance = 0.02 * std::ranges::max(expected);
    return std::ranges::equal(values, expected, [&](float a, double b) { return std::abs(a - b) <= tolerance; });
  }

  int rows, heads;
  std::vector<double> expected;
  DeviceMemory memory;
};

struct Arrays {
  static Array for_queries() { return {kProblem.queries, kProblem.query_heads}; }
  static Array for_keys() { return {kProblem.keys, kProblem.key_heads}; }

  Array q = for_queries(), out = for_queries(), d_out = for_queries(), dq = for_queries();
  Array k = for_keys(), v = for_keys(), dk = for_keys(), dv = for_keys();
};

double dot(const double* a, const double* b) {
  double sum = 0;
  for (int i = 0; i < kProblem.head_size; ++i) sum += a[i] * b[i];
  return sum;
}

void add(double* to, double factor, const double* from) {
  for (int i = 0; i < kProblem.head_size; ++i) to[i] += factor * from[i];
}

/// Adds what one query gives to the expected results.
void attend_on_host(Arrays& a, int batch, int query, int head) {
  const int key_head = head / (kProblem.query_heads / kProblem.key_heads), keys = query + 1;
  const auto own = [&](Array& array) { return array.at(batch, query, head); };
  const auto of_key = [&](Array& array, int key) { return array.at(batch, key, key_head); };

  std::vector<double> weights(keys);
  double sum = 0;
  for (int key = 0; key < keys; ++key) sum += weights[key] = std::exp(kProblem.scale * dot(own(a.q), of_key(a.k, key)));
  for (int key = 0; key < keys; ++key) add(own(a.out), weights[key] / sum, of_key(a.v, key));

  const double delta = dot(own(a.d_out), own(a.out));
  for (int key = 0; key < keys; ++key) {
    const double p = weights[key] / sum, ds = kProblem.scale * p * (dot(own(a.d_out), of_key(a.v, key)) - delta);
    add(of_key(a.dv, key), p, own(a.d_out));
    add(of_key(a.dk, key), ds, own(a.q));
    add(own(a.dq), ds, of_key(a.k, key));
  }
}

bool run(cudaStream_t stream) {
  Arrays a;
  std::mt19937 random(1);
  for (Array* input : {&a.q, &a.k, &a.v, &a.d_out}) input->fill(random, stream);

  const DeviceMemory lse = allocate(kProblem.batch * kProblem.query_heads * kProblem.queries * sizeof(float));
  const attention::ForwardArguments forward{a.q, a.k, a.v, a.out, static_cast<float*>(lse.get())};
  attention::forward(kProblem, forward, stream);

  const DeviceMemory workspace = allocate(attention::workspace_bytes(kProblem));
  attention::backward(kProblem, {forward, a.d_out, a.dq, a.dk, a.dv, workspace.get()}, stream);

  for (int batch = 0; batch < kProblem.batch; ++batch) {
    for (int query = 0; query < kProblem.queries; ++query) {
      for (int head = 0; head < kProblem.query_heads; ++head) attend_on_host(a, batch, query, head);
    }
  }
  bool right = true;
  for (const Array* result : {&a.out, &a.dq, &a.dk, &a.dv}) right &= result->is_right(stream);
  return right;
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const bool right = run(stream);
  check(cudaStreamDestroy(stream));
  std::puts(right ? "results: right" : "results: WRONG");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 2;
}

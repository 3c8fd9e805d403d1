// Exact attention, softmax(scale * Q K^T) V, and its gradients, in memory linear in the sequence lengths.
//
// Both passes only enqueue work on the given stream of the current device. They allocate nothing and never wait, so
// they can be captured in a graph. Bad arguments throw std::invalid_argument, and a failed CUDA call throws
// std::runtime_error.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace attention {

enum class Type { kFloat16, kBFloat16 };

/// Which kernels run. kSm80 works on every supported GPU, and kSm90a only on compute capability 9.0.
enum class Path { kBest, kSm80, kSm90a };

inline constexpr int kUnlimited = -1;

struct Problem {
  Type type = Type::kBFloat16;
  int batch = 0;
  int queries = 0;
  int keys = 0;
  int query_heads = 0;
  int key_heads = 0;  ///< Divides query_heads. Consecutive query heads share a head of K and V.
  int head_size = 0;  ///< 64 or 128.
  float scale = 0;    ///< Positive, and usually 1 / sqrt(head_size).

  /// The last query lines up with the last key. From its place, a query sees this many keys to each side.
  int window_left = kUnlimited;
  int window_right = kUnlimited;
  bool causal = false;  ///< Makes window_right 0.

  Path path = Path::kBest;
};

/// [batch, rows, heads, head_size] in device memory, with the last dimension contiguous. Strides count elements and
/// are multiples of 8, and `data` is aligned to 16 bytes.
struct Tensor {
  void* data = nullptr;
  int64_t batch_stride = 0;
  int64_t row_stride = 0;
  int64_t head_stride = 0;

  static Tensor contiguous(void* data, int64_t rows, int64_t heads, int64_t head_size) {
    return {data, rows * heads * head_size, heads * head_size, head_size};
  }
};

struct ForwardArguments {
  Tensor q, k, v;
  Tensor out;            ///< A query that sees no key gets zeros.
  float* lse = nullptr;  ///< [batch, query_heads, queries]: the log of each softmax's denominator.
};

struct BackwardArguments {
  ForwardArguments forward;  ///< As the forward pass left them.
  Tensor d_out;
  Tensor dq, dk, dv;
  void* workspace = nullptr;  ///< workspace_bytes() of any content, aligned to 16 bytes.
  int* semaphores = nullptr;  ///< semaphore_count() of any content, to get the same bits on every run. Or null.
};

/// Throws if the problem is not supported, or not on the current device. Both passes start with this.
void check(const Problem& problem);

void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream);
void backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream);

size_t workspace_bytes(const Problem& problem);
size_t semaphore_count(const Problem& problem);

}  // namespace attention

// The two passes as PyTorch operators. This includes only the headers that it needs: <torch/extension.h> would take
// several times as long to compile.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <algorithm>
#include <climits>
#include <stdexcept>
#include <tuple>

#include "attention.h"

namespace {

void check_inputs(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v) {
  TORCH_CHECK_VALUE(q.is_cuda() && k.device() == q.device() && v.device() == q.device(),
                    "attention: q, k and v must be on one CUDA device, not ", q.device(), ", ", k.device(), " and ",
                    v.device());
  const at::ScalarType type = q.scalar_type();
  TORCH_CHECK_TYPE((type == at::kHalf || type == at::kBFloat16) && k.scalar_type() == type && v.scalar_type() == type,
                   "attention: q, k and v must be all float16 or all bfloat16, not ", type, ", ", k.scalar_type(),
                   " and ", v.scalar_type());
  TORCH_CHECK_VALUE(
      q.dim() == 4 && k.dim() == 4 && k.sizes() == v.sizes() && q.size(0) == k.size(0) && q.size(3) == k.size(3),
      "attention: q must be [batch, queries, heads, head size], and k and v [batch, keys, key heads, "
      "head size], not ",
      q.sizes(), ", ", k.sizes(), " and ", v.sizes());
}

int to_int(int64_t size) {
  TORCH_CHECK_VALUE(size <= INT_MAX, "attention: a size of ", size, " is too large");
  return static_cast<int>(size);
}

attention::Path path_named(std::string_view name) {
  if (name == "sm80") return attention::Path::kSm80;
  if (name == "sm90a") return attention::Path::kSm90a;
  TORCH_CHECK_VALUE(name == "best", "attention: the path must be 'best', 'sm80' or 'sm90a', not '", name, "'");
  return attention::Path::kBest;
}

attention::Problem describe(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale, bool causal,
                            int64_t left, int64_t right, std::string_view path) {
  const attention::Problem problem{
      .type = q.scalar_type() == at::kHalf ? attention::Type::kFloat16 : attention::Type::kBFloat16,
      .batch = to_int(q.size(0)),
      .queries = to_int(q.size(1)),
      .keys = to_int(k.size(1)),
      .query_heads = to_int(q.size(2)),
      .key_heads = to_int(k.size(2)),
      .head_size = to_int(q.size(3)),
      .scale = static_cast<float>(scale),
      .window_left = static_cast<int>(std::clamp<int64_t>(left, INT_MIN, INT_MAX)),
      .window_right = static_cast<int>(std::clamp<int64_t>(right, INT_MIN, INT_MAX)),
      .causal = causal,
      .path = path_named(path)};
  try {
    attention::check(problem);
  } catch (const std::invalid_argument& error) {
    TORCH_CHECK_VALUE(false, error.what());  // or Python would see a RuntimeError
  }
  return problem;
}

attention::Tensor view_of(const at::Tensor& tensor) {
  // PyTorch leaves any stride on a dimension of size 1.
  const auto stride = [&](int dimension) { return tensor.size(dimension) > 1 ? tensor.stride(dimension) : 0; };
  return {tensor.data_ptr(), stride(0), stride(1), stride(2)};
}

/// The tensor itself if the kernels can read it, as they can a slice of a packed QKV, or else a copy.
at::Tensor readable(const at::Tensor& tensor) {
  const attention::Tensor view = view_of(tensor);
  const bool fits = tensor.stride(3) == 1 && reinterpret_cast<uintptr_t>(view.data) % 16 == 0 &&
                    (view.batch_stride | view.row_stride | view.head_stride) % 8 == 0;
  return fits ? tensor : tensor.clone(at::MemoryFormat::Contiguous);
}

at::Tensor new_like(const at::Tensor& tensor) { return at::empty(tensor.sizes(), tensor.options()); }

std::tuple<at::Tensor, at::Tensor> forward(at::Tensor q, at::Tensor k, at::Tensor v, double scale, bool causal,
                                           int64_t left, int64_t right, bool /*deterministic*/, std::string_view path) {
  check_inputs(q, k, v);
  const c10::cuda::CUDAGuard guard(q.device());
  const attention::Problem problem = describe(q, k, v, scale, causal, left, right, path);
  for (at::Tensor* input : {&q, &k, &v}) *input = readable(*input);

  const at::Tensor out = new_like(q);
  const at::Tensor lse = at::empty({q.size(0), q.size(2), q.size(1)}, q.options().dtype(at::kFloat));
  attention::forward(problem, {view_of(q), view_of(k), view_of(v), view_of(out), lse.data_ptr<float>()},
                     c10::cuda::getCurrentCUDAStream());
  return {out, lse};
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> backward(at::Tensor d_out, at::Tensor q, at::Tensor k, at::Tensor v,
                                                        at::Tensor out, const at::Tensor& lse, double scale,
                                                        bool causal, int64_t left, int64_t right, bool deterministic,
                                                        std::string_view path) {
  check_inputs(q, k, v);
  const c10::cuda::CUDAGuard guard(q.device());
  const attention::Problem problem = describe(q, k, v, scale, causal, left, right, path);
  for (const at::Tensor* tensor : {&d_out, &out}) {
    TORCH_CHECK_VALUE(tensor->sizes() == q.sizes() && tensor->dtype() == q.dtype() && tensor->device() == q.device(),
                      "attention: out and d_out must have the shape, type and device of q");
  }
  TORCH_CHECK_VALUE(lse.sizes().equals({q.size(0), q.size(2), q.size(1)}) && lse.is_contiguous() &&
                        lse.scalar_type() == at::kFloat && lse.device() == q.device(),
                    "attention: lse must be as the forward pass returned it");
  for (at::Tensor* input : {&d_out, &q, &k, &v, &out}) *input = readable(*input);

  const auto scratch = [&](size_t count, at::ScalarType type) {
    return at::empty({static_cast<int64_t>(count)}, q.options().dtype(type));
  };
  const at::Tensor dq = new_like(q), dk = new_like(k), dv = new_like(v);
  const at::Tensor workspace = scratch(attention::workspace_bytes(problem), at::kByte);
  attention::BackwardArguments arguments{{view_of(q), view_of(k), view_of(v), view_of(out), lse.data_ptr<float>()},
                                         view_of(d_out),
                                         view_of(dq),
                                         view_of(dk),
                                         view_of(dv),
                                         workspace.data_ptr()};
  at::Tensor semaphores;  // must live until the kernels are enqueued, or its memory may be handed out before they run
  if (deterministic) {
    semaphores = scratch(attention::semaphore_count(problem), at::kInt);
    arguments.semaphores = semaphores.data_ptr<int>();
  }
  attention::backward(problem, arguments, c10::cuda::getCurrentCUDAStream());
  return {dq, dk, dv};
}

}  // namespace

TORCH_LIBRARY(tiled_attention, library) {
  // The forward pass is always deterministic. It takes that option so that autograd can hand it on.
  library.def(
      "forward(Tensor q, Tensor k, Tensor v, float scale, bool causal, int left, int right, bool deterministic, "
      "str path) -> (Tensor, Tensor)");
  library.def(
      "backward(Tensor d_out, Tensor q, Tensor k, Tensor v, Tensor out, Tensor lse, float scale, bool causal, "
      "int left, int right, bool deterministic, str path) -> (Tensor, Tensor, Tensor)");
}

// For every device, so that a CPU tensor gets the message above and not the dispatcher's.
TORCH_LIBRARY_IMPL(tiled_attention, CompositeExplicitAutograd, library) {
  library.impl("forward", forward);
  library.impl("backward", backward);
}

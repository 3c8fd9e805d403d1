// docs/internals/adding-a-framework.md says how to add a row.
#include "frameworks/framework.h"

namespace wg::frameworks {
namespace {

constexpr Term kTritonKernelTerms[] = {
    {"__syncthreads()", "tl.debug_barrier()"},
    {"__syncwarp()", "tl.debug_barrier()"},
    {"__threadfence()", "an atomic with sem=\"acq_rel\""},
    {"__threadfence_block()", "one with scope=\"cta\""},
    {"run fence.proxy.async",
     "upgrade Triton, whose compiler places this fence: releases before 3.7.1 leave it out after pipelined loads. In "
     "Gluon, "
     "call fence_async_shared()"},
};

constexpr Term kCuPyKernelTerms[] = {
    {"__syncthreads()", "jit.syncthreads()"},
    {"__syncwarp()", "jit.syncwarp()"},
};

constexpr Term kCuPyHostTerms[] = {
    {"`cudaEventRecord`", "`Stream.record`"},
    {"`cudaStreamWaitEvent`", "`Stream.wait_event`"},
    {"`cudaStreamSynchronize`", "`Stream.synchronize`"},
    {"`cudaDeviceSynchronize`", "`Device.synchronize`"},
};

constexpr Term kNumbaKernelTerms[] = {
    {"__syncthreads()", "cuda.syncthreads()"},
    {"__syncwarp()", "cuda.syncwarp()"},
    {"__threadfence()", "cuda.threadfence()"},
    {"__threadfence_block()", "cuda.threadfence_block()"},
};

constexpr Term kNumbaHostTerms[] = {
    {"`cudaEventRecord`", "`Event.record`"},
    {"`cudaStreamWaitEvent`", "`Event.wait`"},
    {"`cudaStreamSynchronize`", "`Stream.synchronize`"},
    {"`cudaDeviceSynchronize`", "`cuda.synchronize`"},
};

}  // namespace

std::span<const Framework> table() {
  // GCC 12 cannot make this constexpr, and it may be needed before global constructors have run.
  static const Framework rows[] = {
      {
          .name = "PyTorch",
          .packages = {"torch"},
          .libraries = {"libc10", "libc10_cuda", "libtorch", "libtorch_cpu", "libtorch_cuda", "libtorch_cuda_linalg",
                        "libtorch_global_deps", "libtorch_nvshmem", "libtorch_python"},
          .header_folders = {"ATen", "c10", "torch"},
          .namespaces = {"at::", "c10::", "torch::", "pybind11::"},
          .checks_own_calls = true,
          .pools_memory = true,
          .pools_graph_memory = true,
          .adapter_judges_copies = true,
          .watchdog_thread = "pt_nccl_watchdg",
          .ships_kernels = true,
          .no_ptx_help =
              "warpgrind computes PyTorch's operators on the host, but only in a Python that heeds PYTHONPATH "
              "(no -E, -I or -S), and only those that go through the dispatcher",
          .array_noun = "a tensor",
          .stream_terms = {"wait_stream", "record_stream", "at::cuda::getCurrentCUDAStream()"},
          .kernel_terms = kTritonKernelTerms,  // torch.compile launches Triton's kernels itself
          .hides_warps = true,
      },
      {
          .name = "Triton",
          .packages = {"triton"},
          .libraries = {"__triton_launcher"},  // which it builds into its cache
          .checks_own_calls = true,
          .pools_memory = true,
          .compiles_kernels = true,
          .array_noun = "an array",
          .kernel_terms = kTritonKernelTerms,
          .hides_warps = true,
      },
      {
          .name = "CuPy",
          .packages = {"cupy", "cupyx", "cupy_backends"},
          .checks_own_calls = true,
          .pools_memory = true,
          .compiles_kernels = true,
          .compiles_own_kernels = true,
          .array_noun = "an array",
          .host_terms = kCuPyHostTerms,
          .kernel_terms = kCuPyKernelTerms,
          .transpiler = "cupyx/jit",
      },
      {
          .name = "numba",
          .packages = {"numba", "numba_cuda"},
          .checks_own_calls = true,
          .pools_memory = true,
          .compiles_kernels = true,
          .array_noun = "an array",
          .host_terms = kNumbaHostTerms,
          .kernel_terms = kNumbaKernelTerms,
      },
      {
          .name = "JAX",
          .packages = {"jax", "jaxlib", "jax_plugins", "jax_cuda12_plugin", "jax_cuda13_plugin"},
          .header_folders = {"xla"},
          .namespaces = {"xla::"},
          .checks_own_calls = true,
          .pools_memory = true,
          .ships_kernels = true,
          .array_noun = "an array",
      },
      {
          .name = "PyCUDA",
          .packages = {"pycuda"},
          .checks_own_calls = true,
          .compiles_kernels = true,
      },
      {
          .name = "TileLang",
          .packages = {"tilelang", "tvm_ffi"},
          .checks_own_calls = true,
          .pools_memory = true,
          .compiles_kernels = true,
      },
      {
          .name = "the CuTe DSL",
          .packages = {"nvidia_cutlass_dsl"},
          .libraries = {"libcuda_dialect_runtime"},  // which its adapter links
          .checks_own_calls = true,
          .compiles_kernels = true,
      },
      {
          .name = "cuTile",
          .packages = {"cuda/tile"},
          .checks_own_calls = true,
          .compiles_kernels = true,
          .hides_warps = true,
      },
      {
          .name = "Taichi",
          .packages = {"taichi"},
          .checks_own_calls = true,
          .pools_memory = true,
          .compiles_kernels = true,
          .hides_warps = true,
      },
      {
          .name = "NVIDIA's libraries",
          // clang-format off
          .libraries = {
              "libcublas", "libcublasLt", "libcublasmp", "libcudnn", "libcudnn_adv", "libcudnn_adv_infer",
              "libcudnn_adv_train", "libcudnn_cnn", "libcudnn_cnn_infer", "libcudnn_cnn_train",
              "libcudnn_engines_precompiled", "libcudnn_engines_runtime_compiled", "libcudnn_engines_tensor_ir",
              "libcudnn_ext", "libcudnn_graph", "libcudnn_heuristic", "libcudnn_ops", "libcudnn_ops_infer",
              "libcudnn_ops_train", "libcufft", "libcufftMp", "libcufftw", "libcurand", "libcusolver", "libcusolverMg",
              "libcusolverMp", "libcusparse", "libcusparseLt", "libcutensor", "libcutensorMg", "libcutensorMp",
              "libnccl", "libnvinfer", "libnvinfer_dispatch", "libnvinfer_lean", "libnvinfer_plugin",
              "libnvinfer_vc_plugin"},
          // clang-format on
          .checks_own_calls = true,
          .pools_memory = true,
          .spreads_calls = true,
          .ships_kernels = true,
          .no_ptx_help = "this library is closed, and warpgrind has no stand-in for this part of it; run with `--on "
                         "gpu`, or compute that step on the host in your tests",
      },
      {
          .name = "bindings",
          .packages = {"cuda"},
          // Triton builds a `cuda_utils` into its cache. So might a user, and the Python that calls it tells them
          // apart.
          .libraries = {"libcudart", "libffi", "_ctypes", "_cffi_backend", "cuda_utils"},
          .forwards_calls = true,
      },
  };
  return rows;
}

}  // namespace wg::frameworks

"""What each framework needs in order to run under warpgrind. docs/internals/adding-a-framework.md has the recipe."""

# The kinds of run. On a real GPU, frameworks run as they are, but each array is an allocation of its own. Deep checks
# also need the PTX of what is compiled at run time. These are no enum, since every Python of a run imports this file.
CPU, GPU, DEEP_CHECKS = 1, 2, 4

# A module, the adapter in this package that is switched on when the program imports it, and the runs that use it.
# An adapter may have `before_import()` and `after_import(module)`. In one run, a module has one adapter at most.
TABLE = (
    ("cuda.bindings._internal.runtime", "bindings", CPU),
    ("cupy", "gpu.cupy", GPU),
    ("cupy.cuda", "cupy.arrays", CPU),
    ("cupy.cuda.compiler", "cupy.compiler", CPU | DEEP_CHECKS),
    ("cupy.random._bit_generator", "cupy.bit_generators", CPU),
    ("cupyx.jit._compile", "cupy.jit", CPU),
    ("cutile_cache._env", "cutile", CPU),
    ("cutlass.cutlass_dsl.cutlass_env_manager", "cute_dsl", CPU),
    ("flash_attn.cute.cache_utils", "flash_attention", CPU),
    ("flashinfer.jit.cpp_ext", "flashinfer.builds", CPU),
    ("flashinfer.jit.env", "flashinfer.cache", CPU),
    ("jax", "gpu.jax", GPU),
    ("jax._src.xla_bridge", "jax.backend", CPU),
    ("jaxlib.xla_client", "jax.custom_calls", CPU),
    ("numba.cuda", "numba", CPU),
    ("numba.cuda", "gpu.numba", DEEP_CHECKS),
    ("pycuda.compiler", "pycuda", CPU),
    ("quack", "quack.cache", CPU),
    ("quack.autotuner", "quack.autotuner", CPU),
    ("taichi._lib.core.taichi_python", "taichi", CPU),
    ("tilelang", "tilelang", CPU),
    ("torch", "pytorch", CPU),
    ("torch", "pytorch.allocator", GPU),
    ("torch._inductor.runtime.autotune_cache", "inductor.tuning_results", CPU),
    ("torch._inductor.runtime.benchmarking", "inductor.benchmarks", CPU),
    ("torch._inductor.runtime.cache_dir_utils", "inductor.cache", CPU),
    ("torch._inductor.runtime.triton_heuristics", "inductor.launches", CPU),
    ("torch._inductor.utils", "inductor.profiling", CPU),
    ("torch.amp.grad_scaler", "pytorch.loss_scaling", CPU | DEEP_CHECKS),
    ("torch.distributed.distributed_c10d", "pytorch.watchdog", CPU | GPU),
    ("torch.utils.cpp_extension", "pytorch.extensions", CPU),
    ("triton.backends.nvidia.compiler", "triton.compiler", CPU | DEEP_CHECKS),
    ("triton.backends.nvidia.driver", "triton.views", CPU),
    ("triton.runtime.autotuner", "triton.autotuner", CPU),
    ("triton.runtime.cache", "triton.cache", CPU),
    ("triton.testing", "triton.testing", CPU),
)

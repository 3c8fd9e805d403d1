"""Builds the kernels with the Makefile, which gives each its own architectures, and links them to the operators."""

import os
import subprocess
from pathlib import Path

from setuptools import setup  # type: ignore[import-untyped,unused-ignore]
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CUDAExtension

HERE = Path(__file__).resolve().parent
LIBRARY = "build/libattention.a"


class Build(BuildExtension.with_options(no_python_abi_suffix=True)):  # type: ignore[misc]
    def run(self) -> None:
        jobs = os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0))
        subprocess.run(["make", f"-j{jobs}", f"NVCC={CUDA_HOME}/bin/nvcc", "library"], cwd=HERE, check=True)
        super().run()


operators = CUDAExtension(
    "tiled_attention._operators",
    ["python/tiled_attention/operators.cpp"],
    include_dirs=[str(HERE / "src")],
    extra_objects=[LIBRARY],
    depends=[LIBRARY, "src/attention.h"],
    extra_compile_args=["-std=c++20", "-O1", "-g1"],  # nothing here is hot, and these compile fastest
)
setup(ext_modules=[operators], cmdclass={"build_ext": Build})

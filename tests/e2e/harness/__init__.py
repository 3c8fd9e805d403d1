"""Compiles CUDA programs, runs them under warpgrind and judges the reports.

docs/internals/contributing.md explains its use.
"""

from harness.tools import BUILD, ROOT, WARPGRIND, Run, compile_cuda, nvcc, places_in, run_warpgrind

__all__ = ["BUILD", "ROOT", "WARPGRIND", "Run", "compile_cuda", "nvcc", "places_in", "run_warpgrind"]

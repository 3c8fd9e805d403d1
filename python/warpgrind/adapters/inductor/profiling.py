"""Inductor's benchmark through the profiler would find no kernels in the profile. It runs once, like the others."""

from types import ModuleType

from warpgrind.adapters.inductor.benchmarks import run_once


def after_import(utilities: ModuleType) -> None:
    vars(utilities)["do_bench_using_profiling"] = lambda fn, *arguments, **keywords: run_once(None, fn)

"""On a GPU, warpgrind adds work of its own, reuses memory and closes pages. No correct program may notice."""

import os
import runpy
import subprocess
import sys

import pytest

from harness import BUILD, ROOT

ADAPTERS = runpy.run_path(ROOT / "python/warpgrind/adapters/__init__.py")
OUTPUTS = {
    "capture_beside_waits": 500,
    "capture_beside_deep_check": 63,
    "free_during_capture": 2,
    "reuse_through_default_stream": 2,
    "graph_in_two_streams": 100,
    "chunks_in_flight": 6,
    "flag_through_table": 5,
    "semaphore_beside_copy": 9,
    "fork_during_copy": 1,
}


@pytest.mark.parametrize("scenario", OUTPUTS)
def test_the_result_is_right_and_the_run_is_silent(on_gpu, scenario):
    run = on_gpu(f"hazards.{scenario}")
    assert run.clean, str(run)
    assert run.stdout == f"{OUTPUTS[scenario]}\n"


@pytest.mark.skipif("WARPGRIND_TEST_GPU" in os.environ, reason="other tests use the same GPU's memory")
def test_the_memory_of_small_allocations_comes_back(on_gpu):
    assert on_gpu("hazards.many_small_ones", "--deep-checks", "no").stdout == "1\n"


@pytest.mark.skipif("WARPGRIND_TEST_GPU" in os.environ, reason="NVIDIA's driver may read it early by itself")
def test_a_graph_reads_pageable_memory_in_its_turn(on_gpu):
    assert on_gpu("hazards.graph_from_pageable").stdout == "42\n"


@pytest.mark.parametrize("adapter", [adapter for _, adapter, modes in ADAPTERS["TABLE"] if modes > ADAPTERS["CPU"]])
def test_an_adapter_needs_only_what_the_library_for_a_gpu_has(adapter):
    library = BUILD / "lib/warpgrind"
    variables = {"LD_PRELOAD": library / "gpu/libwarpgrind-gpu.so", "PYTHONPATH": ROOT / "python"}
    subprocess.run([sys.executable, "-c", f"import warpgrind.adapters.{adapter}"], env=variables, check=True)


def test_a_free_after_the_exit_has_begun_is_no_leak(on_gpu):
    run = on_gpu("hazards.late_owner", "--check", "all")
    assert run.clean, str(run)


def test_checks_go_on_after_a_capture_is_abandoned(on_gpu):
    assert on_gpu("hazards.abandon_capture").report["stats"]["deep_launches"] == 1

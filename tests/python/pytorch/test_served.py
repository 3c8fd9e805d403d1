"""PyTorch keeps its own allocator, and what is built on that works."""

import re
import sys
from pathlib import Path

import pytest

from harness import run_warpgrind

OVERFLOW = """
import torch
x, y = torch.zeros(256, device="cuda"), torch.zeros(256, device="cuda")
storage = torch._C._construct_storage_from_data_pointer(x.data_ptr(), x.device, 2048)
torch.empty(0, device="cuda").set_(storage, 256, (1,)).fill_(1)
large = torch.ones(30 << 20, device="cuda")
print(torch.cuda.get_allocator_backend(), y.sum().item(), large[::4096].sum().item())
"""


def test_correct_programs_are_silent(tmp_path):
    suite = Path(__file__).parent / "data" / "served.py"
    words = ["-m", "pytest", "-q", "-c", "/dev/null", "--noconftest", "-p", "no:cacheprovider", suite]
    result = run_warpgrind(sys.executable, *words, cwd=tmp_path, timeout=600)
    assert result.clean and re.search(r"^\d\d passed", result.stdout, re.MULTILINE), str(result)


@pytest.mark.parametrize(
    ("env", "backend"),
    [
        ({"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}, "native"),
        ({"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}, "cudaMallocAsync"),
        ({"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}, "native"),
    ],
)
def test_the_users_settings_hold_and_hide_nothing(python, env, backend):
    result = python(OVERFLOW, env=env)
    kinds = [finding["kind"] for finding in result.findings]
    assert (result.stdout, kinds, result.complete) == (f"{backend} 0.0 7680.0\n", ["out-of-bounds"], True), str(result)


def test_compiled_code_agrees_with_the_cpu_in_every_mode(python):
    result = python("data/compiled.py", "modes")
    assert result.clean and result.stdout.split() == ["default", "reduce-overhead", "max-autotune"], str(result)


def test_compiled_code_may_fall_back_on_built_in_operators(python):
    result = python("data/compiled.py", "fallbacks")
    assert result.clean and result.stdout == "ok\n", str(result)


def test_a_race_in_a_configuration_that_inductor_drops_is_found_in_every_run(python):
    for _ in range(2):
        result = python("data/compiled.py", "tuning")
        assert (result.stdout, result.kinds) == ("127.0\n", ["data-race"]), str(result)
        assert result.report["stats"]["launches"] < 8


def test_what_a_gpu_refuses_during_a_capture_fails(python):
    result = python("data/illegal.py")
    refused = ["item", "to_host", "from_pageable", "nonzero", "mask", "synchronize", "query", "new_tensor"]
    assert result.stdout.split() == refused, str(result)


def test_a_script_may_end_just_after_backward(python):
    result = python("""
import sys, torch
sys.setswitchinterval(10)  # autograd's thread gets the GIL only when this one gives it up
x = torch.zeros(128, device="cuda", requires_grad=True)
x.exp().sum().backward()
""")
    assert result.clean, str(result)

"""Which code runs on which GPU, and which GPU a program gets."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import WARPGRIND, compile_cuda, nvcc, run_warpgrind

DATA = Path(__file__).parent / "data"
PTXAS = Path(nvcc()).with_name("ptxas")
INVALID_PTX, NO_BINARY = "218", "209"


def built_for(*targets, code="compute", flags=()):
    gencodes = [f"-gencode=arch=compute_{target},code={code}_{target}" for target in targets]
    return compile_cuda(DATA / "which_gpu.cu", *gencodes, *flags)


@pytest.mark.parametrize(
    ("targets", "gpu", "taken"),
    [
        (("90a", "100a", "100f"), "100", "100a"),
        (("90a", "100a", "100f"), "103a", "100f"),
        (("90a", "100a", "100f"), "120a", None),
        (("80", "90a", "120f"), "100f", "80"),
        (("80", "90a", "120f"), "121", "120f"),
    ],
)
def test_a_gpu_takes_the_ptx_that_a_driver_would(targets, gpu, taken):
    result = run_warpgrind(built_for(*targets), options=["--arch", f"sm_{gpu}"])
    assert result.stdout == f"sm_{gpu[:3]} " + (f"runs {taken}" if taken else ""), str(result)
    assert result.clean if taken else "cudaErrorNoKernelImageForDevice" in result.findings[0]["message"], str(result)


@pytest.mark.parametrize(
    ("target", "code", "flags"), [("100f", "compute", ()), ("103a", "sm", ()), ("120a", "sm", ("-rdc=true",))]
)
def test_a_program_for_one_gpu_runs_as_that_gpu_and_says_so(target, code, flags):
    result = run_warpgrind(built_for(target, code=code, flags=flags))
    assert result.clean and result.stdout == f"sm_{target[:3]} runs {target}", str(result)
    assert f"so it ran as sm_{target[:3]}a" in " ".join(result.stderr.split())
    assert f"on the CPU as sm_{target[:3]}a" in result.stderr


def test_the_default_gpu_stays_if_it_has_code_or_is_named():
    assert run_warpgrind(built_for("90a", "100a", "100f")).stdout == "sm_90 runs 90a"
    named = run_warpgrind(built_for("100f"), options=["--arch", "sm_90a"])
    assert named.stdout == "sm_90 " and "--arch sm_100f" in named.stderr, str(named)


def test_a_capture_keeps_its_gpu_and_cancels_clusters_again(tmp_path):
    program = compile_cuda(DATA.parent / "launch_control.cu", "-gencode=arch=compute_100f,code=compute_100f")
    capture = tmp_path / "launch.wgc"
    first = run_warpgrind(program, "slot_reused", options=["--capture", str(capture), "--kernel", "take_tiles"])
    again = run_warpgrind(capture)
    assert first.kinds == again.kinds == ["data-race"] and "on the CPU as sm_100," in again.stderr, str(again)


@pytest.mark.parametrize("mode", ["--ptx", "--ptx-only"])
def test_a_build_for_a_later_gpu_keeps_its_fullest_target(mode, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    gencodes = [f"-gencode=arch=compute_{target},code=sm_{target}" for target in ("100a", "100")]
    compiler = [nvcc(), *gencodes, DATA / "which_gpu.cu", "-o", "app"]
    subprocess.run([WARPGRIND, "build", mode, "--arch", "sm_100a", "--", *compiler], cwd=tmp_path, check=True)
    result = run_warpgrind(tmp_path / "app")
    assert result.clean and result.stdout == "sm_100 runs 100a", str(result)


@pytest.mark.parametrize(("gpu", "limits"), [("100", "232448 2048 32 16"), ("120", "101376 1536 24 8")])
def test_a_gpu_has_its_own_limits(gpu, limits):
    result = run_warpgrind(built_for("80", "90a", "120f"), "limits", options=["--arch", f"sm_{gpu}"])
    assert result.clean and result.stdout == limits, str(result)


def write_kernel(path, target, statement=""):
    path.write_text(
        f".version 8.8\n.target sm_{target}\n.address_size 64\n"
        ".visible .entry k() .maxntid 128 .minnctapersm 1 {\n"
        ".reg .b32 r, wgmma; .reg .b64 d; .reg .b16 h; .reg .b8 b; .reg .f32 f; // tcgen05.fence\n"
        f"{statement}\nret;\n}}\n"
    )
    return path


def load(gpu, *paths):
    return run_warpgrind(sys.executable, DATA / "load_modules.py", *paths, options=["--arch", f"sm_{gpu}"])


def assembles(path, gpu):
    command = [PTXAS, f"-arch=sm_{gpu}", "-lineinfo", path, "-o", path.with_suffix(".cubin")]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_text_and_cubins_load_only_where_their_target_runs(tmp_path):
    targets = ["90", "90a", "100a", "100f", "103a", "120"]
    result = load("103", *(write_kernel(tmp_path / f"{target}.ptx", target) for target in targets))
    assert result.stdout.split() == ["0", INVALID_PTX, INVALID_PTX, "0", "0", INVALID_PTX], str(result)
    cubin = tmp_path / "k.cubin"
    subprocess.run([nvcc(), "-cubin", "-lineinfo", "-arch=sm_100a", DATA / "which_gpu.cu", "-o", cubin], check=True)
    assert (load("100", cubin).stdout, load("103", cubin).stdout) == ("0\n", f"{NO_BINARY}\n")


TENSOR_COPY = "cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes"
STATEMENTS = [
    "mov.b32 wgmma, 0;",
    "wgmma.fence.sync.aligned;",
    "tcgen05.fence::before_thread_sync;",
    "setmaxnreg.dec.sync.aligned.u32 24;",
    "griddepcontrol.wait;",
    "add.f32x2 d, d, d;",
    "st.bulk [d], 8, 0;",
    "cvt.rn.satfinite.e2m1x2.f32 b, f, f;",
    "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [d], [d];",
    "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [d], [d];",
    TENSOR_COPY + ".tile::gather4 [r], [d, {r, r, r, r, r}], [r];",
    TENSOR_COPY + ".cta_group::2 [r], [d, {r, r}], [r];",
]


@pytest.mark.parametrize("target", ["80", "90a", "100", "103f", "120a"])
def test_text_is_invalid_exactly_if_ptxas_says_so(target, tmp_path):
    paths = [write_kernel(tmp_path / f"{at}.ptx", target, statement) for at, statement in enumerate(STATEMENTS)]
    expected = ["0" if assembles(path, target) else INVALID_PTX for path in paths]
    result = load(target, *paths)
    assert dict(zip(STATEMENTS, result.stdout.split(), strict=True)) == dict(zip(STATEMENTS, expected, strict=True))
    assert expected[0] == "0" and "on line 6 needs" in result.findings[0]["message"], str(result)

"""The ways in which a program can hold cuBLAS and cuFFT."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, nvcc

DATA = Path(__file__).parent / "data"
OURS = BUILD / "lib" / "warpgrind"
SONAMES = {12: ("libcublas.so.12", "libcufft.so.11"), 13: ("libcublas.so.13", "libcufft.so.12")}


def nvidias(soname):
    root = Path(nvcc()).resolve().parent.parent
    return next(path for folder in ("lib64", "lib") for path in (root / folder).glob(soname))


def assert_computes(result, cuda):
    assert result.clean, str(result)
    assert result.stdout == f"cuBLAS {cuda}: 30; cuFFT {cuda - 1}: 10 -2\n"


@pytest.fixture
def opener(compile):
    return compile("data/client.c", "-DOPEN", "-ldl", defaults=False)


@pytest.fixture
def bundled(tmp_path):
    """Copies under the names that auditwheel gives."""
    paths = [tmp_path / "libcublas-1f2e3d4c.so.12.8", tmp_path / "libcufft-0c2a3f5e.so.11.3"]
    for path, part in zip(paths, ["-DONLY_BLAS", "-DONLY_FFT"], strict=True):
        flags = ["-O2", "-shared", "-fPIC", part, f"-Wl,-soname,{path.name}"]
        subprocess.run(["cc", *flags, DATA / "mock.c", "-o", path], check=True)
    return paths


@pytest.mark.parametrize("cuda", SONAMES)
def test_a_bare_soname_finds_the_stand_in(run, opener, cuda):
    assert_computes(run(opener, *SONAMES[cuda]), cuda)


def test_nvidias_libraries_are_redirected_when_opened_by_path(run, opener):
    assert_computes(run(opener, *map(nvidias, SONAMES[13])), 13)


def test_nvidias_libraries_are_redirected_when_an_rpath_finds_them(compile, run):
    rpath = f"-Xlinker=--disable-new-dtags,-rpath,{nvidias('libcufft.so.12').parent}"
    assert_computes(run(compile("data/client.c", *(f"-l:{name}" for name in SONAMES[13]), rpath, defaults=False)), 13)


def test_copies_that_a_wheel_has_renamed_are_redirected(run, opener, bundled):
    assert_computes(run(opener, *bundled), 12)


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_static_libraries_are_redirected(compile, run, runtime):
    assert_computes(run(compile("data/client.c", "mock.c", "-O2", f"-cudart={runtime}", defaults=False)), 13)


@pytest.mark.parametrize(("name", "reason"), [("cublasOfTomorrow", "not supported"), ("cublasSdot", "legacy API")])
def test_a_function_that_is_not_covered_fails_by_name(run, opener, bundled, name, reason):
    result = run(opener, *bundled, name)
    assert (result.status, result.complete) == (125, False), str(result)
    assert result.stdout.endswith("\n15\n")
    assert re.search(f"`{name}`.*{reason}", result.stderr)


def test_a_handle_of_cublaslt_is_harmless(run):
    script = (
        f"import ctypes; lt, handle = ctypes.CDLL('{nvidias('libcublasLt.so.13')}'), ctypes.c_void_p();"
        "print(lt.cublasLtCreate(ctypes.byref(handle)), lt.cublasLtGetVersion() // 10000, lt.cublasLtDestroy(handle))"
    )
    result = run(sys.executable, "-c", script)
    assert result.clean and result.stdout == "0 13 0\n", str(result)


@pytest.mark.parametrize("soname", SONAMES[13])
def test_the_stand_in_has_every_function_of_the_toolkits_library(soname):
    def exported(library):
        listing = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True)
        return set(re.findall(r" T (\w+)", listing.stdout))

    assert exported(nvidias(soname)) - exported(OURS / soname) == set()

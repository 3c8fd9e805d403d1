import os
import random
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from harness import WARPGRIND, nvcc

KERNEL = """#include <string>
#include "tile.cuh"
template <class T> __global__ void scale(T* out) { *out = twice(*out); }
std::string launch() { scale<<<1, 1>>>((float*)nullptr); return std::string(1, 'x') + "y"; }
"""
HEADER = "template <class T> __device__ T twice(T value) { return value + value; }\n"
SHARED = "-shared -Xcompiler -fPIC src/kernel.cu"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """One source as three libraries: recorded by `warpgrind build`, with line info, and with nothing."""
    folder = tmp_path_factory.mktemp("inspect")
    (folder / "src").mkdir()
    (folder / "src" / "kernel.cu").write_text(KERNEL)
    (folder / "src" / "tile.cuh").write_text(HEADER)
    shutil.copytree(folder / "src", folder / "copy")
    for line in (
        f"{WARPGRIND} build -- {nvcc()} {SHARED} -gencode arch=compute_90a,code=sm_90a -o recorded.so",
        "strip recorded.so",
        f"{nvcc()} {SHARED} -lineinfo -arch=sm_80 -o lines.so",
        f"{nvcc()} {SHARED} -D_GLIBCXX_USE_CXX11_ABI=0 -o bare.so",
    ):
        subprocess.run(line, shell=True, cwd=folder, check=True, env={**os.environ, "XDG_CACHE_HOME": str(folder)})
    return folder


@pytest.fixture
def edit():
    """edit(path, text) rewrites a file for the length of the test."""
    saved = []

    def write(path, text, keep_time=False):
        status = path.stat()
        saved.append((path, path.read_text(), (status.st_atime_ns, status.st_mtime_ns)))
        path.write_text(text)
        os.utime(path, ns=saved[-1][2] if keep_time else (time.time_ns() + 2 * 10**9,) * 2)

    yield write
    for path, text, times in saved:
        path.write_text(text)
        os.utime(path, ns=times)


@pytest.fixture
def verdict(warpgrind):
    def ask(source, binary):
        done = warpgrind("inspect", "--source", source, binary)
        [check] = done.report["source_checks"]
        assert done.returncode == (0 if check["verdict"].endswith("compiled-in") else 1)
        return check["verdict"]

    return ask


def test_a_library_is_described(built, warpgrind):
    done = warpgrind("inspect", built / "lines.so")
    [found] = done.report["binaries"]
    assert found["kernels"] == ["void scale<float>(float*)"]
    assert (found["machine_code"], found["ptx"], found["has_line_info"]) == (["sm_80"], ["compute_80"], "all")
    assert found["runs_on"] == ["sm_80", "sm_86", "sm_88", "sm_89"]
    assert "sm_90" in found["runs_from_ptx"]
    assert "sm_75" not in found["runs_from_ptx"]
    assert (found["cxx_abi"], found["static_cudart"]) == ("cxx11", True)
    assert {str(built / "src" / "kernel.cu"), str(built / "src" / "tile.cuh")} <= set(found["sources"])
    assert "sm_80 (A100)" in done.stdout


def test_machine_code_alone_and_the_old_abi(built, warpgrind):
    [found] = warpgrind("inspect", built / "recorded.so").report["binaries"]
    assert (found["kernels"], found["has_ptx"]) == (["void scale<float>(float*)"], "none")
    assert (found["runs_on"], found["runs_from_ptx"]) == (["sm_90"], [])
    [found] = warpgrind("inspect", built / "bare.so").report["binaries"]
    assert (found["cxx_abi"], found["has_line_info"]) == ("old", "none")
    assert found["sources"] == ["kernel.cu"]


def test_a_wheel_is_read_without_unpacking(built, warpgrind, verdict, tmp_path):
    with zipfile.ZipFile(tmp_path / "k.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("k/__init__.py", "")
        wheel.write(built / "recorded.so", "k/_C.so")
    assert [found["name"] for found in warpgrind("inspect", "k.whl").report["binaries"]] == ["k/_C.so"]
    assert verdict(built / "src" / "kernel.cu", "k.whl") == "compiled-in"
    (tmp_path / "cut.whl").write_bytes((tmp_path / "k.whl").read_bytes()[:-100])
    assert "damaged wheel" in warpgrind("inspect", "cut.whl").stderr


@pytest.mark.parametrize("name", ["kernel.cu", "tile.cuh"])
def test_only_a_checksum_says_compiled_in(built, verdict, name):
    source = built / "src" / name
    assert verdict(source, built / "recorded.so") == "compiled-in"
    assert verdict(source, built / "lines.so") == "probably-compiled-in"
    assert verdict(source, built / "bare.so") == "unknown"


@pytest.mark.parametrize("name", ["kernel.cu", "tile.cuh"])
def test_an_edit_is_newer(built, verdict, edit, name):
    source = built / "src" / name
    edit(source, source.read_text().replace("value + value", "value * value").replace("1, 1", "2, 2"))
    for binary in ("recorded.so", "lines.so", "bare.so"):
        assert verdict(source, built / binary) == "newer"


def test_an_edit_with_an_old_time_is_found(built, verdict, edit):
    edit(built / "src" / "tile.cuh", HEADER + "// more\n", keep_time=True)
    for binary in ("recorded.so", "lines.so"):
        assert verdict(built / "src" / "tile.cuh", built / binary) == "newer"


def test_a_save_with_no_change_is_still_compiled_in(built, verdict, edit):
    edit(built / "src" / "kernel.cu", KERNEL)
    assert verdict(built / "src" / "kernel.cu", built / "recorded.so") == "compiled-in"


@pytest.mark.parametrize("binary", ["recorded.so", "lines.so"])
@pytest.mark.parametrize("name", ["kernel.cu", "tile.cuh"])
def test_an_edit_to_an_uncompiled_copy_is_exposed(built, warpgrind, edit, binary, name):
    edit(built / "copy" / name, "// the fix\n")
    done = warpgrind("inspect", "--source", built / "copy" / name, built / binary)
    [check] = done.report["source_checks"]
    assert (done.returncode, check["verdict"]) == (1, "absent")
    assert check["similar"] == [{"path": str(built / "src" / name), "contents": "different"}]
    assert str(built / "src" / name) in done.stdout


@pytest.mark.parametrize("binary", ["recorded.so", "lines.so", "bare.so"])
@pytest.mark.parametrize("name", ["kernel_v2.cu", "kernl.cu"])
def test_a_similar_name_is_offered(built, warpgrind, tmp_path, binary, name):
    (tmp_path / name).write_text(KERNEL)
    [check] = warpgrind("inspect", "--source", name, built / binary).report["source_checks"]
    assert check["verdict"] == "absent"
    assert [os.path.basename(other["path"]) for other in check["similar"]] == ["kernel.cu"]


def test_host_code_through_objects_and_links(warpgrind, verdict, shell, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "n.h").write_text("#define N 1\n")
    for name in "ab":
        (tmp_path / "work" / f"{name}.c").write_text(f'#include "n.h"\nint {name}(void) {{ return N; }}\n')
    link = "gcc -shared -Wl,--gc-sections -s a.o b.o -o lib.so"
    warpgrind("build", "--", "sh", "-c", f"gcc -c work/a.c && gcc -MMD -c work/b.c && {link}")
    assert verdict("work/n.h", "lib.so") == "compiled-in"

    # The build does not know that b.o depends on the header.
    (tmp_path / "work" / "n.h").write_text("#define N 2\n")
    warpgrind("build", "--", "sh", "-c", f"gcc -c work/a.c && {link}")
    assert verdict("work/n.h", "lib.so") == "newer"

    # Nor is b.o's header known if b.o was made outside warpgrind.
    shell("gcc -c work/b.c && gcc -shared a.o b.o -o lib.so")
    assert verdict("work/n.h", "lib.so") == "probably-compiled-in"

    shell("gcc -g -c work/b.c -o debug.o")
    assert verdict("work/b.c", "debug.o") == "probably-compiled-in"

    (tmp_path / "work").rename(tmp_path / "moved")
    assert verdict("moved/a.c", "lib.so") == "compiled-in"
    (tmp_path / "moved" / "a.c").write_text("edited")
    assert verdict("moved/a.c", "lib.so") == "absent"


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
def test_a_hard_linked_cache_hit_is_recorded_and_the_cache_is_untouched(warpgrind, verdict, shell, tmp_path):
    (tmp_path / "n.h").write_text("#define N 1\n")
    (tmp_path / "a.c").write_text('#include "n.h"\nint a = N;\n')
    line = "rm -f a.o && CCACHE_HARDLINK=1 ccache gcc -MMD -c a.c"
    shell(line)
    pristine = (tmp_path / "a.o").read_bytes()
    warpgrind("build", "--", "sh", "-c", line)
    assert verdict("n.h", "a.o") == "compiled-in"
    shell(line)
    assert (tmp_path / "a.o").read_bytes() == pristine


def test_an_edit_during_the_compile_is_not_vouched_for(warpgrind, verdict, tmp_path):
    (tmp_path / "a.c").write_text("int a;\n")
    (tmp_path / "late").write_text('#!/bin/sh\n"$@" && sleep 0.05 && echo "int b;" >> a.c\n')
    (tmp_path / "late").chmod(0o755)
    warpgrind("build", "--", "gcc", "-wrapper", "./late", "-c", "a.c")
    assert verdict("a.c", "a.o") == "unknown"


def test_no_record_leaves_the_object_as_the_compiler_wrote_it(warpgrind, shell, tmp_path):
    (tmp_path / "a.c").write_text("int a;\n")
    shell("gcc -c a.c -o outside.o")
    warpgrind("build", "--no-record", "--", "gcc", "-c", "a.c")
    assert (tmp_path / "a.o").read_bytes() == (tmp_path / "outside.o").read_bytes()


@pytest.mark.parametrize(
    "contents", [b"", b"#!/bin/sh\n", b"\x7fELF\x02\x01", b"PK\x03\x04", b"!<arch>\nx", b"\0" * 99]
)
def test_other_files_are_refused_by_name(warpgrind, tmp_path, contents):
    (tmp_path / "input").write_bytes(contents)
    done = warpgrind("inspect", "input")
    assert done.returncode == 2
    assert done.stderr.startswith("warpgrind: input: ")


def test_missing_inputs_and_an_output_over_an_input(built, warpgrind, tmp_path):
    shutil.copy(built / "bare.so", tmp_path)
    for words in (["nothing"], ["."], ["--source", "nothing", "bare.so"], ["--json", "./bare.so", "bare.so"]):
        assert warpgrind("inspect", *words).returncode == 2
    assert (tmp_path / "bare.so").read_bytes() == (built / "bare.so").read_bytes()


def test_damage_never_crashes(built, warpgrind, tmp_path):
    whole, dice = (built / "lines.so").read_bytes(), random.Random(1)
    fatbin = whole.index(b"\x50\xed\x55\xba\x01\x00\x10\x00")
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[dice.choice([fatbin + dice.randrange(6000), -1 - dice.randrange(3000)])] = dice.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        assert warpgrind("inspect", "damaged").returncode in (0, 2)


def test_it_says_whether_warpgrind_can_run_a_binary(built, warpgrind, tmp_path):
    subprocess.run(["strip", built / "lines.so", "-o", tmp_path / "stripped.so"], check=True)
    assert "warpgrind     can run it" in warpgrind("inspect", built / "lines.so").stdout
    assert "cannot run it: its CUDA runtime is static" in warpgrind("inspect", "stripped.so").stdout


def test_relocatable_code_with_large_arrays_is_read(warpgrind, shell, tmp_path):
    (tmp_path / "a.cu").write_text(
        "__device__ int zeros[1 << 20];\n"
        "__global__ void k(int i) { __shared__ int tile[8192]; tile[threadIdx.x] = i; zeros[i] = tile[i]; }\n"
    )
    shell("nvcc -gencode arch=compute_90,code=sm_90 -dc a.cu")
    [found] = warpgrind("inspect", "a.o").report["binaries"]
    assert (found["kernels"], found["warpgrind_runs"]) == (["k(int)"], "none")


def test_one_bad_library_does_not_hide_the_others(built, warpgrind, tmp_path):
    with zipfile.ZipFile(tmp_path / "k.whl", "w") as wheel:
        wheel.writestr("k/bad.so", (built / "lines.so").read_bytes()[:5000])
        wheel.write(built / "lines.so", "k/good.so")
    done = warpgrind("inspect", "k.whl")
    assert (done.returncode, [found["name"] for found in done.report["binaries"]]) == (2, ["k/good.so"])
    assert "k/bad.so" in done.stderr


@pytest.mark.parametrize("name", ["fast-kernels", "kernels"])
def test_a_package_is_found_by_either_name_and_not_imported(built, warpgrind, tmp_path, name):
    site = tmp_path / "site"
    files = {
        "kernels/__init__.py": "raise SystemExit(1)",
        "fast_kernels-1.dist-info/METADATA": "Name: fast-kernels\nVersion: 1\n",
        "fast_kernels-1.dist-info/RECORD": "kernels/__init__.py,,\nkernels_cuda.so,,\n",
    }
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
    shutil.copy(built / "lines.so", site / "kernels_cuda.so")
    done = warpgrind("inspect", "--python", sys.executable, name, PYTHONPATH=str(site))
    assert [found["name"] for found in done.report["binaries"]] == [str(site / "kernels_cuda.so")]


# The section .warpgrind.sources as the first release wrote it, for /first-release/a.c and the n.h that it includes.
FIRST_RECORD = bytes.fromhex(
    "28b52ffd205c650200c2c4101680356e644650932e9477d004600fca649f5a7714cb5a44159603626a424f7ce3625911a2ac61b7dcdc82"
    "e7da32cc91eac123683acab3b507e9de3f0750676b3b700c010048425414"
)


def test_a_record_of_the_first_release_opens_whole(warpgrind, verdict, shell, tmp_path):
    (tmp_path / "n.h").write_text("#define N 1\n")
    (tmp_path / "a.c").write_text('#include "n.h"\nint a = N;\n')
    (tmp_path / "record").write_bytes(FIRST_RECORD)
    shell("gcc -c a.c && objcopy --add-section .warpgrind.sources=record a.o")
    [found] = warpgrind("inspect", "a.o").report["binaries"]
    assert found["sources"] == ["/first-release/a.c", "/first-release/n.h"]
    assert (verdict("a.c", "a.o"), verdict("n.h", "a.o")) == ("compiled-in", "compiled-in")
    (tmp_path / "n.h").write_text("#define N 2\n")
    assert verdict("n.h", "a.o") == "absent"

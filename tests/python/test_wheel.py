"""The wheel, built from a copy of the sources and used in an environment of its own."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, compile_cuda


def finished(*command, **options):
    return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 1800, **options})


def output_of(*command, **options):
    done = finished(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """With the main build's compiler, flags and relative paths, so that ccache has every object."""
    folder = tmp_path_factory.mktemp("wheel")
    sources = folder / "sources"
    for name in output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (sources / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, sources / name)
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
    same = ["CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "WARPGRIND_WERROR", "WARPGRIND_CUDA_INCLUDE_DIR"]
    settings = ["-Cbuild-dir=build", *(f"-Ccmake.define.{name}={cache[name]}" for name in same)]
    output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, *settings, sources)
    shutil.rmtree(sources)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    """An environment with the wheel, which borrows pytest from ours."""
    folder = tmp_path_factory.mktemp("with space")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    output_of(sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "--no-index", wheel)
    [packages] = folder.glob("lib/python3*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.fixture(scope="module")
def buggy():
    return compile_cuda(ROOT / "examples" / "reverse.cu")


def test_one_wheel_serves_every_python_and_needs_no_package(wheel):
    assert re.fullmatch(r"warpgrind-[\d.]+-py3-none-linux_\w+\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        [metadata] = [name for name in archive.namelist() if re.fullmatch(r"[^/]+/METADATA", name)]
        assert b"Requires-Dist" not in archive.read(metadata)
        assert "warpgrind/py.typed" in archive.namelist()


def test_it_has_all_that_the_build_has_and_the_notices(prefix):
    def files_of(tree):
        libraries = tree / "lib" / "warpgrind"
        files = (path for path in libraries.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(libraries): os.access(path, os.X_OK) for path in files}

    assert files_of(prefix) == files_of(BUILD)
    notices = {path.stem for path in (prefix / "share" / "doc" / "warpgrind" / "licenses").iterdir()}
    assert notices >= {"libdw-dev", "libre2-dev", "LGPL-3"}


def test_its_binaries_need_only_the_c_library(prefix):
    files = [prefix / "bin" / "warpgrind", *filter(Path.is_file, (prefix / "lib" / "warpgrind").rglob("*"))]
    listings = {path: output_of("readelf", "-d", path) for path in files if path.read_bytes().startswith(b"\x7fELF")}
    needed = set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", "".join(listings.values())))
    assert "libc" in needed
    assert needed <= {"libc", "libm", "ld-linux-x86-64", "libwarpgrind"}
    searched = {
        Path(folder.replace("$ORIGIN", str(path.parent))).resolve()
        for path, listing in listings.items()
        for folder in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", listing)
    }
    assert searched == {(prefix / "lib" / "warpgrind").resolve()}


@pytest.mark.parametrize("command", [["warpgrind"], ["python", "-m", "warpgrind"]], ids=["command", "module"])
def test_the_command_finds_a_bug(prefix, buggy, command, tmp_path):
    done = finished(prefix / "bin" / command[0], *command[1:], buggy, cwd=tmp_path)
    assert done.returncode == 1
    assert "error[data-race]" in done.stderr and "reverse.cu:" in done.stderr


def test_the_package_runs_a_program_and_parses_its_report(prefix, buggy, tmp_path):
    script = f"""
import sys, pytest, warpgrind
result = warpgrind.run([{str(buggy)!r}], options=["--arch", "sm_90"])
[finding] = result.report.findings
assert (result.status, result.report.complete, result.report.clean, finding.kind) == (1, True, False, "data-race")
assert finding.sites[0].stack[0].file.endswith("reverse.cu")
assert not warpgrind.is_active() and "torch" not in sys.modules
inner = warpgrind.run([sys.executable, "-c", "import warpgrind; print(warpgrind.is_active())"])
assert (inner.stdout, inner.status, inner.report.complete) == ("True\\n", 125, False)
pytest.raises(ValueError, warpgrind.run, ["no-such-program"]).match("no-such-program")
pytest.raises(ValueError, warpgrind.Report.load, "/dev/null").match("no report")
"""
    output_of(prefix / "bin" / "python", "-c", script, cwd=tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        "warpgrind --devices 2 python -m pytest",
        "python -m pytest --warpgrind --warpgrind-options=--devices=2",
        "python -m pytest -c restart.ini -n 1",
    ],
)
def test_each_way_to_start_pytest(prefix, words, tmp_path):
    (tmp_path / "restart.ini").write_text("[pytest]\naddopts = --warpgrind-options '--devices 2'\n")
    (tmp_path / "test_it.py").write_text(
        "import ctypes, pytest\n"
        "@pytest.mark.parametrize('device', [1, 2])\n"
        "def test_it(device): ctypes.CDLL('libcudart.so.13').cudaSetDevice(device)\n"
    )
    done = finished(*words.split(), "-Werror", cwd=tmp_path, env={"PATH": str(prefix / "bin")})
    assert done.returncode == 1
    assert "1 failed, 1 passed in" in done.stdout, done.stdout + done.stderr
    assert "error[api-error]: `cudaSetDevice`" in done.stdout


def test_a_script_that_calls_pytest_is_not_run_twice(prefix, tmp_path):
    done = finished(prefix / "bin" / "python", "-c", "import pytest; exit(pytest.main(['--warpgrind']))", cwd=tmp_path)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "put `warpgrind` before it" in done.stderr


def test_missing_libraries_are_named_with_the_line_that_installs_them(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"]
    done = finished("cmake", "-S", ROOT, "-B", tmp_path, *nowhere)
    assert done.returncode != 0
    assert re.search(r"apt-get install -y .*libdw-dev .*libzstd-dev", done.stderr)


def test_the_action_puts_the_command_on_the_path_and_nothing_else(wheel, buggy, tmp_path):
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_PATH": str(tmp_path / "path"), "PACKAGE": str(wheel)}
    output_of(ROOT / "scripts/action", "install", env={**os.environ, **runner})
    [command] = Path((tmp_path / "path").read_text().strip()).iterdir()
    assert "error[data-race]" in finished(command, buggy).stderr

"""These tests run in an interpreter that has the frameworks, and start warpgrind on that same interpreter."""

import os
import sys
from pathlib import Path

import pytest

from harness import BUILD, nvcc, run_warpgrind

collect_ignore = ["stack"]  # `make test-ecosystem` names it, with an interpreter of its own


@pytest.fixture(scope="session", autouse=True)
def framework_environment():
    """Lets the frameworks find nvcc and ninja, and keeps what they compile out of the home folder."""
    caches = BUILD / "frameworks" / Path(sys.prefix).name  # releases cannot share them
    with pytest.MonkeyPatch.context() as patch:
        tools = [Path(sys.executable).parent, Path(nvcc()).parent]
        patch.setenv("PATH", os.pathsep.join(map(str, tools)), prepend=os.pathsep)
        patch.setenv("CUDA_HOME", str(Path(nvcc()).parent.parent))
        patch.setenv("TORCH_EXTENSIONS_DIR", str(caches / "torch"))
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(caches / "inductor"))
        patch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
        patch.setenv("TRITON_HOME", str(caches / "triton"))
        patch.setenv("CUPY_CACHE_DIR", str(caches / "cupy"))
        yield


@pytest.fixture(scope="module")
def python(request, tmp_path_factory):
    """python(script, *arguments, options=[...], env={...}), under warpgrind and in a new scratch folder.

    `script` is a path from the test's folder, or a program's text. A module's own fixture may use this one, so that
    many tests share a run.
    """

    def finished(script, *arguments, **options):
        folder = tmp_path_factory.mktemp("python")
        if "\n" in str(script):
            (folder / "script.py").write_text(script)
            script = folder / "script.py"
        options = {"cwd": folder, "timeout": 600, **options}
        return run_warpgrind(sys.executable, request.path.parent / script, *arguments, **options)

    return finished

"""FlashInfer's builds run under `warpgrind build --ptx-only`.

It asks for machine code alone, and one of its libraries has hundreds of kernels, of which a test launches a few.
"""

from __future__ import annotations

import subprocess
from types import ModuleType
from typing import Any

from warpgrind.command import executable


class _Subprocess:
    """Stands for the module `subprocess` in the one module of FlashInfer that starts ninja."""

    def __getattr__(self, name: str) -> Any:
        return getattr(subprocess, name)

    def run(self, command: Any, **keywords: Any) -> subprocess.CompletedProcess[Any]:
        if command[0] == "ninja":
            import torch

            major, minor = torch.cuda.get_device_capability()
            command = [executable(), "build", "--ptx-only", f"--arch=sm_{major}{minor}", "--", *command]
        return subprocess.run(command, **keywords)


def after_import(cpp_ext: ModuleType) -> None:
    if cpp_ext.subprocess is subprocess:
        cpp_ext.subprocess = _Subprocess()  # type: ignore[attr-defined]

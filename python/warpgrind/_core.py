"""warpgrind's library, which is preloaded into this process. src/preload/python/ has its functions for Python."""

import ctypes

library = ctypes.CDLL(None)
on_gpu = hasattr(library, "warpgrindGpuWantsPtx")


def gpu_wants_ptx() -> bool:
    """Whether a run on a GPU gives launches to the engine as well."""
    return on_gpu and ctypes.CFUNCTYPE(ctypes.c_bool)(("warpgrindGpuWantsPtx", library))()


def note(text: str) -> None:
    """Adds advice to the report."""
    library.warpgrindNote(text.encode(errors="replace"))


def gap(message: str, help: str = "") -> None:
    """Reports something that cannot be done, at the program's line. The run is then incomplete."""
    library.warpgrindGap(message.encode(errors="replace"), help.encode(errors="replace"))

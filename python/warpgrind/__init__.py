"""A Valgrind for CUDA. docs/reference/installing.md describes this package.

Every checked Python imports it at start-up, before pytest could rewrite its assertions: PYTEST_DONT_REWRITE.
"""

TYPE_CHECKING = False  # importing `typing` would slow every start-up
if TYPE_CHECKING:
    from warpgrind.command import Result, executable, run
    from warpgrind.report import Finding, Frame, Report, Site

__all__ = ["Finding", "Frame", "Report", "Result", "Site", "executable", "is_active", "run"]


def is_active() -> bool:
    """Whether warpgrind is checking this process."""
    try:
        from warpgrind._core import library
    except ImportError:  # this Python was built without ctypes
        return False
    return hasattr(library, "warpgrindNote")


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'warpgrind' has no attribute {name!r}")
        from warpgrind import command, report

        return getattr(command if hasattr(command, name) else report, name)

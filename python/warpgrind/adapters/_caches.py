"""What a framework caches under warpgrind is kept apart from what it caches for a GPU."""

import getpass
import os
import tempfile

FOLDER = "warpgrind"


def is_apart(cache: str) -> bool:
    return os.path.basename(cache) == FOLDER


def apart(cache: str) -> str:
    """Our folder in `cache`. A child process may have been handed that already."""
    return cache if is_apart(cache) else os.path.join(cache, FOLDER)


def set_temporary_cache_apart(variable: str, name: str) -> None:
    """For a cache that is in the user's part of the temporary folder, unless `variable` names another."""
    os.environ[variable] = apart(
        os.environ.get(variable) or os.path.join(tempfile.gettempdir(), getpass.getuser(), name)
    )

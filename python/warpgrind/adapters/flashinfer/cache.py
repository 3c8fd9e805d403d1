"""The libraries that are built under warpgrind run nowhere else, and those that were built elsewhere have no PTX."""

from pathlib import Path
from types import ModuleType

from warpgrind.adapters._caches import FOLDER


def after_import(env: ModuleType) -> None:
    usual: Path = env.FLASHINFER_WORKSPACE_DIR
    ours = usual / FOLDER
    for name, folder in list(vars(env).items()):
        if isinstance(folder, Path) and folder.is_relative_to(usual):
            setattr(env, name, ours / folder.relative_to(usual))
    # In place of the folder of `flashinfer-jit-cache`, whose libraries FlashInfer would prefer.
    env.FLASHINFER_AOT_DIR = ours / "prebuilt"  # type: ignore[attr-defined]

"""Compiling voxel and vertex loops, and keeping them for later runs."""

import hashlib
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import InTreeCacheLocator
from numba.extending import is_jitted

from bids_app import __version__

INSTALLED = Path(__file__).parents[1] / "__pycache__" / "loops"
ONE = np.uintp(1)  # unsigned indices spare Numba a test for negative ones


def jit(function: Callable[..., Any], *, inline: bool = False) -> Callable[..., Any]:
    usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}.Locator"  # type: ignore[attr-defined]
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy", forceinline=inline)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual  # type: ignore[attr-defined]


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what a loop calls at every turn with an array, which is slow to pass."""
    return jit(function, inline=True)


class Locator(InTreeCacheLocator):
    """Numba's own would ignore a read-only installation's loops, and miss a change in a loop that another calls."""

    def __init__(self, function: Callable[..., Any], path: str) -> None:
        super().__init__(function, path)
        called = (own.py_func for own in function.__globals__.values() if is_jitted(own))
        self.sources = {own.__module__: Path(inspect.getfile(own)) for own in (function, *called)}

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> bytes:
        texts = (name.encode() + path.read_bytes() for name, path in sorted(self.sources.items()))
        return hashlib.sha256(b"".join(texts)).digest()


@cache
def cache_folder() -> Path:
    """The first that can be written of: the user's choice, the installation, the user's cache and a temporary one."""
    chosen, home = os.environ.get("NUMBA_CACHE_DIR"), os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    name = f"bids_app-{__version__}"
    for folder in (chosen and Path(chosen, name).absolute(), INSTALLED, Path(home, name)):
        if folder and folder.is_absolute():
            with suppress(OSError):
                return _prepared(folder)
    return _prepared(Path(_temporary().name, name))


def _prepared(folder: Path) -> Path:
    """It starts with the installation's loops. Of runs that make it at the same time, the first wins."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (partial := Path(scratch, "loops")).mkdir()
            for path in INSTALLED.glob("*.nb?"):
                shutil.copyfile(path, partial / path.name)
            with suppress(OSError):
                partial.rename(folder)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


_temporary = cache(tempfile.TemporaryDirectory)  # kept until the process ends

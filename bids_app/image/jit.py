"""Compiling voxel loops."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(function, cache=True, nogil=True)
    except RuntimeError:  # nowhere to keep the cache, as in a read-only container
        return numba.njit(function, nogil=True)


@cache
def start_compiler() -> None:
    """Numba takes a second to start, even for a function that it has cached."""
    numba.njit(lambda: None)()

"""Compiling voxel loops."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # nowhere to keep the cache, as in a read-only container
        return numba.njit(function, nogil=True, error_model="numpy")


@cache
def start_compiler() -> None:
    """Numba takes a second to start, even for a function that it has cached."""
    numba.njit(lambda: None)()

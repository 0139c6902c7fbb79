"""The one way in which inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return numba.njit(cache=True, error_model="numpy")(function)


def inner_loop(function: Function) -> Function:
    """`compiled`, for a function that allocates nothing: it skips the reference counts on slices, which cost most."""
    return numba.njit(cache=True, error_model="numpy", _nrt=False)(function)

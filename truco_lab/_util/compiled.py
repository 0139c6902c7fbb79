"""How inner loops are compiled."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from truco_lab._util.sources import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

widen: Callable[[Any], Any] = np.int64
"""A narrow field as a full integer, where compiled code needs one type."""


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return _cached(function)


def inner_loop(function: Function) -> Function:
    """`compiled`, for a function that allocates nothing: it skips the reference counts on slices, which cost most."""
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """An `inner_loop` that is built into its callers, where passing its arrays would cost more than its work."""
    return _cached(function, _nrt=False, forceinline=True)


def _cached(function: Any, **options: Any) -> Any:
    dispatcher: Any = numba.njit(error_model="numpy", **options)(function)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # nowhere is writable, so each start compiles
        return dispatcher
    # Numba watches the function's own file alone, though it builds in the functions and constants of others.
    dispatcher._cache._cache_file._source_stamp = source_digest(Path(inspect.getfile(function)))
    return dispatcher


@inner_loop
def lowest_bit(bits: int) -> int:
    return widen(trailing_zeros(bits))  # type: ignore[call-arg]

"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

widen: Callable[[Any], Any] = np.int64
"""A narrow field as a full integer, where compiled code needs one type."""

_njit: Any = numba.njit


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return _njit(cache=True, error_model="numpy")(function)


def inner_loop(function: Function) -> Function:
    """`compiled`, for a function that allocates nothing: it skips the reference counts on slices, which cost most."""
    return _njit(cache=True, error_model="numpy", _nrt=False)(function)


@inner_loop
def lowest_bit(bits: int) -> int:
    return widen(trailing_zeros(bits))  # type: ignore[call-arg]

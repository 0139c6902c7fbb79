"""How inner loops are compiled, and kept on disk until their source changes."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeAlias, TypeVar, cast
from unittest.mock import patch

import numba
import numpy as np
import platformdirs
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import typeof_impl

from truco_lab._util.checks import notice_stream
from truco_lab._util.sources import PACKAGE, SOURCE_DIGEST

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

widen: Callable[[Any], Any] = np.int64
"""A narrow field as a full integer, where compiled code needs one type."""


# Numba watches a function's own file alone, though it builds in the functions and constants of others.
_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("truco_lab") / "compiled")
_FOLDER = _CACHE / hashlib.sha256(bytes(PACKAGE)).hexdigest()[:8] / SOURCE_DIGEST


class _Compiled:
    """Python calls machine code that is kept on disk. Compiled code calls a bare version, which is quicker to make."""

    def __init__(self, function: Any, **options: Any) -> None:
        update_wrapper(self, function)
        jit: Any = partial(numba.njit, function, error_model="numpy", no_cfunc_wrapper=True, **options)
        self.bare = jit(no_cpython_wrapper=True)
        self.entry = jit()
        with suppress(RuntimeError), patch.object(numba.config, "CACHE_DIR", str(_FOLDER)):
            cached = jit(cache=True)
            if Path(cached.stats.cache_path).is_relative_to(_FOLDER):  # else it is read-only, and each start compiles
                self.entry = cached

    def __call__(self, *arguments: Any) -> Any:
        _start()
        try:
            return self.entry(*arguments)
        except (EOFError, UnpicklingError, OSError):  # a crash damaged the files, or the disk is full
            shutil.rmtree(_FOLDER, ignore_errors=True)
            return self.entry(*arguments)


@cache
def _start() -> None:
    if not any(_FOLDER.rglob("*.nbi")):
        print("Compiling truco_lab's inner loops, which takes up to a minute. They are kept.", file=notice_stream())
        for outdated in set(_FOLDER.parent.glob("*")) - {_FOLDER}:
            shutil.rmtree(outdated, ignore_errors=True)


typeof_impl.register(_Compiled, lambda function, _: numba.typeof(function.bare))


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first use."""
    return cast(Function, _Compiled(function, **options))


def inner_loop(function: Function) -> Function:
    """`compiled`, for a function that allocates nothing: it skips the reference counts on slices, which cost most."""
    return compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """An `inner_loop` that is built into its callers, where passing its arrays would cost more than its work."""
    return compiled(function, _nrt=False, forceinline=True)


@inner_loop
def lowest_bit(bits: int) -> int:
    return widen(trailing_zeros(bits))  # type: ignore[call-arg]

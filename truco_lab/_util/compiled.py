"""How inner loops are compiled, and kept on disk until their source changes."""

import ast
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import typeof_impl

from truco_lab._util.checks import notice_stream

PACKAGE = Path(__file__).parents[1]
Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

widen: Callable[[Any], Any] = np.int64
"""A narrow field as a full integer, where compiled code needs one type."""


class _Compiled:
    """Python calls machine code that is kept on disk. Compiled code calls a bare version, which is quicker to make."""

    def __init__(self, function: Any, **options: Any) -> None:
        update_wrapper(self, function)
        jit: Any = partial(numba.njit, function, error_model="numpy", no_cfunc_wrapper=True, **options)
        self.bare, self.entry = jit(no_cpython_wrapper=True), jit()
        # Numba watches the function's own file alone, though it builds in the functions and constants of others. Its
        # stamp is private: if that is gone, or nowhere is writable, each start compiles, and nothing is ever stale.
        with suppress(AttributeError, RuntimeError):
            cached = jit(cache=True)
            if cached._cache._cache_file._source_stamp:
                cached._cache._cache_file._source_stamp = source_digest(Path(inspect.getfile(function)))
                self.entry = cached

    def __call__(self, *arguments: Any) -> Any:
        return self.entry(*arguments)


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


class _Notice(event.Listener):
    is_given = False

    def on_start(self, started: Any) -> None:
        if not self.is_given and started.data["dispatcher"].py_func.__module__.startswith(PACKAGE.name):
            self.is_given = True
            print("Compiling truco_lab's inner loops, which takes up to a minute. They are kept.", file=notice_stream())

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


@cache
def source_digest(path: Path) -> str:
    """Changes with a file, and with every file of the package that it imports, directly or not."""
    reached, waiting = set(), [path]
    while waiting:
        if (source := waiting.pop()) not in reached:
            reached.add(source)
            waiting += _read(source)[1]
    return hashlib.sha256(b"".join(_read(source)[0] for source in sorted(reached))).hexdigest()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's text as this process first saw it, and the package's files that it imports."""
    text = path.read_bytes()
    modules = (module for node in ast.parse(text).body for module in _imported(node, path))
    files = (file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py"))
    return text, [file for file in files if file.is_relative_to(PACKAGE) and file.is_file()]


def _imported(node: ast.AST, importer: Path) -> Iterator[Path]:
    """Where each name that a statement imports would be, if it were a module."""
    if isinstance(node, ast.Import):
        yield from (PACKAGE.parent.joinpath(*alias.name.split(".")) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        root = importer.parents[node.level - 1] if node.level else PACKAGE.parent
        module = root.joinpath(*(node.module or "").split("."))
        yield from (module, *(module / alias.name for alias in node.names))
    elif isinstance(node, ast.If | ast.Try):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child, importer)


@inner_loop
def lowest_bit(bits: int) -> int:
    return widen(trailing_zeros(bits))  # type: ignore[call-arg]

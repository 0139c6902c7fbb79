"""A digest of a function and all that it refers to, which is the same in every session until one of them changes.

Pickles will not do: they hold line numbers, the order of sets, and whatever an object has cached so far.
"""

import hashlib
import inspect
import platform
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.compiled import PACKAGE

_LIBRARIES = ("truco-lab", "numpy", "numba", "pandas", "scikit-learn", "scipy", "statsmodels")
_INSTALLED = (PACKAGE, *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")))
_ONLY_SHOWS = {"ui", "figures.py", "report.py"}  # the package's files that no result depends on
_BOOKKEEPING = {"_is_prepared", "_abc_impl", "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__"}


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def fingerprint(value: object) -> str:
    return _Walk().digest((_package_digest(), value))[:20]


@cache
def _package_digest() -> str:
    paths = [path for path in sorted(PACKAGE.rglob("*.py")) if not _ONLY_SHOWS & set(path.relative_to(PACKAGE).parts)]
    return hashlib.sha256(b"".join([str(versions()).encode(), *map(Path.read_bytes, paths)])).hexdigest()


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, str]] = {}  # holding each object keeps its id its own

    def digest(self, value: Any) -> str:
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if value is None or isinstance(value, bool | int | float | complex | str | Path):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "a cycle"
            parts = [type(value).__qualname__, *map(self.digest, self._parts(value))]
            self._seen[id(value)] = value, self.digest(repr(parts).encode())
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[object]:
        if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
            yield from _data_parts(value)
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, FunctionType | MethodType | CodeType | ModuleType | type):
            yield from _code_parts(value)
        elif isinstance(value, property | cached_property | staticmethod | classmethod) or hasattr(
            value, "__wrapped__"
        ):
            yield from (getattr(value, name, None) for name in ("fget", "func", "__wrapped__"))
        else:
            yield from _object_parts(value)


def _data_parts(data: np.ndarray | pd.DataFrame | pd.Series) -> Iterator[object]:
    if not isinstance(data, np.ndarray):
        table = pd.DataFrame(data)
        yield (
            list(table.columns),
            pd.util.hash_pandas_object(table.astype(str) if _holds_objects(table) else table).values,
        )
    elif data.dtype.names:  # field by field, since the padding between them is arbitrary
        yield {name: data[name] for name in data.dtype.names}
    else:
        yield str(data.dtype), data.shape, data.tolist() if data.dtype.hasobject else data.tobytes()


def _holds_objects(table: pd.DataFrame) -> bool:
    return (table.dtypes == object).any()  # noqa: E721


def _code_parts(value: Any) -> Iterator[object]:
    if isinstance(value, CodeType):
        yield value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
    elif isinstance(value, MethodType):
        yield value.__func__, value.__self__
    elif isinstance(value, ModuleType):
        yield value.__name__, getattr(value, "__version__", None)
    elif _is_installed(value.__module__):
        yield value.__qualname__, sys.modules.get(value.__module__.partition(".")[0])
    elif isinstance(value, type):
        yield value.__bases__, {name: part for name, part in vars(value).items() if _matters(name, part)}
    else:
        yield value.__code__, _referred_to(value)
    if isinstance(value, FunctionType):
        yield value.__defaults__, value.__kwdefaults__, [_content(cell) for cell in value.__closure__ or ()]


def _matters(name: str, part: object) -> bool:
    return name not in _BOOKKEEPING and (not name.startswith("__") or isinstance(part, FunctionType))


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that is assigned later
        return None


def _referred_to(function: FunctionType) -> dict[str, object]:
    """The globals that a function names, and what it names in modules of the user's own."""
    names = sorted(_names(function.__code__))
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    waiting = list(found.values())
    while waiting:
        if isinstance(module := waiting.pop(), ModuleType) and not _is_installed(module.__name__):
            named = {f"{module.__name__}.{name}": vars(module)[name] for name in names if name in vars(module)}
            waiting += [value for key, value in named.items() if key not in found]
            found |= named
    return found


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_installed(name: str | None) -> bool:
    if name == "__main__" or name not in sys.modules:
        return False
    file = getattr(sys.modules[name], "__file__", None)
    return name in sys.builtin_module_names if file is None else any(map(Path(file).is_relative_to, _INSTALLED))


def _object_parts(value: Any) -> Iterator[object]:
    """How the object would be rebuilt, without what it has cached. Data read from files count by their checksums."""
    yield type(value), getattr(value, "checksums", None) if hasattr(type(value), "checksums") else None
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # such as a lock or an open file
        return
    if isinstance(recipe, str):
        yield recipe
        return
    arguments, state, contents = recipe[1], recipe[2] if len(recipe) > 2 else None, recipe[3:]
    if isinstance(state, dict):
        state = {name: part for name, part in state.items() if not _is_cached(type(value), name)}
    yield arguments, state, [list(part) for part in contents if isinstance(part, Iterator)]


def _is_cached(kind: type, name: str) -> bool:
    return name in _BOOKKEEPING or isinstance(inspect.getattr_static(kind, name, None), cached_property)

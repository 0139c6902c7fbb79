"""The settings that an object was made with, and a digest of them that is the same in any process."""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import partial
from numbers import Integral, Real
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

_WITHOUT_EFFECT = ("progress", "cache", "n_jobs", "verbose")
_CONSTANTS = (Real, str, tuple, FunctionType)
_DEEPEST = 100  # well within Python's limit on recursion
_LONGEST = 1000  # a longer text is hashed, or objects that share their parts would repeat it exponentially


def chosen_settings(owner: Any) -> dict[str, Any]:
    """Its constructor's arguments that differ from their defaults, except those that change no result."""
    defaults = _defaults(type(owner))
    settings = {name: getattr(owner, name, default) for name, default in defaults.items()}
    return {
        name: value
        for name, value in settings.items()
        if name not in _WITHOUT_EFFECT and not _is_same(value, defaults[name])
    }


def _defaults(kind: type) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
    for field in fields(kind) if is_dataclass(kind) else ():
        if field.default_factory is not MISSING and field.name in defaults:
            defaults[field.name] = field.default_factory()
    return defaults


def _is_same(value: Any, default: Any) -> bool:
    if value is default:
        return True
    return default is not None and default is not inspect.Parameter.empty and digest(value) == digest(default)


def digest(value: Any) -> str:
    """It covers a value's content, and never its address. An object may say what counts in `identity`."""
    return _hashed(_plain(value, {}, 0))


def _hashed(plain: Any) -> str:
    return hashlib.sha256(repr(plain).encode()).hexdigest()


def _plain(value: Any, met: dict[int, tuple[Any, Any]], depth: int) -> Any:
    """Text, numbers and lists of them. Objects may hold each other, so `met` keeps each one with its result, by id."""
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else float(value)
    if depth > _DEEPEST:
        return type(value).__name__
    if id(value) not in met:
        met[id(value)] = value, "itself"
        parts = _parts(value, partial(_plain, met=met, depth=depth + 1))
        if len(repr(parts)) > _LONGEST:
            parts = _hashed(parts)
        met[id(value)] = value, parts
    return met[id(value)][1]


def _parts(value: Any, within: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return list(map(within, value))
    if isinstance(value, Mapping | set | frozenset):
        members = value.items() if isinstance(value, Mapping) else value
        return sorted(map(within, members), key=repr)
    return within(_content(value))


def _content(value: Any) -> Any:
    """What a value consists of, one level down."""
    if hasattr(type(value), "identity") and not callable(value.identity):
        return value.identity
    if isinstance(value, pd.DataFrame | pd.Series):
        return list(getattr(value, "columns", ())), hash_pandas_object(value.astype(str), index=False).to_numpy()
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return _array_content(np.asarray(value))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, FunctionType):
        return _function_content(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if hasattr(value, "__name__"):  # a class, a module or a compiled function
        return value.__name__
    if isinstance(value, os.PathLike | Enum):
        return str(value)
    attributes = getattr(value, "__dict__", {})
    if hasattr(value, "get_params") or is_dataclass(value):
        fitted = {name: own for name, own in attributes.items() if name.endswith("_") and not name.startswith("_")}
        return type(value).__name__, chosen_settings(value), fitted
    public = {name: own for name, own in attributes.items() if not name.startswith("_")}
    return type(value).__name__, public


def _array_content(array: np.ndarray) -> Any:
    if array.dtype.names:  # the bytes between its fields are arbitrary
        return [array[name] for name in array.dtype.names]
    if array.dtype.kind in "OUT":
        return array.tolist()
    return array.shape, hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()


def _function_content(function: FunctionType) -> Any:
    """The lab's own are known by name, so that they stay the same from release to release."""
    if str(function.__module__).startswith("truco_lab."):
        return function.__qualname__
    enclosed = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]  # it may be unassigned
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    constants = {name: value for name, value in named.items() if isinstance(value, _CONSTANTS)}
    return function.__code__, function.__defaults__, function.__kwdefaults__, enclosed, constants

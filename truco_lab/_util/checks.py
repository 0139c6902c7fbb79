"""Checks of arguments, with messages that name the argument."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import TypeVar

Value = TypeVar("Value")


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require_type(name: str, value: object, kind: type | tuple[type, ...], wanted: str) -> None:
    if isinstance(value, type) or not isinstance(value, kind):
        found = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise TypeError(f"{name} must be {wanted}, not {found}")


def require_function(name: str, value: object, wanted: str) -> None:
    require_type(name, value, Callable, wanted)  # type: ignore[arg-type]


def look_up(kind: str, name: str, known: Mapping[str, Value]) -> Value:
    """The entry of that name, in any letter case."""
    if isinstance(name, str) and name in known:
        return known[name]
    for key, value in known.items():
        if key.lower() == str(name).lower():
            return value
    raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")

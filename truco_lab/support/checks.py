"""Checks of arguments, with messages that name the argument."""

from collections.abc import Mapping
from numbers import Integral
from typing import TypeVar

Value = TypeVar("Value")


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def look_up(kind: str, name: str, known: Mapping[str, Value]) -> Value:
    """The entry of that name, in any letter case."""
    for key, value in known.items():
        if key.lower() == str(name).lower():
            return value
    raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")

"""Errors that name their cause, warnings that are given once, and how messages reach a notebook."""

import os
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TextIO, TypeAlias, TypeVar

from truco_lab._util.shared import SharedChange

PathLike: TypeAlias = str | os.PathLike[str]
Value = TypeVar("Value")


def require_count(name: str, value: object, least: int = 1, most: int = 10**6) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} is {value:,}, which is more than the limit of {most:,}")


def require_type(name: str, value: object, kind: type | tuple[type, ...], wanted: str) -> None:
    if isinstance(value, type) or not isinstance(value, kind):
        found = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise TypeError(f"{name} must be {wanted}, not {found}")


def require_function(name: str, value: object, wanted: str) -> None:
    require_type(name, value, Callable, wanted)  # type: ignore[arg-type]


def require_version(origin: object, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(
            f"{origin}: format version {found} is newer than this truco_lab reads ({newest}); upgrade truco_lab"
        )


def look_up(kind: str, name: str, known: Mapping[str, Value]) -> Value:
    """The entry of that name, in any letter case."""
    if isinstance(name, str) and name in known:
        return known[name]
    for key, value in known.items():
        if key.lower() == str(name).lower():
            return value
    raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")


def one_of(kind: str, name: str, known: Iterable[str]) -> str:
    return look_up(kind, name, {own: own for own in known})


def pseudonym(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"a pseudonym is a piece of text, not {name!r}")
    return unicodedata.normalize("NFC", name.strip())


Caution = tuple[type[Warning], str]
WHERE = " Scenarios: "
"""What follows these words in a warning does not make it another warning."""


_HELD: ContextVar[list[Caution]] = ContextVar("held")
_WARNINGS = SharedChange()


@contextmanager
def held_back() -> Iterator[list[Caution]]:
    """The block's warnings go into the list, instead of to the user. Those of other threads do not."""
    cautions: list[Caution] = []
    outer = _HELD.set(cautions)
    try:
        with _WARNINGS.by(_holding):
            yield cautions
    finally:
        _HELD.reset(outer)


@contextmanager
def _holding() -> Iterator[None]:
    show = warnings.showwarning

    def hold(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
        if (cautions := _HELD.get(None)) is None:
            show(message, category, *place, **options)
        else:
            cautions.append((category, str(message)))

    with warnings.catch_warnings():
        warnings.showwarning = hold
        yield


def warn_once_each(cautions: Iterable[Caution]) -> None:
    places: dict[Caution, dict[str, None]] = {}
    for category, text in cautions:
        message, _, where = text.partition(WHERE)
        places.setdefault((category, message), {}).update(dict.fromkeys(filter(None, where.split(", "))))
    for (category, message), named in places.items():
        warnings.warn(message + WHERE + ", ".join(named) if named else message, category, stacklevel=3)


def notice_stream() -> TextIO:
    """Jupyter paints stderr red, even when it is empty."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


def as_typed(html: str) -> str:
    """For HTML that shows users' names: MathJax leaves its dollar signs alone."""
    return f'<div class="mathjax_ignore tex2jax_ignore">{html}</div>'


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "match"), counted(2000, "match")
    ('1 match', '2,000 matches')
    """
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"

"""What a piece of work used, such as its data, its agents and any fallback, so that its result can name them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Notes: TypeAlias = Counter[tuple[str, str]]
"""How often each kind and text was noted."""
_OPEN: ContextVar[Notes] = ContextVar("notes")


@contextmanager
def noting(notes: Notes) -> Iterator[Notes]:
    """What the block notes goes into `notes`, and nowhere else."""
    outer = _OPEN.set(notes)
    try:
        yield notes
    finally:
        _OPEN.reset(outer)


def note(kind: str, *texts: object, times: int = 1) -> None:
    notes = _OPEN.get(Counter())
    for text in texts:
        notes[kind, str(text)] += times


def noted(kind: str, notes: Iterable[Iterable[str]]) -> list[str]:
    """The distinct texts of one kind, in their order."""
    return list(dict.fromkeys(text for found, text in notes if found == kind))

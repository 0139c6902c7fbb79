"""Warnings that would come once for every scenario and replicate, given once."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Caution = tuple[type[Warning], str]
WHERE = " Scenarios: "
"""What follows these words in a warning does not make it another warning."""


@contextmanager
def held_back() -> Iterator[list[Caution]]:
    """The block's warnings go into the list when it ends, instead of to the user."""
    cautions: list[Caution] = []
    with warnings.catch_warnings(record=True) as caught:
        yield cautions
    cautions += [(warning.category, str(warning.message)) for warning in caught]


def warn_once_each(cautions: Iterable[Caution]) -> None:
    places: dict[Caution, dict[str, None]] = {}
    for category, text in cautions:
        message, _, where = text.partition(WHERE)
        places.setdefault((category, message), {}).update(dict.fromkeys(filter(None, where.split(", "))))
    for (category, message), named in places.items():
        warnings.warn(message + WHERE + ", ".join(named) if named else message, category, stacklevel=3)

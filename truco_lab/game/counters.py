"""The kinds of deception, and views that also hold the match's counters of them."""

from enum import IntEnum
from functools import cache

import numpy as np

from truco_lab._util.arrays import as_bytes, from_bytes
from truco_lab.game.views import VIEW, as_views


class Kind(IntEnum):
    NONE = 0
    ENVIDO_BLUFF = 1
    ENVIDO_SLOW_PLAY = 2
    ENVIDO_FISHING = 3
    TRUCO_BLUFF = 4
    TRUCO_SLOW_PLAY = 5
    TRUCO_FISHING = 6


KIND_WORDS = tuple(kind.name.lower() for kind in Kind)
COUNTED = ("successes", "failures", "exposed", "detected")
COUNTERS = tuple(f"{kind}_{counted}" for kind in KIND_WORDS[1:] for counted in COUNTED)


@cache
def _counted(dtype: np.dtype) -> np.dtype:
    """The counters come first, or numba would take the record for a subtype of the plain one, and warn."""
    return np.dtype(
        [*((name, "i2") for name in COUNTERS), *((name, dtype[name]) for name in dtype.names or ())], align=True
    )


COUNTED_VIEW = _counted(VIEW)


def with_counters(records: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Views or decisions, each with its row of 24 `counters` as further fields."""
    joined = np.concatenate([np.ascontiguousarray(counters, np.int16).view(np.uint8), as_bytes(records)], axis=1)
    return from_bytes(joined, COUNTED_VIEW if records.dtype is VIEW else _counted(records.dtype))


def has_counters(records: np.ndarray) -> bool:
    return COUNTERS[0] in (records.dtype.fields or ())


def counters_of(records: np.ndarray) -> np.ndarray:
    """A row for each record. A position that comes without a match opens one, so its counters are 0."""
    if not has_counters(records):
        return np.zeros((len(records), len(COUNTERS)), np.int16)
    return np.column_stack([records[name] for name in COUNTERS]).astype(np.int16)


def views_for(records: np.ndarray, uses_counters: bool) -> np.ndarray:
    """The views in any records, with or without their counters."""
    if not uses_counters and records.dtype is COUNTED_VIEW:
        return from_bytes(as_bytes(records)[:, -VIEW.itemsize :].copy(), VIEW)
    if not uses_counters:
        return as_views(records)
    return records if records.dtype is COUNTED_VIEW else with_counters(as_views(records), counters_of(records))

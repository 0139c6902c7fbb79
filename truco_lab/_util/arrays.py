"""Moving structured arrays as bytes, which NumPy does many times faster than field by field."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

_ROW = "row"
_MOST_REMEMBERED = 100_000


def blank(count: int, dtype: np.dtype) -> np.ndarray:
    return np.ndarray(count, dtype, bytearray(count * dtype.itemsize))


def as_bytes(records: np.ndarray) -> np.ndarray:
    """A row of bytes for each record."""
    return np.ndarray((len(records), records.itemsize), np.uint8, np.ascontiguousarray(records))


def from_bytes(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.ndarray(len(rows), dtype, np.ascontiguousarray(rows))


def take(records: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return from_bytes(as_bytes(records).take(rows, axis=0), records.dtype)


def join(*parts: np.ndarray) -> np.ndarray:
    """A new array, so with one part a copy."""
    return from_bytes(np.concatenate([as_bytes(part) for part in parts]), parts[0].dtype)


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`np.unique(matrix, axis=0)` with its inverse and counts, without its slow sort of rows as records."""
    order = np.lexsort(matrix.T[::-1])
    ordered = matrix[order]
    row_of = np.empty(len(matrix), np.int64)
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    row_of[order] = is_new.cumsum() - 1
    return ordered[is_new], row_of, np.bincount(row_of)


def remembered(known: dict[bytes, int], rows: np.ndarray, compute: Callable[[list[int]], np.ndarray]) -> np.ndarray:
    """A number for each of the `rows` of a matrix. `compute` is given the places of those that are not yet `known`."""
    if len(known) > _MOST_REMEMBERED:
        known.clear()
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()
    if new := {key: place for place, key in enumerate(keys) if key not in known}:
        known.update(zip(new, compute(list(new.values())).tolist(), strict=True))
    return np.array([known[key] for key in keys], np.int64)


def numbered_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A table for a user's function, with labels that `in_row_order` knows again."""
    return table.rename_axis(_ROW)


def in_row_order(returned: Any) -> Any:
    """What that function returned, put back in order if it has sorted or grouped the rows."""
    has_our_labels = isinstance(returned, pd.Series | pd.DataFrame) and _ROW in returned.index.names
    if not has_our_labels:
        return returned
    return returned.iloc[np.argsort(returned.index.get_level_values(_ROW), kind="stable")]

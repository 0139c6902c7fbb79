"""Moving structured arrays as bytes, which NumPy does many times faster than field by field."""

import numpy as np


def join(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`np.unique(matrix, axis=0)` with its inverse and counts, without its slow sort of rows as records."""
    order = np.lexsort(matrix.T[::-1])
    ordered, row_of = matrix[order], np.empty(len(matrix), np.int64)
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    row_of[order] = is_new.cumsum() - 1
    return ordered[is_new], row_of, np.bincount(row_of)

"""Moving structured arrays as bytes, which NumPy does many times faster than field by field."""

import numpy as np


def join(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)

"""Independent random streams from one seed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

import numpy as np


def derive(seed: int, *purpose: object) -> int:
    """A 63-bit seed that depends on `seed` and on what it is for, and on nothing else."""
    if not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number, not {seed!r}")
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def reseed(estimator: Any, seed: int) -> None:
    """Set every `random_state` of a scikit-learn estimator, those of a pipeline's steps too."""
    estimator.set_params(**{name: seed for name in estimator.get_params() if name.endswith("random_state")})


def generator(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *purpose))


JOB_STREAMS: ContextVar[dict[int, tuple[object, np.random.Generator]]] = ContextVar("streams")
"""By an object's id: the object, so that it keeps that id, and the stream that it draws from in this job."""


@contextmanager
def fresh_streams() -> Iterator[None]:
    """For a job, whose draws must not depend on the jobs that its process ran before."""
    outer = JOB_STREAMS.set({})
    try:
        yield
    finally:
        JOB_STREAMS.reset(outer)

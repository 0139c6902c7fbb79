"""One seed decides everything, on any number of workers: independent streams of chance, and jobs to hand them to."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from truco_lab._util.checks import notice_stream
from truco_lab._util.shared import SharedChange


def derive(seed: int, *purpose: object) -> int:
    """A 63-bit seed that depends on `seed` and on what it is for, and on nothing else."""
    if not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number, not {seed!r}")
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def reseed(model: Any, seed: int) -> None:
    """Set every `random_state` within a model: its own, its steps', its splitter's and those in its grids."""
    parts: Iterable[Any] = ()
    if isinstance(model, dict | list | tuple):
        parts = model.values() if isinstance(model, dict) else model
    elif not isinstance(model, type):
        parts = model.get_params(deep=False).values() if hasattr(model, "get_params") else ()
        if hasattr(model, "random_state"):
            model.random_state = seed
    for part in parts:
        reseed(part, seed)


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


Result = TypeVar("Result")


def progress_bar(total: int, label: str, show: bool, delay: float = 1.5) -> tqdm:
    """A bar that appears at the first step after `delay` seconds, or with 0 at once, and clears itself."""
    hidden = {} if show else {"disable": True}  # unset, it leaves TQDM_DISABLE in charge
    options = {"leave": False, "delay": delay, "mininterval": 0.5, "smoothing": 0}  # workers finish in bursts
    options["position"] = 0  # a notebook cannot move up a line, so a bar within another takes its place
    return tqdm(total=total, desc=label, file=notice_stream(), **options, **hidden)


def run_jobs(
    jobs: Sequence[Callable[[], Result]], n_jobs: int | None, label: str, progress: bool, delay: float = 1.5
) -> Iterator[Result]:
    """Yield the results in order. The bar counts the jobs.

    Jobs take no arguments, because joblib would scatter those to Dask workers, where they die with the worker.
    """
    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    # Memory-mapped arrays would be read-only, which compiled code treats as another type and compiles again.
    parallel = Parallel(
        n_jobs=n_jobs, return_as=return_as, max_nbytes=None, initializer=_end_with, initargs=(os.getpid(),)
    )
    with progress_bar(len(jobs), label, progress, delay) as bar:
        for result in parallel(delayed(job)() for job in jobs):
            bar.update()
            yield result


def _end_with(parent: int) -> None:
    """A killed process cannot stop its workers, so each one watches for that itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


_BLAS = SharedChange()


@contextmanager
def one_thread() -> Iterator[None]:
    """A context in which sums keep their order, so that a fit is the same on any number of cores."""
    limit = partial(ThreadpoolController().limit, limits=1)
    with _BLAS.by(partial(limit, user_api="blas")), limit(user_api="openmp"):  # OpenMP has a limit for each thread
        yield

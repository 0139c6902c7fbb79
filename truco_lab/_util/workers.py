"""Jobs on one core, several or a cluster, with a progress bar."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")


def progress_bar(total: int, label: str, show: bool) -> tqdm:
    """A bar that appears only once the work has taken a moment, and clears itself."""
    hidden = {} if show else {"disable": True}  # unset, it leaves TQDM_DISABLE in charge
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr  # Jupyter paints even an empty stderr red
    return tqdm(total=total, desc=label, leave=False, delay=1.5, mininterval=0.5, file=stream, **hidden)


def run_jobs(jobs: Sequence[Callable[[], Result]], n_jobs: int | None, label: str, progress: bool) -> Iterator[Result]:
    """Yield the results in order.

    Jobs take no arguments, because joblib would scatter those to Dask workers, where they die with the worker.
    """
    # Memory-mapped arrays would be read-only, which compiled code treats as another type and compiles again.
    parallel = Parallel(
        n_jobs=n_jobs, return_as="generator", max_nbytes=None, initializer=_end_with, initargs=(os.getpid(),)
    )
    with progress_bar(len(jobs), label, progress) as bar:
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


def one_thread() -> ThreadpoolController:
    """A context in which sums keep their order, so that a fit is the same on any number of cores."""
    return ThreadpoolController().limit(limits=1)

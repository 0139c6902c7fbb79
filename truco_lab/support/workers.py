"""Jobs on one core, several or a cluster, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")


def progress_bar(total: int, label: str, show: bool) -> tqdm:
    """A bar that appears only once the work has taken a moment, and clears itself."""
    return tqdm(total=total, desc=label, disable=not show, leave=False, delay=1.5)


def run_jobs(jobs: Sequence[Callable[[], Result]], n_jobs: int | None, label: str, progress: bool) -> Iterator[Result]:
    """Yield the results in order.

    Jobs take no arguments, because joblib would scatter those to Dask workers, where they die with the worker.
    """
    with progress_bar(len(jobs), label, progress) as bar:
        for result in Parallel(n_jobs=n_jobs, return_as="generator")(delayed(job)() for job in jobs):
            bar.update()
            yield result


def one_thread() -> ThreadpoolController:
    """A context in which sums keep their order, so that a fit is the same on any number of cores."""
    return ThreadpoolController().limit(limits=1)

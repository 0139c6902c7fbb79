"""Finished parts of a study, kept on disk so that an interrupted one resumes."""

import hashlib
import json
import logging
import platform
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from truco_lab.support.files import FileError, read_parquet, write_parquet
from truco_lab.support.workers import run_jobs

_KIND = "part of a study"
_LIBRARIES = ("truco-lab", "numpy", "numba", "pandas", "scikit-learn", "scipy", "statsmodels")
logger = logging.getLogger("truco_lab")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def fingerprint(settings: Mapping[str, object]) -> str:
    """Changes with the settings, the libraries and the package's own source."""
    digest = hashlib.sha256(json.dumps([settings, versions()], default=int).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:20]


def run_parts(
    jobs: Sequence[Callable[[], pd.DataFrame]], name: str, folder: Path | None, n_jobs: int | None, progress: bool
) -> pd.DataFrame:
    """The jobs' tables as one, from `folder` where it has them."""
    paths = [folder / f"{name}-{number}.parquet" if folder else None for number in range(len(jobs))]
    tables = [_saved(path) for path in paths]
    missing = [number for number, table in enumerate(tables) if table is None]
    if len(missing) < len(jobs):
        logger.info("%s: reusing %d of %d finished replicates", name, len(jobs) - len(missing), len(jobs))
    for number, table in zip(
        missing, run_jobs([jobs[number] for number in missing], n_jobs, name, progress), strict=True
    ):
        tables[number] = table
        if path := paths[number]:
            write_parquet(table, path, _KIND)
    return pd.concat(tables, ignore_index=True)


def _saved(path: Path | None) -> pd.DataFrame | None:
    try:
        return read_parquet(path, _KIND)[0] if path else None
    except (FileNotFoundError, FileError):
        return None

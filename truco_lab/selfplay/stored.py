"""Where trained agents are kept."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from truco_lab._util.checks import PathLike
from truco_lab.game.engine import STANDARD, Rules
from truco_lab.io.files import cache_folder, lock_for


def stored_path(agent: str, rules: Rules, seed: int, stage: object, cache: PathLike | None) -> Path:
    variant = f"{rules.target}-{rules.falta}-{'flor' if rules.flor else 'noflor'}"
    variant += "" if rules.envido == STANDARD.envido else f"-{rules.envido}"
    return Path(cache or cache_folder()).expanduser() / f"{agent}-{variant}-seed{seed}-{stage}.parquet"


@contextmanager
def training_once(result: Path, lock: Path) -> Iterator[None]:
    """Keeps others waiting until `result` is written. After that nothing is locked, so the folder may be read-only."""
    try:
        with nullcontext() if result.exists() else lock_for(lock):
            yield
    except ValueError as error:
        raise ValueError(f"{error}. To train afresh, remove that file") from None

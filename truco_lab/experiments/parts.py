"""A part of an experiment is what one replicate gave at one grid point. A cache keeps finished ones."""

import inspect
import json
import math
import platform
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from truco_lab import __version__
from truco_lab._util.checks import PathLike
from truco_lab._util.notes import Notes
from truco_lab._util.sources import SOURCE_DIGEST
from truco_lab._util.statistics import Estimate
from truco_lab.experiments.duels import MATCH_MEASURES, DuelResult, Tournament
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.io.files import replacing
from truco_lab.io.formats import check_stamp, stamp

DUEL_MEASURES = (*MATCH_MEASURES, *PAPER_RATES, "successes_per_match")
_WANTED = "a number, a dict of numbers by measure, a duel, a round robin, a Series or a DataFrame"
_BATCHES = 20
_LIBRARIES = ("numpy", "numba", "pandas", "scikit-learn", "scipy", "statsmodels")
_KIND = "part of an experiment"


class Measurement(NamedTuple):
    labels: dict[str, Any]
    measure: str
    value: float
    variance: float = math.nan  # of the mean, due to the deals alone
    pairs: int = 0
    batches: tuple[float, ...] = ()  # the means of some batches of pairs, from which a difference's variance follows


class Part(NamedTuple):
    measurements: list[Measurement]
    notes: list[tuple[str, str]]
    """What it used, by kind."""


def part_of(returned: Any, notes: Notes) -> Part:
    """From whatever an experiment's function returned."""
    found = [_measured(labels, str(name), value) for labels, name, value in _cells(returned)]
    if not found:
        raise ValueError(f"the function returned no measure; return {_WANTED}")
    if len({repr((row.labels, row.measure)) for row in found}) < len(found):
        raise ValueError("the function returned one measure twice under the same labels")
    return Part(found, list(notes))


def _cells(returned: Any) -> Iterator[tuple[dict[str, Any], object, Any]]:
    if isinstance(returned, DuelResult):
        own = returned.pair_measures()[0]
        yield from (({}, name, own[name]) for name in DUEL_MEASURES)
    elif isinstance(returned, Tournament):
        for agent, own in returned.pair_measures().items():
            yield from (({"agent": agent}, name, own[name]) for name in DUEL_MEASURES)
    elif isinstance(returned, pd.DataFrame):
        yield from _cells(returned.rename_axis(columns="measure").stack())
    elif isinstance(returned, pd.Series):
        names = [str(name or f"label_{level}") for level, name in enumerate(returned.index.names[:-1])]
        for key, value in returned.items():
            *labels, measure = key if names else [key]
            yield dict(zip(names, labels, strict=True)), measure, value
    elif isinstance(returned, Mapping):
        yield from (({}, name, value) for name, value in returned.items())
    else:
        yield {}, "value", returned


def _measured(labels: dict[str, Any], measure: str, value: Any) -> Measurement:
    """An array holds one value for each pair of deals, and so tells how much the deals alone matter."""
    if isinstance(value, Estimate):  # the replicates give its interval
        value = value.estimate
    if isinstance(value, tuple):
        raise TypeError(f"the measure {measure} is a tuple, such as an interval; return the estimate alone")
    given = np.atleast_1d(np.asarray(np.nan if value is pd.NA else value))
    if given.dtype.kind not in "biuf" or given.ndim > 1:
        raise TypeError(f"the measure {measure} is {type(value).__name__}, not a number; return {_WANTED}")
    values = given.astype(float)
    if len(values) < 2 or not np.isfinite(values).all():
        return Measurement(labels, measure, float(values.mean()) if len(values) else math.nan)
    mean, variance = values.mean(), values.var(ddof=1) / len(values) if np.ptp(values) else 0
    batch = np.arange(len(values)) % _BATCHES
    batches = np.bincount(batch, values) / np.bincount(batch)
    return Measurement(labels, measure, float(mean), float(variance), len(values), tuple(batches.tolist()))


def versions() -> dict[str, str]:
    own = {"truco_lab": __version__, "Python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


class Cache:
    """The stored parts of one grid point, in a folder that is named after `key` as it prints.

    No key can hold all that a function depends on. So the caller computes the parts `to_check` again, and `checked`
    gives the others only if those have come out the same.
    """

    def __init__(self, folder: PathLike, function: Callable[..., Any], key: object) -> None:
        try:
            source = inspect.getsource(function.func if isinstance(function, partial) else function)
        except (OSError, TypeError):  # typed at a prompt, or an object that can be called
            source = ""
        printed = re.sub(r" at 0x\w+", "", repr((function, key)))
        self._folder = Path(folder).expanduser() / joblib.hash((source, printed, versions(), SOURCE_DIGEST))
        self.stored: dict[str, Any] = {}
        for path in self._folder.glob("*.json"):
            with suppress(ValueError, KeyError):  # a damaged part is made again
                self.stored[path.stem] = check_stamp(path, json.loads(path.read_bytes()), _KIND)["part"]

    def to_check(self, kinds: list[list[str]]) -> list[str]:
        """A stored part of each kind of replicate. Each run takes the next ones."""
        stored = [names for kind in kinds if (names := [name for name in kind if name in self.stored])]
        turns = self._folder.with_suffix(".turns")
        turn = turns.stat().st_size if turns.exists() else 0
        if stored:
            with suppress(OSError):  # the folder may be read-only
                turns.write_text("." * (turn + 1))
        return [names[turn % len(names)] for names in stored]

    def checked(self, again: Mapping[str, Part]) -> dict[str, Part]:
        """The stored parts, if those that were computed `again` are the same. If not, they are all deleted."""
        if any(json.dumps(self.stored[name]) != json.dumps(_plain(part)) for name, part in again.items()):
            for path in self._folder.glob("*.json"):
                path.unlink(missing_ok=True)
            return {}
        # Labels may be any objects, so they are stored as text and found again in the new parts.
        labels = {repr(row.labels): row.labels for part in again.values() for row in part.measurements}
        return {
            name: Part([Measurement(labels[text], *row) for text, *row in rows], list(map(tuple, notes)))
            for name, (rows, notes) in self.stored.items()
            if all(text in labels for text, *_ in rows)
        }

    def write(self, name: str, part: Part) -> None:
        with replacing(self._folder / f"{name}.json") as scratch:
            scratch.write_text(json.dumps(stamp(_KIND, part=_plain(part))))


def _plain(part: Part) -> tuple:
    return [(repr(labels), *row) for labels, *row in part.measurements], part.notes

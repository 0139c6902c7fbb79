"""The one replicate loop: any function of a replicate, over a grid, on the data as they are and on bootstraps."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.checks import (
    Caution,
    FileError,
    PathLike,
    held_back,
    look_up,
    require_count,
    require_function,
    require_type,
    warn_once_each,
)
from truco_lab._util.seeds import derive
from truco_lab._util.statistics import SHARE, Unit, Z, mean_estimate
from truco_lab._util.workers import run_jobs
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.experiments.duels import MATCH_MEASURES, DuelResult, Tournament
from truco_lab.experiments.fingerprint import fingerprint
from truco_lab.experiments.rates import PAPER_RATES, UNITS, unit_of
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import SUMMARY_COLUMNS, VALUE_COLUMNS, Results, point_name
from truco_lab.game.agent import Agent
from truco_lab.io.files import read_parquet, write_parquet

logger = logging.getLogger("truco_lab")
_KIND = "part of an experiment"
DUEL_MEASURES = (*MATCH_MEASURES, *PAPER_RATES, "successes_per_match")
_WANTED = "a number, a dict of numbers by measure, a duel, a round robin, a Series or a DataFrame"
_TAKEN = {*VALUE_COLUMNS, *SUMMARY_COLUMNS, "seed", "p_holm", "verdict"}


class _Point(NamedTuple):
    labels: dict[str, object]
    arguments: dict[str, Any]


def experiment(
    function: Callable[..., Any],
    base: CaseBase,
    grid: Mapping[str, Iterable[Any] | Mapping[str, Any]] | None = None,
    *,
    replicates: int = 16,
    matches: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
    units: Mapping[str, str] | Callable[[str], Unit] | None = None,
    strict: bool = False,
) -> Results:
    """Call `function(rep, **point)` for every point of `grid` and every replicate of `base`.

    - `function` returns a duel, a round robin, a number or a dict of numbers by measure; or a DataFrame with a column
      for each measure, or a Series with the measure last in its index, whose other index levels become labels.
    - `grid` lists each parameter's values, or names them in a dict. Every combination is a point.
    - `replicates` counts the bootstraps of the matches. Half as many more, and at least two, use the data as they are.
    - `matches` is the size of `rep.duel`, `rep.round_robin` and `rep.panel`.
    - `seed` decides everything, on any number `n_jobs` of workers. `progress` shows a bar.
    - `cache` is a folder for finished parts. One is reused while the function, all that it refers to, its arguments,
      the data and the package are the same.
    - `units` declares measures of your own as "share", "difference of shares", "count" or "number".
    - `strict` raises the first error. Otherwise a failing grid point is named and left out.
    """
    require_function("function", function, "a function of a replicate, as in def gain(rep, min_cases)")
    require_base(base)
    require_count("replicates", replicates, least=2)
    require_count("matches", matches, least=2)
    unit = units if callable(units) else _declared(units or {})
    points = _points({} if grid is None else grid)
    draws = [(False, n) for n in range(max(-(-replicates // 2), 2))] + [(True, n) for n in range(replicates)]
    cached = _Cache(cache, (function, base, matches, seed), points)
    parts = {(draw, point): cached.read(draw, point) for draw in draws for point in range(len(points))}
    missing = {draw: [point for point in range(len(points)) if parts[draw, point] is None] for draw in draws}
    missing = {draw: own for draw, own in missing.items() if own}
    if cache and len(missing) < len(draws):
        logger.info("reusing %d of %d finished replicates", len(draws) - len(missing), len(draws))
    for point in {point for own in missing.values() for point in own}:
        for value in points[point].arguments.values():
            if isinstance(value, Agent):
                value.prepare_once()
    strict = strict or len(points) == 1
    jobs = [
        partial(_run, function, _maker(base, seed, draw, matches), [points[point] for point in own], strict)
        for draw, own in missing.items()
    ]
    failures: dict[int, str] = {}
    cautions: list[Caution] = []
    for draw, (found, raised) in zip(missing, run_jobs(jobs, n_jobs, "replicates", progress), strict=True):
        cautions += raised
        for point, part in zip(missing[draw], found, strict=True):
            if isinstance(part, str):
                failures.setdefault(point, part)
            else:
                parts[draw, point] = part
                cached.write(draw, point, part)
    warn_once_each(cautions)
    return _results(parts, points, failures, unit, seed)


def _declared(units: Mapping[str, str]) -> Callable[[str], Unit]:
    known = {measure: look_up("unit", word, UNITS) for measure, word in units.items()}
    return lambda measure: known.get(measure) or unit_of(measure)


def _points(grid: Mapping[str, Any]) -> list[_Point]:
    require_type("grid", grid, Mapping, "a dict of lists, as in {'min_cases': [1, 5, 30]}")
    axes = []
    for name, values in grid.items():
        if name in _TAKEN:
            raise ValueError(f"{name!r} names a column of the results; call that parameter something else")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"the grid lists each parameter's values, as in {{{name!r}: [{values!r}]}}")
        named = list(values.items()) if isinstance(values, Mapping) else [(_label(value), value) for value in values]
        if not named or len({label for label, _ in named}) < len(named):
            raise ValueError(f"{name} needs values that can be told apart; name them in a dict if they look alike")
        axes.append([(name, label, value) for label, value in named])
    return [
        _Point({name: label for name, label, _ in point}, {name: value for name, _, value in point})
        for point in product(*axes)
    ]


def _label(value: Any) -> object:
    if isinstance(value, Number | str):
        return value
    return value.name if isinstance(value, Agent) else getattr(value, "__name__", str(value))


def _maker(base: CaseBase, seed: int, draw: tuple[bool, int], matches: int) -> Callable[[], Replicate]:
    """A job makes its own replicate, so that all it keeps is freed with the job. Its seed fits scikit-learn's."""
    return partial(Replicate, base, derive(seed, "replicate", *draw) % 2**31, draw[0], matches)


def _run(
    function: Callable[..., Any], make: Callable[[], Replicate], points: list[_Point], strict: bool
) -> tuple[list[pd.DataFrame | str], list[Caution]]:
    rep = make()
    with held_back() as cautions:
        parts = [_measure(function, rep, point, strict) for point in points]
    return parts, cautions


def _measure(function: Callable[..., Any], rep: Replicate, point: _Point, strict: bool) -> pd.DataFrame | str:
    """The point's measurements, or the text of its error."""
    try:
        rep.played.clear()
        returned = function(rep, **point.arguments)
        used = dict.fromkeys([rep.whole_base.data, *(agent.data for agent in rep.played if agent.data)])
        part = measurements(returned, "; ".join(used))
        labels = part.columns[: part.columns.get_loc("measure")]
        if clash := [name for name in labels if name in (*point.labels, *_TAKEN)]:
            raise ValueError(f"the label {clash[0]!r} is taken by the grid or the results; rename one")
        return part
    except Exception as error:
        if strict:
            error.add_note(f"in {point_name(point.labels)}, on the replicate with the seed {rep.seed}")
            raise
        return traceback.format_exc()


def _results(
    parts: dict[Any, Any], points: list[_Point], failures: dict[int, str], unit: Callable[[str], Unit], seed: int
) -> Results:
    named = {point_name(points[point].labels): text for point, text in sorted(failures.items())}
    if len(named) == len(points):
        raise RuntimeError("every grid point failed, the first ({}) with:\n{}".format(*next(iter(named.items()))))
    for name, text in named.items():
        logger.warning("%s failed, and is left out: %s", name, text.strip().splitlines()[-1])
    tables = [
        part.assign(**points[point].labels, bootstrap=is_bootstrap, replicate=number)
        for ((is_bootstrap, number), point), part in sorted(parts.items(), key=lambda item: item[0][::-1])
        if point not in failures
    ]
    values = pd.concat(tables, ignore_index=True)
    values = values[list(dict.fromkeys([*points[0].labels, *values.columns.drop(list(VALUE_COLUMNS)), *VALUE_COLUMNS]))]
    units = {measure: unit(measure) for measure in values["measure"].unique()}
    for measure, (least, most) in values.groupby("measure")["value"].agg(["min", "max"]).iterrows():
        if least < units[measure].least - 1e-9 or most > units[measure].most + 1e-9:
            logger.warning("%s runs from %g to %g, outside its unit, so it counts as a number", measure, least, most)
            units[measure] = UNITS["number"]
    return Results(values, seed, named, units)


class _Cache:
    """A folder for each grid point, named after all that its results depend on, with a file for each replicate."""

    def __init__(self, folder: PathLike | None, shared: object, points: list[_Point]) -> None:
        common = fingerprint(shared) if folder else None
        self._folders = [Path(folder).expanduser() / fingerprint((common, p.arguments)) for p in points if folder]

    def _path(self, draw: tuple[bool, int], point: int) -> Path:
        return self._folders[point] / f"{'bootstrap' if draw[0] else 'data'}-{draw[1]}.parquet"

    def read(self, draw: tuple[bool, int], point: int) -> pd.DataFrame | None:
        try:
            return read_parquet(self._path(draw, point), _KIND)[0] if self._folders else None
        except (FileNotFoundError, FileError):
            return None

    def write(self, draw: tuple[bool, int], point: int, part: pd.DataFrame) -> None:
        if self._folders:
            write_parquet(part, self._path(draw, point), _KIND)


def measurements(returned: Any, data: str) -> pd.DataFrame:
    """Columns: any labels, then `measure`, `value`, its `variance` over the deals alone, and the `data` behind it."""
    if isinstance(returned, DuelResult | Tournament):
        data = returned.data
    rows = [labels | {"measure": str(name)} | _moments(str(name), value) for labels, name, value in _cells(returned)]
    if not rows:
        raise ValueError(f"the function returned no measure; return {_WANTED}")
    table = pd.DataFrame(rows).assign(data=data)
    if table.duplicated(list(table.columns.difference(["value", "variance"]))).any():
        raise ValueError("the function returned one measure twice under the same labels")
    return table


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


def _moments(measure: str, value: Any) -> dict[str, float]:
    """An array holds one value for each pair of deals, and so tells how much the deals alone matter."""
    values = np.atleast_1d(np.asarray(np.nan if value is pd.NA else value))
    if values.dtype.kind not in "biuf" or values.ndim > 1:
        raise TypeError(f"the measure {measure} is {type(value).__name__}, not a number; return {_WANTED}")
    unit, values = SHARE if values.dtype == bool else unit_of(measure), values.astype(float)
    if len(values) < 2:
        return {"value": values[0] if len(values) else np.nan, "variance": np.nan}
    if np.ptp(values) == 0:  # pairs that agree still leave some doubt
        mean, low, high = mean_estimate(values, unit)
        return {"value": mean, "variance": (np.fmax(mean - low, high - mean) / Z) ** 2}
    return {"value": values.mean(), "variance": values.var(ddof=1) / len(values)}

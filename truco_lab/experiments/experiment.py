"""The one replicate loop: any function of a replicate, over a grid, on all the data and on half-samples."""

import logging
import math
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from truco_lab._util.checks import (
    Caution,
    PathLike,
    held_back,
    look_up,
    require_count,
    require_function,
    require_type,
    warn_once_each,
)
from truco_lab._util.notes import Notes, note, noted, noting
from truco_lab._util.statistics import NUMBER, Unit, Z, mean_test
from truco_lab._util.workers import derive, fresh_streams, progress_bar, run_jobs
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.experiments.design import Design
from truco_lab.experiments.duels import MOST_MATCHES
from truco_lab.experiments.intervals import SUMMARY_COLUMNS, halved
from truco_lab.experiments.parts import Cache, Part, part_of
from truco_lab.experiments.rates import MEASURES, UNITS, WIN_RATE
from truco_lab.experiments.replicate import Replicate
from truco_lab.experiments.results import DEALS_COLUMNS, VALUE_COLUMNS, Results, label_of, point_name
from truco_lab.game.agent import Agent

logger = logging.getLogger("truco_lab")
_TAKEN = {*VALUE_COLUMNS, *SUMMARY_COLUMNS, "seed", "unit", "p_holm", "verdict"}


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
    progress: bool | str = True,
    cache: PathLike | None = None,
    units: Mapping[str, str | Unit] | None = None,
    strict: bool = False,
) -> Results:
    """Repeat a measurement over a grid of settings and over samples of the data, and give its intervals.

    Parameters
    ----------
    function : function
        It is called as `function(rep, **point)`. The replicate `rep` has its own `base` and `seed`, and the methods
        `agent`, `reference`, `duel`, `round_robin`, `panel`, `learn`, `resample` and `once`. The function returns a
        duel, a round robin, a number, a dict of numbers by measure, a DataFrame with a column for each measure, or a
        Series with the measure last in its index. Other levels of an index become labels.
    base : CaseBase
        The data that are resampled.
    grid : dict, optional
        The values of each parameter, as a list or as a dict by name. Every combination is a point.
    replicates : int
        The number of half-samples. Half as many more replicates, and two at least, use all the data.
    matches : int
        The size of `rep.duel`, `rep.round_robin` and `rep.panel`.
    seed : int
        Decides everything, on any number of workers.
    n_jobs : int, optional
        The number of workers. -1 uses every core.
    progress : bool or str
        Show a progress bar. A string is its name.
    cache : path, optional
        A folder for finished replicates. Two of each grid point are computed again, and the others are reused only if
        those two are unchanged. The key has the source of the function and of the package, the printed arguments, the
        base's checksum, the seed, the sizes and the versions of the libraries.
    units : dict, optional
        The unit of each measure of your own: "share", "win rate", "count", "total", "number", "difference" or
        "difference of shares". The default is "number". A measure that behaves like a sum over the matches must be
        declared as a "total", or else as a "number".
    strict : bool
        Raise the first error. Otherwise a grid point that fails is named and left out.

    Returns
    -------
    Results
        They have `table`, `plot()`, `differences()`, `to_latex()`, `methods()`, `power` and `values`.

    Examples
    --------
    >>> import truco_lab as tl
    >>> def strength(rep, min_cases):
    ...     return rep.duel(rep.agent("NPS", min_cases=min_cases), tl.ScriptedAgent())
    >>> base = tl.CaseBase(tl.simulate_hands(10))
    >>> results = tl.experiment(strength, base, {"min_cases": [1, 5]}, replicates=2, matches=20)
    >>> results.table.query("measure == 'win_rate'").min_cases.tolist()
    [1, 5]
    """
    require_function("function", function, "a function of a replicate, as in def gain(rep, min_cases)")
    require_base(base)
    require_count("replicates", replicates, least=2, most=10_000)
    require_count("matches", matches, least=2, most=MOST_MATCHES)
    declared = dict(units or {})
    _looked_up(declared)
    points = _points({} if grid is None else grid)
    as_is = {f"data-{n}": (False, n) for n in range(max(-(-replicates // 2), 2))}
    draws = as_is | {f"resample-{n}": (True, n) for n in range(replicates)}
    # A job makes its own replicate, so that all it keeps is freed with the job. Its seed fits scikit-learn's.
    makers = {
        name: partial(Replicate, base, derive(seed, "replicate", *draw) % 2**31, draw[0], matches, draw[1])
        for name, draw in draws.items()
    }
    name = progress if isinstance(progress, str) else "experiment"
    with progress_bar(len(makers) * len(points), name, bool(progress), delay=0) as bar:
        runner = _Runner(partial(_measure, function, strict or len(points) == 1), makers, points, n_jobs, bar)
        if cache:
            keys = [(point.arguments, point.labels, base.checksum, matches, seed) for point in points]
            runner.resume([Cache(cache, function, key) for key in keys], [list(as_is), list(draws)[len(as_is) :]])
        runner.finish()
    warn_once_each(runner.cautions)
    return _results(runner, draws, declared, base, seed)


@dataclass
class _Runner:
    """Computes the `parts`, by grid point and replicate. A point whose function raised is among the `failures`."""

    _measure: Callable[[Replicate, _Point], Part | str]
    _makers: Mapping[str, Callable[[], Replicate]]
    points: list[_Point]
    _n_jobs: int | None
    _bar: tqdm

    def __post_init__(self) -> None:
        self.parts: list[dict[str, Part]] = [{} for _ in self.points]
        self.failures: dict[int, str] = {}
        self.cautions: list[Caution] = []
        self._caches: list[Cache] = []

    def resume(self, caches: list[Cache], kinds: list[list[str]]) -> None:
        """Take each point's stored parts, if one of each kind of replicate comes out the same again."""
        self._caches = caches
        checks = defaultdict(list)
        reused = 0
        for point, cache in enumerate(caches):
            for name in cache.to_check(kinds):
                checks[name].append(point)
        for point, name, part in self._computed(checks):
            self.parts[point][name] = part
        for cache, grid_point, parts in zip(caches, self.points, self.parts, strict=True):
            kept = {name: part for name, part in cache.checked(parts).items() if name in self._makers} if parts else {}
            if parts and not kept:
                logger.warning("%s has changed, so its stored parts are made anew", point_name(grid_point.labels))
                for name, part in parts.items():
                    cache.write(name, part)
            reused += len(kept.keys() - parts.keys())
            parts |= kept | parts
        if reused:
            self._bar.initial = reused  # or they would count toward its speed
            self._bar.update(reused)
            self._bar.refresh()
            logger.warning("reusing %d of %d parts", reused, len(self._makers) * len(self.points))

    def finish(self) -> None:
        left = [point for point in range(len(self.points)) if point not in self.failures]
        missing = {name: own for name in self._makers if (own := [p for p in left if name not in self.parts[p]])}
        for point, name, part in self._computed(missing):
            self.parts[point][name] = part
            if self._caches:
                self._caches[point].write(name, part)

    def _computed(self, wanted: Mapping[str, list[int]]) -> Iterator[tuple[int, str, Part]]:
        """A job for each replicate, with the points that are wanted of it."""
        for point in {point for own in wanted.values() for point in own}:
            for value in self.points[point].arguments.values():
                if isinstance(value, Agent):
                    value.prepare_once()
        work = list(wanted.items())
        if work and len(work[0][1]) > 1:  # the first point goes alone, so that the bar soon knows the time left
            (name, (first, *others)), *rest = work
            work = [(name, [first]), (name, others), *rest]
        jobs = [partial(_job, self._measure, self._makers[name], [self.points[p] for p in own]) for name, own in work]
        done = run_jobs(jobs, self._n_jobs, "", progress=False)
        for (name, own), (parts, cautions) in zip(work, done, strict=True):
            self.cautions += cautions
            self._bar.update(len(own))
            for point, part in zip(own, parts, strict=True):
                if isinstance(part, str):
                    self.failures.setdefault(point, part)
                else:
                    yield point, name, part


def _points(grid: Mapping[str, Any]) -> list[_Point]:
    require_type("grid", grid, Mapping, "a dict of lists, as in {'min_cases': [1, 5, 30]}")
    axes = []
    for name, values in grid.items():
        if name in _TAKEN:
            raise ValueError(f"{name!r} names a column of the results; call that parameter something else")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"the grid lists each parameter's values, as in {{{name!r}: [{values!r}]}}")
        named = labelled(
            values.items() if isinstance(values, Mapping) else ((label_of(own), own) for own in values), name
        )
        axes.append([(name, label, value) for label, value in named.items()])
    require_count("the number of grid points", math.prod(map(len, axes)), most=10_000)
    return [
        _Point({name: label for name, label, _ in point}, {name: value for name, _, value in point})
        for point in product(*axes)
    ]


def labelled(named: Iterable[tuple[Any, Any]], parameter: str) -> dict[Any, Any]:
    """The values by their labels. None is written out, since a table would take it for a missing label."""
    pairs = [("None" if label is None else label, value) for label, value in named]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(f"{parameter} needs values that can be told apart; name them in a dict if they look alike")
    return dict(pairs)


def _job(
    measure: Callable[[Replicate, _Point], Part | str], make: Callable[[], Replicate], points: list[_Point]
) -> tuple[list[Part | str], list[Caution]]:
    rep = make()
    with held_back() as cautions:
        parts = [measure(rep, point) for point in points]
    return parts, cautions


def _measure(function: Callable[..., Any], strict: bool, rep: Replicate, point: _Point) -> Part | str:
    """The point's part, or the text of its error."""
    try:
        with fresh_streams(), noting(Notes()) as notes:
            note("data", rep.whole_base.data)
            part = part_of(function(rep, **point.arguments), notes)
        if clash := [name for row in part.measurements for name in row.labels if name in (*point.labels, *_TAKEN)]:
            raise ValueError(f"the label {clash[0]!r} is taken by the grid or the results; rename one")
        return part
    except Exception as error:
        if strict:
            error.add_note(f"in {point_name(point.labels)}, on the replicate with the seed {rep.seed}")
            raise
        return traceback.format_exc()


def _results(
    runner: _Runner,
    draws: Mapping[str, tuple[bool, int]],
    declared: Mapping[str, str | Unit],
    base: CaseBase,
    seed: int,
) -> Results:
    points = runner.points
    failures = {point_name(points[point].labels): text for point, text in sorted(runner.failures.items())}
    if len(runner.failures) == len(points):
        raise RuntimeError("every grid point failed, the first ({}) with:\n{}".format(*next(iter(failures.items()))))
    for name, text in failures.items():
        logger.warning("%s failed, and is left out: %s", name, text.strip().splitlines()[-1])
    finished = [
        (points[point].labels, draw, parts[name])
        for point, parts in enumerate(runner.parts)
        if point not in runner.failures
        for name, draw in draws.items()
    ]
    sourced = [(labels, draw, "; ".join(noted("data", part.notes)), part) for labels, draw, part in finished]
    rows = [(labels, draw, data, row) for labels, draw, data, part in sourced for row in part.measurements]
    values = pd.DataFrame(
        [(*draw, row.measure, row.value, row.variance, data, row.pairs, row.batches) for _, draw, data, row in rows]
    )
    label_columns = pd.DataFrame([labels | row.labels for labels, _, _, row in rows], values.index)
    values = label_columns.join(values.set_axis([*VALUE_COLUMNS, *DEALS_COLUMNS], axis="columns"))
    notes = [(point_name(labels), is_half, part.notes) for labels, (is_half, _), part in finished]
    grid = [(name, point.labels[name], value) for point in points for name, value in point.arguments.items()]
    design = Design(base, grid, notes)
    return _with_units(Results(values, seed, failures, {}, design), list(label_columns), declared)


class UnitError(ValueError):
    """A measure's unit is in doubt. The run is not lost: `results(units)` gives it with these further units."""

    def __init__(self, message: str, results: Callable[[Mapping[str, str | Unit]], Results] | None = None) -> None:
        super().__init__(message)
        self.results = results


def _looked_up(units: Mapping[str, str | Unit]) -> dict[str, Unit]:
    return {name: unit if isinstance(unit, Unit) else look_up("unit", unit, UNITS) for name, unit in units.items()}


def _with_units(run: Results, labels: list[str], declared: Mapping[str, str | Unit]) -> Results:
    values = run._values.copy()
    known = MEASURES | dict.fromkeys(run._design.noted("win rates"), WIN_RATE) | _looked_up(declared)
    for measure in halved(values, labels):
        if measure not in known or declared.get(measure) == "count":  # the word may be meant as a total
            raise UnitError(
                f"half of the matches give about half of {measure!r}, so its interval depends on what it is. Pass "
                f"units={{{measure!r}: 'total'}} if it is a sum over the matches, and else 'number'. To keep this run, "
                f"call the error's own results(units). In a notebook: sys.last_value.results({{{measure!r}: 'total'}})",
                lambda units: _with_units(run, labels, {**declared, **units}),
            )
    units = _units_of(values, known)
    # A sample variance of 0 would claim certainty, so it is replaced by what the exact binomial bound allows.
    for row in values.index[values["variance"] == 0]:
        measure, value, pairs = values.loc[row, ["measure", "value", "_pairs"]]
        _, low, high = mean_test(np.full(pairs, value), units[measure])[:3]
        values.loc[row, "variance"] = (np.fmax(value - low, high - value) / Z) ** 2
    return replace(run, _values=values, _units=units)


def _units_of(values: pd.DataFrame, known: Mapping[str, Unit]) -> dict[str, Unit]:
    units = {measure: known.get(measure, NUMBER) for measure in values["measure"].unique()}
    for measure, (least, most) in values.groupby("measure")["value"].agg(["min", "max"]).iterrows():
        if least < units[measure].least - 1e-9 or most > units[measure].most + 1e-9:
            logger.warning("%s runs from %g to %g, outside its unit, so it counts as a number", measure, least, most)
            units[measure] = NUMBER
    return units

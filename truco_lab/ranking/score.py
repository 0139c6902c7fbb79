"""The table of the scores of schemes and agents. gains.py has the mathematics."""

import logging
from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import one_of, require_count
from truco_lab._util.statistics import SHARE, Estimate, interval_text
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.clustering import VOTED, shortest_keys
from truco_lab.experiments.printing import Printed
from truco_lab.game.engine import STANDARD
from truco_lab.ranking.entries import require_named
from truco_lab.ranking.gains import FOLDS, WHOLE_GAME, Entry, Gains, all_gains, mean_gain, part_name
from truco_lab.ranking.judged import judged_positions

logger = logging.getLogger("truco_lab")
_GROUPS = {"family": ["family"], "question": ["question"], "scenario": ["scenario"]}
_GROUPS["cluster"] = ["scenario", "cluster", "label"]


def score_schemes(
    base: CaseBase,
    schemes: Mapping[Hashable, Any],
    by: str | None = None,
    *,
    reference: Hashable = None,
    matches: int = 10_000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Score clustering schemes and agents in seconds each, without play.

    A score is a change in the probability of winning a match, as `balanced` judges it. It comes from an agent's
    answers, or from giving one answer in each cluster of a scheme. 0 is as good as `balanced`, and lower is worse.
    A scheme's score ranks its revised agent, and not its voted one. No score says how easily a strategy is exploited.

    Parameters
    ----------
    base : CaseBase
        The cases that the schemes are fitted on.
    schemes : dict
        Under any name, an agent or anything that `CBRAgent` takes as `index`, as in `leaderboard`. A scheme for a part
        of the game is scored on that part.
    by : str, optional
        Divide each score by "family", "question", "scenario" or, for schemes, "cluster". The parts add up to the score.
    reference : optional
        A name other than None. The others are then given minus that one, paired, on the parts that both cover.
    matches : int
        How many matches of `balanced` give the positions. The first call for a seed judges them, and caches them.
    seed : int
        Decides the clusters and the positions. Confirm the best of many schemes with another seed.
    n_jobs : int, optional
        The number of workers. It never changes the result.
    progress : bool
        Show progress bars.

    Returns
    -------
    DataFrame
        A row per `scheme` and group, best first among the schemes that cover the same parts (`covers`). It has `rows`,
        the score in `estimate`, and its deal interval. `kind` is "scheme" or "agent". `notes` has the error of one
        that failed, and says if a scheme has too few positions for its rows. It prints in percentage points.

    Examples
    --------
    >>> import truco_lab as tl
    >>> from sklearn.cluster import KMeans
    >>> schemes = {k: {"envido": tl.Scheme(KMeans(k), ["p"])} for k in (1, 6)}
    >>> tl.score_schemes(tl.CaseBase(tl.simulate_hands(10)), schemes, matches=400).scheme.tolist()
    [6, 1]
    """
    require_base(base)
    require_named(schemes)
    require_count("matches", matches, least=FOLDS, most=100_000)
    by = None if by is None else one_of("group", by, _GROUPS)
    entries = {name: Entry.of(given, base, seed) for name, given in schemes.items()}
    _check(entries, reference, by)
    judged = partial(judged_positions, "scores", base.rules, matches, seed, progress)
    found = list(all_gains(entries, judged, n_jobs, progress, seed=seed, by_cluster=by == "cluster"))
    gains = dict(zip(entries, found, strict=True))
    _report_failures(gains, reference)
    tables = []
    for name, entry in entries.items():
        if reference is None:
            tables.append(_lines(name, entry, gains[name], entry.covers, by))
        elif name != reference:
            shared = entry.covers & entries[reference].covers
            tables.append(_lines(name, entry, _minus(gains[name], gains[reference]), shared, by))
    table = pd.concat(sorted(tables, key=_rank), ignore_index=True)
    table["data"] = table["data"].fillna(base.data)
    if base.rules != STANDARD:
        table["data"] += f". Rules: {base.rules}"
    if reference is not None:
        table.insert(table.columns.get_loc("data"), "reference", _repeated(reference, len(table)))
    table.insert(table.columns.get_loc("data"), "unit", "difference of shares")
    return Scores(table.assign(seed=seed))


def _check(entries: Mapping[Hashable, Entry], reference: Hashable, by: str | None) -> None:
    agents = [name for name, entry in entries.items() if not entry.is_scheme]
    if by == "cluster" and agents:
        raise ValueError(f"{agents[0]} is an agent, so use by='scenario' at most, or losses(agent, by='cluster')")
    if reference is None:
        return
    if reference not in entries or len(entries) < 2:
        raise ValueError(f"the reference must be one of several schemes; they are {', '.join(map(str, entries))}")
    if by == "cluster":
        raise ValueError("two schemes have different clusters, so with a reference use by='scenario' at most")
    for name, entry in entries.items():
        if not entry.covers & entries[reference].covers:
            raise ValueError(f"{name} and the reference {reference} cover no part of the game in common")


def _report_failures(gains: Mapping[Hashable, Gains | Exception], reference: Hashable) -> None:
    for name, found in gains.items():
        if isinstance(found, Exception):
            if len(gains) == 1 or (reference is not None and name == reference):
                raise found
            logger.warning("%s failed, and has no score: %r", name, found)


def _minus(gains: Any, reference: Any) -> Gains | Exception:
    if isinstance(gains, Exception):
        return gains
    parts = pd.concat([gains.parts, reference.parts.assign(rows=0)], ignore_index=True)
    notes = gains.notes + [f"In the reference, {sentence}" for sentence in reference.notes]
    return Gains(parts, np.vstack([gains.by_match, -reference.by_match]), notes)


def _lines(
    name: Hashable, entry: Entry, gains: Gains | Exception, covers: Collection[int], by: str | None
) -> pd.DataFrame:
    """An entry's score in each group, the costliest first."""
    groups = _GROUPS[by] if by else []
    columns = [*groups, "rows", *Estimate._fields]
    if isinstance(gains, Exception):
        table = pd.DataFrame(np.nan, [0], columns)
        notes = f"failed: {gains!r}"
    else:
        parts = gains.parts[gains.parts["number"].isin(covers)]
        for level in ("family", "question", "scenario"):
            parts[level] = [part_name(scenario, level) for scenario in parts["number"]]
        grouped = parts.groupby(groups, sort=False) if groups else [((), parts)]
        lines = [
            (*group, own["rows"].sum(), *mean_gain(gains.by_match[own.index].sum(axis=0))) for group, own in grouped
        ]
        table = pd.DataFrame(lines, columns=columns).sort_values("estimate", kind="stable")
        notes = " ".join(gains.notes)
    table.insert(0, "scheme", _repeated(name, len(table)))
    return table.assign(
        rows=table["rows"].astype("Int64") if entry.is_scheme else pd.array([None] * len(table), "Int64"),
        covers=WHOLE_GAME if len(covers) == len(VOTED) else ", ".join(shortest_keys(covers)),
        kind="scheme" if entry.is_scheme else "agent",
        notes=notes,
        data=pd.array([entry.agent.data] * len(table), "str"),
    )


def _repeated(name: Hashable, times: int) -> np.ndarray:
    """A column for any name, even a tuple or None."""
    return np.fromiter([name] * times, object)


def _rank(lines: pd.DataFrame) -> tuple[bool, bool, str, float]:
    """Those for the whole game come first, and those that failed last."""
    has_failed = lines["estimate"].isna().all()
    covers = lines["covers"].iloc[0]
    return has_failed, covers != WHOLE_GAME, covers, -lines["estimate"].sum()


class Scores(Printed, pd.DataFrame):
    """A DataFrame that prints in percentage points. Any table that is taken from it is a plain one."""

    def _wide(self) -> pd.DataFrame:
        if not {"scheme", "rows", *Estimate._fields, "covers", "kind"} <= set(self):
            return self
        ends = self[list(Estimate._fields)].to_numpy()
        cells = self.loc[:, :"rows"].map(str)
        cells["rows"] = self["rows"].astype("string").fillna("")
        cells = cells if self["rows"].notna().any() else cells.drop(columns="rows")
        cells["score"] = [interval_text(estimate, low, high, SHARE.difference) for estimate, low, high in ends]
        varying = [name for name in ("covers", "kind") if self[name].nunique() > 1]
        return cells.join(self[varying])

    def _notes(self) -> list[str]:
        if not {"scheme", "covers", "notes", "data", "seed"} <= set(self):
            return []
        notes = [f"{name}: {text}" for name, text in zip(self["scheme"], self["notes"], strict=True) if text]
        zero = (
            f"Each is minus that of {self['reference'].iloc[0]}" if "reference" in self else "0 is as good as balanced"
        )
        data = "; ".join(self["data"].str.split("; ").explode().unique())
        return [
            *dict.fromkeys(notes),
            f"Scores are in percentage points, with 95% deal intervals (estimate, low, high). {zero}.",
            f"Covers: {'; '.join(self['covers'].unique())}. Data: {data}. Seed: {self['seed'].iloc[0]}.",
        ]

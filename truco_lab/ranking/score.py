"""The score of a scheme: what it costs to give one answer in all the positions of a row.

judged.py gives positions x, with the advantage A(x, a) of each answer over the play of `balanced`. Their matches are
split into five folds. For each fold and each row r of the scheme, the other four folds choose

    a(r) = the answer with the highest sum of A(x, a) over their positions x in r,

and the score is the sum of A(x, a(r)) over the fold's own positions, as a mean for each player and match. It is a
change in the probability of winning a match. Being a sum, it divides exactly among any groups of positions.
"""

import logging
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.checks import Caution, held_back, one_of, require_count, warn_once_each
from truco_lab._util.statistics import Z
from truco_lab._util.workers import one_thread, run_jobs
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.clustering import VOTED, Clustering, require_schemes, shortest_keys
from truco_lab.cbr.index import ClusterIndex
from truco_lab.cbr.profile import cluster_ranges
from truco_lab.game.questions import SCENARIOS
from truco_lab.ranking.entries import is_scheme, require_named
from truco_lab.ranking.judged import Judged, judged_positions
from truco_lab.selfplay.regrets import ROW, located
from truco_lab.selfplay.revised import RevisedAgent

logger = logging.getLogger("truco_lab")
_FOLDS, _VIEWS_AT_ONCE = 5, 50_000
_GROUPS = {"family": ["family"], "question": ["question"], "scenario": ["scenario"]}
_GROUPS["cluster"] = ["scenario", "cluster", "label"]
_WHOLE_GAME = "the whole game"


class _Scored(NamedTuple):
    parts: pd.DataFrame  # a line for each scenario or cluster, with its names and its `rows`
    gains: np.ndarray  # by part and match
    covers: set[int]
    about: dict[str, str]


def score_schemes(
    base: CaseBase,
    schemes: Mapping[str, Clustering],
    by: str | None = None,
    *,
    reference: str | None = None,
    matches: int = 10_000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Score clustering schemes in seconds each, without play. The score ranks them as their revised agents' wins do.

    It is the probability of winning a match that is lost by giving one answer in each cluster, as `balanced` judges it.
    0 is as good as `balanced`. It says nothing of the voted agent, or of how easily a strategy is exploited.

    Parameters
    ----------
    base : CaseBase
        The cases that the schemes are fitted on.
    schemes : dict
        By name, anything that `CBRAgent` takes as `index`. One for a part of the game is scored on that part.
    by : str, optional
        Divide each score by "family", "question", "scenario" or "cluster". The parts add up to the score.
    reference : str, optional
        The name of a scheme. The others are then given minus that one, paired, on the part of the game that both cover.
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
        the score in `estimate`, and its deal interval. One whose fit failed has no score, and its error in `notes`.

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
    require_count("matches", matches, least=_FOLDS, most=100_000)
    by = None if by is None else one_of("group", by, _GROUPS)
    agents = {name: _unplayed(base, name, index, seed) for name, index in schemes.items()}
    if reference is not None:
        _require_reference(agents, reference, by)
        agents = {reference: agents[reference]} | agents
    judged = partial(judged_positions, "scores", base.rules, matches, seed)
    jobs = [partial(_tried, agent, partial(judged, progress), by == "cluster") for agent in agents.values()]
    tables, cautions, less = [], [], None
    for name, (scored, raised) in zip(agents, run_jobs(jobs, n_jobs, "scores", progress, delay=0), strict=True):
        cautions += raised
        if isinstance(scored, Exception) and (name == reference or len(agents) == 1):
            raise scored
        if isinstance(scored, Exception):
            logger.warning("%s failed, and has no score: %r", name, scored)
            tables.append(pd.DataFrame({"scheme": [name], "notes": f"failed: {scored!r}"}))
        elif name == reference:
            less = scored
        else:
            tables.append(_summary(scored, less, _GROUPS.get(by or "", [])).assign(scheme=name))
    warn_once_each(cautions)
    table = _ranked(pd.concat(tables, ignore_index=True), _GROUPS.get(by or "", []))
    table = table.assign(**{} if reference is None else {"reference": reference})
    return table.assign(unit="difference of shares", data=table.pop("data").fillna(base.data), seed=seed)


def _unplayed(base: CaseBase, name: str, index: Clustering, seed: int) -> RevisedAgent:
    """The agent checks the index, and fits it as it would for play."""
    if not is_scheme(index):
        raise TypeError(f"{name} is an agent or a function, and only a scheme has a score; rank it with leaderboard")
    return RevisedAgent(base, index, seed=seed)


def _require_reference(agents: Mapping[str, RevisedAgent], reference: str, by: str | None) -> None:
    if reference not in agents or len(agents) < 2:
        raise ValueError(f"the reference must be one of several schemes; they are {', '.join(map(str, agents))}")
    if by == "cluster":
        raise ValueError("two schemes have different clusters, so with a reference use by='scenario' at most")
    for name, agent in agents.items():
        if not require_schemes(agent.index).keys() & require_schemes(agents[reference].index).keys():
            raise ValueError(f"{name} and the reference {reference} cover no part of the game in common")


def _tried(agent: RevisedAgent, judged: partial[Judged], by_cluster: bool) -> tuple[_Scored | Exception, list[Caution]]:
    positions, scored = judged(), None
    with held_back() as cautions, one_thread():
        try:
            scored = _scored(agent, positions, by_cluster)
        except Exception as error:
            return error, cautions
    return scored, cautions


def _scored(agent: RevisedAgent, judged: Judged, by_cluster: bool) -> _Scored:
    places, keys = _rows_of(judged.views, agent.fitted_index)
    (row, keys), match = pd.factorize(keys, sort=True), judged.matches[places]
    gains = held_out_gains(row, match % _FOLDS, judged.advantages[places])
    scenario, cluster, *_ = np.unravel_index(keys, ROW)
    rows = pd.DataFrame({"number": scenario, "cluster": (cluster - 1) * by_cluster}).groupby(["number", "cluster"])
    parts, matches = rows.size().reset_index(name="rows"), judged.matches.max() + 1
    by_match = np.bincount(rows.ngroup().to_numpy()[row] * matches + match, gains / 2, len(parts) * matches)
    parts["scenario"] = parts["number"].map(SCENARIOS)
    parts["question"], parts["family"] = (parts["scenario"].str.extract(f"([^{end}]+)")[0] for end in ("/", "/_"))
    if by_cluster:
        labels = cluster_ranges(agent)
        parts["label"] = [
            labels.get(key, "any position") for key in zip(parts["number"], parts["cluster"], strict=True)
        ]
    about = {"notes": " ".join(agent.notes), "data": f"{agent.data}.{agent.base.rules.note}".removesuffix(".")}
    return _Scored(parts, by_match.reshape(len(parts), matches), set(require_schemes(agent.index)), about)


def _rows_of(views: np.ndarray, index: ClusterIndex) -> tuple[np.ndarray, np.ndarray]:
    starts = range(0, len(views), _VIEWS_AT_ONCE)
    places, keys = zip(*(located(views[start : start + _VIEWS_AT_ONCE], index) for start in starts), strict=True)
    return np.concatenate([own + start for own, start in zip(places, starts, strict=True)]), np.concatenate(keys)


def held_out_gains(row: np.ndarray, fold: np.ndarray, advantages: np.ndarray) -> np.ndarray:
    """Each position's advantage with the answer that the other folds choose. In a row that they lack, its mean one."""
    cell, size = row * _FOLDS + fold, (row.max() + 1) * _FOLDS
    sums = np.column_stack([np.bincount(cell, column, size) for column in advantages.T])
    sums = np.where(np.bincount(cell, minlength=size)[:, None], sums, 0).reshape(-1, _FOLDS, advantages.shape[1])
    best = np.nan_to_num(sums.sum(axis=1, keepdims=True) - sums, nan=-np.inf).argmax(axis=2).ravel()
    gains = advantages[np.arange(len(row)), best[cell]]
    is_unseen = np.bincount(cell)[cell] == np.bincount(row)[row]
    gains[is_unseen] = np.nanmean(advantages[is_unseen], axis=1)
    return gains


def _summary(scored: _Scored, less: _Scored | None, names: list[str]) -> pd.DataFrame:
    """The scheme's score in each group, or its difference from `less`."""
    parts, gains, covers = scored.parts, scored.gains, scored.covers & (less or scored).covers
    if less:
        parts = pd.concat([parts, less.parts.assign(rows=0)], ignore_index=True)
        gains = np.vstack([gains, -less.gains])
    lines, parts = [], parts[parts["number"].isin(covers)]
    for group, own in parts.groupby(names, sort=False) if names else [((), parts)]:
        by_match = gains[own.index].sum(axis=0)
        mean, margin = by_match.mean(), Z * by_match.std(ddof=1) / np.sqrt(len(by_match))
        lines.append((*group, own["rows"].sum(), mean, mean - margin, mean + margin))
    words = _WHOLE_GAME if len(covers) == len(VOTED) else ", ".join(shortest_keys(covers))
    return pd.DataFrame(lines, columns=[*names, "rows", "estimate", "low", "high"]).assign(covers=words, **scored.about)


def _ranked(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Whole schemes come first. Within a scheme, the costliest group does."""
    table = table.reindex(columns=["scheme", *names, "rows", "estimate", "low", "high", "covers", "notes", "data"])
    order = {"part": table["covers"].replace(_WHOLE_GAME, ""), "scheme": pd.factorize(table["scheme"])[0]}
    order["loss"] = -table["estimate"].groupby(order["scheme"]).transform("sum")
    keys = table[["estimate"]].assign(**order).sort_values(["part", "loss", "scheme", "estimate"], kind="stable")
    return table.loc[keys.index].reset_index(drop=True).astype({"rows": "Int64", "data": "str"})

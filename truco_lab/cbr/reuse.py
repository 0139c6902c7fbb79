"""Reuse in two votes: one criterion picks a cluster among the retrieved cases, another an answer within it.

A criterion scores groups of cases from their tally, and the highest score wins. Ties go to the larger group, then to
the more passive answer, then to the lower cluster. A new criterion is a function like `victory`, passed to `Policy`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from truco_lab._util.arrays import take
from truco_lab._util.checks import look_up
from truco_lab._util.compiled import compiled
from truco_lab._util.prose import function_name
from truco_lab.game.questions import Answer


class Tally(NamedTuple):
    """Groups of cases: how many each holds, how many of those won, and the sums of their points and similarities."""

    count: np.ndarray  # type: ignore[assignment]
    wins: np.ndarray
    points: np.ndarray
    similarity: np.ndarray
    decision: np.ndarray  # the place of its query in the batch
    cluster: np.ndarray
    answer: np.ndarray  # for a whole cluster, its most passive
    batch: np.ndarray  # the views of all the queries

    @property
    def views(self) -> np.ndarray:
        """Each group's own query."""
        return take(self.batch, self.decision)


Criterion: TypeAlias = Callable[[Tally, np.random.Generator], np.ndarray]


def victory(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    """PV, the probability of victory: the share of the cases that won."""
    return tally.wins / tally.count


def points(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    """NP, the number of points: their mean, with losses below 0."""
    return tally.points / tally.count


def majority(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    return tally.count


def lottery(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    """Choose a group at random, with a probability in proportion to its size."""
    return -rng.exponential(size=len(tally.count)) / tally.count


CRITERIA: dict[str, Criterion] = {"PV": victory, "NP": points, "majority": majority, "lottery": lottery}


@dataclass(frozen=True)
class Policy:
    """How an agent reuses the retrieved cases: one criterion chooses a cluster, and another an answer in it.

    Parameters
    ----------
    extra : str, function or None
        The criterion for the cluster. With None there is no vote among clusters.
    intra : str or function
        The criterion for the answer. A name is "PV", "NP", "majority" or "lottery". A function takes a tally and a
        generator, and gives a score to each group of cases. The highest score wins. For each group, the tally has
        `count`, `wins`, `points`, `similarity`, `cluster`, `answer`, `decision`, and its own query in `views`.

    Examples
    --------
    >>> def cautious(tally, rng):
    ...     return tally.points / (tally.count + 3)
    >>> print(Policy("PV", cautious), Policy("PV", "NP"))
    PV/cautious PVCNPS
    """

    extra: str | Criterion | None
    intra: str | Criterion

    def __post_init__(self) -> None:
        for criterion in (self.intra,) if self.extra is None else (self.extra, self.intra):
            _function(criterion)

    def __str__(self) -> str:
        named = [name for name, policy in POLICIES.items() if policy == self]
        return named[0] if named else "/".join(function_name(c) for c in (self.extra, self.intra) if c)


def _function(criterion: str | Criterion) -> Criterion:
    return criterion if callable(criterion) else look_up("criterion", criterion, CRITERIA)


# In a name, C follows the criterion for the cluster, and S that for the solution, which is the answer.
POLICIES = {
    "NPS": Policy(None, "NP"),
    "PVS": Policy(None, "PV"),
    "PVCS": Policy("PV", "PV"),
    "PVCNPS": Policy("PV", "NP"),
}


def as_policy(policy: str | Policy) -> Policy:
    return policy if isinstance(policy, Policy) else look_up("policy", policy, POLICIES)


class Tallies(NamedTuple):
    """Retrieved cases, added up by cluster and answer, or by cluster alone. The rows of one query lie together."""

    query: np.ndarray  # its place in the batch
    cluster: np.ndarray
    answer: np.ndarray  # for a whole cluster, its most passive
    sums: np.ndarray  # a column for each of the first four fields of a Tally


class Vote(NamedTuple):
    candidates: Tallies
    scores: np.ndarray
    winners: np.ndarray  # a row of the candidates for each query that has any


def with_refusals(found: Tallies, share: float) -> Tallies:
    """Each case that refused a bet counts as this share of a win, and not as a loss."""
    return Tallies(*found[:3], _with_refusals(found.sums, found.answer, share)) if share else found


@compiled
def _with_refusals(sums: np.ndarray, answers: np.ndarray, share: float) -> np.ndarray:
    sums = sums.copy()
    for row, answer in enumerate(answers):
        if answer == Answer.REFUSE:
            sums[row, 1] = max(sums[row, 1], share * sums[row, 0])
    return sums


def choose_cluster(found: Tallies, views: np.ndarray, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    pooled = Tallies(*(column.copy() for column in found))
    rows = _pool(*pooled, np.full(found.cluster.max(initial=0) + 1, -1))
    return _vote(Tallies(*(column[:rows] for column in pooled)), views, criterion, rng)


def in_winners(found: Tallies, vote: Vote) -> Tallies:
    """The tallies that lie in the cluster which their query chose."""
    chosen = np.empty(found.query.max(initial=0) + 1, np.int64)
    chosen[vote.candidates.query[vote.winners]] = vote.candidates.cluster[vote.winners]
    kept = (found.cluster == chosen[found.query]).nonzero()[0]
    return Tallies(*(column.take(kept, axis=0) for column in found))


def choose_answer(found: Tallies, views: np.ndarray, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    """A query's tallies are of one cluster by now, so each is an answer."""
    return _vote(found, views, criterion, rng)


def _vote(candidates: Tallies, views: np.ndarray, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    count, wins, points, similarity = candidates.sums.T
    decision, cluster, answer = (column.copy() for column in candidates[:3])
    tally = Tally(count, wins, points, similarity, decision, cluster, answer, views)
    scores = np.ascontiguousarray(_function(criterion)(tally, rng), float)
    if scores.shape != candidates.query.shape:
        raise ValueError(f"the criterion {criterion!r} must give one number for each group of its tally")
    return Vote(candidates, scores, _winners(scores, *candidates))


@compiled
def _winners(
    scores: np.ndarray, query: np.ndarray, cluster: np.ndarray, answer: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    count = sums[:, 0]
    winners = np.empty(len(scores), np.int64)
    last = -1

    def rank(row: int) -> tuple[float, float, int, int]:
        return scores[row], count[row], -answer[row], -cluster[row]

    for row in range(len(scores)):
        if np.isnan(scores[row]):
            raise ValueError("a criterion must give one number, not NaN, for each group of its tally")
        if row == 0 or query[row] != query[row - 1]:
            last += 1
            winners[last] = row
        elif rank(row) > rank(winners[last]):
            winners[last] = row
    return winners[: last + 1]


@compiled
def _pool(query: np.ndarray, cluster: np.ndarray, answer: np.ndarray, sums: np.ndarray, latest: np.ndarray) -> int:
    """Add up each query's tallies by cluster, into the first rows, and count those. `latest` is each cluster's row."""
    rows = 0
    for i in range(len(query)):
        row = latest[cluster[i]]
        is_new = row < 0 or query[row] != query[i]
        if is_new:
            row, rows = rows, rows + 1
            latest[cluster[i]] = row
            query[row], cluster[row], answer[row] = query[i], cluster[i], answer[i]
        answer[row] = min(answer[row], answer[i])
        for column in range(sums.shape[1]):
            sums[row, column] = sums[i, column] + (0 if is_new else sums[row, column])
    return rows

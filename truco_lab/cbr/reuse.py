"""Reuse in two votes: one criterion picks a cluster among the retrieved cases, another an answer within it.

A criterion scores groups of cases from their tally, and the highest score wins. Ties go to the larger group, then to
the more passive answer, then to the lower cluster. A new criterion is a function like `victory`, passed to `Policy`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from truco_lab._util.checks import look_up
from truco_lab._util.compiled import compiled
from truco_lab.game.questions import Answer


class Tally(NamedTuple):
    """Tallies of cases: how many each holds, how many of those won, and the sums of their points and similarities."""

    count: np.ndarray  # type: ignore[assignment]
    wins: np.ndarray
    points: np.ndarray
    similarity: np.ndarray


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
    """The first of exponential clocks to ring is each one in proportion to its rate."""
    return -rng.exponential(size=len(tally.count)) / tally.count


CRITERIA: dict[str, Criterion] = {"PV": victory, "NP": points, "majority": majority, "lottery": lottery}


@dataclass(frozen=True)
class Policy:
    """The `extra`-cluster criterion (None for no clusters) and the `intra`-cluster one, by name or as functions."""

    extra: str | Criterion | None
    intra: str | Criterion

    def __post_init__(self) -> None:
        for criterion in (self.intra,) if self.extra is None else (self.extra, self.intra):
            _function(criterion)

    def __str__(self) -> str:
        named = [name for name, policy in POLICIES.items() if policy == self]
        return named[0] if named else "/".join(getattr(c, "__name__", str(c)) for c in (self.extra, self.intra) if c)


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
    sums: np.ndarray  # a column for each field of a Tally


class Vote(NamedTuple):
    candidates: Tallies
    scores: np.ndarray
    winners: np.ndarray  # a row of the candidates for each query that has any


def count_refusals(found: Tallies, share: float) -> None:
    """Let each case that refused a bet count as this share of a win, and not as a loss."""
    count, wins = found.sums[:, 0], found.sums[:, 1]
    np.maximum(wins, share * count, out=wins, where=found.answer == Answer.REFUSE.value)


def choose_cluster(found: Tallies, criterion: str | Criterion, rng: np.random.Generator) -> tuple[Vote, Tallies]:
    """The vote among the clusters, and the tallies that lie in the winners."""
    clusters, row_of = _pooled(*found)
    vote = _vote(Tallies(*clusters), criterion, rng)
    return vote, Tallies(*_within(vote.winners, row_of, *found))


def choose_answer(found: Tallies, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    """A query's tallies are of one cluster by now, so each is an answer."""
    return _vote(found, criterion, rng)


def _vote(candidates: Tallies, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    sums = candidates.sums
    tally = Tally(sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3])
    scores = np.ascontiguousarray(_function(criterion)(tally, rng), float)
    if scores.shape != candidates.query.shape:
        raise ValueError(f"the criterion {criterion!r} must give one number for each group of its tally")
    return Vote(candidates, scores, _winners(scores, *candidates))


@compiled
def _winners(
    scores: np.ndarray, query: np.ndarray, cluster: np.ndarray, answer: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    count, winners, last = sums[:, 0], np.empty(len(scores), np.int64), -1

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
def _pooled(query: np.ndarray, cluster: np.ndarray, answer: np.ndarray, sums: np.ndarray) -> tuple[tuple, np.ndarray]:
    """Each query's tallies added up by cluster, and the row that each went into."""
    queries, clusters, answers = np.empty_like(query), np.empty_like(cluster), np.empty_like(answer)
    totals, row_of, rows = np.zeros_like(sums), np.empty_like(query), 0
    latest_row = np.full(cluster.max() + 1 if len(cluster) else 0, -1)
    for i in range(len(query)):
        row = latest_row[cluster[i]]
        if row < 0 or queries[row] != query[i]:
            row, rows = rows, rows + 1
            latest_row[cluster[i]], queries[row], clusters[row], answers[row] = (
                row,
                query[i],
                cluster[i],
                answer[i],
            )
        row_of[i], answers[row] = row, min(answers[row], answer[i])
        for column in range(sums.shape[1]):
            totals[row, column] += sums[i, column]
    return (queries[:rows], clusters[:rows], answers[:rows], totals[:rows]), row_of


@compiled
def _within(
    winners: np.ndarray,
    row_of: np.ndarray,
    query: np.ndarray,
    cluster: np.ndarray,
    answer: np.ndarray,
    sums: np.ndarray,
) -> tuple:
    """The tallies that were pooled into a winning row."""
    has_won = np.zeros(len(row_of), np.bool_)
    for winner in winners:
        has_won[winner] = True
    queries, clusters, answers = np.empty_like(query), np.empty_like(cluster), np.empty_like(answer)
    kept, rows = np.empty_like(sums), 0
    for i in range(len(query)):
        queries[rows], clusters[rows], answers[rows] = query[i], cluster[i], answer[i]
        for column in range(sums.shape[1]):
            kept[rows, column] = sums[i, column]
        rows += has_won[row_of[i]]
    return queries[:rows], clusters[:rows], answers[:rows], kept[:rows]

"""Reuse in two votes: one criterion picks a cluster among the retrieved cases, another an answer within it.

A criterion scores groups of cases from their tally. A new one is a function like `victory`: pass it to `Policy`, or
name it in CRITERIA. Ties go to the larger group, then to the more passive answer, then to the lower cluster.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from truco_lab._util.checks import look_up
from truco_lab._util.compiled import compiled


class Tally(NamedTuple):
    """Groups of cases: how many each holds, how many of those won, and the sums of their points and similarities."""

    count: np.ndarray  # type: ignore[assignment]
    wins: np.ndarray
    points: np.ndarray
    similarity: np.ndarray


Criterion: TypeAlias = Callable[[Tally, np.random.Generator], np.ndarray]


def victory(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    return tally.wins / tally.count


def points(tally: Tally, rng: np.random.Generator) -> np.ndarray:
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


POLICIES = {
    "NPS": Policy(None, "NP"),
    "PVS": Policy(None, "PV"),
    "PVCS": Policy("PV", "PV"),
    "PVCNPS": Policy("PV", "NP"),
}


def as_policy(policy: str | Policy) -> Policy:
    return policy if isinstance(policy, Policy) else look_up("policy", policy, POLICIES)


class Groups(NamedTuple):
    """Retrieved cases, with a row for each group of them. The rows of one decision lie together."""

    decision: np.ndarray
    cluster: np.ndarray
    answer: np.ndarray  # for a whole cluster, its most passive
    sums: np.ndarray  # a column for each field of a Tally


class Vote(NamedTuple):
    candidates: Groups
    scores: np.ndarray
    chosen: np.ndarray  # true for one candidate of each decision


def choose_cluster(found: Groups, criterion: str | Criterion, rng: np.random.Generator) -> tuple[Vote, Groups]:
    """The vote among the clusters, and the groups that lie in the winners."""
    clusters, row_of = _pooled(*found)
    vote = _vote(Groups(*clusters), criterion, rng)
    kept = vote.chosen[row_of].nonzero()[0]
    return vote, Groups(found.decision[kept], found.cluster[kept], found.answer[kept], found.sums.take(kept, axis=0))


def choose_answer(found: Groups, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    """The groups are of one cluster by now, so each is an answer."""
    return _vote(found, criterion, rng)


def _vote(candidates: Groups, criterion: str | Criterion, rng: np.random.Generator) -> Vote:
    sums = candidates.sums
    tally = Tally(sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3])
    scores = np.ascontiguousarray(_function(criterion)(tally, rng), float)
    if scores.shape != candidates.decision.shape or np.isnan(scores).any():
        raise ValueError(f"the criterion {criterion!r} must give one number, not NaN, for each group of its tally")
    return Vote(candidates, scores, _winners(scores, *candidates))


@compiled
def _winners(
    scores: np.ndarray, decision: np.ndarray, cluster: np.ndarray, answer: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    def rank(i: int) -> tuple[float, float, int, int]:
        return scores[i], sums[i, 0], -answer[i], -cluster[i]

    chosen, best = np.zeros(len(scores), np.bool_), 0
    for i in range(len(scores)):
        if decision[i] != decision[best] or rank(i) > rank(best):
            best = i
        if i + 1 == len(scores) or decision[i + 1] != decision[i]:
            chosen[best] = True
    return chosen


@compiled
def _pooled(
    decision: np.ndarray, cluster: np.ndarray, answer: np.ndarray, sums: np.ndarray
) -> tuple[tuple, np.ndarray]:
    """Each decision's groups added up by cluster, and the row that each group went into."""
    decisions, clusters, answers = np.empty_like(decision), np.empty_like(cluster), np.empty_like(answer)
    totals, row_of, rows = np.zeros_like(sums), np.empty_like(decision), 0
    latest_row = np.full(cluster.max() + 1 if len(cluster) else 0, -1)
    for i in range(len(decision)):
        row = latest_row[cluster[i]]
        if row < 0 or decisions[row] != decision[i]:
            row, rows = rows, rows + 1
            latest_row[cluster[i]], decisions[row], clusters[row], answers[row] = (
                row,
                decision[i],
                cluster[i],
                answer[i],
            )
        row_of[i], answers[row] = row, min(answers[row], answer[i])
        for column in range(sums.shape[1]):
            totals[row, column] += sums[i, column]
    return (decisions[:rows], clusters[:rows], answers[:rows], totals[:rows]), row_of

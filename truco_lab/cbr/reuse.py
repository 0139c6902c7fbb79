"""Reuse in two steps: one criterion picks a cluster among the retrieved cases, another an answer within it.

A criterion scores groups of cases from their tally. Ties go to the larger group, then to the more passive answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from truco_lab._util.checks import look_up
from truco_lab._util.compiled import compiled
from truco_lab.cbr.retrieval import Retrieved, Tally

Criterion: TypeAlias = Callable[[Tally, np.random.Generator], np.ndarray]
NONE_FOUND = -1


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


class Vote(NamedTuple):
    """Candidates, listed view by view as in `Retrieved`, and the position of each view's winner or NONE_FOUND."""

    starts: np.ndarray
    labels: np.ndarray
    tally: Tally
    scores: np.ndarray
    order: np.ndarray  # the lower wins a full tie
    winners: np.ndarray


def reuse(
    found: Retrieved, cluster_of: np.ndarray, answer_of: np.ndarray, policy: Policy, rng: np.random.Generator
) -> tuple[Vote | None, Vote]:
    """The vote among clusters, if the policy has one, and the vote among answers."""
    starts, groups, sums, extra = found.starts, found.groups, found.sums, None
    if policy.extra is not None:
        pooled_starts, clusters, passivity, pooled = pool(starts, groups, sums, cluster_of, answer_of)
        extra = _vote(policy.extra, pooled_starts, clusters, pooled, passivity, rng)
        starts, groups, sums = within(starts, groups, sums, cluster_of, clusters, extra.winners)
    answers = answer_of[groups]
    return extra, _vote(policy.intra, starts, answers, sums, answers, rng)


def _vote(
    criterion: str | Criterion,
    starts: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    order: np.ndarray,
    rng: np.random.Generator,
) -> Vote:
    tally = Tally(sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3])
    scores = np.ascontiguousarray(_function(criterion)(tally, rng), float)
    if scores.shape != labels.shape or np.isnan(scores).any():
        raise ValueError(f"the criterion {criterion!r} must give one number, not NaN, for each group of its tally")
    return Vote(starts, labels, tally, scores, order, best_of(starts, scores, sums, order))


@compiled
def best_of(starts: np.ndarray, scores: np.ndarray, sums: np.ndarray, order: np.ndarray) -> np.ndarray:
    winners, count = np.full(len(starts) - 1, NONE_FOUND), sums[:, 0]
    for view in range(len(winners)):
        best = starts[view]
        for i in range(starts[view], starts[view + 1]):
            if (scores[i], count[i], -order[i]) > (scores[best], count[best], -order[best]):
                best = i
            winners[view] = best
    return winners


@compiled
def put_winners(labels: np.ndarray, winners: np.ndarray, answers: np.ndarray) -> None:
    for view, winner in enumerate(winners):
        if winner != NONE_FOUND:
            answers[view] = labels[winner]


@compiled
def pool(
    starts: np.ndarray, groups: np.ndarray, sums: np.ndarray, cluster_of: np.ndarray, answer_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add up each view's groups by cluster. Clusters rank by their most passive answer, then by their number."""
    pooled, clusters, order = np.zeros_like(starts), np.empty_like(groups), np.empty_like(groups)
    numbers = cluster_of[-1] + 1 if len(cluster_of) else 0  # groups are in the order of their clusters
    totals, place_of, end = np.zeros_like(sums), np.full(numbers, -1), 0
    for view in range(len(starts) - 1):
        for i in range(starts[view], starts[view + 1]):
            cluster = cluster_of[groups[i]]
            rank = answer_of[groups[i]] * numbers + cluster
            if place_of[cluster] < pooled[view]:
                place_of[cluster], clusters[end], order[end] = end, cluster, rank
                end += 1
            place = place_of[cluster]
            order[place] = min(order[place], rank)
            for field in range(sums.shape[1]):
                totals[place, field] += sums[i, field]
        pooled[view + 1] = end
    return pooled, clusters[:end], order[:end], totals[:end]


@compiled
def within(
    starts: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
    cluster_of: np.ndarray,
    clusters: np.ndarray,
    winners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups in each view's winning cluster."""
    kept_starts, kept, kept_sums, end = np.zeros_like(starts), np.empty_like(groups), np.empty_like(sums), 0
    for view, winner in enumerate(winners):
        for i in range(starts[view], starts[view + 1]):
            kept[end] = groups[i]
            for field in range(sums.shape[1]):
                kept_sums[end, field] = sums[i, field]
            end += cluster_of[groups[i]] == clusters[winner]
        kept_starts[view + 1] = end
    return kept_starts, kept[:end], kept_sums[:end]

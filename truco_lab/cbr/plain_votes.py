"""Retrieval and reuse in one compiled call, for the paper's criteria. A single answer takes a third of the time."""

import numpy as np

from truco_lab._util.compiled import compiled
from truco_lab.cbr.retrieval import Tally, retrieve_all
from truco_lab.cbr.retriever import without_a_vote
from truco_lab.cbr.reuse import Policy, best_of, pool, put_winners, within

_NO_CLUSTERS = -1
_MEANS = {None: _NO_CLUSTERS, "PV": Tally._fields.index("wins"), "NP": Tally._fields.index("points")}


def means_of(policy: Policy) -> tuple[int, int] | None:
    """Which field of the tally each criterion takes the mean of, if that is all that they do."""
    means = [_MEANS.get(c) if isinstance(c, str | None) else None for c in (policy.extra, policy.intra)]
    return None if None in means else tuple(means)  # type: ignore[return-value]


@compiled
def answers_by_means(
    views: np.ndarray,
    index_fields: tuple,
    min_cases: int,
    cluster_of: np.ndarray,
    answer_of: np.ndarray,
    extra: int,
    intra: int,
) -> np.ndarray:
    answers, eligible = without_a_vote(views)
    queries = views.view(np.uint8).reshape(len(views), views.itemsize)
    starts, groups, sums, _ = retrieve_all(index_fields, queries, eligible, np.zeros(0, np.int64), min_cases)
    if extra != _NO_CLUSTERS:
        pooled_starts, clusters, passivity, pooled = pool(starts, groups, sums, cluster_of, answer_of)
        winners = best_of(pooled_starts, pooled[:, extra] / pooled[:, 0], pooled, passivity)
        starts, groups, sums = within(starts, groups, sums, cluster_of, clusters, winners)
    found = answer_of[groups]
    put_winners(found, best_of(starts, sums[:, intra] / sums[:, 0], sums, found), answers)
    return answers

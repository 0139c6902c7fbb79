"""The paper's clusterer."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans, kmeans_plusplus

from truco_lab._util.arrays import distinct_rows


def elbow(inertias: list[float]) -> int:
    """With W(k) = inertias[k - 1] and d(k) = W(k + 1) - W(k), the k in 2..8 with the smallest |d(k) / d(k - 1)|.

    >>> elbow([100, 60, 30, 28, 27])
    3
    """
    drop = dict(enumerate(np.diff(inertias), 1))
    ratios = {k: abs(drop[k] / drop[k - 1]) for k in range(2, 9) if k in drop and drop[k - 1]}
    return min(ratios, key=ratios.__getitem__, default=min(len(inertias), 2))


class ElbowKMeans(ClusterMixin, BaseEstimator):
    """k-means from one seeded start, with k at the elbow of k = 1..10."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: None = None) -> "ElbowKMeans":
        points, row_of, weights = distinct_rows(X)
        self.labels_ = _labels(points.astype(float).tobytes(), weights.tobytes(), self.random_state)[row_of]
        return self


@lru_cache(maxsize=256)  # variants of a base mostly share their scenarios' cases
def _labels(point_bytes: bytes, weight_bytes: bytes, seed: int) -> np.ndarray:
    weights = np.frombuffer(weight_bytes, np.intp)
    points = np.frombuffer(point_bytes).reshape(len(weights), -1)
    # Checking the arguments of so small a fit, and seeding a generator for it, take as long as the fit.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        unused = np.random.RandomState(seed)
        fits = [
            KMeans(len(start), init=start, n_init=1, random_state=unused).fit(points, sample_weight=weights)
            for start in _starts(points, weights, seed)
        ]
    return fits[elbow([fit.inertia_ for fit in fits]) - 1].labels_


def _starts(points: np.ndarray, weights: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """The starts that `KMeans(k, random_state=seed)` draws, for k up to 9: the elbow never reads W(10).

    k-means++ tries 2 + ln k points for each centre, so among the k that try as many, a start begins every larger one.
    """
    for _, alike in groupby(range(1, min(9, len(points)) + 1), lambda k: int(np.log(k))):
        sizes = list(alike)
        _, rows = kmeans_plusplus(points - points.mean(axis=0), sizes[-1], sample_weight=weights, random_state=seed)
        yield from (points[rows[:k]] for k in sizes)

"""The paper's clusterer."""

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans

from truco_lab.support.records import distinct_rows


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
        # The elbow never reads W(10), and checking the arguments of so small a fit takes as long as the fit.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            fits = [
                KMeans(k, n_init=1, random_state=self.random_state).fit(points, sample_weight=weights)
                for k in range(1, min(9, len(points)) + 1)
            ]
        self.labels_ = fits[elbow([fit.inertia_ for fit in fits]) - 1].labels_[row_of]
        return self

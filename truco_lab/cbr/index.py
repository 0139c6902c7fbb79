"""Which cluster of an index a query joins.

It joins the cluster that the model predicts. If the model has no `predict`, or that does not give the cases their own
clusters, the query joins the cluster of its nearest case, by scikit-learn's neighbours under the clusterer's metric.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from truco_lab._util.arrays import distinct_rows, remembered, take
from truco_lab._util.compiled import compiled
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, Clusters, ElbowKMeans, fit_schemes, predicted, schemes_of, transformed
from truco_lab.cbr.schemes import Space, as_numbers, steps_of
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.questions import SCENARIOS

_CHECKED_FEATURES = 12
_BY_DISTANCE = ("euclidean", "rbf", "nearest_neighbors")  # affinities that fall with the Euclidean distance


class ClusterIndex:
    """`labels` has each case's cluster within its scenario, and `has_scheme` a flag for each scenario."""

    def __init__(self, base: CaseBase, index: Clustering, seed: int, similarity: Similarity) -> None:
        schemes = schemes_of(index, is_index=True)
        self._by_columns: dict[tuple, dict[int, _Joining]] = defaultdict(dict)
        self.labels, self.notes = fit_schemes(base, schemes, seed, similarity, use_as_index=self._add)
        self.has_scheme = np.isin(np.arange(max(SCENARIOS) + 1), list(schemes))

    def _add(self, scenario: int, fit: Clusters) -> None:
        self._by_columns[fit.space.sources][scenario] = _Joining(fit)

    def joined(self, views: np.ndarray, is_asked: np.ndarray) -> np.ndarray:
        """The cluster that each query joins, or -1 if its scenario has no index or no case has that cluster."""
        clusters, scenarios = np.full(len(views), -1), np.where(is_asked, views["scenario"], -1).astype(np.int8)
        order = np.argsort(scenarios, kind="stable")
        starts = np.searchsorted(scenarios[order], np.arange(max(SCENARIOS) + 1)).tolist()
        for fits in self._by_columns.values():  # scenarios that have the same columns get them in one call
            parts = {scenario: order[starts[scenario] : starts[scenario + 1]] for scenario in fits}
            if not len(asked := take(views, np.concatenate(list(parts.values())))):
                continue
            columns, end = next(iter(fits.values())).space.columns(asked), 0
            for scenario, rows in parts.items():
                start, end = end, end + len(rows)
                if len(rows):
                    clusters[rows] = fits[scenario].clusters_of(asked[start:end], columns[start:end])
        return clusters


class _Joining:
    def __init__(self, fit: Clusters) -> None:
        from sklearn.base import RegressorMixin
        from sklearn.cluster import KMeans

        self.space, self._cases, self._labels, self._numbers = fit.space, fit.cases, fit.labels, fit.numbers
        self._columns, self._known = fit.space.columns(fit.cases), dict[bytes, int]()
        self._model = self._centres = self._neighbours = None
        if hasattr(fit.matrix, "toarray"):
            raise ValueError("an index needs every distance from a query, so its function must give a dense matrix")
        if fit.space.is_square:
            return
        if callable(fit.space.scheme.features):
            _require_row_by_row(fit.space, self._columns)
        self._model, last = fit.model, steps_of(fit.model)[-1]
        if isinstance(last, RegressorMixin) and not hasattr(last, "apply"):
            raise ValueError(
                f"{type(last).__name__} gives each query a number of its own; an index needs a tree's leaves"
            )
        if type(last) in (KMeans, ElbowKMeans):  # their predict is the nearest centre, behind slow checks
            self._centres = last.cluster_centers_[list(fit.numbers)].astype(float)
        elif not (hasattr(last, "predict") and (self._predicted(fit.matrix) == fit.labels).all()):
            points, row_of, _ = distinct_rows(as_numbers(transformed(fit.model, fit.matrix)))
            self._neighbours = _neighbours(last, points)
            self._labels = fit.labels[np.unique(row_of, return_index=True)[1]]

    def clusters_of(self, views: np.ndarray, columns: np.ndarray) -> Any:
        space = self.space
        if space.scheme.precomputed and not space.scheme.features:
            return self._labels[space.similarity.distances(views, self._cases).round(9).argmin(axis=1)]
        if self._centres is not None:
            points = as_numbers(transformed(self._model, space.scaled(space.features(columns))))
            return _nearest(np.ascontiguousarray(points), np.ascontiguousarray(self._centres.T))
        return remembered(self._known, columns, lambda new: self._of_new(columns[new]))  # a model is slow to call

    def _of_new(self, columns: np.ndarray) -> np.ndarray:
        space = self.space
        if space.is_square:  # the function gives a whole matrix, so each query goes after the cases, alone
            found = np.array([as_numbers(space.features(np.vstack([self._columns, row])))[-1, :-1] for row in columns])
            return self._labels[(-found if space.scheme.precomputed == "affinity" else found).argmin(axis=1)]
        matrix = space.scaled(space.features(columns))
        if self._neighbours is None:
            return self._predicted(matrix)
        points = as_numbers(transformed(self._model, matrix))
        return self._labels[self._neighbours.kneighbors(points, return_distance=False)[:, 0]]

    def _predicted(self, matrix: Any) -> np.ndarray:
        names = predicted(self._model, self.space.scheme, matrix).tolist()
        return np.array([self._numbers.get(name, -1) for name in names])


def _neighbours(clusterer: Any, points: np.ndarray) -> Any:
    from sklearn.neighbors import NearestNeighbors

    affinity = str(getattr(clusterer, "affinity", "euclidean"))
    metric = getattr(clusterer, "metric", None) or ("euclidean" if affinity in _BY_DISTANCE else affinity)
    options = {name: value for name in ("p", "metric_params") if (value := getattr(clusterer, name, None))}
    try:
        neighbours = NearestNeighbors(n_neighbors=1, metric=metric, **options).fit(points)
        neighbours.kneighbors(points[:1])
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"{type(clusterer).__name__} cannot be an index: a query needs `predict`, or a `metric` that "
            f"scikit-learn's NearestNeighbors takes, not {metric!r}"
        ) from error
    return neighbours


def _require_row_by_row(space: Space, columns: np.ndarray) -> None:
    """The cases with the most extreme features must get the same ones alone as among all."""
    among_all = np.asarray(space.features(columns))
    numbers = as_numbers(among_all)[:, :_CHECKED_FEATURES]
    is_same: Any = partial(np.allclose, equal_nan=True) if among_all.dtype.kind == "f" else np.array_equal
    for row in np.union1d(numbers.argmin(axis=0), numbers.argmax(axis=0)):
        alone = np.asarray(space.features(columns[[row]]))[0]
        if alone.shape != among_all[row].shape or not is_same(alone, among_all[row]):
            raise ValueError(
                "an index's function must work row by row, since a query comes without the cases, but it gives a case "
                "other features when alone; move what it fits into a pipeline with the clusterer, as in "
                "make_pipeline(OneHotEncoder(handle_unknown='ignore'), KMeans())"
            )


@compiled
def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """`centres` has a row for each feature."""
    nearest, distances = np.zeros(len(points), np.int64), np.empty(centres.shape[1])
    for row in range(len(points)):
        distances[:] = 0
        for feature in range(len(centres)):
            for centre in range(len(distances)):
                distances[centre] += (points[row, feature] - centres[feature, centre]) ** 2
        least = np.inf
        for centre in range(len(distances)):
            if distances[centre] < least:
                nearest[row], least = centre, distances[centre]
    return nearest

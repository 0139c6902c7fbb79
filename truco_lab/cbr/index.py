"""Which cluster of an index a query joins.

It joins the cluster that the model predicts. If the model has no `predict`, or that does not give the cases their own
clusters, the query joins the cluster of its nearest case, by scikit-learn's neighbours under the clusterer's metric.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

from truco_lab._util.arrays import distinct_rows, remembered, take
from truco_lab._util.compiled import compiled
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, Clusters, ElbowKMeans, fit_schemes, schemes_of, transformed
from truco_lab.cbr.schemes import Partition, Space, as_numbers, dense, steps_of
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.questions import SCENARIOS
from truco_lab.game.views import as_views

_CHECKED_FEATURES, _QUERIES_IN_A_MATRIX = 12, 500
_BY_DISTANCE = ("euclidean", "rbf", "nearest_neighbors")  # affinities that fall with the Euclidean distance
Placing: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From queries, as views and as their scheme's columns, to their clusters."""


class ClusterIndex:
    """`labels` has each case's cluster within its scenario, and `has_scheme` a flag for each scenario."""

    def __init__(self, base: CaseBase, index: Clustering, seed: int, similarity: Similarity) -> None:
        schemes = schemes_of(index, is_index=True)
        self._by_columns: dict[tuple, dict[int, tuple[Space, Placing]]] = defaultdict(dict)
        self.labels, self.notes = fit_schemes(base, schemes, seed, similarity, use_as_index=self._add)
        self.has_scheme = np.isin(np.arange(max(SCENARIOS) + 1), list(schemes))
        self._fixed: dict[Partition, list[int]] = defaultdict(list)
        for scenario, scheme in schemes.items():
            if scheme.partition:
                self._fixed[scheme.partition].append(scenario)

    def _add(self, scenario: int, fit: Clusters) -> None:
        self._by_columns[fit.space.sources][scenario] = fit.space, _placing(fit)

    def joined(self, views: np.ndarray, is_asked: np.ndarray) -> np.ndarray:
        """The cluster that each query joins, or -1 if its scenario has no index or the fit lacks that cluster."""
        clusters = np.full(len(views), -1)
        scenarios = np.where(is_asked, views["scenario"], -1).astype(np.int8)
        for partition, own in self._fixed.items():
            rows = np.flatnonzero(np.isin(scenarios, own))
            clusters[rows] = partition.clusters_of(as_views(take(views, rows)))
        order = np.argsort(scenarios, kind="stable")
        starts = np.searchsorted(scenarios[order], np.arange(max(SCENARIOS) + 1)).tolist()
        for fits in self._by_columns.values():  # scenarios that have the same columns get them in one call
            parts = {scenario: order[starts[scenario] : starts[scenario + 1]] for scenario in fits}
            if not len(asked := take(views, np.concatenate(list(parts.values())))):
                continue
            columns = next(iter(fits.values()))[0].columns(asked)
            end = 0
            for scenario, rows in parts.items():
                start = end
                end = end + len(rows)
                if len(rows):
                    _, placing = fits[scenario]
                    clusters[rows] = placing(asked[start:end], columns[start:end])
        return clusters


def _placing(fit: Clusters) -> Placing:
    from sklearn.base import RegressorMixin
    from sklearn.cluster import KMeans

    space = fit.space
    last = steps_of(fit.model)[-1]
    if hasattr(fit.matrix, "toarray"):
        raise ValueError("an index needs every distance from a query, so its function must give a dense matrix")
    if isinstance(last, RegressorMixin) and not hasattr(last, "apply"):
        raise ValueError(f"{type(last).__name__} gives each query a number of its own; an index needs a tree's leaves")
    if space.scheme.precomputed and not space.scheme.features:
        return partial(_by_similarity, space.similarity, fit.cases, fit.labels)
    if space.is_square:
        return partial(_remembered, {}, _ByMatrix(fit))
    points = partial(_points, space, fit.model)
    if callable(space.scheme.features):
        _require_row_by_row(space.features, space.columns(fit.cases))
    if len(steps_of(fit.model)) > 1:
        _require_row_by_row(points, space.columns(fit.cases))
    if type(last) in (KMeans, ElbowKMeans):  # their predict is the nearest centre, behind slow checks
        return partial(_by_centre, points, np.ascontiguousarray(last.cluster_centers_[list(fit.numbers)].T, float))
    by_model = partial(_by_model, fit)
    if hasattr(last, "predict") and (by_model(space.columns(fit.cases)) == fit.labels).all():
        return partial(_remembered, {}, by_model)
    distinct, row_of, _ = distinct_rows(as_numbers(transformed(fit.model, fit.matrix)))
    labels = fit.labels[np.unique(row_of, return_index=True)[1]]
    return partial(_remembered, {}, partial(_by_neighbour, points, _neighbours(last, distinct), labels))


def _points(space: Space, model: Any, columns: np.ndarray) -> Any:
    return dense(transformed(model, space.scaled(space.features(columns))))


def _by_similarity(
    similarity: Similarity, cases: np.ndarray, labels: np.ndarray, views: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    return labels[similarity.distances(views, cases).round(9).argmin(axis=1)]


def _by_centre(points: Callable, centres: np.ndarray, views: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if np.isnan(found := as_numbers(points(columns))).any():
        raise ValueError("a query has a feature that is NaN, which k-means cannot place")
    return _nearest(np.ascontiguousarray(found), centres)


def _remembered(known: dict[bytes, int], place: Callable, views: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A model is slow to call, and on a busy machine far slower if its threads wait for each other over a few rows."""
    with _openmp().limit(limits=1):
        return remembered(known, columns, lambda new: place(columns[new]))


@cache
def _openmp() -> ThreadpoolController:
    """Finding the libraries takes longer than placing a batch, so `one_thread` would be too slow here."""
    return ThreadpoolController().select(user_api="openmp")


def _by_model(fit: Clusters, columns: np.ndarray) -> np.ndarray:
    names = fit.predicted(fit.model, fit.space.scaled(fit.space.features(columns))).tolist()
    return np.array([fit.numbers.get(name, -1) for name in names])


def _by_neighbour(points: Callable, neighbours: Any, labels: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return labels[neighbours.kneighbors(as_numbers(points(columns)), return_distance=False)[:, 0]]


class _ByMatrix:
    """A function that gives a whole matrix gets the queries after the cases, in blocks that leave those unchanged."""

    def __init__(self, fit: Clusters) -> None:
        self._space = fit.space
        self._labels = fit.labels
        self._cases = fit.space.columns(fit.cases)
        self._of_first_case = as_numbers(fit.matrix)[0].copy()
        if self._from_cases(self._cases[: len(self._cases) // 2]) is None:
            warnings.warn("its distances depend on the other rows, so each query builds a whole matrix", stacklevel=1)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        if len(columns) > _QUERIES_IN_A_MATRIX or (found := self._from_cases(columns)) is None:
            return np.concatenate(list(map(self, np.array_split(columns, 2))))
        return self._labels[(-found if self._space.scheme.precomputed == "affinity" else found).argmin(axis=1)]

    def _from_cases(self, columns: np.ndarray) -> np.ndarray | None:
        found = as_numbers(self._space.features(np.vstack([self._cases, columns])))
        cases = len(self._cases)
        is_unchanged = len(columns) <= 1 or np.allclose(found[0, :cases], self._of_first_case, atol=1e-6)
        return found[cases:, :cases] if is_unchanged else None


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


def _require_row_by_row(points: Callable, columns: np.ndarray) -> None:
    """The cases with the most extreme features must get the same ones alone as among all."""
    among_all = np.asarray(points(columns))
    numbers = as_numbers(among_all)[:, :_CHECKED_FEATURES]
    is_same: Any = partial(np.allclose, atol=1e-6, equal_nan=True) if among_all.dtype.kind == "f" else np.array_equal
    for row in np.union1d(numbers.argmin(axis=0), numbers.argmax(axis=0)):
        alone = np.asarray(points(columns[[row]]))[0]
        if alone.shape != among_all[row].shape or not is_same(alone, among_all[row]):
            raise ValueError(
                "an index's function and steps must work row by row, since a query comes without the cases, but a case "
                "gets other features when alone; use a fitted step in a pipeline with the clusterer, as in "
                "make_pipeline(OneHotEncoder(handle_unknown='ignore'), KMeans())"
            )


@compiled
def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """`centres` has a row for each feature."""
    nearest = np.zeros(len(points), np.int64)
    distances = np.empty(centres.shape[1])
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

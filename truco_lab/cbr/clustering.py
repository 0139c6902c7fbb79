"""Clustering each scenario's cases, for one of two roles.

In the paper's, clusters only group the cases that were retrieved, so a label for each case is enough. As an index they
come first: a query joins one cluster, and only its cases are searched.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.arrays import distinct_rows, take
from truco_lab._util.checks import WHERE, held_back, warn_once_each
from truco_lab._util.workers import derive, one_thread, reseed
from truco_lab.cbr.schemes import Scheme, Space, as_numbers, feature
from truco_lab.cbr.similarity import Similarity, require_room
from truco_lab.game.questions import SCENARIOS, VARIANTS, Question, by_key

VOTED = [scenario for scenario in SCENARIOS if scenario < VARIANTS * Question.CARD + 4]
"""Last cards, showdowns and flor are routine, so their cases are never retrieved or clustered."""
Clustering: TypeAlias = Any
"""A clusterer, a Scheme, a dict of either by scenario, question or family, or a label for each case."""
LABELS = (np.ndarray, pd.Series, pd.Categorical, list)
_MOST_REMEMBERED = 20_000  # positions in a scenario
_MOST_CHECKED = 12  # features


def elbow(inertias: list[float]) -> int:
    """With W(k) = inertias[k - 1] and d(k) = W(k + 1) - W(k), the k in 2..8 with the smallest |d(k) / d(k - 1)|.

    >>> elbow([100, 60, 30, 28, 27])
    3
    """
    drop = dict(enumerate(np.diff(inertias), 1))
    ratios = {k: abs(drop[k] / drop[k - 1]) for k in range(2, 9) if k in drop and drop[k - 1]}
    return min(ratios, key=ratios.__getitem__, default=min(len(inertias), 2))


@dataclass
class ElbowKMeans:
    """The paper's clusterer: k-means from one seeded start, with k at the elbow."""

    random_state: int = 0

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        from sklearn.cluster import KMeans

        points, row_of, weights = distinct_rows(X)
        sizes = range(1, min(9, len(points)) + 1)
        fits = [KMeans(k, n_init=1, random_state=self.random_state).fit(points, sample_weight=weights) for k in sizes]
        best = fits[elbow([fit.inertia_ for fit in fits]) - 1]
        self.cluster_centers_ = best.cluster_centers_
        return best.labels_[row_of]


class Clusters:
    """A scheme, fitted to one scenario's cases. Their `labels` run from 0, and noise is one more cluster."""

    def __init__(self, space: Space, cases: np.ndarray, seed: int) -> None:
        self.space, scheme, matrix = space, space.scheme, space.fit(cases)
        distinct = len({hash(row.tobytes()) for row in as_numbers(matrix)})
        self.model: Any = None
        is_short = len(cases) < scheme.least("min_samples", "min_cluster_size", "n_neighbors")
        if is_short or distinct < scheme.least("n_clusters", "n_components"):
            found = distinct_rows(as_numbers(matrix))[1]
        elif scheme.target and np.ptp(feature(cases, scheme.target).astype(float)) == 0:
            found = np.zeros(len(cases), int)
        else:
            self.model, arguments = _seeded(scheme.clusterer, seed), {**(scheme.fit or {}), **scheme.category_argument}
            if hasattr(self.model, "fit_predict") and not scheme.target:
                found = self.model.fit_predict(matrix, **arguments)
            else:
                self.model.fit(matrix, *[feature(cases, scheme.target)] if scheme.target else [], **arguments)
                found = self.predict(matrix)
        self.labels, names = numbered(found, len(cases), "the clusterer")
        self.numbers = {name: number for number, name in enumerate(names.tolist())}

    def predict(self, matrix: Any) -> np.ndarray:
        """The model's own names for clusters. A forest's is a leaf in each tree."""
        if self.space.scheme.target and hasattr(self.model, "apply"):
            return np.fromiter(map(tuple, self.model.apply(matrix).reshape(len(matrix), -1).tolist()), object)
        return np.ravel(self.model.predict(matrix, **self.space.scheme.category_argument))


def _seeded(clusterer: Any, seed: int) -> Any:
    from sklearn.base import clone

    clusterer = ElbowKMeans() if clusterer is None else clone(clusterer, safe=False)
    if hasattr(clusterer, "get_params"):
        reseed(clusterer, seed)
    elif hasattr(clusterer, "random_state"):
        clusterer.random_state = seed
    return clusterer


def numbered(labels: Any, cases: int, origin: str) -> tuple[np.ndarray, np.ndarray]:
    """Labels of any kind as numbers from 0, in their own order, and the label of each number."""
    labels = np.asarray(labels).ravel()
    if len(labels) != cases:
        raise ValueError(f"{origin} gave {len(labels)} labels for {cases} cases")
    if (missing := pd.isna(labels)).any():
        raise ValueError(f"{origin} gave {missing.sum()} labels that are NaN; every case needs a cluster")
    return pd.factorize(labels, sort=True)


def by_scenario(cases: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each voted scenario that has cases, with their positions."""
    return ((s, own) for s in VOTED if len(own := np.flatnonzero(cases["scenario"] == s)))


def schemes_of(clustering: Clustering, is_index: bool = False) -> dict[int, Scheme]:
    """The scheme for each voted scenario. The most specific key wins. The paper's fills gaps, but not in an index."""
    if is_index and isinstance(clustering, LABELS):
        raise TypeError("an index needs a clusterer or a Scheme, since labels cannot tell which cluster a query joins")
    clustering = None if isinstance(clustering, LABELS) else clustering
    keyed, default = (clustering, None) if isinstance(clustering, Mapping) else ({}, clustering)
    chosen = by_key(keyed, default, VOTED, "clustered scenario").items()
    return {s: own if isinstance(own, Scheme) else Scheme(own) for s, own in chosen if own is not None or not is_index}


def check_schemes(clustering: Clustering, cases: np.ndarray, is_index: bool) -> None:
    """Refuse at once what could only fail when the agent first plays."""
    for scenario, scheme in schemes_of(clustering, is_index).items() if clustering is not None else ():
        scheme.check_features(is_index)
        if scheme.precomputed:
            require_room(size := int((cases["scenario"] == scenario).sum()), size)


def fit_schemes(
    cases: np.ndarray, clustering: Clustering, seed: int, similarity: Similarity, is_index: bool = False, name: str = ""
) -> tuple[np.ndarray, dict[int, "_Joining"]]:
    """Each case's cluster within its scenario, and the fits. Warnings are passed on once, under the scheme's `name`."""
    labels, schemes, fits, cautions = np.zeros(len(cases), np.int64), schemes_of(clustering, is_index), {}, []
    with one_thread():
        for scenario, own in (pair for pair in by_scenario(cases) if pair[0] in schemes):
            space, words = Space(schemes[scenario], scenario, similarity, is_index), SCENARIOS[scenario]
            with held_back() as raised:
                warnings.filterwarnings("ignore", "Number of distinct clusters")  # repeated points are the norm here
                warnings.filterwarnings("ignore", "The default value of `copy`", FutureWarning)
                try:
                    fit = Clusters(space, cases.take(own), derive(seed, "clusters", scenario) % 2**32)
                    labels[own] = fit.labels
                    if is_index:
                        fits[scenario] = _Joining(fit, cases.take(own))
                except Exception as error:
                    error.add_note(f"while clustering the {len(own)} cases of {words}")
                    raise
            who = name or type(space.scheme.clusterer).__name__
            cautions += [(category, f"Scheme {who}: {text}{WHERE}{words}") for category, text in raised]
    warn_once_each(cautions)
    return labels, fits


@dataclass(frozen=True)
class ClusterIndex:
    labels: np.ndarray
    """Each case's cluster within its scenario."""
    _fits: Mapping[int, "_Joining"]

    def joined(self, views: np.ndarray, is_asked: np.ndarray) -> np.ndarray:
        """The cluster that each query joins, or -1 if its scenario has no index or no case has that cluster."""
        clusters, scenarios = np.full(len(views), -1), np.where(is_asked, views["scenario"], -1)
        for scenario in self._fits.keys() & np.unique(scenarios).tolist():
            rows = (scenarios == scenario).nonzero()[0]
            clusters[rows] = self._fits[scenario].clusters_of(take(views, rows))
        return clusters


class _Joining:
    """A query joins the cluster that the model predicts, or without `predict` that of its nearest case."""

    def __init__(self, fit: Clusters, cases: np.ndarray) -> None:
        from scipy.spatial import KDTree
        from sklearn.cluster import KMeans

        self._fit, space, model = fit, fit.space, fit.model
        self._cases, self._columns, self._known = cases, space.columns(cases), dict[bytes, int]()
        self._is_relative = space.is_square or not self._is_row_by_row()
        *front, last = [step for _, step in getattr(model, "steps", [("", model)])]
        self._front, self._tree = model[:-1] if front else None, None
        self._power = 1 if getattr(last, "metric", None) in ("manhattan", "cityblock", "l1") else 2
        if type(last) in (KMeans, ElbowKMeans):  # what their predict does, without its slow checks
            self._tree = KDTree(last.cluster_centers_)
            self._labels = np.array([fit.numbers.get(centre, -1) for centre in range(self._tree.n)])
        elif not hasattr(model, "predict") and not self._is_relative:
            points, row_of, _ = distinct_rows(self._points(space.features(self._columns)))
            self._tree, self._labels = KDTree(points), fit.labels[np.unique(row_of, return_index=True)[1]]
        if self._is_relative:
            fit.model = None  # it may hold a whole matrix

    def _is_row_by_row(self) -> bool:
        """Whether the cases with the most extreme features get the same ones alone as among all."""
        features = self._fit.space.features
        with suppress(Exception):  # a function that fits something may fail on one row
            among_all = np.asarray(features(self._columns))
            numbers = as_numbers(among_all)[:, :_MOST_CHECKED]
            rows = np.union1d(numbers.argmin(axis=0), numbers.argmax(axis=0))
            alone, expected = np.vstack([features(self._columns[[row]]) for row in rows]), among_all[rows]
            is_same = np.allclose if alone.dtype.kind == "f" else np.array_equal
            return alone.shape == expected.shape and is_same(alone, expected)
        return False

    def clusters_of(self, views: np.ndarray) -> Any:
        space = self._fit.space
        if space.scheme.precomputed and not space.scheme.features:
            return self._fit.labels[space.similarity.distances(views, self._cases).round(9).argmin(axis=1)]
        columns = np.ascontiguousarray(space.columns(views))
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        keys = columns.view(f"V{columns[0].nbytes}").ravel().tolist()  # positions repeat, and a model is slow to call
        if new := {key: row for row, key in enumerate(keys) if key not in self._known}:
            self._known.update(zip(new, self._of_new(columns[list(new.values())]), strict=True))
        return [self._known[key] for key in keys]

    def _of_new(self, columns: np.ndarray) -> list[int]:
        fit, space = self._fit, self._fit.space
        if self._is_relative:
            return [fit.labels[self._nearest_among_the_cases(query)] for query in columns]
        if self._tree is not None:
            return self._labels[self._tree.query(self._points(space.features(columns)), p=self._power)[1]].tolist()
        return [fit.numbers.get(name, -1) for name in fit.predict(space.scaled(space.features(columns))).tolist()]

    def _points(self, features: Any) -> np.ndarray:
        matrix = self._fit.space.scaled(features)
        return as_numbers(matrix if self._front is None else self._front.transform(matrix))

    def _nearest_among_the_cases(self, query: np.ndarray) -> np.integer:
        """For features that depend on the other rows, as distances do, or an encoder that the function fits."""
        space = self._fit.space
        found = as_numbers(space.features(np.vstack([self._columns, query])))
        if space.is_square:
            return found[-1, :-1].argmax() if space.scheme.precomputed == "affinity" else found[-1, :-1].argmin()
        spread = found[:-1].std(axis=0) if space.scheme.scale else 1
        return np.square((found[:-1] - found[-1]) / np.where(spread > 1e-12, spread, 1)).sum(axis=1).argmin()

"""Clustering each scenario's cases, for one of two roles.

In the paper's, clusters only group the cases that were retrieved, so a label for each case is enough. As an index they
come first: a query joins one cluster, and only its cases are searched.

The clusterer is always fitted. If that fails, and succeeds once other cases are added, the scenario had too few cases.
Then each of its distinct positions is a cluster, and the agent's notes say so.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.arrays import distinct_rows
from truco_lab._util.checks import WHERE, counted, held_back, warn_once_each
from truco_lab._util.workers import derive, one_thread, reseed
from truco_lab.cbr.schemes import Scheme, Space, as_numbers, feature, steps_of
from truco_lab.cbr.similarity import Similarity, require_room
from truco_lab.game.questions import SCENARIOS, VARIANTS, Question, by_key, scenarios_in

if TYPE_CHECKING:
    from truco_lab.cbr.casebase import CaseBase

VOTED = [scenario for scenario in SCENARIOS if scenario < VARIANTS * Question.CARD + 4]
"""Last cards, showdowns and flor are routine, so their cases are never retrieved or clustered."""
Clustering: TypeAlias = Any
"""A clusterer, a Scheme, a dict of either by scenario, question or family, or a label for each case."""
LABELS = (np.ndarray, pd.Series, pd.Categorical, list)
_MORE_CASES = (100, 1000, 5000)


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
        from sklearn import config_context
        from sklearn.cluster import KMeans

        points, row_of, weights = distinct_rows(X)
        models = [KMeans(k, n_init=1, random_state=self.random_state) for k in range(1, min(9, len(points)) + 1)]
        with config_context(skip_parameter_validation=True):  # its checks are slow beside such small fits
            fits = [model.fit(points, sample_weight=weights) for model in models]
        best = fits[elbow([fit.inertia_ for fit in fits]) - 1]
        self.cluster_centers_ = best.cluster_centers_
        return best.labels_[row_of]


class Clusters:
    """A scheme, fitted to some `rows` of a base as one scenario. Their `labels` run from 0. Noise is a cluster."""

    def __init__(self, space: Space, base: "CaseBase", rows: np.ndarray, seed: int) -> None:
        self.space, self.cases, self._base, self._seed = space, base.records_for(space.similarity)[rows], base, seed
        self.model: Any = None
        self.had_too_few, self.matrix = False, space.fit(self.cases)
        try:
            self.model, found = self._fitted(self.matrix, rows, rows)
        except Exception:
            if not any(self._fits_with(rows, size) for size in _MORE_CASES if size > len(rows)):
                raise
            self.had_too_few, found = True, distinct_rows(as_numbers(self.matrix))[1]
        self.labels, names = numbered(found, len(rows), "the clusterer")
        self.numbers = {name: number for number, name in enumerate(names.tolist())}

    def _fitted(self, matrix: Any, rows: np.ndarray, weighted_as: np.ndarray) -> tuple[Any, np.ndarray]:
        from sklearn.base import clone

        scheme = self.space.scheme.for_rows(weighted_as, len(self._base))
        model: Any = ElbowKMeans() if scheme.clusterer is None else clone(scheme.clusterer, safe=False)
        reseed(model, derive(self._seed, "clusters", self.cases["scenario"][0]) % 2**32)
        arguments = {**(scheme.fit or {}), **scheme.category_argument}
        if hasattr(model, "fit_predict") and not scheme.target:
            return model, model.fit_predict(matrix, **arguments)
        targets = [_target(self._base, scheme.target)[rows]] if scheme.target else []
        if targets and len(set(targets[0])) == 1:  # there is nothing to tell apart
            return None, np.zeros(len(rows), int)
        model.fit(matrix, *targets, **arguments)
        return model, predicted(model, scheme, matrix)

    def _fits_with(self, rows: np.ndarray, size: int) -> bool:
        """Whether the fit succeeds when other cases of the base fill the scenario up to this size."""
        more = np.append(rows, np.arange(size - len(rows)) % len(self._base))
        cases = self._base.records_for(self.space.similarity)[more]
        cases["scenario"] = self.cases["scenario"][0]
        with suppress(Exception), held_back():
            self._fitted(copy(self.space).fit(cases), more, np.resize(rows, size))
            return True
        return False


def _target(base: "CaseBase", name: str) -> np.ndarray:
    if name not in base.origin:
        return feature(base.records, name)
    if missing := base.origin[name].isna().sum():
        raise ValueError(f"the target {name!r} is missing for {counted(missing, 'case')}; fill it, or leave those out")
    return np.asarray(base.origin[name].tolist())


def transformed(model: Any, matrix: Any) -> Any:
    """What the last step of a fitted pipeline sees."""
    for step in steps_of(model)[:-1]:
        matrix = step.transform(matrix)
    return matrix


def predicted(model: Any, scheme: Scheme, matrix: Any) -> np.ndarray:
    """The model's own names for clusters. A tree's are its leaves, and a forest's a leaf in each tree."""
    if scheme.target and hasattr(last := steps_of(model)[-1], "apply"):
        leaves = last.apply(transformed(model, matrix))
        return np.fromiter(map(tuple, leaves.reshape(len(leaves), -1).tolist()), object)
    return np.ravel(model.predict(matrix, **scheme.category_argument))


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


def for_rows(clustering: Clustering, rows: np.ndarray, cases: int) -> Clustering:
    """The clustering for some `rows` of a base of so many `cases`."""
    if isinstance(clustering, Mapping):
        return {key: for_rows(scheme, rows, cases) for key, scheme in clustering.items()}
    return clustering.for_rows(rows, cases) if isinstance(clustering, Scheme) else clustering


def check_schemes(clustering: Clustering, base: "CaseBase", is_index: bool) -> None:
    """Refuse at once what could only fail when the agent first plays."""
    for scenario, scheme in schemes_of(clustering, is_index).items() if clustering is not None else ():
        scheme.check_features(is_index, base.origin.columns)
        if scheme.precomputed:
            require_room(size := int((base.records["scenario"] == scenario).sum()), size)


class Fitted(NamedTuple):
    labels: np.ndarray  # each case's cluster within its scenario
    notes: list[str]


def fit_schemes(
    base: "CaseBase",
    schemes: Mapping[int, Scheme],
    seed: int,
    similarity: Similarity,
    *,
    use_as_index: Callable[[int, Clusters], None] | None = None,
    name: str = "",
) -> Fitted:
    """Fit the scheme of each scenario. Warnings are passed on once, under the scheme's `name`."""
    labels, cautions, too_few = np.zeros(len(base), np.int64), [], list[str]()
    with one_thread():
        for scenario, rows in (pair for pair in by_scenario(base.records) if pair[0] in schemes):
            space, words = Space(schemes[scenario], scenario, similarity, bool(use_as_index)), SCENARIOS[scenario]
            with held_back() as raised:
                warnings.filterwarnings("ignore", "Number of distinct clusters")  # repeated points are the norm here
                warnings.filterwarnings("ignore", "The default value of `copy`", FutureWarning)
                try:
                    fit = Clusters(space, base, rows, seed)
                    if use_as_index:
                        use_as_index(scenario, fit)
                except Exception as error:
                    error.add_note(f"while clustering the {len(rows)} cases of {words}")
                    raise
            labels[rows], too_few = fit.labels, too_few + [words] * fit.had_too_few
            who = name or type(space.scheme.clusterer).__name__
            cautions += [(category, f"Scheme {who}: {text}{WHERE}{words}") for category, text in raised]
    warn_once_each(cautions)
    note = f"the clusterer had too few cases in {', '.join(too_few)}, so there each distinct position is a cluster."
    return Fitted(labels, [note] * bool(too_few))


def shortest_keys(scenarios: Collection[int]) -> list[str]:
    """The keys that name these voted scenarios: a family or a question where all of its scenarios are included."""
    names = []
    for scenario in sorted(scenarios):
        name = SCENARIOS[scenario]
        keys = name.partition("/")[0].partition("_")[0], name.partition("/")[0], name
        names.append(next(key for key in keys if set(scenarios_in(key, VOTED)) <= set(scenarios)))
    return list(dict.fromkeys(names))

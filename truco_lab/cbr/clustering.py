"""Clustering each scenario's cases, for one of two roles.

In the paper's, clusters only group the cases that were retrieved, so a label for each case is enough. As an index they
come first: a query joins one cluster, and only its cases are searched.

The clusterer is always fitted. If that fails in a scenario with fewer distinct positions than FEW_POSITIONS, or
than the clusters that were asked for, each distinct point is a cluster there. Any other failure is raised.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.arrays import as_bytes, distinct_rows
from truco_lab._util.checks import WHERE, counted, held_back, warn_once_each
from truco_lab._util.workers import derive, one_thread, reseed
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.schemes import Scheme, Space, as_numbers, feature, needs_y, steps_of, takes
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity, require_room
from truco_lab.game.questions import SCENARIOS, VARIANTS, Question, by_key, scenarios_in
from truco_lab.game.views import as_views

VOTED = [scenario for scenario in SCENARIOS if scenario < VARIANTS * Question.CARD + 4]
"""Last cards, showdowns and flor are routine, so their cases are never retrieved or clustered."""
Clustering: TypeAlias = Any
"""A clusterer, a Scheme, a dict of either by scenario, question or family, or a label for each case."""
LABELS = (np.ndarray, pd.Series, pd.Categorical, list)
FEW_POSITIONS = 64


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

    def __init__(self, space: Space, base: CaseBase, rows: np.ndarray, seed: int) -> None:
        self.space = space
        self.cases = base.records_for(space.similarity)[rows]
        self.model: Any = None
        self.had_too_few = False
        self.error = ""
        self.matrix = space.fit(self.cases)
        given = {**(space.scheme.fit or {}), **space.category_argument}
        self._settings = {name: value for name, value in given.items() if np.shape(value)[:1] != (len(base),)}
        targets = [_target(base, space.scheme.target)[rows]] if space.scheme.target else []
        try:
            self.model, found = self._fitted(space.scheme.for_rows(rows, len(base)), targets, seed)
        except Exception as error:
            positions = len(distinct_rows(as_bytes(as_views(self.cases)))[0])
            asked = _clusters_asked(space.scheme)
            if positions >= max(FEW_POSITIONS, asked):
                raise
            self.had_too_few = True
            found = distinct_rows(as_numbers(self.matrix))[1]
            self.error = "" if positions < asked else f" Its error was: {error}"
        self.labels, names = numbered(found, len(rows), "the clusterer")
        self.numbers = {name: number for number, name in enumerate(names.tolist())}

    def _fitted(self, scheme: Scheme, targets: list[np.ndarray], seed: int) -> tuple[Any, np.ndarray]:
        from sklearn.base import clone

        model: Any = ElbowKMeans() if scheme.clusterer is None else clone(scheme.clusterer, safe=False)
        reseed(model, derive(seed, "clusters", self.cases["scenario"][0]) % 2**32)
        arguments = {**(scheme.fit or {}), **self.space.category_argument}
        if hasattr(model, "fit_predict") and not targets:
            return model, model.fit_predict(self.matrix, **arguments)
        if targets and len(set(targets[0])) == 1:  # there is nothing to tell apart
            return None, np.zeros(len(self.cases), int)
        ys = [None] if needs_y(model) and not targets else targets
        model.fit(self.matrix, *ys, **arguments)
        return model, self.predicted(model, self.matrix)

    def predicted(self, model: Any, matrix: Any) -> np.ndarray:
        """The model's own names for clusters. A tree's are its leaves, and a forest's a leaf in each tree."""
        if self.space.scheme.target and hasattr(last := steps_of(model)[-1], "apply"):
            leaves = last.apply(transformed(model, matrix))
            return np.fromiter(map(tuple, leaves.reshape(len(leaves), -1).tolist()), object)
        arguments = {name: value for name, value in self._settings.items() if takes(model.predict, name)}
        return np.ravel(model.predict(matrix, **arguments))


def _clusters_asked(scheme: Scheme) -> int:
    asked = (getattr(steps_of(scheme.clusterer)[-1], name, None) for name in ("n_clusters", "n_components"))
    return next((int(count) for count in asked if isinstance(count, Integral)), 0)


def _target(base: CaseBase, name: str) -> np.ndarray:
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


def require_schemes(index: Clustering) -> dict[int, Scheme]:
    if not (schemes := schemes_of(index, is_index=True)):
        raise ValueError("the index needs at least one scheme, as in {'truco': Scheme(KMeans(16), ['solved_p'])}")
    return schemes


def for_rows(clustering: Clustering, rows: np.ndarray, cases: int) -> Clustering:
    """The clustering for some `rows` of a base of so many `cases`."""
    if isinstance(clustering, Mapping):
        return {key: for_rows(scheme, rows, cases) for key, scheme in clustering.items()}
    return clustering.for_rows(rows, cases) if isinstance(clustering, Scheme) else clustering


def check_schemes(clustering: Clustering, base: CaseBase, is_index: bool) -> None:
    """Refuse at once what could only fail when the agent first plays."""
    for scenario, scheme in schemes_of(clustering, is_index).items() if clustering is not None else ():
        scheme.check_features(is_index, base.origin.columns)
        if scheme.partition and scheme.partition.rules != base.rules:
            raise ValueError(
                f"these clusters were fitted under different rules ({scheme.partition.rules}) than the base's "
                f"({base.rules}); pass rules=base.rules to tree_scheme"
            )
        if scheme.precomputed:
            require_room(size := int((base.records["scenario"] == scenario).sum()), size)


class Fitted(NamedTuple):
    labels: np.ndarray  # each case's cluster within its scenario
    notes: list[str]


def fit_schemes(
    base: CaseBase,
    schemes: Mapping[int, Scheme],
    seed: int,
    similarity: Similarity,
    *,
    use_as_index: Callable[[int, Clusters], None] | None = None,
    name: str = "",
) -> Fitted:
    """Fit the scheme of each scenario. Warnings are passed on once, under the scheme's `name`."""
    labels = np.zeros(len(base), np.int64)
    cautions = []
    failures: dict[str, str] = {}
    with one_thread():
        for scenario, rows in (pair for pair in by_scenario(base.records) if pair[0] in schemes):
            if partition := schemes[scenario].partition:
                labels[rows] = partition.clusters_of(as_views(base.records[rows]))
                continue
            space = Space(schemes[scenario], scenario, similarity, bool(use_as_index))
            words = SCENARIOS[scenario]
            with held_back() as raised:
                warnings.filterwarnings("ignore", "Number of distinct clusters")  # repeated points are the norm here
                warnings.filterwarnings("ignore", "The default value of `copy`", FutureWarning)
                try:
                    fit = Clusters(space, base, rows, seed)
                    if use_as_index:
                        use_as_index(scenario, fit)
                except Exception as error:
                    _name_the_place(error, f"while clustering the {len(rows)} cases of {words}")
                    raise
            labels[rows] = fit.labels
            failures |= {words: fit.error} if fit.had_too_few else {}
            who = name or type(space.scheme.clusterer).__name__
            cautions += [(category, f"Scheme {who}: {text}{WHERE}{words}") for category, text in raised]
    warn_once_each(cautions)
    note = f"the clusterer had too few cases in {', '.join(failures)}, so there each distinct position is a cluster."
    return Fitted(labels, [note + max(failures.values())] if failures else [])


def _name_the_place(error: Exception, place: str) -> None:
    """In the message itself where it has one, since a note shows only in a traceback."""
    if isinstance(error, ValueError) and len(error.args) == 1:
        error.args = (f"{error} ({place})",)
    else:
        error.add_note(place)


def data_with(base: CaseBase, *clusterings: Clustering) -> str:
    """Where the cases come from, and any clusters that were not fitted to them."""
    schemes = (scheme for own in clusterings if own is not None for scheme in schemes_of(own).values())
    return "; ".join(dict.fromkeys([base.data, *(scheme.partition.source for scheme in schemes if scheme.partition)]))


def paper_clusters(base: CaseBase, seed: int) -> np.ndarray:
    if seed not in base.clusters_by_seed:
        base.clusters_by_seed[seed] = fit_schemes(base, schemes_of(None), seed, PAPER_SIMILARITY).labels
    return base.clusters_by_seed[seed]


def given_clusters(base: CaseBase, clustering: Clustering) -> np.ndarray | None:
    """The user's own labels, numbered, if that is what `clustering` is."""
    labels = base.in_order(clustering) if isinstance(clustering, pd.Series) else clustering
    return numbered(labels, len(base), "clusterer")[0] if isinstance(labels, LABELS) else None


def shortest_keys(scenarios: Collection[int]) -> list[str]:
    """The keys that name these voted scenarios: a family or a question where all of its scenarios are included."""
    names = []
    for scenario in sorted(scenarios):
        name = SCENARIOS[scenario]
        keys = name.partition("/")[0].partition("_")[0], name.partition("/")[0], name
        names.append(next(key for key in keys if set(scenarios_in(key, VOTED)) <= set(scenarios)))
    return list(dict.fromkeys(names))

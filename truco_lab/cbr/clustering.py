"""Clustering each scenario's cases. A scheme says what a clusterer sees of them, and by default it is the paper's.

Clusters only group what was retrieved. A query is never assigned to one, so a label for each case is enough.
"""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.arrays import distinct_rows
from truco_lab._util.checks import WHERE, held_back, look_up, warn_once_each
from truco_lab._util.workers import derive, one_thread, reseed
from truco_lab.cases.decisions import OUTCOME_FIELDS
from truco_lab.cbr.similarity import DERIVED, PAPER_SIMILARITY, Similarity
from truco_lab.game.questions import SCENARIOS, VARIANTS, Answer, Question, by_key
from truco_lab.game.views import VIEW_FIELDS, as_views, card_to_beat

if TYPE_CHECKING:
    from truco_lab.cbr.agent import CBRAgent

VOTED = [scenario for scenario in SCENARIOS if scenario < VARIANTS * Question.CARD + 4]
"""Last cards, showdowns and flor are routine, so their cases are never retrieved or clustered."""


Clustering: TypeAlias = Any
"""A clusterer, a Scheme, a dict of either by scenario, question or family, or a label for each case."""


_LABELS = (np.ndarray, pd.Series, pd.Categorical, list)


# The authors' numbers: a bet by its place among the answers, and cards by typical codes, or by bins of codes.
_ANSWER_VALUES = np.zeros(len(Answer), int)
_ANSWER_VALUES[[Answer.ACCEPT, Answer.FACE_DOWN]] = 1
_ANSWER_VALUES[Answer.ENVIDO : Answer.FLOR + 1] = 2, 3, 4, 5
_ANSWER_VALUES[Answer.TRUCO : Answer.VALE4 + 1] = 2, 3, 4
_ANSWER_VALUES[Answer.LOW :] = 4, 16, 46
_BIN_EDGES, _BIN_VALUES = [1, 6, 12, 16, 40, 50], np.array([0, 3, 7, 12, 20, 41, 51])
_HAND_BINS = ["high_bin", "middle_bin", "low_bin"]
_NEEDS_DISTINCT_CASES = ("n_clusters", "n_components")
_NEEDS_CASES = ("min_samples", "min_cluster_size", "n_neighbors")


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
        return fits[elbow([fit.inertia_ for fit in fits]) - 1].labels_[row_of]


def binned(codes: np.ndarray) -> np.ndarray:
    return _BIN_VALUES[np.digitize(codes, _BIN_EDGES)]


def paper_features(scenario: str) -> list[str]:
    """They include the answer, so a cluster is a way of playing, and often holds a single answer."""
    question, _, variant = scenario.partition("/")
    if question == "card":
        return ["answer"] + ["to_beat_bin"] * (int(variant) % 2) + _HAND_BINS * (int(variant) < 2)
    return ["answer", *_HAND_BINS] if question.startswith("truco") else ["answer", "envido"]


@dataclass(frozen=True)
class Scheme:
    """A `clusterer` (the paper's k-means if None) on `features` (the paper's if None).

    - `features` lists columns, or is a function from a DataFrame of them to an array. A clusterer whose `metric` or
      `affinity` is "precomputed" gets the function's matrix untouched, and by default the agent's own.
    - `outcomes` allows columns that tell how a hand ended.
    - `scale` z-scores the features.
    - `categorical` names the features that are categories. They go as they are to a clusterer whose `fit_predict`
      takes `categorical`, as KPrototypes' does, and one-hot to any other.
    - `fit` holds further arguments of the fit.
    - `target` is a column for a supervised model to predict, by default from the agent's attributes. The clusters
      are its leaves if it has `apply`, and else its predictions.
    """

    clusterer: Any = None
    features: Sequence[str] | Callable[[pd.DataFrame], Any] | None = None
    outcomes: bool = False
    _: KW_ONLY
    scale: bool = True
    categorical: Sequence[str] = ()
    fit: Mapping[str, Any] | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        has_method = hasattr(self.clusterer, "fit" if self.target else "fit_predict")
        if isinstance(self.clusterer, type) or not (has_method or (self.clusterer is None and not self.target)):
            raise TypeError(
                "a clusterer is an object with fit_predict, such as KMeans(4), or with fit and a Scheme's target; "
                f"not {self.clusterer!r}"
            )
        if self._precomputed and not (self.features is None or callable(self.features)):
            raise ValueError("a precomputed matrix comes from a function in features, or else from the agent")
        if self.categorical and (self.features is None or callable(self.features)):
            raise ValueError("categorical names some of a list of features; for a function, use scale=False and fit")
        if unlisted := set(_as_list(self.categorical)) - set(_as_list(self.features) if self.categorical else ()):
            raise ValueError(f"the categorical {unlisted.pop()!r} is not among the features")

    @property
    def has_paper_features(self) -> bool:
        return self.features is None and self.scale and not self.target and not self._precomputed

    def matrix(self, cases: np.ndarray, scenario: int, similarity: Similarity = PAPER_SIMILARITY) -> Any:
        """What the clusterer gets for one scenario's cases."""
        if callable(self.features):
            return self._from_function(self.features(pd.DataFrame(self._columns(cases), dtype=float)), len(cases))
        if self._precomputed:
            distances = similarity.distances(cases)
            return 1 - distances if self._precomputed == "affinity" else distances
        if self.target and not self.features:
            values = [term.attribute.whole_steps(cases) for term in similarity.terms(scenario)]
            return self._scaled(np.column_stack(values).astype(float))
        names = _as_list(self.features or paper_features(SCENARIOS[scenario]))
        raw = np.column_stack(self._named(names, cases)).astype(float)
        is_category = np.isin(names, _as_list(self.categorical))
        matrix = np.where(is_category, raw, self._scaled(raw))
        if self._takes_categories or not is_category.any():
            return matrix
        one_hot = [column[:, None] == np.unique(column) for column in raw.T[is_category]]
        return np.hstack([matrix[:, ~is_category], *one_hot])

    def points(self, cases: np.ndarray, scenario: int, similarity: Similarity) -> np.ndarray:
        """`matrix` as plain numbers, for a picture or a silhouette."""
        return _as_numbers(self.matrix(cases, scenario, similarity))

    def labels(self, cases: np.ndarray, scenario: int, similarity: Similarity, seed: int) -> np.ndarray:
        """Clusters numbered from 0. Noise is one more. Where cases are too few, each distinct one is a cluster."""

        def least(parameters: tuple[str, ...]) -> int:
            sizes = [getattr(self._last_step, name, None) for name in parameters]
            return max([2, *(int(size) for size in sizes if isinstance(size, Integral))])

        matrix = self.matrix(cases, scenario, similarity)
        points, labels, _ = distinct_rows(_as_numbers(matrix))
        if len(points) >= least(_NEEDS_DISTINCT_CASES) and len(cases) >= least(_NEEDS_CASES):
            labels = self._fitted_labels(self._seeded(seed), matrix, cases)
        return numbered(labels, len(cases), "the clusterer")

    def _fitted_labels(self, model: Any, matrix: Any, cases: np.ndarray) -> Any:
        arguments = dict(self.fit or {})
        if self.categorical and self._takes_categories:
            arguments["categorical"] = [_as_list(self.features).index(name) for name in _as_list(self.categorical)]
        if not self.target:
            return model.fit_predict(matrix, **arguments)
        model.fit(matrix, *self._named([self.target], cases), **arguments)
        if not hasattr(model, "apply"):
            return model.predict(matrix)
        return distinct_rows(model.apply(matrix).reshape(len(cases), -1))[1]  # a forest gives a leaf in each tree

    def _columns(self, cases: np.ndarray) -> dict[str, np.ndarray]:
        columns = {name: cases[name] for name in (*VIEW_FIELDS, "p", *OUTCOME_FIELDS * self.outcomes)}
        columns |= {"answer": _ANSWER_VALUES[cases["answer"]], "to_beat": card_to_beat(cases)}
        for name in ("high", "middle", "low", "to_beat"):
            columns[f"{name}_bin"] = binned(columns[name])
        return columns

    def _named(self, names: list[str], cases: np.ndarray) -> list[np.ndarray]:
        columns = self._columns(cases)
        for name in (name for name in names if name not in columns | DERIVED):
            known = ", ".join(columns | DERIVED)
            hint = "it is an outcome, so pass outcomes=True" if name in OUTCOME_FIELDS else f"use {known}"
            raise ValueError(f"{name!r} is not a feature: {hint}")
        return [columns[name] if name in columns else DERIVED[name](as_views(cases)) for name in names]

    def _from_function(self, found: Any, cases: int) -> Any:
        shape = np.shape(found)
        if len(shape) not in (1, 2) or shape[0] != cases or (self._precomputed and shape != (cases, cases)):
            raise ValueError(
                f"features must give a row for each of {cases} cases, and for a precomputed matrix a column too, "
                f"not the shape {shape}; join columns with np.column_stack"
            )
        if self._precomputed or _are_distances(found):
            return found
        if not self.scale:
            return found if len(shape) == 2 else np.reshape(np.asarray(found), (cases, 1))
        return self._scaled(np.asarray(found, float).reshape(cases, -1))

    def _scaled(self, matrix: np.ndarray) -> np.ndarray:
        if not self.scale:
            return matrix
        spread = matrix.std(axis=0)
        return (matrix - matrix.mean(axis=0)) / np.where(spread > 1e-12, spread, 1)

    @property
    def _last_step(self) -> Any:
        return self.clusterer.steps[-1][1] if hasattr(self.clusterer, "steps") else self.clusterer

    @property
    def _precomputed(self) -> str | None:
        """Whether the clusterer wants distances ("metric") or similarities ("affinity")."""
        step = self.clusterer.steps[0][1] if hasattr(self.clusterer, "steps") else self.clusterer
        if getattr(step, "affinity", None) == "precomputed":
            return "affinity"
        settings = (str(getattr(step, name, "")) for name in ("metric", "affinity"))
        return "metric" if any(setting.startswith("precomputed") for setting in settings) else None

    @property
    def _takes_categories(self) -> bool:
        method = getattr(self.clusterer, "fit_predict", None)
        return method is not None and "categorical" in inspect.signature(method).parameters

    def _seeded(self, seed: int) -> Any:
        from sklearn.base import clone

        clusterer = ElbowKMeans() if self.clusterer is None else clone(self.clusterer, safe=False)
        if hasattr(clusterer, "get_params"):
            reseed(clusterer, seed)
        elif hasattr(clusterer, "random_state"):
            clusterer.random_state = seed
        return clusterer


def numbered(labels: Any, cases: int, origin: str) -> np.ndarray:
    """Labels of any kind as numbers from 0, in their own order."""
    labels = np.asarray(labels).ravel()
    if len(labels) != cases:
        raise ValueError(f"{origin} gave {len(labels)} labels for {cases} cases")
    if (missing := pd.isna(labels)).any():
        raise ValueError(f"{origin} gave {missing.sum()} labels that are NaN; every case needs a cluster")
    return pd.factorize(labels, sort=True)[0]


def _as_list(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _as_numbers(matrix: Any) -> np.ndarray:
    if (values := np.asarray(matrix)).dtype.kind in "biuf":
        return values.astype(float, copy=False)
    return np.column_stack([pd.factorize(column)[0] for column in values.T]).astype(float)


def _are_distances(found: Any) -> bool:
    """A clusterer may take a distance matrix without saying so."""
    values = np.asarray(found)
    is_square = values.shape == (len(values), len(values)) and len(values) > 2 and values.dtype.kind == "f"
    return is_square and np.allclose(values, values.T) and np.allclose(values.diagonal(), 0, atol=1e-6)


def given_labels(clustering: Clustering, cases: int) -> np.ndarray | None:
    """The user's own labels, numbered, if that is what `clustering` is."""
    if not isinstance(clustering, _LABELS):
        return None
    in_order = clustering.sort_index() if isinstance(clustering, pd.Series) else clustering
    return numbered(in_order, cases, "clusterer")


def schemes_of(clustering: Clustering) -> dict[int, Scheme]:
    """The scheme for each voted scenario. The most specific key wins, and the paper's fills the gaps."""
    clustering = None if isinstance(clustering, _LABELS) else clustering
    keyed, default = (clustering, None) if isinstance(clustering, Mapping) else ({}, clustering)
    chosen = by_key(keyed, default, VOTED, "clustered scenario")
    return {s: scheme if isinstance(scheme, Scheme) else Scheme(scheme) for s, scheme in chosen.items()}


def check_clustering(clustering: Clustering, cases: int) -> None:
    """Refuse at once what could only fail when the agent first plays."""
    given_labels(clustering, cases)
    schemes_of(clustering)


def feature_points(cases: np.ndarray, scenario: int, clustering: Clustering, similarity: Similarity) -> np.ndarray:
    """One scenario's cases in the space that they were clustered in; for given labels, in the paper's."""
    return schemes_of(clustering)[scenario].points(cases, scenario, similarity)


def has_paper_features(clustering: Clustering) -> bool:
    return all(scheme.has_paper_features for scheme in schemes_of(clustering).values())


def by_scenario(cases: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each voted scenario that has cases, with their positions."""
    return ((s, own) for s in VOTED if len(own := np.flatnonzero(cases["scenario"] == s)))


def cluster_cases(
    cases: np.ndarray, clustering: Clustering, seed: int, similarity: Similarity = PAPER_SIMILARITY, name: str = ""
) -> np.ndarray:
    """Each case's cluster within its scenario. A clusterer's warnings are passed on once, under the scheme's `name`."""
    if (labels := given_labels(clustering, len(cases))) is not None:
        return labels
    labels, schemes, cautions = np.zeros(len(cases), np.int64), schemes_of(clustering), []
    with one_thread():
        for scenario, own in by_scenario(cases):
            scheme, words = schemes[scenario], SCENARIOS[scenario]
            with held_back() as raised:
                warnings.filterwarnings("ignore", "Number of distinct clusters")  # repeated points are the norm here
                warnings.filterwarnings("ignore", "The default value of `copy`", FutureWarning)
                try:
                    own_seed = derive(seed, "clusters", scenario) % 2**32
                    labels[own] = scheme.labels(cases.take(own), scenario, similarity, own_seed)
                except Exception as error:
                    error.add_note(f"while clustering the {len(own)} cases of {words}")
                    raise
            who = name or type(scheme.clusterer).__name__
            cautions += [(category, f"Scheme {who}: {text}{WHERE}{words}") for category, text in raised]
    warn_once_each(cautions)
    return labels


def scenario_rows(agent: "CBRAgent", scenario: str) -> tuple[int, np.ndarray]:
    """A scenario's number, and the positions of its cases in the agent's base."""
    number = look_up("clustered scenario", scenario, {SCENARIOS[number]: number for number in VOTED})
    rows = np.flatnonzero(agent.base.records["scenario"] == number)
    if not len(rows):
        raise ValueError(f"the base has no case of {scenario}")
    return number, rows


def cluster_profile(agent: "CBRAgent", scenario: str) -> pd.DataFrame:
    """A row per cluster of a CBR `agent` in a `scenario`, such as "truco_reply/2".

    It gives the cluster's cases, their mean holding and outcome, and how many gave each answer.
    """
    _, rows = scenario_rows(agent, scenario)
    cases = agent.base[rows].cases.assign(cluster=agent.clusters[rows])
    holding = ["envido"] if scenario.lower().startswith("envido") else ["high", "middle", "low"]
    clusters = cases.groupby("cluster")
    answers = pd.crosstab(cases["cluster"], cases["answer"].cat.remove_unused_categories())
    means = clusters[[*holding, "p", "won", "points"]].mean().astype(float).add_prefix("mean_")
    return pd.concat([clusters.size().rename("cases"), means, answers], axis="columns")

"""Clustering each scenario's cases. A query is never assigned to a cluster, so `fit_predict` is the whole contract."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab.game.questions import SCENARIOS, VARIANTS, Answer, Question
from truco_lab.game.views import VIEW_FIELDS, card_to_beat
from truco_lab.records.decisions import OUTCOME_FIELDS
from truco_lab.support.records import distinct_rows
from truco_lab.support.seeds import derive, reseed
from truco_lab.support.workers import one_thread

VOTED = [scenario for scenario in SCENARIOS if scenario < VARIANTS * Question.CARD + 4]
"""Last cards, showdowns and flor are routine, so their cases are never retrieved or clustered."""

_ANSWER_VALUES = np.zeros(len(Answer), int)
_ANSWER_VALUES[[Answer.ACCEPT, Answer.FACE_DOWN]] = 1
_ANSWER_VALUES[Answer.ENVIDO : Answer.FLOR + 1] = 2, 3, 4, 5
_ANSWER_VALUES[Answer.TRUCO : Answer.VALE4 + 1] = 2, 3, 4
_ANSWER_VALUES[Answer.LOW :] = 4, 16, 46
_BIN_EDGES, _BIN_VALUES = [1, 6, 12, 16, 40, 50], np.array([0, 3, 7, 12, 20, 41, 51])
_HAND_BINS = ["high_bin", "middle_bin", "low_bin"]
_NEEDS_DISTINCT_CASES = ("n_clusters", "n_components")
_NEEDS_CASES = ("min_samples", "min_cluster_size", "n_neighbors")


def paper_features(scenario: str) -> list[str]:
    question, _, variant = scenario.partition("/")
    if question == "card":
        return ["answer"] + ["to_beat_bin"] * (int(variant) % 2) + _HAND_BINS * (int(variant) < 2)
    return ["answer", *_HAND_BINS] if question.startswith("truco") else ["answer", "envido"]


@dataclass(frozen=True)
class Scheme:
    """A `clusterer` (the paper's k-means if None) on `features` (the paper's if None), which are z-scored.

    `features` lists columns, or is a function from a DataFrame of them to an array. Columns that tell how a hand
    ended are there only with `outcomes=True`.
    """

    clusterer: Any = None
    features: Sequence[str] | Callable[[pd.DataFrame], Any] | None = None
    outcomes: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.clusterer, type) or not (self.clusterer is None or hasattr(self.clusterer, "fit_predict")):
            raise TypeError(f"a clusterer is an object with fit_predict, such as KMeans(4), not {self.clusterer!r}")

    def matrix(self, cases: np.ndarray, scenario: int) -> np.ndarray:
        """The z-scored features of one scenario's cases."""
        columns = {name: cases[name] for name in (*VIEW_FIELDS, "p", *OUTCOME_FIELDS * self.outcomes)}
        columns |= {"answer": _ANSWER_VALUES[cases["answer"]], "to_beat": card_to_beat(cases)}
        for name in ("high", "middle", "low", "to_beat"):
            columns[f"{name}_bin"] = _BIN_VALUES[np.digitize(columns[name], _BIN_EDGES)]
        if callable(self.features):
            matrix = np.asarray(self.features(pd.DataFrame(columns, dtype=float)), float)
            if matrix.ndim not in (1, 2) or len(matrix) != len(cases):
                raise ValueError(
                    f"features must give a row for each of {len(cases)} cases, not the shape {matrix.shape}; "
                    "join columns with np.column_stack"
                )
            matrix = matrix.reshape(len(cases), -1)
        else:
            names = [self.features] if isinstance(self.features, str) else self.features
            names = names or paper_features(SCENARIOS[scenario])
            for name in (name for name in names if name not in columns):
                hint = (
                    "it is an outcome, so pass outcomes=True" if name in OUTCOME_FIELDS else f"use {', '.join(columns)}"
                )
                raise ValueError(f"{name!r} is not a feature: {hint}")
            matrix = np.column_stack([columns[name] for name in names]).astype(float)
        spread = matrix.std(axis=0)
        return (matrix - matrix.mean(axis=0)) / np.where(spread > 1e-12, spread, 1)

    def labels(self, matrix: np.ndarray, seed: int) -> np.ndarray:
        """Clusters numbered from 0. Noise is one more. Where cases are too few, each distinct one is a cluster."""
        clusterer = self._seeded(seed)
        last_step = clusterer.steps[-1][1] if hasattr(clusterer, "steps") else clusterer

        def least(parameters: tuple[str, ...]) -> int:
            sizes = [getattr(last_step, name, None) for name in parameters]
            return max([2, *(int(size) for size in sizes if isinstance(size, Integral))])

        points, labels, _ = distinct_rows(matrix)
        if len(points) >= least(_NEEDS_DISTINCT_CASES) and len(matrix) >= least(_NEEDS_CASES):
            labels = np.asarray(clusterer.fit_predict(matrix))
        if labels.size != len(matrix):
            raise ValueError(f"fit_predict gave {labels.size} labels for {len(matrix)} cases")
        return np.unique(labels.ravel(), return_inverse=True)[1]

    def _seeded(self, seed: int) -> Any:
        from sklearn.base import clone

        from truco_lab.cbr.kmeans import ElbowKMeans

        clusterer = ElbowKMeans() if self.clusterer is None else clone(self.clusterer, safe=False)
        if hasattr(clusterer, "get_params"):
            reseed(clusterer, seed)
        elif hasattr(clusterer, "random_state"):
            clusterer.random_state = seed
        return clusterer


Clustering: TypeAlias = Any
"""A clusterer, a Scheme, or a dict of either by scenario ("card/0"), question ("truco_call") or family ("envido")."""


def schemes_of(clustering: Clustering) -> dict[int, Scheme]:
    """The scheme for each voted scenario. The most specific key wins, and the paper's fills the gaps."""
    keys = {s: (name := SCENARIOS[s], name.partition("/")[0], name.partition("_")[0]) for s in VOTED}
    known = {key for listed in keys.values() for key in listed}
    by_key = clustering if isinstance(clustering, Mapping) else dict.fromkeys(known, clustering)
    if unknown := set(by_key) - known:
        raise ValueError(f"no clustered scenario is called {unknown.pop()!r}; choose from {', '.join(sorted(known))}")
    chosen = {s: next((by_key[key] for key in listed if key in by_key), None) for s, listed in keys.items()}
    return {s: scheme if isinstance(scheme, Scheme) else Scheme(scheme) for s, scheme in chosen.items()}


def by_scenario(cases: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each voted scenario that has cases, with their positions."""
    return ((s, own) for s in VOTED if len(own := np.flatnonzero(cases["scenario"] == s)))


def cluster_cases(cases: np.ndarray, clustering: Clustering, seed: int) -> np.ndarray:
    """Each case's cluster within its scenario."""
    from sklearn.exceptions import ConvergenceWarning

    labels, schemes = np.zeros(len(cases), np.int64), schemes_of(clustering)
    with one_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # repeated points are the norm here
        warnings.filterwarnings("ignore", "The default value of `copy`", FutureWarning)
        for scenario, own in by_scenario(cases):
            try:
                matrix = schemes[scenario].matrix(cases[own], scenario)
                labels[own] = schemes[scenario].labels(matrix, derive(seed, "clusters", scenario) % 2**32)
            except Exception as error:
                error.add_note(f"while clustering the {len(own)} cases of {SCENARIOS[scenario]}")
                raise
    return labels

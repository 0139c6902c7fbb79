"""Clustering each scenario's cases. A query is never assigned to a cluster, so a label for each case is enough."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.cautions import WHERE, held_back, warn_once_each
from truco_lab._util.seeds import derive
from truco_lab._util.workers import one_thread
from truco_lab.cbr.scheme import Scheme, numbered
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.game.questions import SCENARIOS, VARIANTS, Question, by_key

VOTED = [scenario for scenario in SCENARIOS if scenario < VARIANTS * Question.CARD + 4]
"""Last cards, showdowns and flor are routine, so their cases are never retrieved or clustered."""

Clustering: TypeAlias = Any
"""A clusterer, a Scheme, a dict of either by scenario, question or family, or a label for each case."""
_LABELS = (np.ndarray, pd.Series, pd.Categorical, list)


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

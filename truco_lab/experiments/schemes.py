"""One replicate of a comparison of clustering schemes: what each scheme's clusters are like, and how they play."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from truco_lab._util.seeds import generator
from truco_lab._util.workers import one_thread
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.clustering import Clustering, by_scenario, cluster_cases, feature_points, given_labels
from truco_lab.cbr.retriever import without_a_vote
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.experiments.duel_results import MATCH_MEASURES
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.views import as_views

CONTROLS = ("k-means", "no clusters", "random clusters", "by answer")
_SILHOUETTE_CASES = 300


@dataclass(frozen=True, eq=False)
class Trial:
    """Every scheme gets the replicate's seed and the reference another, so "k-means" shows what the seed alone does."""

    schemes: Mapping[str, Clustering]
    options: Mapping[str, Any]

    @property
    def _similarity(self) -> Similarity:
        return self.options.get("similarity", PAPER_SIMILARITY)

    def labels(self, scheme: str, rep: Replicate) -> np.ndarray:
        base, seed, cases = rep.base, rep.seed, rep.base.records
        if (given := given_labels(self.schemes.get(scheme), len(rep.whole_base))) is not None:
            return given[rep.drawn_rows(rep.whole_base.origin["match"])]
        if scheme == "no clusters":
            return np.zeros(len(cases), np.int64)
        if scheme == "by answer":
            return cases["answer"].astype(np.int64)
        if scheme == "random clusters":
            shuffled, rng = base.paper_clusters(seed).copy(), generator(seed, scheme)
            for _, own in by_scenario(cases):
                shuffled[own] = rng.permutation(shuffled[own])
            return shuffled
        if scheme == "k-means":
            return base.paper_clusters(seed)
        return cluster_cases(cases, self.schemes[scheme], seed, self._similarity, scheme)

    def wins(self, rep: Replicate, scheme: str) -> dict[str, np.ndarray]:
        return rep.duel(self._agent(rep, scheme), rep.once(self._reference)).pair_results()

    def measure(self, whole_labels: Mapping[str, np.ndarray], rep: Replicate, scheme: str) -> dict[str, Any]:
        """`whole_labels` are each scheme's clusters of the whole base, from a seed of their own."""
        agent, reference = self._agent(rep, scheme), rep.once(self._reference)
        played, panel = rep.duel(agent, reference).pair_measures()[0], rep.panel(agent)["panel_win_rate"]
        measures = self._shape(rep, scheme, agent.clusters) | dict.fromkeys(
            ("stability", "differs", "agreement"), np.nan
        )
        if rep.is_bootstrap:
            drawn, once = np.unique(rep.drawn_rows(rep.whole_base.origin["match"]), return_index=True)
            measures["stability"] = _stability(
                rep.base.records[once], agent.clusters[once], whole_labels[scheme][drawn]
            )
            measures |= _on_held_out(rep, agent, reference)
        return {
            **measures,
            **{name: played[name] for name in MATCH_MEASURES},
            "panel_win_rate": panel,
            "panel_gain": panel - rep.once(self._reference_against_panel),
            **{name: played[name] for name in PAPER_RATES},
        }

    def _agent(self, rep: Replicate, scheme: str) -> CBRAgent:
        return rep.agent(clusterer=self.labels(scheme, rep), **self.options)

    def _reference(self, rep: Replicate) -> CBRAgent:
        return rep.reference(**self.options)

    def _reference_against_panel(self, rep: Replicate) -> np.ndarray:
        return rep.panel(rep.once(self._reference))["panel_win_rate"]

    def _shape(self, rep: Replicate, scheme: str, labels: np.ndarray) -> dict[str, float]:
        from sklearn.metrics import silhouette_score

        cases, rng = rep.base.records, generator(rep.seed, "silhouette")

        def silhouette(scenario: int, own: np.ndarray) -> float:
            sample = rng.permutation(len(own))[:_SILHOUETTE_CASES]
            if not 1 < len(set(labels[own[sample]])) < len(sample):
                return np.nan
            points = feature_points(cases[own], scenario, self.schemes.get(scheme), self._similarity)[sample]
            if points.shape[1] == len(own) > 2 and not points[np.arange(len(sample)), sample].any():  # distances
                return silhouette_score(points[:, sample], labels[own[sample]], metric="precomputed")
            return silhouette_score(points, labels[own[sample]])

        def purity(_: int, own: np.ndarray) -> float:
            counts = np.zeros((labels[own].max() + 1, cases["answer"][own].max() + 1))
            np.add.at(counts, (labels[own], cases["answer"][own]), 1)
            return counts.max(axis=1).sum() / len(own)

        clusters = float(np.mean([len(set(labels[own])) for _, own in by_scenario(cases)]))
        with one_thread():
            return {
                "clusters": clusters,
                "silhouette": over_scenarios(cases, silhouette),
                "purity": over_scenarios(cases, purity),
            }


def _on_held_out(rep: Replicate, agent: CBRAgent, reference: CBRAgent) -> dict[str, float]:
    cases = rep.held_out.records
    cases = cases[without_a_vote(as_views(cases))[1] != 0]
    if not len(cases):
        return {}
    own, other = (player.answer(as_views(cases), generator(rep.seed)) for player in (agent, reference))
    return {"differs": np.mean(own != other), "agreement": np.mean(own == cases["answer"])}


def over_scenarios(cases: np.ndarray, score: Callable[[int, np.ndarray], float]) -> float:
    """The mean of a score over the scenarios that have one, weighted by their cases."""
    scores, sizes = (
        np.array([(score(scenario, own), len(own)) for scenario, own in by_scenario(cases)]).reshape(-1, 2).T
    )
    known = ~np.isnan(scores)
    return float(np.average(scores[known], weights=sizes[known])) if known.any() else np.nan


def _stability(cases: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    from sklearn.metrics import adjusted_rand_score

    return over_scenarios(cases, lambda _, own: adjusted_rand_score(first[own], second[own]))

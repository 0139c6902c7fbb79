"""One replicate of a comparison of clustering schemes: what each scheme's clusters are like, and how they play."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truco_lab.arena.duels import duel
from truco_lab.arena.rates import PAPER_RATES
from truco_lab.arena.results import DuelResult
from truco_lab.cbr.agent import CBRAgent, without_a_vote
from truco_lab.cbr.casebase import CaseBase, bootstrap_rows
from truco_lab.cbr.clustering import Clustering, by_scenario, cluster_cases, schemes_of
from truco_lab.game.agent import Agent
from truco_lab.game.views import as_views
from truco_lab.players.simple import RandomAgent, ScriptedAgent
from truco_lab.support.seeds import derive, generator
from truco_lab.support.workers import one_thread

RESEEDED = "k-means"
CONTROLS = (RESEEDED, "no clusters", "random clusters", "by answer")
NOT_DRAWN = -1
_SILHOUETTE_CASES = 300


@dataclass(frozen=True, eq=False)
class _Clustered(CBRAgent):
    """An agent whose clusters are given."""

    labels: np.ndarray = field(kw_only=True)

    @property
    def clusters(self) -> np.ndarray:
        return self.labels


@dataclass(frozen=True, eq=False)
class Trial:
    """The schemes are fitted on a bootstrap of the matches, and the matches that it left out are held out."""

    whole_base: CaseBase
    schemes: Mapping[str, Clustering]
    options: Mapping[str, Any]
    matches: int
    seed: int

    def measure(self) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """A row per scheme and control, and each one's cluster for every case of the whole base."""
        names = [*self.schemes, *CONTROLS]
        labels = {name: self._labels(name) for name in names}
        panel_baseline = self._panel(self._reference)
        rows = [
            self._shape(name, labels[name]) | self._play(self._agent(labels[name]), panel_baseline) for name in names
        ]
        placed = {name: np.full(len(self.whole_base), NOT_DRAWN) for name in names}
        for name in names:
            placed[name][self._drawn] = labels[name]
        return pd.DataFrame(rows, pd.Index(names, name="scheme")), placed

    def win_rate(self, name: str) -> float:
        return self._duel(self._agent(self._labels(name)), self._reference, self.matches).win_rate

    @cached_property
    def _drawn(self) -> np.ndarray:
        return bootstrap_rows(self.whole_base.origin["match"], self.seed)

    @cached_property
    def _base(self) -> CaseBase:
        return self.whole_base[self._drawn]

    @cached_property
    def _reference(self) -> CBRAgent:
        return CBRAgent(self._base, seed=derive(self.seed, "reference"), **self.options)

    def _agent(self, labels: np.ndarray) -> CBRAgent:
        return _Clustered(self._base, labels=labels, **self.options)

    def _labels(self, name: str) -> np.ndarray:
        """Every scheme gets the same seed, and the reference another, so k-means against it shows the seed's effect."""
        cases = self._base.records
        if name == "no clusters":
            return np.zeros(len(cases), np.int64)
        if name == "by answer":
            return cases["answer"].astype(np.int64)
        if name == "random clusters":
            shuffled, rng = self._reference.clusters.copy(), generator(self.seed, name)
            for _, own in by_scenario(cases):
                shuffled[own] = rng.permutation(shuffled[own])
            return shuffled
        return cluster_cases(cases, self.schemes.get(name), self.seed)

    def _shape(self, name: str, labels: np.ndarray) -> dict[str, float]:
        from sklearn.metrics import silhouette_score

        cases, schemes, rng = self._base.records, schemes_of(self.schemes.get(name)), generator(self.seed, "silhouette")

        def silhouette(scenario: int, own: np.ndarray) -> float:
            sample = rng.permutation(len(own))[:_SILHOUETTE_CASES]
            if not 1 < len(set(labels[own[sample]])) < len(sample):
                return np.nan
            return silhouette_score(schemes[scenario].matrix(cases[own], scenario)[sample], labels[own[sample]])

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

    def _play(self, agent: CBRAgent, panel_baseline: float) -> dict[str, float]:
        held_out = np.delete(self.whole_base.records, self._drawn)
        held_out = held_out[without_a_vote(as_views(held_out))[1] != 0]
        own, reference = (a.answer(as_views(held_out), generator(self.seed)) for a in (agent, self._reference))
        result, panel = self._duel(agent, self._reference, self.matches), self._panel(agent)
        rates = result.pair_rates()[0]
        return {
            "differs": pd.Series(own != reference).mean(),
            "agreement": pd.Series(own == held_out["answer"]).mean(),
            **{name: values.mean() for name, values in result.pair_results().items()},
            "panel_win_rate": panel,
            "panel_gain": panel - panel_baseline,
            **{name: rates[name, "all"].mean() for name in PAPER_RATES},
        }

    @cached_property
    def _opponents(self) -> list[Agent]:
        return [CBRAgent(self.whole_base, "NPS"), ScriptedAgent(), RandomAgent()]

    def _panel(self, agent: Agent) -> float:
        matches = max(self.matches // 6, 1) * 2
        return float(np.mean([self._duel(agent, opponent, matches).win_rate for opponent in self._opponents]))

    def _duel(self, agent: Agent, opponent: Agent, matches: int) -> DuelResult:
        return duel(agent, opponent, matches, seed=self.seed, n_jobs=1, progress=False)


def over_scenarios(cases: np.ndarray, score: Callable[[int, np.ndarray], float]) -> float:
    """The mean of a score over the scenarios that have one, weighted by their cases."""
    scores, sizes = (
        np.array([(score(scenario, own), len(own)) for scenario, own in by_scenario(cases)]).reshape(-1, 2).T
    )
    known = ~np.isnan(scores)
    return float(np.average(scores[known], weights=sizes[known])) if known.any() else np.nan


def stability(cases: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index between two replicates' clusters, on the cases that both drew."""
    from sklearn.metrics import adjusted_rand_score

    shared = (first != NOT_DRAWN) & (second != NOT_DRAWN)
    return over_scenarios(cases[shared], lambda _, own: adjusted_rand_score(first[shared][own], second[shared][own]))

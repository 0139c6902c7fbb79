"""The kinds of contest in the paper. Every result is one linearised value for each pair of deals.

All contests of a replicate share their deals, so a contrast is plain arithmetic on these vectors.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from truco_lab.arena.duels import duel, round_robin
from truco_lab.arena.rates import PAPER_RATES
from truco_lab.arena.results import DuelResult
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.game.agent import Agent

Team: TypeAlias = Mapping[str, Agent]
"""The four policies on one base."""
Scores: TypeAlias = dict[str, dict[str, np.ndarray]]
"""By policy and measure."""


def team(base: CaseBase, seed: int, **options: Any) -> Team:
    return {policy: CBRAgent(base, policy, seed=seed, **options) for policy in POLICIES}


@dataclass(frozen=True)
class Deals:
    matches: int
    seed: int

    def round_robin(self, agents: Team) -> Scores:
        """Each policy's mean against the other three."""
        played: dict[str, list[dict[str, np.ndarray]]] = {policy: [] for policy in agents}
        for result in round_robin(agents, self.matches, seed=self.seed, n_jobs=1, progress=False).duels:
            for policy, measures in zip(result.names, _both_sides(result), strict=True):
                played[policy].append(measures)
        return {policy: averaged(results) for policy, results in played.items()}

    def head_to_head(self, first: Team, second: Team) -> tuple[Scores, Scores]:
        """Each policy of one team against its namesake in the other."""
        sides = {
            policy: _both_sides(duel(agent, second[policy], self.matches, seed=self.seed, n_jobs=1, progress=False))
            for policy, agent in first.items()
        }
        return {policy: both[0] for policy, both in sides.items()}, {policy: both[1] for policy, both in sides.items()}


def averaged(results: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {measure: np.mean([result[measure] for result in results], axis=0) for measure in results[0]}


def _both_sides(result: DuelResult) -> list[dict[str, np.ndarray]]:
    shared = result.pair_results()
    wins = shared["win_rate"], 1 - shared["win_rate"]
    return [
        shared | {"win_rate": won} | {m if m in PAPER_RATES else f"{kind}_{m}": v for (m, kind), v in rates.items()}
        for won, rates in zip(wins, result.pair_rates(), strict=True)
    ]

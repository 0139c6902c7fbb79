"""SARTRE, after Rubin and Watson's poker player: merge identical cases, and reuse the single nearest.

Each set of identical cases is a cluster here, and the extra-cluster criterion is nearness.
"""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.retrieval import Tally
from truco_lab.cbr.reuse import Policy
from truco_lab.game.questions import SCENARIOS
from truco_lab.support.checks import look_up

_CRITERIA = {"majority": "majority", "probabilistic": "lottery", "best outcome": "NP"}


def _nearest(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    return np.round(tally.similarity / tally.count, 9)  # so that equal distances tie


@dataclass(frozen=True, eq=False)
class SartreAgent(CBRAgent):
    """`policy` is "majority", "probabilistic" or "best outcome"."""

    policy: str = "majority"
    _: KW_ONLY
    clusterer: None = field(default=None, init=False, repr=False)
    min_cases: int = field(default=1, init=False, repr=False)
    threshold: float = field(default=1.0, init=False, repr=False)

    @cached_property
    def name(self) -> str:
        return "sartre" if self.policy == "majority" else f"sartre ({self.policy})"

    @cached_property
    def clusters(self) -> np.ndarray:
        """The merged case that each case belongs to."""
        cases, merged, count = self.base.records, np.zeros(len(self.base), np.int64), 0
        for scenario in SCENARIOS:
            own = cases["scenario"] == scenario
            attributes = pd.DataFrame({name: cases[name][own] for name, _, _ in self.similarity.terms(scenario)})
            identical = attributes.groupby(list(attributes))
            merged[own], count = count + identical.ngroup(), count + identical.ngroups
        return merged

    @property
    def merged_cases(self) -> int:
        """How many cases are left after merging."""
        return int(self.clusters.max(initial=-1)) + 1

    @cached_property
    def _policy(self) -> Policy:
        return Policy(_nearest, look_up("policy", self.policy, _CRITERIA))

"""SARTRE, after Rubin and Watson's poker player: merge identical cases, and reuse the single nearest.

Each set of identical cases is a cluster here, and the extra-cluster criterion is nearness.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np

from truco_lab._util.arrays import distinct_rows
from truco_lab._util.checks import look_up
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.retrieval import Tally
from truco_lab.cbr.reuse import Policy
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.extras.case_agents import Assembled
from truco_lab.game.agent import Agent
from truco_lab.game.questions import SCENARIOS

_CRITERIA = {"majority": "majority", "probabilistic": "lottery", "best outcome": "NP"}


def _nearest(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    return np.round(tally.similarity / tally.count, 9)  # so that equal distances tie


@dataclass(frozen=True, eq=False)
class SartreAgent(Assembled):
    """Merges the identical cases of `base`, and reuses the single nearest.

    `policy` is "majority", "probabilistic" or "best outcome". `similarity` says which cases are identical, and `seed`
    decides what `choose` draws.
    """

    base: CaseBase
    policy: str = "majority"
    _: KW_ONLY
    similarity: Similarity = field(default=PAPER_SIMILARITY, repr=False)
    seed: int = 0

    def __post_init__(self) -> None:
        require_base(self.base)
        look_up("policy", self.policy, _CRITERIA)

    def assemble(self) -> Mapping[int, Agent]:
        policy = Policy(_nearest, look_up("policy", self.policy, _CRITERIA))
        agent = CBRAgent(
            self.base, policy, clusterer=self.clusters, min_cases=1, threshold=1, similarity=self.similarity
        )
        return dict.fromkeys(SCENARIOS, agent)

    @cached_property
    def name(self) -> str:
        return "sartre" if self.policy == "majority" else f"sartre ({self.policy})"

    @cached_property
    def clusters(self) -> np.ndarray:
        """The merged case that each case belongs to."""
        cases, merged, count = self.base.records_for(self.similarity), np.zeros(len(self.base), np.int64), 0
        for scenario in SCENARIOS:
            if len(own := np.flatnonzero(cases["scenario"] == scenario)):
                rows = cases.take(own)
                values = [term.attribute.whole_steps(rows) for term in self.similarity.terms(scenario)]
                distinct, row_of, _ = distinct_rows(np.column_stack(values))
                merged[own], count = count + row_of, count + len(distinct)
        return merged

    @property
    def merged_cases(self) -> int:
        """How many cases are left after merging."""
        return int(self.clusters.max(initial=-1)) + 1

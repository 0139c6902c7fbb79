"""Agents made of case-based ones: our strongest voter, and SARTRE."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np

from truco_lab._util.arrays import distinct_rows
from truco_lab._util.checks import look_up
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.mixed import MixedAgent
from truco_lab.cbr.reuse import Policy, Tally
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Measure, Similarity
from truco_lab.game.agent import Agent
from truco_lab.game.questions import SCENARIOS


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """To lack 1 point or 3 is far apart, and 18 or 20 alike."""
    return (np.minimum(a, b) + 1) / (np.maximum(a, b) + 1)


@dataclass(frozen=True)
class Setting:
    min_cases: int
    per_win: float
    per_point: float
    boldness: float
    """It looks for cases whose chance of winning was higher than its own by this much."""
    weights: Mapping[str, float]

    def agent(self, base: CaseBase) -> CBRAgent:
        measures: dict[str, Measure] = {"lacking": _ratio, "opponent_lacking": _ratio}
        if self.boldness:
            measures |= {"p": self.bolder, "solved_p": self.bolder}
        measures = {name: measure for name, measure in measures.items() if name in self.weights}
        similarity = Similarity(self.weights, measures, self.attributes)
        policy = Policy(None, self.votes)
        return CBRAgent(base, policy, min_cases=self.min_cases, threshold=1, similarity=similarity, refusal=0)

    def attributes(self, scenario: str) -> list[str]:
        return list(self.weights)

    def bolder(self, own: np.ndarray, cases: np.ndarray) -> np.ndarray:
        return 1 - np.abs(np.clip(own + self.boldness, 0, 1) - cases)

    def votes(self, tally: Tally, rng: np.random.Generator) -> np.ndarray:
        return tally.count + self.per_win * tally.wins + self.per_point * tally.points


_SCORE = {"lacking": 0.5, "opponent_lacking": 0.5}
_TRUCO = {"solved_p": 8, "p": 1, "truco_level": 2, "winner_1": 0.5, **_SCORE}
_CARD = {"solved_card": 8, "left_1": 1, "left_2": 1, "to_beat": 1, "rank_1": 2, "winner_1": 2}
SETTINGS = {
    "envido_call": Setting(51, 0, 0, 0.06, {"p": 2, "envido_calls": 4, **_SCORE}),
    "envido_reply": Setting(30, 4, 0, 0, {"p": 4, "envido": 1, "envido_calls": 4, **_SCORE}),
    "envido_reply/falta_envido": Setting(16, 1, 0.2, 0.1, {"p": 16, "envido": 2, "opponent_lacking": 2}),
    "truco_call": Setting(20, 0, 0.2, 0, _TRUCO | {"winner_1": 0.25}),
    "truco_call/1": Setting(12, 2, 0, 0.04, _TRUCO),
    "truco_call/3": Setting(20, 0, 0.4, 0, _TRUCO),
    "truco_call/5": Setting(20, 0, 0, 0.04, {"solved_p": 8, "p": 1, "winner_1": 0.5}),
    "truco_reply": Setting(30, 0.2, 0.1, 0.04, _TRUCO | {"solved_p": 16}),
    "card": Setting(7, 0.8, 0.05, 0, _CARD),
    # Points outweigh numbers here, so that with a hopeless hand the few who gave up at once carry the vote.
    "card/0": Setting(30, 0, 4.8, 0.04, {"solved_p": 0.5, "envido_calls": 4, "left_1": 2}),
}


@dataclass(frozen=True, eq=False)
class TunedAgent(MixedAgent):
    """Lets the similar cases of `base` vote. `seed` decides what `choose` draws.

    Its similarity compares what a position is worth, not which cards it has, and for some bets looks for slightly
    better hands than its own. Every retrieved case has one vote for its answer, and more if it won. Votes are summed
    where the paper takes a mean, so one lucky rare bet cannot outvote the rest. benchmarks/tuning.py searched for its
    settings, on the people's cases together with the paper's LEARNING.
    """

    base: CaseBase
    default: Agent = field(init=False, repr=False)
    parts: Mapping[str, Agent] = field(init=False, repr=False)
    name = "tuned"

    def __post_init__(self) -> None:
        parts = {key: setting.agent(self.base) for key, setting in SETTINGS.items()}
        vars(self).update(default=parts["card"], parts=parts)


_CRITERIA = {"majority": "majority", "probabilistic": "lottery", "best outcome": "NP"}


def _nearest(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    return np.round(tally.similarity / tally.count, 9)  # so that equal distances tie


@dataclass(frozen=True, eq=False)
class SartreAgent(CBRAgent):
    """Merges the identical cases of `base`, and reuses the single nearest, after Rubin and Watson's poker player.

    `policy` is "majority", "probabilistic" or "best outcome". `similarity` says which cases are identical, and `seed`
    decides what `choose` draws.
    """

    base: CaseBase
    policy: str = "majority"
    _: KW_ONLY
    similarity: Similarity = field(default=PAPER_SIMILARITY, repr=False)
    # Each set of identical cases is a cluster, and the extra-cluster criterion is nearness.
    clusterer: None = field(default=None, init=False, repr=False)
    index: None = field(default=None, init=False, repr=False)
    min_cases: int = field(default=1, init=False, repr=False)
    threshold: float = field(default=1, init=False, repr=False)
    refusal: float = field(default=0, init=False, repr=False)

    @cached_property
    def _policy(self) -> Policy:
        return Policy(_nearest, look_up("policy", self.policy, _CRITERIA))

    @cached_property
    def name(self) -> str:
        return "sartre" if self.policy == "majority" else f"sartre ({self.policy})"

    @cached_property
    def clusters(self) -> np.ndarray:
        """The merged case that each case belongs to."""
        cases = self.base.records_for(self.similarity)
        merged = np.zeros(len(self.base), np.int64)
        count = 0
        for scenario in SCENARIOS:
            if len(own := np.flatnonzero(cases["scenario"] == scenario)):
                rows = cases.take(own)
                values = [term.attribute.whole_steps(rows) for term in self.similarity.terms(scenario)]
                distinct, row_of, _ = distinct_rows(np.column_stack(values))
                merged[own] = count + row_of
                count = count + len(distinct)
        return merged

    @property
    def merged_cases(self) -> int:
        """How many cases are left after merging."""
        return int(self.clusters.max(initial=-1)) + 1

"""The sources of LEARNING, as a replicate draws them."""

from dataclasses import dataclass

import pandas as pd

from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent
from truco_lab.game.hand import Hand
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.learning.run import LearningRun
from truco_lab.paper.data import Dataset


@dataclass(frozen=True, eq=False)
class Sources:
    """The paper's own cases and the real expert's reviews, where their files are there, and an expert to learn from."""

    published: CaseBase | None
    highest_first: CaseBase | None
    reviews: pd.DataFrame | None
    model: Agent
    learning_matches: int
    arm_policies: tuple[str, ...] = tuple(POLICIES)

    @classmethod
    def of(cls, data: Dataset, learning_matches: int, arm_policies: tuple[str, ...]) -> "Sources":
        others = data.reviews, data.expert, learning_matches, arm_policies
        if (hands := data.learning) is None:
            return cls(None, None, *others)
        is_open = hands.reindex(columns=["open_order"])["open_order"].notna()
        highest = hands["actions"].copy()
        highest[is_open] = [" ".join(Hand.from_log(row).open_orders[-1].actions) for row in hands[is_open].itertuples()]
        return cls(CaseBase(hands), CaseBase(hands.assign(actions=highest)), *others)

    @property
    def names(self) -> list[str]:
        held = {PUBLISHED: self.published, RECORDED: self.reviews, self.model.name: self.model}
        return [name for name, source in held.items() if source is not None]

    def run(self, rep: Replicate, **options: object) -> LearningRun:
        return rep.learn(rep.resample(self.model), self.learning_matches, **options)

    def learned(self, rep: Replicate, name: str) -> CaseBase:
        if name == PUBLISHED:
            return rep.resample(self.published)
        if name == RECORDED:
            return CaseBase.from_reviews(rep.resample(self.reviews))
        return rep.once(self.run).learned

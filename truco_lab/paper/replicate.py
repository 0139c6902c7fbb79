"""One replicate: its own bootstrap of the human matches, clustering seeds, learning run and deals."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.casebase import CaseBase, bootstrap_rows
from truco_lab.cbr.reuse import POLICIES
from truco_lab.game.agent import Agent
from truco_lab.learning.imitation import ImitationExpert
from truco_lab.learning.run import LearningRun
from truco_lab.learning.session import Expert, learn
from truco_lab.paper import claims
from truco_lab.paper.claims import NO_EXPERT, Contrast, Played
from truco_lab.paper.contests import Deals, Scores, Team, team
from truco_lab.players.simple import RandomAgent, ScriptedAgent
from truco_lab.records.authors.reviews import RECORDED
from truco_lab.support.seeds import derive

_LEARNING_BLOCKS = 12


class Measurement(NamedTuple):
    """`variance` is that of `value` over the deals alone."""

    experiment: str
    expert: str
    name: str
    policy: str
    measure: str
    expected: str
    value: float
    variance: float

    @classmethod
    def of(cls, key: tuple[str, str, str, str, str], values: Any, expected: str = "") -> "Measurement":
        values = np.atleast_1d(np.asarray(values, float))
        return cls(*key, expected, values.mean(), values.var(ddof=1) / len(values) if len(values) > 1 else np.nan)


def measurements(experiment: str, expert: str, name: str, scores: Scores) -> Iterator[Measurement]:
    for policy, measures in scores.items():
        for measure, values in measures.items():
            yield Measurement.of((experiment, expert, name, policy, measure), values)


@dataclass(frozen=True, eq=False)
class Replicate:
    whole_base: CaseBase
    all_reviews: pd.DataFrame | None
    matches: int
    learning_matches: int
    seed: int

    @cached_property
    def base(self) -> CaseBase:
        return self.whole_base.resample(derive(self.seed, "people"))

    @cached_property
    def reviews(self) -> pd.DataFrame | None:
        if self.all_reviews is None:
            return None
        return self.all_reviews.iloc[bootstrap_rows(self.all_reviews["match"], derive(self.seed, "reviews"))]

    @cached_property
    def expert(self) -> Agent:
        return ScriptedAgent() if self.reviews is None else ImitationExpert(self.reviews, seed=self.seed)

    @cached_property
    def baseline(self) -> Team:
        return self.team(self.base, "BASELINE")

    @cached_property
    def run(self) -> LearningRun:
        return self.learn(self.baseline)

    @property
    def deals(self) -> Deals:
        return Deals(self.matches, self.seed)

    def team(self, base: CaseBase, name: str, **options: Any) -> Team:
        """Each team is clustered afresh, from a seed of its own."""
        return team(base, derive(self.seed, name), **options)

    def learn(self, agents: Team, expert: Expert | None = None, **options: Any) -> LearningRun:
        options |= {"agents": agents, "seed": self.seed, "progress": False}
        return learn(self.base, expert or self.expert, self.learning_matches, **options)


def experiments(replicate: Replicate) -> Iterator[Measurement]:
    """Case learning, performance and behaviour, and the contrasts that the claims rest on."""
    deals, run = replicate.deals, replicate.run

    def played(agents: Team) -> Played:
        return Played(
            deals.round_robin(agents), deals.head_to_head(agents, dict.fromkeys(POLICIES, ScriptedAgent()))[0]
        )

    baseline = played(replicate.baseline)
    random = deals.head_to_head({"PVCNPS": RandomAgent()}, replicate.baseline)[0]
    yield from measurements("round robin", NO_EXPERT, "BASELINE", baseline.round_robin)
    yield from _claimed(NO_EXPERT, claims.baseline_contrasts(baseline, random))
    learned = {} if replicate.reviews is None else {RECORDED: CaseBase.from_reviews(replicate.reviews)}
    for expert, cases in (learned | {run.expert: run.learned}).items():
        agents = replicate.team(replicate.base + cases, expert)
        active, sides = played(agents), deals.head_to_head(agents, replicate.baseline)
        yield from measurements("round robin", expert, "ACTIVE", active.round_robin)
        for name, scores in zip(("ACTIVE", "BASELINE"), sides, strict=True):
            yield from measurements("head to head", expert, name, scores)
        yield from _claimed(expert, claims.round_robin_contrasts(baseline, active))
        yield from _claimed(expert, claims.head_to_head_contrasts(*sides))
    won, hands = run.matches["won"].to_numpy(float), run.matches["hands_retained"].sum()
    yield from _claimed(run.expert, claims.learning_contrasts(won, hands, len(run.learned)))
    yield from _learning_curves(run)


def _claimed(expert: str, contrasts: Iterator[Contrast]) -> Iterator[Measurement]:
    for claim, listed in groupby(sorted(contrasts, key=lambda contrast: contrast.id), lambda contrast: contrast.id):
        own = list(listed)
        yield from (Measurement.of(("claim", expert, claim, c.policy, c.measure), c.values, c.expected) for c in own)
        if tested := [contrast for contrast in own if contrast.expected != claims.DESCRIPTIVE]:
            for measure, value in claims.at_paper_size(tested).items():
                yield Measurement.of(("paper size", expert, claim, "all", measure), value)


def _learning_curves(run: LearningRun) -> Iterator[Measurement]:
    """Totals so far, and rates within each block of matches."""
    matches = run.matches.select_dtypes(["number", "boolean"]).astype(float)
    for rows in np.array_split(np.arange(len(matches)), min(_LEARNING_BLOCKS, len(matches))):
        block, so_far = matches.iloc[rows].mean(), matches.iloc[: rows[-1] + 1]
        curves = {
            **{name: so_far[name].sum() for name in ("cases", "hands_retained")},
            **{name: block[name] for name in ("consultations", "interventions")},
            "coverage": block["covered"] / block["opportunities"] if block["opportunities"] else np.nan,
            "win_rate": so_far["won"].mean(),
        }
        for measure, value in curves.items():
            yield Measurement.of(("case learning", run.expert, str(len(so_far)), "all", measure), value)

"""The paper's experiments as a function of a replicate. Every result is one linearised value for each pair of deals.

All the contests of a replicate share their deals, so a contrast is plain arithmetic on these vectors.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent
from truco_lab.game.hand import Hand
from truco_lab.game.players import RandomAgent
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.learning.run import LearningRun
from truco_lab.paper.claims import (
    ASIDE,
    DESCRIPTIVE,
    NO_EXPERT,
    ON_ACTIVE,
    ON_BASELINE,
    ON_LEARNING,
    PANEL_AFTER,
    PANEL_BEFORE,
    RANKED_AFTER,
    RANKED_BEFORE,
    TAUGHT,
    UNTAUGHT,
    Contests,
    Contrast,
    Scores,
    at_paper_size,
)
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


_LEARNING_BLOCKS = 12


class Key(NamedTuple):
    experiment: str
    name: str
    policy: str
    measure: str


Measurement = tuple[Key, Any]


def as_series(found: Iterable[Measurement]) -> pd.Series:
    keys, values = zip(*found, strict=True)
    return pd.Series(list(values), pd.MultiIndex.from_tuples(keys, names=Key._fields), object)


def scored(experiment: str, name: str, scores: Scores) -> Iterator[Measurement]:
    for policy, measures in scores.items():
        for measure, values in measures.items():
            yield Key(experiment, name, policy, measure), values


def team(rep: Replicate, base: CaseBase, **options: Any) -> dict[str, Agent]:
    return {policy: rep.agent(policy, base, **options) for policy in POLICIES}


def references(rep: Replicate, base: CaseBase | None = None, **options: Any) -> dict[str, Agent]:
    return {policy: rep.reference(policy, base, **options) for policy in POLICIES}


def head_to_head(
    rep: Replicate, first: Mapping[str, Agent], second: Mapping[str, Agent], matches: int | None = None
) -> tuple[Scores, Scores]:
    """Each policy of one team against its namesake in the other."""
    sides = {policy: rep.duel(agent, second[policy], matches).pair_measures() for policy, agent in first.items()}
    return {policy: both[0] for policy, both in sides.items()}, {policy: both[1] for policy, both in sides.items()}


def paper_experiments(sources: Sources, rep: Replicate, expert: str) -> pd.Series:
    """What one source of LEARNING does to the four policies, or with NO_EXPERT how they play on BASELINE."""
    return as_series(_on_baseline(rep) if expert == NO_EXPERT else _on_active(rep, sources, expert))


def _ranked(rep: Replicate, agents: Mapping[str, Agent]) -> tuple[Scores, Scores]:
    """The round robin, and each agent against the panel."""
    return rep.round_robin(agents).pair_measures(), {name: rep.panel(agent) for name, agent in agents.items()}


def _baseline(rep: Replicate) -> Contests:
    return dict(zip((RANKED_BEFORE, PANEL_BEFORE), _ranked(rep, team(rep, rep.base)), strict=True))


def _on_baseline(rep: Replicate) -> Iterator[Measurement]:
    contests = rep.once(_baseline)
    for contest, scores in contests.items():
        yield from scored(*contest, scores)
    random = rep.duel(RandomAgent(), rep.once(references)["PVCNPS"]).pair_measures()[0]
    yield from _claimed(ON_BASELINE, contests | {ASIDE: {"random": random}})


def _on_active(rep: Replicate, sources: Sources, expert: str) -> Iterator[Measurement]:
    agents, before = team(rep, rep.base + sources.learned(rep, expert)), rep.once(_baseline)
    (ranked, panel), (taught, untaught) = _ranked(rep, agents), head_to_head(rep, agents, rep.once(references))
    for policy, wins in panel.items():
        wins |= {f"{name}_difference": wins[name] - before[PANEL_BEFORE][policy][name] for name in wins}
    contests = {RANKED_AFTER: ranked, PANEL_AFTER: panel, TAUGHT: taught, UNTAUGHT: untaught}
    for contest, scores in contests.items():
        yield from scored(*contest, scores)
    eight = pd.DataFrame([*taught.values(), *untaught.values()]).map(np.mean)
    correlations = {rate: eight["win_rate"].corr(eight[rate]) for rate in ("aggressiveness", "deceptiveness")}
    yield from _claimed(ON_ACTIVE, before | contests | {ASIDE: {"all": correlations}})
    if expert == sources.model.name:
        run = rep.once(sources.run)
        totals = run.matches[["hands_retained", "cases"]].sum().to_dict()
        yield from _claimed(ON_LEARNING, {ASIDE: {"all": totals | {"won": run.matches["won"].to_numpy(float)}}})
        yield from _learning_curves(run)


def _claimed(contrasts: Iterable[Contrast], contests: Contests) -> Iterator[Measurement]:
    tested = defaultdict(list)
    for contrast in contrasts:
        values = contrast.values(contests)
        yield Key("claim", contrast.id, "+".join(contrast.policies), contrast.words), values
        if contrast.expected != DESCRIPTIVE:
            tested[contrast.id].append(values)
    for claim, own in tested.items():
        for measure, holds in at_paper_size(claim, own).items():
            yield Key("paper size", claim, "all", measure), holds


def learning_blocks(matches: int) -> list[np.ndarray]:
    return np.array_split(np.arange(matches), min(_LEARNING_BLOCKS, matches))


def _learning_curves(run: LearningRun) -> Iterator[Measurement]:
    """Totals so far, and rates within each block of matches."""
    matches = run.matches.select_dtypes(["number", "boolean"]).astype(float)
    for rows in learning_blocks(len(matches)):
        block, so_far = matches.iloc[rows].mean(), matches.iloc[: rows[-1] + 1]
        curves = {
            **{name: so_far[name].sum() for name in ("cases", "hands_retained")},
            **{name: block[name] for name in ("consultations", "interventions")},
            "coverage": block["covered"] / block["opportunities"] if block["opportunities"] else np.nan,
            "win_rate": so_far["won"].to_numpy(),
        }
        yield from scored("case learning", str(len(so_far)), {"all": curves})

"""The paper's experiments as a function of a replicate. Every result is one linearised value for each pair of deals.

All the contests of a replicate share their deals, so a contrast is plain arithmetic on these vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.statistics import linearised
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.duels import DuelResult
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent
from truco_lab.game.players import RandomAgent
from truco_lab.game.questions import Answer, Question
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.learning.run import LearningRun
from truco_lab.paper.authors_agent import AuthorsAgent
from truco_lab.paper.claims import (
    ASIDE,
    DESCRIPTIVE,
    HALF,
    LOSS,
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
    reviews: pd.DataFrame | None
    model: Agent
    learning_matches: int

    @classmethod
    def of(cls, data: Dataset, learning_matches: int) -> "Sources":
        return cls(CaseBase(data.learning) if data.has_learning else None, data.reviews, data.expert, learning_matches)

    @property
    def names(self) -> list[str]:
        held = {PUBLISHED: self.published, RECORDED: self.reviews, self.model.name: self.model}
        return [name for name, source in held.items() if source is not None]

    def run(self, rep: Replicate) -> LearningRun:
        return rep.learn(rep.resample(self.model), self.learning_matches)

    def learned(self, rep: Replicate, name: str) -> CaseBase:
        if name == PUBLISHED:
            return rep.resample(self.published)
        if name == RECORDED:
            return CaseBase.from_reviews(rep.resample(self.reviews))
        return rep.once(self.run).learned

    def active(self, rep: Replicate, name: str) -> CaseBase:
        return rep.base + self.learned(rep, name)


_LEARNING_BLOCKS = 12
_REFUSAL = {HALF: 0.5, LOSS: 0.0}
REPLIES = {"envido_refusal_share": Question.ENVIDO_REPLY, "truco_refusal_share": Question.TRUCO_REPLY}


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


def head_to_head(rep: Replicate, first: Mapping[str, Agent], second: Mapping[str, Agent]) -> dict[str, DuelResult]:
    """Each policy of one team against its namesake in the other."""
    return {policy: rep.duel(agent, second[policy]) for policy, agent in first.items()}


def sides_of(duels: Mapping[str, DuelResult], measures: Callable[[DuelResult], list]) -> tuple[Scores, Scores]:
    sides = {policy: measures(duel) for policy, duel in duels.items()}
    return {policy: both[0] for policy, both in sides.items()}, {policy: both[1] for policy, both in sides.items()}


@dataclass(frozen=True, eq=False)
class Reading:
    """A way to build the paper's agents. The authors' own need their `data`, and are never resampled."""

    name: str
    sources: Sources
    data: Dataset | None = field(default=None, repr=False)

    def team(self, rep: Replicate, expert: str) -> dict[str, Agent]:
        """The four policies on BASELINE, or on the ACTIVE of an expert."""
        if self.data:
            return {p: AuthorsAgent(self.data, p, active=expert != NO_EXPERT) for p in POLICIES}
        base = rep.base if expert == NO_EXPERT else rep.once(self.sources.active, expert)
        team: dict[str, Agent] = {policy: rep.agent(policy, base, refusal=_REFUSAL[self.name]) for policy in POLICIES}
        return team | {"NPS": rep.once(Replicate.agent, "NPS", base)}  # it is the same by both readings

    def references(self, rep: Replicate) -> dict[str, Agent]:
        if self.data:
            return self.team(rep, NO_EXPERT)
        return {policy: rep.reference(policy, refusal=_REFUSAL[self.name]) for policy in POLICIES}


def paper_experiments(rep: Replicate, point: tuple[Reading, str]) -> pd.Series:
    """By one reading, what an expert's cases do to the four policies, or with NO_EXPERT how they play on BASELINE."""
    reading, expert = point
    return as_series(_on_baseline(rep, reading) if expert == NO_EXPERT else _on_active(rep, reading, expert))


def _ranked(rep: Replicate, reading: Reading, expert: str) -> tuple[Scores, Scores]:
    """The round robin, and each agent against the panel."""
    agents = rep.once(reading.team, expert)
    panels = {name: dict(rep.once(Replicate.panel, agent)) for name, agent in agents.items()}
    return rep.round_robin(agents).pair_measures(), panels


def _baseline(rep: Replicate, reading: Reading) -> Contests:
    return dict(zip((RANKED_BEFORE, PANEL_BEFORE), _ranked(rep, reading, NO_EXPERT), strict=True))


def _on_baseline(rep: Replicate, reading: Reading) -> Iterator[Measurement]:
    contests = rep.once(_baseline, reading)
    for contest, scores in contests.items():
        yield from scored(*contest, scores)
    random = rep.duel(RandomAgent(), rep.once(reading.references)["PVCNPS"]).pair_measures()[0]
    yield from _claimed(ON_BASELINE, contests | {ASIDE: {"random": random}})


def _on_active(rep: Replicate, reading: Reading, expert: str) -> Iterator[Measurement]:
    before = rep.once(_baseline, reading)
    ranked, panel = _ranked(rep, reading, expert)
    for policy, wins in panel.items():
        wins |= {f"{name}_difference": wins[name] - before[PANEL_BEFORE][policy][name] for name in wins}
    duels = head_to_head(rep, rep.once(reading.team, expert), rep.once(reading.references))
    taught, untaught = sides_of(duels, DuelResult.pair_measures)
    contests = {RANKED_AFTER: ranked, PANEL_AFTER: panel, TAUGHT: taught, UNTAUGHT: untaught}
    for contest, scores in contests.items():
        yield from scored(*contest, scores)
    eight = pd.DataFrame([*taught.values(), *untaught.values()]).map(np.mean)
    correlations = {rate: eight["win_rate"].corr(eight[rate]) for rate in ("aggressiveness", "deceptiveness")}
    yield from _claimed(ON_ACTIVE, before | contests | {ASIDE: {"all": correlations}})
    if expert == reading.sources.names[0]:
        for name, scores in zip(("ACTIVE", "BASELINE"), sides_of(duels, _refusals), strict=True):
            yield from scored("refusals", name, scores)
    if reading.name == HALF and expert == reading.sources.model.name:
        run = rep.once(reading.sources.run)
        totals = run.matches[["hands_retained", "cases"]].sum().to_dict()
        yield from _claimed(ON_LEARNING, {ASIDE: {"all": totals | {"won": run.matches["won"].to_numpy(float)}}})
        yield from _learning_curves(run)


def _refusals(duel: DuelResult) -> list[dict[str, np.ndarray]]:
    """For each side, the share of its replies to each family of bet that refuse."""
    decisions, match, player = duel.coded_decisions()
    question = decisions["question"]
    refuses = decisions["answer"] == Answer.REFUSE
    pairs = len(duel.matches) // 2

    def share(replies: np.ndarray) -> np.ndarray:
        return linearised(*(np.bincount(match[rows] // 2, minlength=pairs) for rows in (replies & refuses, replies)))

    return [{name: share((player == side) & (question == own)) for name, own in REPLIES.items()} for side in (0, 1)]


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
    """A block has three matches or more, if the run has."""
    return np.array_split(np.arange(matches), np.clip(matches // 3, 1, _LEARNING_BLOCKS))


def _learning_curves(run: LearningRun) -> Iterator[Measurement]:
    """Totals so far, and rates within each block of matches."""
    matches = run.matches.select_dtypes(["number", "boolean"]).astype(float)
    for rows in learning_blocks(len(matches)):
        block = matches.iloc[rows].mean()
        so_far = matches.iloc[: rows[-1] + 1]
        curves = {
            **{name: so_far[name].sum() for name in ("cases", "hands_retained")},
            **{name: block[name] for name in ("consultations", "interventions")},
            "coverage": block["covered"] / block["opportunities"] if block["opportunities"] else np.nan,
            "win_rate": so_far["won"].to_numpy(),
        }
        yield from scored("case learning", str(len(so_far)), {"all": curves})

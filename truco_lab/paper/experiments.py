"""The paper's experiments as a function of a replicate. Every result is one linearised value for each pair of deals.

All the contests of a replicate share their deals, so a contrast is plain arithmetic on these vectors.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent
from truco_lab.game.players import RandomAgent
from truco_lab.learning.run import LearningRun
from truco_lab.paper import claims
from truco_lab.paper.claims import NO_EXPERT, Contrast, Played, Scores
from truco_lab.paper.sources import Sources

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


def _played(rep: Replicate, agents: Mapping[str, Agent]) -> Played:
    return Played(rep.round_robin(agents).pair_measures(), {name: rep.panel(agent) for name, agent in agents.items()})


def _baseline(rep: Replicate) -> Played:
    return _played(rep, team(rep, rep.base))


def _on_baseline(rep: Replicate) -> Iterator[Measurement]:
    baseline = rep.once(_baseline)
    random = rep.duel(RandomAgent(), rep.once(references)["PVCNPS"]).pair_measures()[0]
    yield from scored("round robin", "BASELINE", baseline.round_robin)
    yield from scored("panel", "BASELINE", baseline.panel)
    yield from _claimed(claims.baseline_contrasts(baseline, random))


def _on_active(rep: Replicate, sources: Sources, expert: str) -> Iterator[Measurement]:
    agents, baseline = team(rep, rep.base + sources.learned(rep, expert)), rep.once(_baseline)
    active, sides = _played(rep, agents), head_to_head(rep, agents, rep.once(references))
    gains = {
        policy: wins | {f"{name}_difference": wins[name] - baseline.panel[policy][name] for name in wins}
        for policy, wins in active.panel.items()
    }
    yield from scored("round robin", "ACTIVE", active.round_robin)
    yield from scored("panel", "ACTIVE", gains)
    for name, scores in zip(("ACTIVE", "BASELINE"), sides, strict=True):
        yield from scored("head to head", name, scores)
    yield from _claimed([*claims.round_robin_contrasts(baseline, active), *claims.head_to_head_contrasts(*sides)])
    if expert == sources.model.name:
        run = rep.once(sources.run)
        won, hands = run.matches["won"].to_numpy(float), run.matches["hands_retained"].sum()
        yield from _claimed(claims.learning_contrasts(won, hands, len(run.learned)))
        yield from _learning_curves(run)


def _claimed(contrasts: Iterable[Contrast]) -> Iterator[Measurement]:
    listed = list(contrasts)
    yield from ((Key("claim", c.id, c.policy, c.measure), c.values) for c in listed)
    tested = [contrast for contrast in listed if claims.expected(contrast.id, contrast.measure) != claims.DESCRIPTIVE]
    for claim in dict.fromkeys(contrast.id for contrast in tested):
        for measure, holds in claims.at_paper_size([c for c in tested if c.id == claim]).items():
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

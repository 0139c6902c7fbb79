"""The paper's claims as contrasts, and the rule that turns their estimates into verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.arena.statistics import ALPHA, holm
from truco_lab.cbr.reuse import POLICIES
from truco_lab.paper.contests import Scores

CLAIMS = {
    "C1": "On BASELINE, NPS and PVCNPS do best",
    "C2": "BASELINE agents already play deceptively",
    "C3": "On ACTIVE, PVS and PVCS improve most",
    "C4": "In the round robin, ACTIVE makes only PVS and PVCS more aggressive",
    "C5": "In the round robin, ACTIVE raises deceptiveness and bluff success",
    "C6": "Head to head, ACTIVE beats BASELINE",
    "C7": "Head to head, ACTIVE is more deceptive",
    "C8": "Head to head, ACTIVE is more aggressive",
    "C9": "Head to head, ACTIVE's bluffs succeed more often, except for NPS",
    "C10": "The reviewed agent wins most of its matches (79% in the paper)",
    "C11": "148 matches yield 1,818 cases",
    "C12": "Head to head, PVS and PVCS gain most",
    "C13": "The best performers are the most aggressive and deceptive",
}
ABOVE_ZERO, NO_RISE, DESCRIPTIVE = "above 0", "no rise", "descriptive"
NEGLIGIBLE_RISE = 0.01
PAPER_PAIRS = 25
NO_EXPERT = "none"
_BY_VICTORY, _BY_POINTS = ("PVS", "PVCS"), ("NPS", "PVCNPS")


class Contrast(NamedTuple):
    id: str
    policy: str
    measure: str
    expected: str
    values: np.ndarray


@dataclass(frozen=True)
class Played:
    """How a team fared in its round robin, and against one fixed opponent."""

    round_robin: Scores
    fixed: Scores


def _mean(scores: Scores, policies: Iterable[str]) -> np.ndarray:
    return np.mean([scores[policy]["win_rate"] for policy in policies], axis=0)


def baseline_contrasts(baseline: Played, random: Scores) -> Iterator[Contrast]:
    scores = baseline.round_robin
    lead = _mean(scores, _BY_POINTS) - _mean(scores, _BY_VICTORY)
    yield Contrast("C1", "NPS+PVCNPS", "win rate minus the other two's", ABOVE_ZERO, lead)
    for policy in POLICIES:
        yield Contrast("C2", policy, "deceptiveness", DESCRIPTIVE, scores[policy]["deceptiveness"])
    yield Contrast("C2", "random", "deceptiveness", DESCRIPTIVE, random["PVCNPS"]["deceptiveness"])


def round_robin_contrasts(baseline: Played, active: Played) -> Iterator[Contrast]:
    before, after = baseline.round_robin, active.round_robin
    gain = _mean(after, _BY_VICTORY) - _mean(before, _BY_VICTORY)
    yield Contrast("C3", "PVS+PVCS", "change in win rate", ABOVE_ZERO, gain)
    for pair in (_BY_VICTORY, _BY_POINTS):
        gain = _mean(active.fixed, pair) - _mean(baseline.fixed, pair)
        yield Contrast("C3", "+".join(pair), "change in win rate against the scripted player", DESCRIPTIVE, gain)
    for policy in POLICIES:
        for claim, measure in (("C4", "aggressiveness"), ("C5", "deceptiveness"), ("C5", "bluff_success")):
            expected = NO_RISE if claim == "C4" and policy in _BY_POINTS else ABOVE_ZERO
            change = after[policy][measure] - before[policy][measure]
            yield Contrast(claim, policy, f"change in {measure.replace('_', ' ')}", expected, change)


def head_to_head_contrasts(active: Scores, baseline: Scores) -> Iterator[Contrast]:
    for policy in POLICIES:
        yield Contrast("C6", policy, "win rate minus 50%", ABOVE_ZERO, active[policy]["win_rate"] - 0.5)
        for claim, measure in (("C7", "deceptiveness"), ("C8", "aggressiveness"), ("C9", "bluff_success")):
            expected = NO_RISE if (claim, policy) == ("C9", "NPS") else ABOVE_ZERO
            difference = active[policy][measure] - baseline[policy][measure]
            yield Contrast(claim, policy, f"difference in {measure.replace('_', ' ')}", expected, difference)
    lead = _mean(active, _BY_VICTORY) - _mean(active, _BY_POINTS)
    yield Contrast("C12", "PVS+PVCS", "win rate minus the other two's", ABOVE_ZERO, lead)
    agents = pd.DataFrame([*active.values(), *baseline.values()]).map(np.mean)
    for measure in ("aggressiveness", "deceptiveness"):
        correlation = np.array([agents["win_rate"].corr(agents[measure])])
        yield Contrast(
            "C13", "all", f"correlation of wins with {measure}, over the eight agents", DESCRIPTIVE, correlation
        )


def learning_contrasts(won: np.ndarray, hands: int, cases: int) -> Iterator[Contrast]:
    yield Contrast("C10", "all", "win rate minus 50% (the paper: 0.29)", ABOVE_ZERO, won - 0.5)
    yield Contrast("C11", "all", "hands retained (the paper: 1,818)", DESCRIPTIVE, np.array([hands], float))
    yield Contrast("C11", "all", "decisions retained", DESCRIPTIVE, np.array([cases], float))


def at_paper_size(contrasts: list[Contrast]) -> dict[str, float]:
    """The share of paper-sized studies in which all of a claim's contrasts point its way, and significantly so."""
    from scipy.stats import t

    points, is_significant = [], []
    for contrast in contrasts:
        size = len(contrast.values) if contrast.id == "C10" else min(PAPER_PAIRS, len(contrast.values))
        studies = contrast.values[: len(contrast.values) // size * size].reshape(-1, size)
        margin = studies.mean(axis=1) if contrast.expected == ABOVE_ZERO else NEGLIGIBLE_RISE - studies.mean(axis=1)
        points.append(margin > 0)
        is_significant.append(margin > t.ppf(1 - ALPHA / 2, size - 1) * studies.std(axis=1) / max(size - 1, 1) ** 0.5)
    return {"points that way": np.all(points, axis=0).mean(), "significantly": np.all(is_significant, axis=0).mean()}


def with_verdicts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Add `p_holm`, each contrast's `verdict` and its `claim_verdict`. Holm's family is one claim with one expert."""
    tested = contrasts[contrasts["expected"] != DESCRIPTIVE]
    table = contrasts.assign(p=tested["p"], p_holm=tested.groupby(["id", "expert"])["p"].transform(holm))
    is_significant, no_rise = table["p_holm"] < ALPHA, table["expected"] == NO_RISE
    rules = [
        (table["expected"] == DESCRIPTIVE, DESCRIPTIVE),
        (no_rise & (table["high"] < NEGLIGIBLE_RISE), "supported"),
        (no_rise & (table["low"] > 0), "contradicted"),
        (~no_rise & is_significant & (table["estimate"] > 0), "supported"),
        (~no_rise & is_significant, "contradicted"),
    ]
    table["verdict"] = np.select([holds for holds, _ in rules], [verdict for _, verdict in rules], "inconclusive")
    return table.assign(claim_verdict=table.groupby(["id", "expert"])["verdict"].transform(_claim_verdict))


def _claim_verdict(verdicts: pd.Series) -> str:
    return next(word for word in ("contradicted", "inconclusive", "supported", DESCRIPTIVE) if word in set(verdicts))

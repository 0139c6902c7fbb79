"""The paper's claims as contrasts, and the rule that turns their estimates into verdicts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.statistics import ALPHA, holm
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.units import CORRELATION, COUNT, NUMBER, SHARE, Unit

CLAIMS = {
    "C1": "On BASELINE, NPS and PVCNPS do best",
    "C2": "BASELINE agents already play deceptively",
    "C3": "On ACTIVE, PVS and PVCS improve most",
    "C4": "In the round robin, ACTIVE makes PVS and PVCS more aggressive",
    "C5": "In the round robin, ACTIVE raises deceptiveness",
    "C6": "Head to head, ACTIVE beats BASELINE",
    "C7": "Head to head, ACTIVE is more deceptive",
    "C8": "Head to head, ACTIVE is more aggressive",
    "C9": "Head to head, ACTIVE's bluffs succeed more often for PVS, PVCS and PVCNPS",
    "C10": "The reviewed agent wins most of its matches (79% in the paper)",
    "C11": "148 matches yield 1,818 cases",
    "C12": "Head to head, PVS and PVCS gain most",
    "C13": "The best performers are the most aggressive and deceptive",
    "C14": "In the round robin, NPS and PVCNPS grow no more aggressive",
    "C15": "In the round robin, ACTIVE raises bluff success",
    "C16": "Head to head, NPS's bluffs succeed no more often",
    "C17": "Head to head, ACTIVE makes more successful bluffs a match",
}
ABOVE_ZERO, NO_RISE, DESCRIPTIVE = "above 0", "no rise", "descriptive"
NEGLIGIBLE_RISE = 0.01
PAPER_PAIRS = 25
NO_EXPERT = "none"
WINS_OVER_HALF, HANDS, DECISIONS = "win rate minus 50%", "hands retained (the paper: 1,818)", "decisions retained"
_BY_VICTORY, _BY_POINTS = ("PVS", "PVCS"), ("NPS", "PVCNPS")
_PAPER_SIZE = ("points that way", "significantly")

Scores: TypeAlias = dict[str, dict[str, np.ndarray]]
"""By policy and measure."""


class Contrast(NamedTuple):
    id: str
    policy: str
    measure: str
    values: np.ndarray


class Played(NamedTuple):
    round_robin: Scores
    panel: Scores


def expected(claim: str, contrast: str) -> str:
    if claim in ("C2", "C11", "C13") or " against " in contrast:
        return DESCRIPTIVE
    return NO_RISE if claim in ("C14", "C16") else ABOVE_ZERO


def unit_of_contrast(contrast: str) -> Unit | None:
    """None for a name that is not a contrast's."""
    by_start = {
        WINS_OVER_HALF: Unit(-0.5, 0.5, True, 0),
        "difference in successes": NUMBER.difference,
        ("win rate minus", "change in", "difference in"): SHARE.difference,
        "correlation": CORRELATION,
        (HANDS, DECISIONS): COUNT,
        _PAPER_SIZE: SHARE,
    }
    return next((unit for start, unit in by_start.items() if contrast.startswith(start)), None)  # type: ignore[arg-type]


def _mean(scores: Scores, policies: Iterable[str], measure: str = "win_rate") -> np.ndarray:
    return np.mean([scores[policy][measure] for policy in policies], axis=0)


def baseline_contrasts(baseline: Played, random: dict[str, np.ndarray]) -> Iterator[Contrast]:
    scores = baseline.round_robin
    lead = _mean(scores, _BY_POINTS) - _mean(scores, _BY_VICTORY)
    yield Contrast("C1", "NPS+PVCNPS", "win rate minus the other two's", lead)
    for policy, measures in (scores | {"random": random}).items():
        yield Contrast("C2", policy, "deceptiveness", measures["deceptiveness"])


def round_robin_contrasts(baseline: Played, active: Played) -> Iterator[Contrast]:
    before, after = baseline.round_robin, active.round_robin
    yield Contrast("C3", "PVS+PVCS", "change in win rate", _mean(after, _BY_VICTORY) - _mean(before, _BY_VICTORY))
    for pair in (_BY_VICTORY, _BY_POINTS):
        gain = _mean(active.panel, pair, "scripted_win_rate") - _mean(baseline.panel, pair, "scripted_win_rate")
        yield Contrast("C3", "+".join(pair), "change in win rate against the scripted player", gain)
    for policy in POLICIES:
        aggression = "C4" if policy in _BY_VICTORY else "C14"
        for claim, measure in ((aggression, "aggressiveness"), ("C5", "deceptiveness"), ("C15", "bluff_success")):
            change = after[policy][measure] - before[policy][measure]
            yield Contrast(claim, policy, f"change in {measure.replace('_', ' ')}", change)


def head_to_head_contrasts(active: Scores, baseline: Scores) -> Iterator[Contrast]:
    for policy in POLICIES:
        yield Contrast("C6", policy, WINS_OVER_HALF, active[policy]["win_rate"] - 0.5)
        success = "C16" if policy == "NPS" else "C9"
        measures = {
            "C7": "deceptiveness",
            "C8": "aggressiveness",
            success: "bluff_success",
            "C17": "successes_per_match",
        }
        for claim, measure in measures.items():
            difference = active[policy][measure] - baseline[policy][measure]
            yield Contrast(claim, policy, f"difference in {measure.replace('_', ' ')}", difference)
    lead = _mean(active, _BY_VICTORY) - _mean(active, _BY_POINTS)
    yield Contrast("C12", "PVS+PVCS", "win rate minus the other two's", lead)
    agents = pd.DataFrame([*active.values(), *baseline.values()]).map(np.mean)
    for measure in ("aggressiveness", "deceptiveness"):
        correlation = np.array([agents["win_rate"].corr(agents[measure])])
        yield Contrast("C13", "all", f"correlation of wins with {measure}, over the eight agents", correlation)


def learning_contrasts(won: np.ndarray, hands: int, cases: int) -> Iterator[Contrast]:
    yield Contrast("C10", "all", WINS_OVER_HALF, won - 0.5)
    yield Contrast("C11", "all", HANDS, np.array([hands], float))
    yield Contrast("C11", "all", DECISIONS, np.array([cases], float))


def at_paper_size(contrasts: list[Contrast]) -> dict[str, np.ndarray]:
    """For each paper-sized study, whether all of a claim's contrasts point its way, and significantly so."""
    from scipy.stats import t

    points, is_significant = [], []
    for contrast in contrasts:
        size = len(contrast.values) if contrast.id == "C10" else min(PAPER_PAIRS, len(contrast.values))
        studies = contrast.values[: len(contrast.values) // size * size].reshape(-1, size)
        is_no_rise = expected(contrast.id, contrast.measure) == NO_RISE
        margin = NEGLIGIBLE_RISE - studies.mean(axis=1) if is_no_rise else studies.mean(axis=1)
        points.append(margin > 0)
        is_significant.append(margin > t.ppf(1 - ALPHA / 2, size - 1) * studies.std(axis=1) / max(size - 1, 1) ** 0.5)
    return {name: np.all(found, axis=0) for name, found in zip(_PAPER_SIZE, (points, is_significant), strict=True)}


def with_verdicts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Each contrast's `verdict` and its `claim_verdict`, the same on these data, and how many of a claim's `holds`."""
    table = contrasts.copy()
    family, is_tested = [table["id"], table["expert"]], table["expected"] != DESCRIPTIVE
    for prefix in ("", "data_"):
        p = table[f"{prefix}p"] = table[f"{prefix}p"].where(is_tested)
        corrected = table[f"{prefix}p_holm"] = p[is_tested].groupby(family).transform(holm).reindex(table.index)
        is_above, no_rise = table["estimate"] > 0, table["expected"] == NO_RISE
        rules = [
            (~is_tested, DESCRIPTIVE),
            (no_rise & (table[f"{prefix}high"] < NEGLIGIBLE_RISE), "supported"),
            (~no_rise & is_above & (p < ALPHA), "supported"),  # a claim needs all of them, which takes no correction
            ((corrected < ALPHA) & (is_above == no_rise), "contradicted"),
        ]
        table[f"{prefix}verdict"] = np.select(*map(list, zip(*rules, strict=True)), "inconclusive")  # type: ignore[call-overload]
        table[f"{prefix}claim_verdict"] = table[f"{prefix}verdict"].groupby(family).transform(_claim_verdict)
    return table.assign(holds=table["verdict"].groupby(family).transform(_count))


def _claim_verdict(verdicts: pd.Series) -> str:
    return next(word for word in ("contradicted", "inconclusive", "supported", DESCRIPTIVE) if word in set(verdicts))


def _count(verdicts: pd.Series) -> str:
    tested = (verdicts != DESCRIPTIVE).sum()
    return f"{(verdicts == 'supported').sum()} of {tested}" if tested else ""

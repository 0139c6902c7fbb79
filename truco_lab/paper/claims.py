"""The paper's claims as contrasts, and the rule that turns their estimates into verdicts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from truco_lab._util.statistics import ALPHA, COUNT, NUMBER, SHARE, Unit, holm
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.rates import CORRELATION, KIND_RATES, MEASURES, WIN_RATE, unit_of
from truco_lab.game.views import KIND_WORDS
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED

ABOVE_ZERO, NO_RISE, DESCRIPTIVE = "above 0", "no rise", "descriptive"
NEGLIGIBLE_RISE = 0.01
PAPER_PAIRS = 25
NO_EXPERT = "none"
LOSS, HALF, AUTHORS = "loss", "half", "authors"
READINGS = {HALF: "a refusal as half a win", AUTHORS: "the authors' agent", LOSS: "a refusal as a loss"}
"""The main line is our agents with the first, and the authors' agent beside them. The last is a check."""


class Claim(NamedTuple):
    text: str
    expected: str = ABOVE_ZERO
    unit: Unit = SHARE.difference


_OVER_HALF = Unit(-0.5, 0.5, True, 0)
CLAIMS = {
    "C1": Claim("On BASELINE, NPS and PVCNPS do best"),
    "C2": Claim("BASELINE agents already play deceptively", DESCRIPTIVE, SHARE),
    "C3": Claim("On ACTIVE, PVS and PVCS improve most"),
    "C4": Claim("In the round robin, ACTIVE makes PVS and PVCS more aggressive"),
    "C5": Claim("In the round robin, ACTIVE raises deceptiveness"),
    "C6": Claim("Head to head, ACTIVE beats BASELINE", unit=_OVER_HALF),
    "C7": Claim("Head to head, ACTIVE is more deceptive"),
    "C8": Claim("Head to head, ACTIVE is more aggressive"),
    "C9": Claim("Head to head, ACTIVE's bluffs succeed more often for PVS, PVCS and PVCNPS"),
    "C10": Claim("The reviewed agent wins most of its matches (79% in the paper)", unit=_OVER_HALF),
    "C11": Claim("148 matches yield 1,818 cases", DESCRIPTIVE, COUNT),
    "C12": Claim("Head to head, PVS and PVCS gain most"),
    "C13": Claim("The best performers are the most aggressive and deceptive", DESCRIPTIVE, CORRELATION),
    "C14": Claim("In the round robin, NPS and PVCNPS do not become more aggressive", NO_RISE),
    "C15": Claim("In the round robin, ACTIVE raises bluff success"),
    "C16": Claim("Head to head, NPS's bluffs do not succeed more often", NO_RISE),
    "C17": Claim("Head to head, ACTIVE makes more successful bluffs per match", unit=NUMBER.difference),
}

Scores: TypeAlias = dict[str, dict[str, np.ndarray]]
"""By policy and measure, a value for each pair of deals."""
Contests: TypeAlias = dict[tuple[str, str], Scores]
"""By experiment and base."""
RANKED_BEFORE, RANKED_AFTER = ("round robin", "BASELINE"), ("round robin", "ACTIVE")
PANEL_BEFORE, PANEL_AFTER = ("panel", "BASELINE"), ("panel", "ACTIVE")
UNTAUGHT, TAUGHT = ("head to head", "BASELINE"), ("head to head", "ACTIVE")
ASIDE = "aside", "all"  # what no table shows but the claims


class Contrast(NamedTuple):
    """The mean `measure` of some `policies` in a `contest`, `minus` a number or that of `others` in a contest."""

    id: str
    words: str
    policies: tuple[str, ...]
    measure: str
    contest: tuple[str, str]
    minus: tuple[str, str] | float = 0
    others: tuple[str, ...] = ()  # by default the same policies
    is_tested: bool = True

    @property
    def expected(self) -> str:
        return CLAIMS[self.id].expected if self.is_tested else DESCRIPTIVE

    def values(self, contests: Contests) -> np.ndarray:
        def mean(contest: tuple[str, str], policies: tuple[str, ...]) -> np.ndarray:
            return np.mean([contests[contest][policy][self.measure] for policy in policies], axis=0)

        less = mean(self.minus, self.others or self.policies) if isinstance(self.minus, tuple) else self.minus
        return mean(self.contest, self.policies) - less


def _on_active() -> Iterator[Contrast]:
    yield Contrast("C3", "change in win rate", _BY_VICTORY, "win_rate", RANKED_AFTER, RANKED_BEFORE)
    for pair in (_BY_VICTORY, _BY_POINTS):
        words = "change in win rate against the scripted player"
        yield Contrast("C3", words, pair, "scripted_win_rate", PANEL_AFTER, PANEL_BEFORE, is_tested=False)
    for policy in POLICIES:
        rates = {
            "C4" if policy in _BY_VICTORY else "C14": "aggressiveness",
            "C5": "deceptiveness",
            "C15": "bluff_success",
        }
        for claim, rate in rates.items():
            yield Contrast(claim, f"change in {rate.replace('_', ' ')}", (policy,), rate, RANKED_AFTER, RANKED_BEFORE)
    for policy in POLICIES:
        yield Contrast("C6", WINS_OVER_HALF, (policy,), "win_rate", TAUGHT, 0.5)
        rates = {"C7": "deceptiveness", "C8": "aggressiveness", "C16" if policy == "NPS" else "C9": "bluff_success"}
        for claim, rate in (rates | {"C17": "successes_per_match"}).items():
            yield Contrast(claim, f"difference in {rate.replace('_', ' ')}", (policy,), rate, TAUGHT, UNTAUGHT)
    yield Contrast("C12", _LEAD, _BY_VICTORY, "win_rate", TAUGHT, TAUGHT, _BY_POINTS)
    for rate in ("aggressiveness", "deceptiveness"):
        yield Contrast("C13", f"correlation of wins with {rate}, over the eight agents", ("all",), rate, ASIDE)


_BY_VICTORY, _BY_POINTS = ("PVS", "PVCS"), ("NPS", "PVCNPS")
_LEAD = "win rate minus the other two's"
WINS_OVER_HALF, HANDS, DECISIONS = "win rate minus 50%", "hands retained (the paper: 1,818)", "decisions retained"
ON_BASELINE = [
    Contrast("C1", _LEAD, _BY_POINTS, "win_rate", RANKED_BEFORE, RANKED_BEFORE, _BY_VICTORY),
    *(Contrast("C2", "deceptiveness", (policy,), "deceptiveness", RANKED_BEFORE) for policy in POLICIES),
    Contrast("C2", "deceptiveness", ("random",), "deceptiveness", ASIDE),
]
ON_ACTIVE = list(_on_active())
ON_LEARNING = [
    Contrast("C10", WINS_OVER_HALF, ("all",), "won", ASIDE, 0.5),
    Contrast("C11", HANDS, ("all",), "hands_retained", ASIDE),
    Contrast("C11", DECISIONS, ("all",), "cases", ASIDE),
]
CONTRASTS = {(contrast.id, contrast.words): contrast for contrast in (*ON_BASELINE, *ON_ACTIVE, *ON_LEARNING)}
_PAPER_SIZE = ("points that way", "significantly")
_OPPONENTS = ("panel", "NPS", "scripted", "random")
UNITS_IN_STUDY = {
    **MEASURES,
    **{words: CLAIMS[claim].unit for claim, words in CONTRASTS},
    **{f"{kind}_{measure}": unit_of(measure) for kind in KIND_WORDS for measure in KIND_RATES},
    **{f"{opponent}_win_rate": WIN_RATE for opponent in _OPPONENTS},
    **{f"{opponent}_win_rate_difference": SHARE.difference for opponent in _OPPONENTS},
    **dict.fromkeys((*_PAPER_SIZE, "coverage", "envido_refusal_share", "truco_refusal_share"), SHARE),
    **dict.fromkeys(("cases", "hands_retained", "consultations", "interventions"), COUNT),
    "points_per_bluff": NUMBER,
}


def at_paper_size(claim: str, contrasts: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """For each paper-sized study, whether the values of all a claim's contrasts point its way, and significantly so."""
    from scipy.stats import t

    points, is_significant = [], []
    for values in contrasts:
        size = len(values) if claim == "C10" else min(PAPER_PAIRS, len(values))
        studies = values[: len(values) // size * size].reshape(-1, size)
        margin = NEGLIGIBLE_RISE - studies.mean(axis=1) if CLAIMS[claim].expected == NO_RISE else studies.mean(axis=1)
        points.append(margin > 0)
        is_significant.append(margin > t.ppf(1 - ALPHA / 2, size - 1) * studies.std(axis=1) / max(size - 1, 1) ** 0.5)
    return {name: np.all(found, axis=0) for name, found in zip(_PAPER_SIZE, (points, is_significant), strict=True)}


def with_verdicts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Add `verdict` and `claim_verdict`, their fixed-data versions, and how many contrasts of a claim `holds`."""
    table = contrasts.copy()
    family, is_tested = [table["id"], table["reading"], table["expert"]], table["expected"] != DESCRIPTIVE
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


def tested(contrasts: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim that has a verdict, by reading and expert."""
    return contrasts[contrasts["claim_verdict"] != DESCRIPTIVE].drop_duplicates(["id", "reading", "expert"])


def is_counted_in_a_file(contrasts: pd.DataFrame) -> pd.Series:
    """C10 is about a learning run. The real expert's is read from the authors' files, and no agent of ours plays it."""
    return (contrasts["id"] == "C10") & contrasts["expert"].isin([PUBLISHED, RECORDED])

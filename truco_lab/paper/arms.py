"""Why ACTIVE differs, if it does: variants of it, each head to head against its BASELINE."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from truco_lab.arena.rates import PAPER_RATES
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.similarity import EQUAL, Similarity
from truco_lab.learning.consultation import AtRandom
from truco_lab.paper.contests import Deals, Team, averaged
from truco_lab.paper.replicate import Measurement, Replicate, measurements
from truco_lab.support.seeds import generator

_EXACT_ENVIDO = Similarity(measures={"envido": EQUAL})
_Arm = tuple[str, Team, Team]


def arms(replicate: Replicate) -> Iterator[Measurement]:
    yield from _measured(replicate, "size-matched", _size_matched(replicate))
    yield from _measured(replicate, "learning matches", _curve(replicate))


def sensitivity(replicate: Replicate) -> Iterator[Measurement]:
    yield from _measured(replicate, "sensitivity", _other_options(replicate))


def _measured(replicate: Replicate, group: str, listed: Iterator[_Arm]) -> Iterator[Measurement]:
    """Each arm's win rate, and its rates minus BASELINE's. The policies are pooled, so each needs fewer matches."""
    deals = Deals(max(replicate.matches // 4, 1) * 2, replicate.seed)
    for name, active, baseline in listed:
        own, other = deals.head_to_head(active, baseline)
        scores = {
            policy: {measure: own[policy][measure] for measure in ("win_rate", "hands_per_match", "falta_share")}
            | {f"{rate}_difference": own[policy][rate] - other[policy][rate] for rate in PAPER_RATES}
            for policy in own
        }
        yield from measurements(group, replicate.expert.name, name, {"all": averaged(list(scores.values())), **scores})


def _plus(replicate: Replicate, name: str, learned: CaseBase) -> _Arm:
    return name, replicate.team(replicate.base + learned, name), replicate.baseline


def _size_matched(replicate: Replicate) -> Iterator[_Arm]:
    """Only the decisions that the expert changed, cut at random to the size of the smallest arm."""
    run = replicate.run
    asked = len(run.reviews)
    at_random = replicate.learn(
        replicate.baseline, trigger=AtRandom(asked / run.matches["decisions"].sum()), budget=asked
    )
    changed = _corrections(run.reviews)
    corrections = {
        "any corrections": changed,
        "deceptive corrections": changed[changed["deception"].notna()],
        "honest corrections": changed[changed["deception"].isna()],
        "corrections from random consultation": _corrections(at_random.reviews),
    }
    size = min(map(len, corrections.values()))
    for name, reviews in corrections.items():
        sample = reviews.sample(size, random_state=generator(replicate.seed, name))
        yield _plus(replicate, name, CaseBase.from_reviews(sample))
    yield _plus(replicate, "none: BASELINE reclustered", run.learned[:0])


def _corrections(reviews: pd.DataFrame) -> pd.DataFrame:
    return reviews[reviews["changed"] & reviews["is_case"]]


def _curve(replicate: Replicate) -> Iterator[_Arm]:
    run = replicate.run
    for matches in sorted({max(replicate.learning_matches // part, 1) for part in (8, 4, 2, 1)}):
        yield _plus(replicate, f"{matches} matches", run.learned[: run.matches["cases"].iloc[:matches].sum()])


def _other_options(replicate: Replicate) -> Iterator[_Arm]:
    """Each option holds for both sides, and the learning is run again under it."""

    def arm(name: str, base: CaseBase = replicate.base, retention: str = "changed_hands", **options: Any) -> _Arm:
        baseline = replicate.team(base, "BASELINE", **options)
        learned = replicate.learn(baseline, retention=retention).learned
        return name, replicate.team(base + learned, name, **options), baseline

    kinds = replicate.base.cases["deception"]
    honest = replicate.base[kinds.isna() | kinds.isin(["envido_slow_play", "truco_slow_play"])]
    yield arm("min_cases 1", min_cases=1)
    yield arm("exact envido match", similarity=_EXACT_ENVIDO)
    yield arm("retain changed decisions", retention="changed_decisions")
    yield arm("retain reviewed hands", retention="reviewed_hands")
    yield arm("BASELINE without its bluffs", honest)
    yield arm("nearest to the authors' code", honest, "reviewed_hands", min_cases=1, similarity=_EXACT_ENVIDO)

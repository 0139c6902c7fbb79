"""Why ACTIVE differs, if it does: variants of it, each head to head against its BASELINE."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from truco_lab._util.statistics import averaged
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.cbr.similarity import EQUAL, Similarity
from truco_lab.experiments.duels import MATCH_MEASURES, DuelResult
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.learning.querying import AtRandom
from truco_lab.paper.claims import NO_EXPERT, Scores
from truco_lab.paper.experiments import Sources, as_series, head_to_head, references, scored, sides_of, team

SIZE_MATCHED, CURVE, SENSITIVITY = "size-matched", "learning matches", "sensitivity"
DECEPTIVE, HONEST = "deceptive corrections", "honest corrections"
_EXACT_ENVIDO = Similarity(measures={"envido": EQUAL})
_FEWEST_LEARNING_MATCHES = 10
_Arms = Iterator[tuple[str, Scores]]


def arm_points(sources: Sources) -> dict[str, list[tuple[str, str]]]:
    """By group, the pairs of a group and an expert. Only a run of our own says which moves its expert changed."""
    whole = [name for name in sources.names if name != RECORDED]
    return {
        "arms": [*((CURVE, name) for name in whole), (SIZE_MATCHED, sources.model.name), (SIZE_MATCHED, NO_EXPERT)],
        SENSITIVITY: [(SENSITIVITY, name) for name in whole],
    }


def arms(sources: Sources, rep: Replicate, point: tuple[str, str]) -> pd.Series:
    group, expert = point
    found = {SIZE_MATCHED: _size_matched, CURVE: _curve, SENSITIVITY: _other_options}[group](rep, sources, expert)
    return as_series(measured for name, scores in found for measured in scored(group, name, scores))


def _against(rep: Replicate, active: Mapping[str, Agent], baseline: Mapping[str, Agent] | None = None) -> Scores:
    """The win rate, and the rates minus BASELINE's. The policies are pooled, so each needs fewer matches."""
    duels = head_to_head(rep, active, baseline or rep.once(references), max(rep.matches // 4, 1) * 2)
    own, other = sides_of(duels, DuelResult.pair_measures)
    scores = {
        policy: {measure: own[policy][measure] for measure in MATCH_MEASURES}
        | {f"{rate}_difference": own[policy][rate] - other[policy][rate] for rate in PAPER_RATES}
        for policy in own
    }
    return {"all": averaged(scores.values()), **scores}


def _team(rep: Replicate, sources: Sources, base: CaseBase, **options: Any) -> dict[str, Agent]:
    return {policy: rep.agent(policy, base, **options) for policy in sources.arm_policies}


def _plus(rep: Replicate, sources: Sources, learned: CaseBase) -> Scores:
    return _against(rep, _team(rep, sources, rep.base + learned))


def _size_matched(rep: Replicate, sources: Sources, expert: str) -> _Arms:
    """Only decisions that the expert changed, equally many in each arm."""
    if expert == NO_EXPERT:
        clustered = {name: agent for name, agent in team(rep, rep.base).items() if POLICIES[name].extra}
        yield "none: BASELINE reclustered", _against(rep, clustered)
        return
    run = rep.once(sources.run)
    asked, changed = len(run.reviews), _corrections(run.reviews)
    at_random = sources.run(rep, trigger=AtRandom(asked / run.matches["decisions"].sum()), budget=asked)
    deceptive, honest = matched(changed[changed["deception"].notna()], changed[changed["deception"].isna()], rep.seed)
    samples = {DECEPTIVE: deceptive, HONEST: honest}
    for name, pool in {"any corrections": changed, "corrections from random consultation": at_random.reviews}.items():
        samples[name] = _corrections(pool).sample(frac=1, random_state=rep.seed).head(len(honest))
    scores = {name: _plus(rep, sources, CaseBase.from_reviews(sample)) for name, sample in samples.items()}
    yield from scores.items()
    first, second = scores[DECEPTIVE]["all"]["win_rate"], scores[HONEST]["all"]["win_rate"]
    yield "deceptive minus honest", {"all": {"win_rate_difference": first - second}}


def matched(first: pd.DataFrame, second: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """Random rows of each table, equally many for every question."""
    sizes = pd.concat([table["question"].value_counts() for table in (first, second)], axis="columns").min(axis=1)
    shuffled = [table.sample(frac=1, random_state=seed) for table in (first, second)]
    return [rows[rows.groupby("question").cumcount() < sizes[rows["question"]].to_numpy()] for rows in shuffled]


def _corrections(reviews: pd.DataFrame) -> pd.DataFrame:
    return reviews[reviews["changed"] & reviews["is_case"]]


def _curve(rep: Replicate, sources: Sources, expert: str) -> _Arms:
    learned = sources.learned(rep, expert)
    number = learned.origin["match"].astype(str).str.rpartition("-")[2].astype(int) if len(learned) else pd.Series()
    parts = [sources.learning_matches // part for part in (8, 4, 2)]
    for matches in (*(part for part in parts if part >= _FEWEST_LEARNING_MATCHES), sources.learning_matches):
        yield f"{matches} matches", _plus(rep, sources, learned[(number < matches).to_numpy(bool)])


def _other_options(rep: Replicate, sources: Sources, expert: str) -> _Arms:
    """Each option holds for both sides. Those of retrieval use the first source; those of retention need a run."""

    def arm(base: CaseBase = rep.base, retention: str = "changed_hands", **options: Any) -> Scores:
        baseline = references(rep, base, **options)
        if expert == PUBLISHED:  # the authors kept every reviewed hand
            learned = sources.learned(rep, expert)
        else:
            learned = sources.run(rep, agents=baseline, retention=retention).learned
        return _against(rep, _team(rep, sources, base + learned, **options), baseline)

    if expert == PUBLISHED:
        lowest, highest = (
            _plus(rep, sources, rep.resample(cases)) for cases in (sources.published, sources.highest_first)
        )
        change = highest["all"]["win_rate"] - lowest["all"]["win_rate"]
        yield "open hands: lowest card first", lowest
        yield "open hands: highest card first", highest
        yield "highest minus lowest first", {"all": {"win_rate_difference": change}}
    else:
        yield "retain changed decisions", arm(retention="changed_decisions")
        yield "retain reviewed hands", arm(retention="reviewed_hands")
    if expert == PUBLISHED or sources.published is None:
        kinds = rep.base.cases["deception"]
        honest = rep.base[kinds.isna() | kinds.isin(["envido_slow_play", "truco_slow_play"])]
        yield "min_cases 1", arm(min_cases=1)
        yield "exact envido match", arm(similarity=_EXACT_ENVIDO)
        yield "BASELINE without its bluffs", arm(honest)
        yield "nearest to the authors' code", arm(honest, "reviewed_hands", min_cases=1, similarity=_EXACT_ENVIDO)

"""What an agent or a scheme gains in the judged positions. judged.py gives each position x the advantage A(x, a).

An agent is asked at every position, and gains A(x, a) for its answer a. Nothing is fitted.

A scheme gives one answer in all the positions of a row: those with the same scenario, cluster, stake and open answers.
The matches are split into five folds. For each fold and each row r, the other four folds choose

    a(r) = the answer with the highest sum of A(x, a) over their positions x in r,

and each position x of the fold gains A(x, a(r)).

A score is the sum of the gains, as a mean for each player and match. It is a change in the probability of winning a
match. Being a sum, it divides exactly among any groups of positions.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.checks import Caution, held_back, warn_once_each
from truco_lab._util.compiled import compiled
from truco_lab._util.statistics import SHARE, Estimate, mean_estimate
from truco_lab._util.workers import fresh_streams, generator, one_thread, run_jobs
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import VOTED, require_schemes
from truco_lab.cbr.index import ClusterIndex
from truco_lab.cbr.profile import cluster_ranges
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent, require_agent, require_same_rules
from truco_lab.game.questions import GIVING_UP, SCENARIOS, bit, count_answers
from truco_lab.ranking.entries import is_scheme
from truco_lab.ranking.judged import Judged
from truco_lab.selfplay.regrets import ROW, row_keys
from truco_lab.selfplay.revised import RevisedAgent
from truco_lab.selfplay.training import open_answers

FOLDS = 5
WHOLE_GAME = "the whole game"
_VIEWS_AT_ONCE = 30_000
_FEWEST_IN_A_ROW = 200  # positions, on average


class Gains(NamedTuple):
    """`parts` has a line for each `number` of a scenario, or each `cluster` in it, with its `rows` and `positions`."""

    parts: pd.DataFrame
    by_match: np.ndarray  # by part and match
    notes: list[str]

    def in_scenarios(self, scenarios: Collection[int]) -> np.ndarray:
        """By match."""
        return self.by_match[self.parts["number"].isin(scenarios)].sum(axis=0)


@dataclass(frozen=True)
class Entry:
    """What is scored. A scheme comes as its `agent` that is not yet revised, which fits it as it would for play."""

    agent: Any
    is_scheme: bool
    covers: frozenset[int] = frozenset(VOTED)
    """The scenarios in which it plays."""

    @classmethod
    def of(cls, given: Any, base: CaseBase, seed: int) -> "Entry":
        if is_scheme(given):
            return cls(RevisedAgent(base, given, seed=seed), is_scheme=True, covers=frozenset(require_schemes(given)))
        agent = given if isinstance(given, Agent) else given(Replicate(base, seed, is_half_sample=False, matches=2))
        require_agent(agent)
        require_same_rules([agent], base.rules, "build it under the rules of the base")
        return cls(agent, is_scheme=False)

    def gains(self, judged: Judged, seed: int, half: int | None = None, by_cluster: bool = False) -> Gains:
        """In all the judged matches, or in the `half` 0 or 1 of them."""
        agent = self.agent.__sklearn_clone__() if self.is_scheme else self.agent  # so that its fit is not kept
        lines: list[Any] = []
        by_match = []
        for scenario in sorted(self.covers):
            places, matches = judged.of_scenario(scenario, half)
            if self.is_scheme:
                row, clusters = _rows_of(judged, places, agent.fitted_index)
                gained = held_out_gains(row, matches % FOLDS, judged.advantages.take(places, axis=0))
            else:
                row, clusters = np.zeros((2, 0), int)
                gained = _answered(agent, judged, places, generator(seed, "score", scenario, half))
            for cluster in np.unique(clusters) if by_cluster else [None]:
                own: Any = clusters[row] == cluster if by_cluster else slice(None)
                rows = (clusters == cluster).sum() if by_cluster else len(clusters)
                lines.append((scenario, cluster, rows, len(gained[own])))
                by_match.append(np.bincount(matches[own], gained[own], judged.count(half)) / 2)  # for each player
        parts = pd.DataFrame(lines, columns=["number", "cluster", "rows", "positions"])
        if by_cluster:
            labels = cluster_ranges(agent)
            parts["label"] = [labels.get(line[:2], "any position") for line in lines]
        return Gains(
            parts,
            np.reshape(by_match, (len(parts), judged.count(half))),
            (agent.notes if lines else []) + self._doubts(parts),
        )

    def _doubts(self, parts: pd.DataFrame) -> list[str]:
        rows, positions = parts[["rows", "positions"]].sum()
        if positions < _FEWEST_IN_A_ROW * rows:
            return [f"its {rows:,} rows have too few positions, which lowers its score; use more matches."]
        if self.agent.uses_counters and positions:
            return ["the positions have no counters, so it was scored as at the start of a match."]
        return []


def _blocks(judged: Judged, places: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of the views, since the positions are kept for the next call."""
    for start in range(0, len(places), _VIEWS_AT_ONCE):
        yield take(judged.views, places[start : start + _VIEWS_AT_ONCE])


def _answered(agent: Agent, judged: Judged, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    answers = [agent.checked_answer(views, rng) for views in _blocks(judged, places)]
    columns = _columns_of(judged.views, places, np.concatenate([np.zeros(0, np.int64), *answers]))
    return judged.advantages[places, columns]


@compiled
def _columns_of(views: np.ndarray, places: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Each answer's place among the open ones. Of the deck and a card face down, only one was judged, for both."""
    columns = np.empty(len(places), np.int64)
    for i, place in enumerate(places):
        judged = open_answers(views[place])
        answer = bit(answers[i]) if judged & bit(answers[i]) else judged & GIVING_UP
        columns[i] = count_answers(judged & (answer - 1))  # those below it
    return columns


def _rows_of(judged: Judged, places: np.ndarray, index: ClusterIndex) -> tuple[np.ndarray, np.ndarray]:
    """Each position's row, and each row's cluster."""
    keys = [row_keys(views, index.joined(views, np.ones(len(views), bool))) for views in _blocks(judged, places)]
    row, distinct = pd.factorize(np.concatenate([np.zeros(0, np.int64), *keys]))
    return row, np.unravel_index(distinct, ROW)[1] - 1


@compiled
def held_out_gains(row: np.ndarray, fold: np.ndarray, advantages: np.ndarray) -> np.ndarray:
    """Each position's advantage with the answer that the other folds choose. In a row that they lack, its mean one."""
    rows = row.max() + 1 if len(row) else 0
    answers = advantages.shape[1]
    sums = np.zeros((rows, FOLDS, answers))
    counts = np.zeros((rows, FOLDS), np.int64)
    for i in range(len(row)):
        counts[row[i], fold[i]] += 1
        for answer in range(answers):
            sums[row[i], fold[i], answer] += advantages[i, answer]
    chosen = np.full((rows, FOLDS), -1)
    for r in range(rows):
        for own in range(FOLDS):
            if counts[r].sum() > counts[r, own]:
                chosen[r, own] = _best_elsewhere(sums[r], own)
    gains = np.empty(len(row))
    for i in range(len(row)):
        answer = chosen[row[i], fold[i]]
        gains[i] = advantages[i, answer] if answer >= 0 else np.nanmean(advantages[i])
    return gains


@compiled
def _best_elsewhere(sums: np.ndarray, fold: int) -> int:
    """`sums` are by fold and answer. That of an answer which is not open is NaN, and never the best."""
    best, most = 0, -np.inf
    for answer in range(sums.shape[1]):
        total = sums[:, answer].sum() - sums[fold, answer]
        if total > most:
            best, most = answer, total
    return best


def all_gains(
    entries: Mapping[Hashable, Entry], judged: Callable[[], Judged], n_jobs: int | None, progress: bool, **options: Any
) -> Iterator[Gains | Exception]:
    """Each entry's gains in turn, or its error. Each worker reads the positions itself."""
    judged()
    jobs = [partial(_tried, entry, judged, options) for entry in entries.values()]
    cautions = []
    for found, raised in run_jobs(jobs, n_jobs, "scores", progress, delay=0):
        cautions += raised
        yield found
    warn_once_each(cautions)


def _tried(entry: Entry, judged: Callable[[], Judged], options: Any) -> tuple[Gains | Exception, list[Caution]]:
    positions = judged()
    with held_back() as cautions, one_thread(), fresh_streams():
        try:
            return entry.gains(positions, **options), cautions
        except Exception as error:
            return error, cautions


def mean_gain(by_match: np.ndarray) -> Estimate:
    """With its deal interval. Where no match gains or loses anything, the two sides are the same."""
    return Estimate(0.0, 0.0, 0.0) if np.allclose(by_match, 0) else mean_estimate(by_match, SHARE.difference)


def part_name(scenario: int, by: str | None) -> str:
    """The scenario, question or family that a scenario belongs to."""
    name = SCENARIOS[scenario]
    question = name.partition("/")[0]
    return {"scenario": name, "question": question, "family": question.partition("_")[0], None: WHOLE_GAME}[by]

"""Retrieval as a part that any agent may hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count, require_type
from truco_lab._util.compiled import compiled
from truco_lab.cbr._index import THRESHOLD_STEP, Index, build_index
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.retrieval import Retrieved, retrieve
from truco_lab.cbr.similarity import Similarity
from truco_lab.game.agent import UNDECIDED, routine_answer
from truco_lab.game.questions import GIVING_UP, Answer, bit, most_passive
from truco_lab.game.words import words_for


class Queries(NamedTuple):
    """Views, the label of each, and the match whose cases it may not use, if any."""

    views: np.ndarray
    labels: pd.Index
    left_out: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class _Built:
    index: Index
    base: CaseBase  # held, like the similarity, so that no other object takes its id
    similarity: Similarity


_IN_USE: WeakValueDictionary[object, _Built] = WeakValueDictionary()
"""Agents that differ only in their votes share an index, for as long as one of them lives."""


@dataclass(frozen=True, eq=False)
class Retriever:
    """Finds every case at `threshold` or above, lowering it until there are `min_cases`."""

    base: CaseBase
    similarity: Similarity
    threshold: float
    min_cases: int

    def __post_init__(self) -> None:
        require_base(self.base)
        require_type("similarity", self.similarity, Similarity, "a Similarity, as in Similarity(weights={'score': 2})")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must lie between 0 and 1, not {self.threshold}")
        require_count("min_cases", self.min_cases)
        self.records  # noqa: B018

    @cached_property
    def records(self) -> np.ndarray:
        return self.base.records_for(self.similarity)

    def grouped(self, groups: np.ndarray) -> "Groups":
        """Retrieval that tallies together the cases which `groups` numbers alike."""
        key = id(self.base), id(self.similarity), self.threshold, groups.tobytes()
        if (built := _IN_USE.get(key)) is None:
            index = build_index(self.records, groups, self.similarity, self.threshold)
            built = _IN_USE[key] = _Built(index, self.base, self.similarity)
        return Groups(self, groups, built)

    def cases(self, queries: Queries, eligible: np.ndarray) -> Retrieved:
        """With every case a group of its own, retrieval lists the cases themselves."""
        index, matches = self._case_index
        left_out = None if queries.left_out is None else matches.get_indexer(queries.left_out.astype(str))
        return retrieve(index, queries.views, eligible, self.min_cases, left_out)

    def neighbours(self, queries: Queries, eligible: np.ndarray) -> pd.DataFrame:
        found = self.cases(queries, eligible)
        order, counts = _nearest_first(found.starts, found.groups, found.sums[:, 3].copy()), np.diff(found.starts)
        rows, cases = found.groups[order], self.base.records
        columns = {
            "decision": queries.labels.repeat(counts),
            "case": rows,
            "similarity": found.sums[:, 3][order],
            "threshold": self.thresholds(found).repeat(counts),
            **{name: words_for(name, np.ascontiguousarray(cases[name])[rows]) for name in ("answer", "won", "points")},
        }
        return pd.DataFrame(columns, copy=False)

    def thresholds(self, found: Retrieved) -> np.ndarray:
        """Where each search ended."""
        return np.maximum(0, np.round(self.threshold - found.lowerings * float(THRESHOLD_STEP), 9))

    @cached_property
    def _case_index(self) -> tuple[Index, pd.Index]:
        match, matches = pd.factorize(self.base.origin["match"].astype(str))
        cases = self.records
        return build_index(cases, np.arange(len(cases)), self.similarity, self.threshold, match), pd.Index(matches)


@dataclass(frozen=True, eq=False)
class Groups:
    retriever: Retriever
    of_case: np.ndarray
    _built: _Built

    @property
    def index(self) -> Index:
        return self._built.index

    def tallies(self, views: np.ndarray, eligible: np.ndarray) -> Retrieved:
        return retrieve(self.index, views, eligible, self.retriever.min_cases)

    def for_queries(self, queries: Queries, eligible: np.ndarray) -> Retrieved:
        """`tallies`. A group mixes matches, so to leave one out the cases are found singly and added up."""
        if queries.left_out is None:
            return self.tallies(queries.views, eligible)
        found, groups = self.retriever.cases(queries, eligible), self.index.groups
        view = np.arange(len(eligible)).repeat(np.diff(found.starts))
        keys, place = np.unique(view * groups + self.of_case[found.groups], return_inverse=True)
        sums = np.column_stack([np.bincount(place, field, len(keys)) for field in found.sums.T]).astype(float)
        starts = np.searchsorted(keys, np.arange(len(eligible) + 1) * groups)
        return Retrieved(starts, keys % groups, sums, found.lowerings)


@compiled
def _nearest_first(starts: np.ndarray, cases: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """The order that puts each view's cases from the most similar down, and equal ones as the base has them."""
    keys = (np.rint((1 - similarities) * 2**31).astype(np.int64) << 31) + cases
    order = np.empty(len(cases), np.int64)
    for view in range(len(starts) - 1):
        order[starts[view] : starts[view + 1]] = starts[view] + np.argsort(keys[starts[view] : starts[view + 1]])
    return order


@compiled
def without_a_vote(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each view's routine or most passive answer, and the answers that a vote may put in its place."""
    answers, eligible = np.empty(len(views), np.int64), np.zeros(len(views), np.int64)
    for i, v in enumerate(views):
        answers[i] = routine_answer(v)
        if answers[i] == UNDECIDED:
            answers[i], eligible[i] = most_passive(v.legal & ~GIVING_UP), v.legal & ~bit(Answer.FACE_DOWN)
    return answers, eligible

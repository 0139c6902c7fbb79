"""Retrieval. A case competes if it is of the query's scenario and its answer is eligible. Then

    while fewer than min_cases of them reach the threshold, and it is above 0:
        lower the threshold by 0.02

and every case that reaches it is retrieved. With an index, only the cases of the query's cluster compete, unless none
of them is eligible. `_search.search` does just that, for a batch of queries at once.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.compiled import compiled
from truco_lab.cases.keys import match_groups
from truco_lab.cbr import _search
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.index import ClusterIndex
from truco_lab.game.agent import UNDECIDED, note_fallbacks, routine_answer
from truco_lab.game.questions import GIVING_UP, Answer, bit, most_passive
from truco_lab.game.words import words_for

NO_CASE = "had no case to go by, and passed, refused or played its lowest card"


@compiled
def defaults_and_eligible(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each view, the answer that stands if no case is found, and the set of answers whose cases may vote."""
    defaults = np.empty(len(views), np.int64)
    eligible = np.zeros(len(views), np.int64)
    for i, v in enumerate(views):
        defaults[i] = routine_answer(v)
        if defaults[i] == UNDECIDED:
            defaults[i] = most_passive(v.legal & ~GIVING_UP)  # pass, refuse or the lowest card
            eligible[i] = v.legal & ~bit(Answer.FACE_DOWN)  # the paper's agents go to the deck, but never hide a card
    return defaults, eligible


class Retrieved(NamedTuple):
    """A row for each group that a query found. The rows of one query lie together."""

    query: np.ndarray  # its place in the batch
    group: np.ndarray
    sums: np.ndarray  # by row: the number of its cases, and the sums of their wins, points and similarities
    lowerings: np.ndarray  # by query: how often the threshold was lowered


class Retriever:
    """A vote needs only totals, so cases come back added up by `groups`, which has a number for each."""

    def __init__(self, agent: CaseAgent, groups: np.ndarray, index: ClusterIndex | None = None) -> None:
        self._base, self._threshold, self._min_cases = agent.base, agent.threshold, agent.min_cases
        self._groups = groups
        self._index = index
        zeros = np.zeros(len(groups), np.int64)
        cases = agent.base.records_for(agent.similarity)
        clusters = index.labels if index else zeros
        self._build = partial(_search.build_index, cases, agent.similarity, agent.threshold, clusters)
        self._by_group = self._build(groups, matches=zeros)

    def retrieve(self, views: np.ndarray, eligible: np.ndarray, left_out: pd.DataFrame | None = None) -> Retrieved:
        """For each view, `eligible` is the set of answers whose cases count, and `left_out` a row with its match."""
        if left_out is None:
            return self._find(self._by_group, views, eligible, None)
        return self._find(self._by_group_and_match, views, eligible, left_out)

    def neighbours(self, views: np.ndarray, eligible: np.ndarray, left_out: pd.DataFrame | None) -> pd.DataFrame:
        """The retrieved cases one by one, nearest first."""
        query, case, sums, lowerings = self._find(self._by_case, views, eligible, left_out)
        order = _search.nearest_first(query, case, sums[:, 3].copy())
        thresholds = np.round(self._threshold - lowerings * float(_search.THRESHOLD_STEP), 9).clip(min=0)
        case, cases = case[order], self._base.records
        found = {"decision": query, "case": case, "similarity": sums[:, 3][order], "threshold": thresholds[query]}
        told = {name: words_for(name, np.ascontiguousarray(cases[name])[case]) for name in ("answer", "won", "points")}
        return pd.DataFrame(found | told, copy=False)

    def _find(
        self, index: _search.Index, views: np.ndarray, eligible: np.ndarray, left_out: pd.DataFrame | None
    ) -> Retrieved:
        anywhere = np.full(len(views), -1)
        clusters = self._index.joined(views, eligible != 0) if self._index else anywhere
        clusters[clusters >= index.first_leaf.shape[1] - 1] = -1  # a fixed cluster that has no case
        matches = (
            anywhere if left_out is None else self._matches[1].get_indexer(match_groups(self._base.origin, left_out))
        )
        asked = _search.Asked(index.queries(views, eligible), eligible, clusters, matches)
        found = Retrieved(*_search.search(index, asked, self._min_cases))
        if self._index and len(unplaced := views[(eligible != 0) & (asked.cluster < 0)]):
            has_scheme = self._index.has_scheme[unplaced["scenario"]]
            note_fallbacks(unplaced[~has_scheme], "had no index, and searched the whole scenario")
            note_fallbacks(unplaced[has_scheme], "had no usable case in its cluster, and searched the whole scenario")
        return found

    @cached_property
    def _matches(self) -> tuple[np.ndarray, pd.Index]:
        """Each case's match as a number, and their ids."""
        return pd.factorize(self._base.match_groups)

    @cached_property
    def _by_group_and_match(self) -> _search.Index:
        return self._build(self._groups, self._matches[0])

    @cached_property
    def _by_case(self) -> _search.Index:
        return self._build(np.arange(len(self._base)), self._matches[0])

"""The case-based agent: retrieve by threshold, then reuse by policy."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.clustering import Clustering, cluster_cases, schemes_of
from truco_lab.cbr.explanation import Explanation, Step
from truco_lab.cbr.index import THRESHOLD_STEP, Index, build_index
from truco_lab.cbr.retrieval import retrieve
from truco_lab.cbr.reuse import NONE_FOUND, Policy, Vote, as_policy, reuse
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.game.agent import UNDECIDED, Agent, routine_answer
from truco_lab.game.hand import Hand
from truco_lab.game.questions import ANSWER_WORDS, GIVING_UP, Answer, bit, most_passive
from truco_lab.game.rules import Rules
from truco_lab.support.checks import require_count, require_type
from truco_lab.support.compiled import compiled

_BLOCK_VIEWS = 8192  # few enough for their tallies to stay in the processor's cache


class _Fitted(NamedTuple):
    cases: Index
    cluster_of: np.ndarray  # by group
    answer_of: np.ndarray


@dataclass(frozen=True, eq=False)
class CBRAgent(Agent):
    """Plays by reusing the cases of `base`.

    `policy` is NPS, PVS, PVCS, PVCNPS or a `Policy`. `clusterer` is a scikit-learn clusterer, a `Scheme`, or a dict
    of either by scenario; it is cloned and seeded from `seed`. Retrieval lowers `threshold` until it has `min_cases`.
    """

    base: CaseBase
    policy: str | Policy = "PVCNPS"
    _: KW_ONLY
    clusterer: Clustering = None
    min_cases: int = 5
    threshold: float = 0.98
    similarity: Similarity = PAPER_SIMILARITY
    seed: int = 0

    def __post_init__(self) -> None:
        require_base(self.base)
        require_type("similarity", self.similarity, Similarity, "a Similarity, as in Similarity(weights={'score': 2})")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must lie between 0 and 1, not {self.threshold}")
        require_count("min_cases", self.min_cases)
        self._policy  # noqa: B018
        schemes_of(self.clusterer)

    @cached_property
    def name(self) -> str:
        return str(self._policy)

    @property
    def data(self) -> str:
        return self.base.data

    @property
    def rules(self) -> Rules:
        return self.base.rules

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each case's cluster within its scenario; all 0 if the policy uses none."""
        if self._policy.extra is None:
            return np.zeros(len(self.base), np.int64)
        if self.clusterer is None:
            return self.base.paper_clusters(self.seed)
        return cluster_cases(self.base.records, self.clusterer, self.seed)

    def prepare(self) -> None:
        self._fitted  # noqa: B018

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        answers, eligible = without_a_vote(views)
        for start in range(0, len(views), _BLOCK_VIEWS):
            block = slice(start, start + _BLOCK_VIEWS)
            _, vote = self._votes(views[block], eligible[block], rng)
            is_found = vote.winners != NONE_FOUND
            answers[block][is_found] = vote.labels[vote.winners[is_found]]
        return answers

    def explain(self, hand: Hand) -> Explanation:
        """The retrieved cases, their similarities and both votes, at each question up to the agent's action."""
        unspent = self._rng.bit_generator.state
        asked = list(self.deliberate(hand))
        self._rng.bit_generator.state = unspent  # so that a lottery is explained as it was drawn
        steps = [self.explain_step(views, answer) for views, answer, _ in asked]
        return Explanation(self.name, self.data, asked[-1][2], steps)

    def explain_step(self, views: np.ndarray, answer: int) -> Step:
        """The grounds for `answer` to one view."""
        _, eligible = without_a_vote(views)
        extra, intra = self._votes(views, eligible, self._rng)
        cluster_vote = None if extra is None else _vote_table(extra, pd.Index(extra.labels, name="cluster"))
        answers = pd.CategoricalIndex(pd.Categorical.from_codes(intra.labels, ANSWER_WORDS), name="answer")
        return self._step(views, answer, eligible, cluster_vote, _vote_table(intra, answers))

    def _step(
        self,
        views: np.ndarray,
        answer: int,
        eligible: np.ndarray,
        cluster_vote: pd.DataFrame | None,
        vote: pd.DataFrame,
    ) -> Step:
        found = retrieve(self._case_index, views, eligible, self.min_cases)
        rows = np.sort(found.groups)
        compared = views[0], self.base.records[rows]
        parts = pd.DataFrame(
            {"similarity": self.similarity.between(*compared), **self.similarity.parts(*compared)}, rows
        )
        parts = parts.sort_values("similarity", ascending=False, kind="stable")
        cases = self.base[rows].cases.set_axis(rows).assign(cluster=self.clusters[rows]).loc[parts.index]
        threshold = max(0, round(self.threshold - found.lowerings[0] * THRESHOLD_STEP, 9)) if eligible[0] else None
        return Step(views[0], ANSWER_WORDS[answer], threshold, cases, parts, cluster_vote, vote)

    def _votes(self, views: np.ndarray, eligible: np.ndarray, rng: np.random.Generator) -> tuple[Vote | None, Vote]:
        index, cluster_of, answer_of = self._fitted
        return reuse(retrieve(index, views, eligible, self.min_cases), cluster_of, answer_of, self._policy, rng)

    @cached_property
    def _policy(self) -> Policy:
        return as_policy(self.policy)

    @cached_property
    def _fitted(self) -> _Fitted:
        cases = self.base.records
        keys, groups = np.unique(self.clusters * len(Answer) + cases["answer"], return_inverse=True)
        return _Fitted(build_index(cases, groups, self.similarity, self.threshold), *np.divmod(keys, len(Answer)))

    @cached_property
    def _case_index(self) -> Index:
        """With every case a group of its own, retrieval lists the cases themselves."""
        return build_index(self.base.records, np.arange(len(self.base)), self.similarity, self.threshold)


def _vote_table(vote: Vote, labels: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(vote.tally._asdict(), labels).astype({"count": int, "points": int}).drop(columns="similarity")
    return table.assign(score=vote.scores, chosen=np.arange(len(labels)) == vote.winners[0]).sort_index()


@compiled
def without_a_vote(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each view's routine or most passive answer, and the answers that a vote may put in its place."""
    answers, eligible = np.empty(len(views), np.int64), np.zeros(len(views), np.int64)
    for i, v in enumerate(views):
        answers[i] = routine_answer(v)
        if answers[i] == UNDECIDED:
            answers[i], eligible[i] = most_passive(v.legal & ~GIVING_UP), v.legal & ~bit(Answer.FACE_DOWN)
    return answers, eligible

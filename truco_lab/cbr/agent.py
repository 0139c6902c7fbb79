"""The case-based agent: retrieve by threshold, then reuse by policy."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, cluster_cases, given_labels, schemes_of
from truco_lab.cbr.explanation import Step, step_of
from truco_lab.cbr.open_agent import Retrieving
from truco_lab.cbr.plain_votes import answers_by_means, means_of
from truco_lab.cbr.retriever import Groups, Queries, without_a_vote
from truco_lab.cbr.reuse import Policy, as_policy, put_winners, reuse
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.cbr.votes import STAGES, vote_table
from truco_lab.game.batches import as_batch
from truco_lab.game.questions import Answer

BLOCK_VIEWS = 8192  # few enough for their tallies to stay in the processor's cache


class _Fitted(NamedTuple):
    groups: Groups
    cluster_of: np.ndarray  # by group
    answer_of: np.ndarray
    by_means: tuple | None  # the arguments of `answers_by_means`, if it will do


@dataclass(frozen=True, eq=False)
class CBRAgent(Retrieving):
    """Plays by reusing the cases of `base`.

    `policy` is NPS, PVS, PVCS, PVCNPS or a `Policy`. `clusterer` is a scikit-learn clusterer, a `Scheme`, or a dict
    of either by scenario, cloned and seeded from `seed`; or else a label for each case. Retrieval goes by `similarity`,
    and lowers `threshold` until it has `min_cases`.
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
        self.retriever, self._policy  # noqa: B018
        given_labels(self.clusterer, len(self.base))
        schemes_of(self.clusterer)

    @cached_property
    def name(self) -> str:
        return str(self._policy)

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each case's cluster within its scenario; all 0 if the policy uses none."""
        if self._policy.extra is None:
            return np.zeros(len(self.base), np.int64)
        if self.clusterer is None:
            return self.base.paper_clusters(self.seed)
        return cluster_cases(self.retriever.records, self.clusterer, self.seed, self.similarity)

    def prepare(self) -> None:
        self._fitted  # noqa: B018

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views, self.uses_counters)
        if len(views) > BLOCK_VIEWS:
            blocks = np.split(views, range(BLOCK_VIEWS, len(views), BLOCK_VIEWS))
            return np.concatenate([CBRAgent.answer(self, block, rng) for block in blocks])
        groups, cluster_of, answer_of, by_means = self._fitted
        if by_means:
            return answers_by_means(views, *by_means)
        answers, eligible = without_a_vote(views)
        _, vote = reuse(groups.tallies(views, eligible), cluster_of, answer_of, self._policy, rng)
        put_winners(vote.labels, vote.winners, answers)
        return answers

    def neighbours_of(self, queries: Queries) -> pd.DataFrame:
        found = self.retriever.neighbours(queries, without_a_vote(queries.views)[1])
        return found.assign(cluster=self.clusters[found["case"]])

    def votes_of(self, queries: Queries, rng: np.random.Generator) -> pd.DataFrame:
        groups, cluster_of, answer_of, _ = self._fitted
        found = groups.for_queries(queries, without_a_vote(queries.views)[1])
        extra, intra = reuse(found, cluster_of, answer_of, self._policy, rng)
        return vote_table(extra, intra, cluster_of.max(initial=0) + 1, queries.labels)

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        queries = Queries(views, pd.RangeIndex(1))
        votes = self.votes_of(queries, rng or self._rng)
        by_stage = {
            stage: votes[votes["stage"] == stage].set_index(stage).loc[:, "count":].drop(columns="similarity")
            for stage in STAGES
        }
        cluster_vote = None if self._policy.extra is None else by_stage["cluster"]
        return step_of(self.retriever, views, answer, self.neighbours_of(queries), cluster_vote, by_stage["answer"])

    @cached_property
    def _policy(self) -> Policy:
        return as_policy(self.policy)

    @cached_property
    def _fitted(self) -> _Fitted:
        keys, groups = np.unique(self.clusters * len(Answer) + self.base.records["answer"], return_inverse=True)
        cluster_of, answer_of = np.divmod(keys, len(Answer))
        grouped, means = self.retriever.grouped(groups), means_of(self._policy)
        if means is None or grouped.index.derived:
            return _Fitted(grouped, cluster_of, answer_of, None)
        return _Fitted(
            grouped, cluster_of, answer_of, (grouped.index.plain, self.min_cases, cluster_of, answer_of, *means)
        )

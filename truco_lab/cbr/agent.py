"""The paper's agent. `_decide` is its whole method: retrieve, choose a cluster, choose an answer."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import ClusterIndex, Clustering, check_schemes, fit_schemes
from truco_lab.cbr.explanation import CaseAgent, Step, vote_table
from truco_lab.cbr.retrieval import Retriever, defaults_and_eligible
from truco_lab.cbr.reuse import Policy, Tallies, Vote, as_policy, choose_answer, choose_cluster, count_refusals
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.game.questions import Answer
from truco_lab.game.words import as_batch

_BLOCK_VIEWS = 8192  # few enough for their tallies to stay in the processor's cache


class _Grouping(NamedTuple):
    """The cases of one cluster that gave one answer are a group."""

    of_case: np.ndarray  # each case's group
    cluster: np.ndarray  # each group's cluster
    answer: np.ndarray  # and its answer


@dataclass(frozen=True, eq=False)
class CBRAgent(CaseAgent):
    """Plays by reusing the cases of `base`.

    `policy` is NPS, PVS, PVCS, PVCNPS or a `Policy`. `clusterer` is a scikit-learn clusterer, a `Scheme`, or a dict
    of either by scenario, cloned and seeded from `seed`; or else a label for each case. Retrieval goes by `similarity`,
    and lowers `threshold` until it has `min_cases`. `refusal` is the share of a win that refusing a bet counts as:
    0 by the first reading of the paper's PV, and 0.5 by the second.

    `index` takes a clusterer, a `Scheme` or a dict too. A query then joins one of its clusters, and retrieval keeps to
    that, unless it has fewer than `min_cases` eligible cases. With `threshold=0` the whole cluster votes.
    """

    base: CaseBase
    policy: str | Policy = "PVCNPS"
    _: KW_ONLY
    clusterer: Clustering = None
    index: Clustering = None
    min_cases: int = 5
    threshold: float = 0.98
    similarity: Similarity = PAPER_SIMILARITY
    refusal: float = 0.0
    seed: int = 0

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views, self.uses_counters)
        if len(views) > _BLOCK_VIEWS:
            blocks = np.split(views, range(_BLOCK_VIEWS, len(views), _BLOCK_VIEWS))
            return np.concatenate([CBRAgent.answer(self, block, rng) for block in blocks])
        answers, eligible = defaults_and_eligible(views)
        _, vote = self._decide(views, eligible, rng)
        # A query without cases has no winner, and keeps its default.
        answers[vote.candidates.query[vote.winners]] = vote.candidates.answer[vote.winners]
        return answers

    def _decide(
        self, views: np.ndarray, eligible: np.ndarray, rng: np.random.Generator, left_out: np.ndarray | None = None
    ) -> tuple[Vote | None, Vote]:
        """The vote among clusters, if the policy has one, and the vote among answers."""
        policy, groups = self._policy, self._groups

        # Retrieve the similar cases, from the query's cluster if there is an index, added up by cluster and answer.
        query, group, sums, _ = self._retriever.retrieve(views, eligible, left_out)
        found = Tallies(query, groups.cluster[group], groups.answer[group], sums)
        if self.refusal:
            count_refusals(found, self.refusal)

        # Choose a cluster by the extra-cluster criterion, and keep only its cases.
        cluster_vote = None
        if policy.extra is not None:
            cluster_vote, found = choose_cluster(found, policy.extra, rng)

        # Choose an answer among them by the intra-cluster criterion.
        return cluster_vote, choose_answer(found, policy.intra, rng)

    def neighbours_of(self, views: np.ndarray, left_out: np.ndarray | None) -> pd.DataFrame:
        found = self._retriever.neighbours(views, defaults_and_eligible(views)[1], left_out)
        found["cluster"] = self.clusters[found["case"]]
        if self.index is not None:
            found["index_cluster"] = self.index_clusters[found["case"]]
        if self.refusal:
            found["counted"] = found["won"].mask(found["answer"] == "refuse", found["won"].clip(lower=self.refusal))
        return found

    def votes_of(self, views: np.ndarray, left_out: np.ndarray | None, rng: np.random.Generator) -> pd.DataFrame:
        return vote_table(*self._decide(views, defaults_and_eligible(views)[1], rng, left_out))

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._policy  # an unknown name is refused now, not at the first move
        if not isinstance(self.refusal, Real) or not 0 <= float(self.refusal) <= 1:
            raise ValueError(f"refusal is a share of a win, from 0 to 1, not {self.refusal!r}")
        self.base.given_clusters(self.clusterer)
        check_schemes(self.clusterer, self.base.records, is_index=False)
        check_schemes(self.index, self.base.records, is_index=True)

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        return replace(super().explain_step(views, answer, rng), refusal=self.refusal)

    def prepare(self) -> None:
        _ = self._retriever

    @cached_property
    def name(self) -> str:
        return str(self._policy) if self.index is None else f"{self._policy}, indexed"

    @property
    def uses_clusters(self) -> bool:
        return self._policy.extra is not None

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each case's cluster within its scenario; all 0 if the policy uses none."""
        if not self.uses_clusters:
            return np.zeros(len(self.base), np.int64)
        if self.clusterer is None:
            return self.base.paper_clusters(self.seed)
        if (given := self.base.given_clusters(self.clusterer)) is not None:
            return given
        return fit_schemes(self.base.records_for(self.similarity), self.clusterer, self.seed, self.similarity)[0]

    @property
    def index_clusters(self) -> np.ndarray:
        """Each case's cluster of the index, within its scenario; 0 where there is no index."""
        return self._index.labels

    @cached_property
    def _index(self) -> ClusterIndex:
        cases = self.base.records_for(self.similarity)
        return ClusterIndex(*fit_schemes(cases, self.index, self.seed, self.similarity, is_index=True))

    @cached_property
    def _policy(self) -> Policy:
        return as_policy(self.policy)

    @cached_property
    def _groups(self) -> _Grouping:
        keys, of_case = np.unique(self.clusters * len(Answer) + self.base.records["answer"], return_inverse=True)
        return _Grouping(of_case, cluster=keys // len(Answer), answer=keys % len(Answer))

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever(self, self._groups.of_case, None if self.index is None else self._index)

"""The paper's agent. `_decide` is its whole method: retrieve, choose a cluster, choose an answer."""

from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import (
    Clustering,
    Fitted,
    check_schemes,
    data_with,
    fit_schemes,
    given_clusters,
    paper_clusters,
    schemes_of,
)
from truco_lab.cbr.explanation import Step, vote_table
from truco_lab.cbr.index import ClusterIndex
from truco_lab.cbr.retrieval import NO_CASE, Retriever, defaults_and_eligible
from truco_lab.cbr.reuse import (
    Policy,
    Tallies,
    Vote,
    as_policy,
    choose_answer,
    choose_cluster,
    in_winners,
    with_refusals,
)
from truco_lab.cbr.similarity import PAPER_SIMILARITY, Similarity
from truco_lab.game.agent import note_fallbacks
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
    """The paper's agent: it retrieves the cases most like its position, and reuses the answer that did best.

    Parameters
    ----------
    base : CaseBase
        Its cases.
    policy : str or Policy
        "NPS", "PVS", "PVCS", "PVCNPS", or criteria of your own.
    clusterer : clusterer, Scheme, dict or array, optional
        How the retrieved cases are grouped for the vote among clusters. A dict has a scheme for each scenario, question
        or family, and an array has a label for each case. The default is the paper's k-means.
    index : clusterer, Scheme or dict, optional
        Clusters that limit retrieval. A query joins one cluster, and only its cases are searched, unless none of
        them has a legal answer. With `threshold=0` the whole cluster votes.
    min_cases : int
        The threshold is lowered until this many cases are retrieved.
    threshold : float
        The similarity that a case needs at first, from 0 to 1.
    similarity : Similarity
        How positions are compared.
    refusal : float
        The share of a win that a refused bet counts as, in the tally of any criterion.
    seed : int
        Decides the clusters.

    Examples
    --------
    >>> import truco_lab as tl
    >>> agent = tl.CBRAgent(tl.CaseBase(tl.simulate_hands(10)), "NPS")
    >>> hand = tl.Hand(mao="7o 5o 4b", pe="7c 12c 3e").play("envido")
    >>> why = agent.explain(hand)  # the retrieved cases and the votes
    >>> why.action == agent.choose(hand), len(why.cases) >= agent.min_cases
    (True, True)
    """

    base: CaseBase
    policy: str | Policy = "PVCNPS"
    _: KW_ONLY
    clusterer: Clustering = None
    index: Clustering = None
    min_cases: int = 5
    threshold: float = 0.98
    similarity: Similarity = PAPER_SIMILARITY
    refusal: float = 0.5
    seed: int = 0

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views, self.uses_counters)
        if len(views) > _BLOCK_VIEWS:
            blocks = np.split(views, range(_BLOCK_VIEWS, len(views), _BLOCK_VIEWS))
            return np.concatenate([CBRAgent.answer(self, block, rng) for block in blocks])
        answers, eligible = defaults_and_eligible(views)
        if not np.count_nonzero(eligible):  # every answer is routine, as often in a batch of one
            return answers
        _, vote = self._decide(views, eligible, rng)
        decided = vote.candidates.query[vote.winners]
        answers[decided] = vote.candidates.answer[vote.winners]
        if len(decided) < np.count_nonzero(eligible):  # a query without cases has no winner, and keeps its default
            eligible[decided] = 0
            note_fallbacks(views[eligible != 0], NO_CASE)
        return answers

    def _decide(
        self, views: np.ndarray, eligible: np.ndarray, rng: np.random.Generator, left_out: pd.DataFrame | None = None
    ) -> tuple[Vote | None, Vote]:
        """The vote among clusters, if the policy has one, and the vote among answers."""
        policy, groups = self._policy, self._groups

        # Retrieve the similar cases, from the query's cluster if there is an index, added up by cluster and answer.
        query, group, sums, _ = self._retriever.retrieve(views, eligible, left_out)
        found = with_refusals(Tallies(query, groups.cluster[group], groups.answer[group], sums), float(self.refusal))

        # Choose a cluster by the extra-cluster criterion, and keep only its cases.
        cluster_vote = None
        if policy.extra is not None:
            cluster_vote = choose_cluster(found, views, policy.extra, rng)
            found = in_winners(found, cluster_vote)

        # Choose an answer among them by the intra-cluster criterion.
        return cluster_vote, choose_answer(found, views, policy.intra, rng)

    def neighbours_of(self, views: np.ndarray, left_out: pd.DataFrame | None) -> pd.DataFrame:
        found = self._retriever.neighbours(views, defaults_and_eligible(views)[1], left_out)
        found["cluster"] = self.clusters[found["case"]]
        if self.index is not None:
            found["index_cluster"] = self.index_clusters[found["case"]]
        if self.refusal:
            found["counted"] = found["won"].mask(found["answer"] == "refuse", found["won"].clip(lower=self.refusal))
        return found

    def votes_of(self, views: np.ndarray, left_out: pd.DataFrame | None, rng: np.random.Generator) -> pd.DataFrame:
        return vote_table(*self._decide(views, defaults_and_eligible(views)[1], rng, left_out))

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._policy  # an unknown name is refused now, not at the first move
        if not (isinstance(self.refusal, Real) and 0 <= float(self.refusal) <= 1):
            raise ValueError(f"refusal is a share of a win, from 0 to 1, not {self.refusal!r}")
        if self.clusterer is not None and not self.uses_clusters:
            raise ValueError(
                f"{self._policy} holds no vote among clusters; pass the clusterer as index=, or use PVCNPS"
            )
        vars(self).update(clusterer=deepcopy(self.clusterer), index=deepcopy(self.index))  # later edits change nothing
        given_clusters(self.base, self.clusterer)
        check_schemes(self.clusterer, self.base, is_index=False)
        check_schemes(self.index, self.base, is_index=True)

    def explain_step(self, views: np.ndarray, answer: int, rng: np.random.Generator | None = None) -> Step:
        return replace(super().explain_step(views, answer, rng), refusal=self.refusal)

    def prepare(self) -> None:
        _ = self._retriever

    @cached_property
    def name(self) -> str:
        return str(self._policy) if self.index is None else f"{self._policy}, indexed"

    @cached_property
    def data(self) -> str:
        return data_with(self.base, self.clusterer, self.index)

    @property
    def uses_clusters(self) -> bool:
        return self._policy.extra is not None

    @property
    def notes(self) -> list[str]:
        return self._fitted.notes + ([] if self.index is None else self.fitted_index.notes)

    @property
    def clusters(self) -> np.ndarray:
        """Each case's cluster within its scenario; all 0 if the policy uses none."""
        return self._fitted.labels.copy()  # other agents may share them

    @cached_property
    def _fitted(self) -> Fitted:
        if not self.uses_clusters:
            return Fitted(np.zeros(len(self.base), np.int64), [])
        if self.clusterer is None:
            return Fitted(paper_clusters(self.base, self.seed), [])
        if (given := given_clusters(self.base, self.clusterer)) is not None:
            return Fitted(given, [])
        return fit_schemes(self.base, schemes_of(self.clusterer), self.seed, self.similarity)

    @property
    def index_clusters(self) -> np.ndarray:
        """Each case's cluster of the index, within its scenario; 0 where there is no index."""
        return self.fitted_index.labels.copy()

    @cached_property
    def fitted_index(self) -> ClusterIndex:
        """Internal."""
        return ClusterIndex(self.base, self.index, self.seed, self.similarity)

    @cached_property
    def _policy(self) -> Policy:
        return as_policy(self.policy)

    @cached_property
    def _groups(self) -> _Grouping:
        keys, of_case = np.unique(self.clusters * len(Answer) + self.base.records["answer"], return_inverse=True)
        return _Grouping(of_case, cluster=keys // len(Answer), answer=keys % len(Answer))

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever(self, self._groups.of_case, None if self.index is None else self.fitted_index)

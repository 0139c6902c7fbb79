"""The agent in which the cases of a cluster vote."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import Clustering, require_schemes, shortest_keys
from truco_lab.cbr.index import ClusterIndex
from truco_lab.cbr.mixed import MixedAgent
from truco_lab.cbr.reuse import Policy, Tally
from truco_lab.game.agent import Agent
from truco_lab.ranking.entries import left_out_by


def favouring_winners(tally: Tally, rng: np.random.Generator) -> np.ndarray:
    return tally.count + 3 * tally.wins


@dataclass(frozen=True, eq=False)
class VotedAgent(MixedAgent):
    """The leaderboard's voted agent: a position joins a cluster, and all the cases of that cluster vote.

    A case that won has 4 votes for its answer, and one that lost or refused has 1. A case with half a win, such as an
    envido that nobody called, has 2.5. PVCNPS on the same base plays where the index has no scheme.

    Parameters
    ----------
    base : CaseBase
        The cases that are clustered, and that vote.
    index : clusterer, Scheme or dict
        As in `CBRAgent`.
    seed : int
        Decides the clusters.

    Examples
    --------
    >>> import truco_lab as tl
    >>> from sklearn.cluster import KMeans
    >>> agent = tl.VotedAgent(tl.CaseBase(tl.simulate_hands(10)), {"envido": tl.Scheme(KMeans(4), ["p"])})
    >>> votes = agent.explain(tl.Hand(mao="7o 5o 4b", pe="7c 12c 3e").play("envido")).answer_vote
    >>> bool((votes.merit == votes["count"] + 3 * votes.wins).all())
    True
    """

    base: CaseBase
    index: Clustering
    default: Agent = field(init=False, repr=False)
    parts: Mapping[str, Agent] = field(init=False, repr=False)
    name = "voted"

    def __post_init__(self) -> None:
        policy = Policy(None, favouring_winners)
        voter = CBRAgent(self.base, policy, index=self.index, threshold=0, min_cases=1, refusal=0, seed=self.seed)
        parts = dict.fromkeys(shortest_keys(require_schemes(self.index)), voter)
        default = CBRAgent(self.base, seed=self.seed) if left_out_by(self.index) else voter
        vars(self).update(index=voter.index, default=default, parts=parts)

    @property
    def notes(self) -> list[str]:
        left = ", ".join(left_out_by(self.index))
        if not left:
            return super().notes
        return [*super().notes, f"it leaves {left} to PVCNPS."]

    @property
    def fitted_index(self) -> ClusterIndex:
        """Internal."""
        return next(voter.fitted_index for voter in self.parts.values() if isinstance(voter, CBRAgent))

    @property
    def index_clusters(self) -> np.ndarray:
        """Each case's cluster, within its scenario."""
        return self.fitted_index.labels.copy()

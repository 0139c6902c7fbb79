"""What clusters look like: their number, purity, silhouette and stability. Each is a mean over the scenarios."""

from collections.abc import Callable

import numpy as np

from truco_lab._util.workers import generator, one_thread
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.clustering import Clustering, by_scenario, schemes_of
from truco_lab.cbr.schemes import Space, as_numbers

_SILHOUETTE_CASES = 300


def cluster_count(agent: CBRAgent) -> float:
    return float(np.mean([len(set(agent.clusters[own])) for _, own in by_scenario(agent.base.records)] or 1))


def purity(agent: CBRAgent) -> float:
    labels, answers = agent.clusters, agent.base.records["answer"]

    def of_scenario(_: int, own: np.ndarray) -> float:
        counts = np.zeros((labels[own].max() + 1, answers[own].max() + 1))
        np.add.at(counts, (labels[own], answers[own]), 1)
        return counts.max(axis=1).sum() / len(own)

    return _over_scenarios(agent.base.records, of_scenario)


def silhouette(agent: CBRAgent, clustering: Clustering) -> float:
    """In the features of this `clustering`, on a sample of each scenario."""
    from sklearn.metrics import silhouette_score

    cases = agent.base.records_for(agent.similarity)
    labels = agent.clusters
    rng = generator(agent.seed, "silhouette")

    def of_scenario(scenario: int, own: np.ndarray) -> float:
        sample = rng.permutation(len(own))[:_SILHOUETTE_CASES]
        if not 1 < len(set(labels[own[sample]])) < len(sample):
            return np.nan
        space = Space(schemes_of(clustering)[scenario], scenario, agent.similarity)
        points = as_numbers(space.fit(cases[own]))[sample]
        if space.is_square and not points[np.arange(len(sample)), sample].any():  # distances
            return silhouette_score(points[:, sample], labels[own[sample]], metric="precomputed")
        return silhouette_score(points, labels[own[sample]])

    with one_thread():
        return _over_scenarios(cases, of_scenario)


def stability(agent: CBRAgent, other_labels: np.ndarray) -> float:
    from sklearn.metrics import adjusted_rand_score

    return _over_scenarios(
        agent.base.records, lambda _, own: adjusted_rand_score(agent.clusters[own], other_labels[own])
    )


def _over_scenarios(cases: np.ndarray, score: Callable[[int, np.ndarray], float]) -> float:
    """The mean of a score over the scenarios that have one, weighted by their cases."""
    scores, sizes = (
        np.array([(score(scenario, own), len(own)) for scenario, own in by_scenario(cases)]).reshape(-1, 2).T
    )
    known = ~np.isnan(scores)
    return float(np.average(scores[known], weights=sizes[known])) if known.any() else np.nan

import numpy as np
import pytest
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import truco_lab as tl
from truco_lab.cbr.kmeans import ElbowKMeans, elbow
from truco_lab.cbr.scheme import paper_features

SMALL = {"replicates": 2, "matches": 60, "seed": 1}


def counts(agent):
    return agent.base.cases.assign(cluster=agent.clusters).groupby("scenario", observed=True)["cluster"].nunique()


def test_the_elbow_rule():
    assert elbow([100, 50, 20, 10, 9.9, 9, 8, 7, 6, 5]) == 4
    assert elbow([9, 9, 4, 4]) == 3  # k = 2 has a zero denominator
    blobs = np.repeat([[0, 0], [9, 0], [0, 9]], 30, axis=0) + np.random.default_rng(0).normal(0, 0.1, (90, 2))
    assert np.bincount(ElbowKMeans().fit_predict(blobs)).tolist() == [30] * 3


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_clusterer_is_scikit_learns_k_means_at_the_elbow(seed):
    points = np.random.default_rng(seed).integers(6, size=(300, 3)) / 3  # a grid, so that distances tie
    distinct, row_of, weights = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    fits = [KMeans(k, n_init=1, random_state=seed).fit(distinct, sample_weight=weights) for k in range(1, 11)]
    plain = fits[elbow([fit.inertia_ for fit in fits]) - 1].labels_[row_of]
    assert (ElbowKMeans(seed).fit_predict(points) == plain).all()


def test_the_papers_features():
    assert paper_features("envido_reply/envido") == ["answer", "envido"]
    assert paper_features("card/1") == ["answer", "to_beat_bin", "high_bin", "middle_bin", "low_bin"]
    assert paper_features("card/2") == ["answer"]


@pytest.mark.parametrize(
    "clusterer",
    [KMeans(300), GaussianMixture(4), AgglomerativeClustering(5), HDBSCAN(), make_pipeline(PCA(1), KMeans(3))],
    ids=lambda clusterer: type(clusterer).__name__,
)
def test_scikit_learn_clusterers_work_as_they_are(base, clusterer):
    agent = tl.CBRAgent(base, clusterer=clusterer, seed=1)
    assert counts(agent).max() > 2 and agent.clusters.min() == 0
    assert (agent.clusters == tl.CBRAgent(base, clusterer=clusterer, seed=1).clusters).all()
    assert not hasattr(clusterer, "labels_")
    assert tl.duel(agent, tl.RandomAgent(), 400).win_rate > 0.5


def test_the_seed_changes_the_clusters(base):
    assert (tl.CBRAgent(base, seed=1).clusters != tl.CBRAgent(base, seed=2).clusters).any()


def test_schemes_differ_by_scenario_and_the_most_specific_wins(base):
    found = counts(
        tl.CBRAgent(base, clusterer={"truco": KMeans(2), "truco_call": KMeans(3), "truco_call/0": KMeans(4)})
    )
    assert found[["truco_reply/2", "truco_call/1", "truco_call/0"]].tolist() == [2, 3, 4]
    assert found["card/0"] == counts(tl.CBRAgent(base))["card/0"]


def test_outcomes_are_features_only_when_asked_for(base):
    with pytest.raises(ValueError, match="outcomes=True"):
        tl.CBRAgent(base, clusterer=tl.Scheme(KMeans(2), ["won"])).prepare()
    with pytest.raises(KeyError, match="points"):
        tl.CBRAgent(base, clusterer=tl.Scheme(KMeans(2), lambda cases: cases["points"])).prepare()
    profile = tl.cluster_profile(tl.CBRAgent(base, clusterer=tl.Scheme(KMeans(2), ["won"], outcomes=True)), "card/0")
    assert sorted(profile["mean_won"]) == [0, 1]


@pytest.fixture(scope="module")
def comparison(base):
    schemes = {
        "four": KMeans(4),
        "$p$ <b>": tl.Scheme(KMeans(3), ["p"]),
    }
    return tl.compare_clusterings(base, schemes, **SMALL)


def test_a_comparison_has_its_controls_and_their_known_scores(comparison):
    table = comparison.table.set_index("scheme")
    assert table.index[table["role"] == "control"].tolist() == [
        "k-means",
        "no clusters",
        "random clusters",
        "by answer",
    ]
    assert table.loc["by answer", ["purity", "stability"]].tolist() == [1, 1]
    assert abs(table.loc["random clusters", "stability"]) < 0.05
    assert table.loc["random clusters", "silhouette"] < 0 < table.loc["k-means", "silhouette"]
    assert 0 < table.loc["k-means", "differs"] < table.loc["random clusters", "differs"]
    assert table["features"].tolist()[:3] == ["paper", "own", "paper"]


def test_a_planted_better_scheme_is_better_and_a_reseeded_one_is_not(base):
    """False cases that give up outnumber the true ones. Only the planted scheme splits them, so that they lose."""
    false = tl.CaseBase(base.cases.query("scenario in ['card/0', 'card/1']").assign(answer="deck"))
    planted = np.append(np.zeros(len(base)), 1 + np.arange(2 * len(false)) % 9)
    schemes, policy = {"planted": planted, "reseeded": ElbowKMeans()}, tl.Policy("majority", "majority")
    found = tl.compare_clusterings(base + false + false, schemes, policy, replicates=4, matches=40, min_cases=30)
    assert found.table.verdict[:3].tolist() == ["better", "no difference found", "no difference found"]
    assert found.table.differs[1] > 0 and "planted: better" in repr(found) and found.confirmation.low > 0.5


def test_the_best_scheme_is_confirmed_on_other_deals(comparison):
    table = comparison.table.set_index("scheme")
    assert table.loc[comparison.best, "win_rate"] == table.query("role == 'scheme'")["win_rate"].max()
    assert comparison.confirmation.estimate != table.loc[comparison.best, "win_rate"]


def test_a_schemes_name_stays_text(comparison):
    assert "$p$ &lt;b&gt;" in comparison._repr_html_()
    assert r"\$p\$ <b>" in [label.get_text() for label in comparison.plot().axes[0].get_yticklabels()]


def test_plain_python_plug_ins_give_the_same_table_on_two_workers(base):
    class Halves:
        def fit_predict(self, X):
            return X[:, 0] > 0

    def cautious(tally, rng):
        return tally.points / (tally.count + 2)

    similarity = tl.Similarity(measures={"envido": lambda a, b: np.exp(-np.abs(a - b) / 20)})
    arguments = base[:2000], {"halves": Halves()}, tl.Policy("PV", cautious)
    one, two = (
        tl.compare_clusterings(*arguments, similarity=similarity, n_jobs=n, **SMALL | {"matches": 10}) for n in (1, 2)
    )
    assert one.table.equals(two.table) and one.confirmation == two.confirmation


@pytest.mark.parametrize(
    ("schemes", "policy", "message"),
    [
        ({"a": KMeans(2)}, "NPS", "uses no clusters"),
        ({}, "PVCS", "at least one scheme"),
        ({"k-means": KMeans(2)}, "PVCS", "names a control"),
        ({"a": KMeans}, "PVCS", "such as KMeans"),
        ({"a": {"cards": KMeans(2)}}, "PVCS", "no clustered scenario is called 'cards'"),
    ],
)
def test_bad_comparisons_are_refused_at_once(base, schemes, policy, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tl.compare_clusterings(base, schemes, policy)

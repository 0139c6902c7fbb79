from typing import ClassVar

import numpy as np
import pytest
import sklearn
from helpers import views_from
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import truco_lab as tl
from truco_lab._util.workers import reseed
from truco_lab.cbr.clustering import ElbowKMeans, elbow
from truco_lab.cbr.schemes import Space, paper_features
from truco_lab.game.words import readable


def counts(agent):
    return agent.base.cases.assign(cluster=agent.clusters).groupby("scenario", observed=True)["cluster"].nunique()


def test_the_elbow_rule():
    assert elbow([100, 50, 20, 10, 9.9, 9, 8, 7, 6, 5]) == 4
    assert elbow([9, 9, 4, 4]) == 3  # k = 2 has a zero denominator
    blobs = np.repeat([[0, 0], [9, 0], [0, 9]], 30, axis=0) + np.random.default_rng(0).normal(0, 0.1, (90, 2))
    assert np.bincount(ElbowKMeans().fit_predict(blobs)).tolist() == [30] * 3


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_clusterer_is_scikit_learns_k_means_at_the_elbow(seed):
    rng, groups = np.random.default_rng(seed), 3 + seed
    points = 10 * np.eye(groups)[rng.integers(groups, size=300)] + rng.integers(2, size=(300, groups))
    model = ElbowKMeans(seed)
    labels = model.fit_predict(points)
    assert adjusted_rand_score(labels, KMeans(groups, random_state=0).fit_predict(points)) == 1
    means = [points[labels == cluster].mean(axis=0) for cluster in range(groups)]
    np.testing.assert_allclose(model.cluster_centers_, means)  # so a repeated point counts each time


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
    assert counts(agent).max() > 2
    assert agent.clusters.min() == 0
    assert (agent.clusters == tl.CBRAgent(base, clusterer=clusterer, seed=1).clusters).all()
    assert not hasattr(clusterer, "labels_")
    views = views_from(base)
    assert (agent.answer(views, None) != tl.CBRAgent(base, seed=1).answer(views, None)).any()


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


def total(views):
    return views["high"] + views["middle"] + views["low"]


SIMILARITIES = {
    "paper": tl.Similarity(),
    "unknown values": tl.Similarity(attributes=lambda _: ["opponent_envido", "envido"]),
    "derived": tl.Similarity({"p": 2}, {}, lambda _: ["p", "solved_p", "to_beat", "left_1", "lacking", "solved_card"]),
    "own": tl.Similarity({}, {"total": tl.Interval(144), "p": tl.Interval(0.25)}, lambda _: [total, "p"]),
    "own measure": tl.Similarity({}, {"p": lambda a, b: 1 - abs(a - b) / 2}, lambda _: ["p", lambda v: v["low"] / 50]),
}


def gower(cases):
    numbers = cases[["p", "score"]].to_numpy()
    gaps = abs(numbers[:, None] - numbers) / np.maximum(np.ptp(numbers, axis=0), 1e-9)
    return (gaps.sum(axis=2) + (cases.answer.to_numpy()[:, None] != cases.answer.to_numpy())) / 3


def test_a_precomputed_matrix_arrives_untouched_and_defaults_to_the_agents_own(base):
    own = base[base.cases.scenario == "truco_reply/2"]
    cases, model = own.cases, AgglomerativeClustering(4, metric="precomputed", linkage="average")
    alone = model.fit_predict(gower(cases.assign(answer=cases.answer.cat.codes)))
    assert (tl.CBRAgent(own, clusterer=tl.Scheme(model, gower)).clusters == alone).all()
    agent = tl.CBRAgent(own, clusterer=model, similarity=SIMILARITIES["derived"])
    assert (agent.clusters == model.fit_predict(agent.similarity.distances(cases))).all()
    affinities = Space(tl.Scheme(SpectralClustering(2, affinity="precomputed")), 20, tl.Similarity()).fit(own.records)
    assert (affinities.diagonal() == 1).all()


class Prototypes:
    """It has the signatures of KPrototypes in kmodes 0.12, and keeps what it last saw."""

    seen: ClassVar = {}

    def fit(self, X, y=None, categorical=None, sample_weight=None):
        self.seen.update(X=X, categorical=categorical, sample_weight=sample_weight)
        return self

    def predict(self, X, categorical=None, **kwargs):
        return X[:, categorical[0]] > 10

    def fit_predict(self, X, y=None, **kwargs):
        return self.fit(X, **kwargs).predict(X, **kwargs)


def test_a_category_that_the_clusterer_takes_weighs_by_its_copies(base):
    own, seen = base[base.cases.scenario == "envido_call/mao"], Prototypes.seen
    scheme = tl.Scheme(Prototypes(), {"p": 1, "score": 0.5, "high_bin": 1.5}, categorical=["score", "high_bin"])
    assert len(tl.CBRAgent(own, "NPS", index=scheme).neighbours(own.cases[:3]))
    assert seen["categorical"] == [1, 2, 3, 4]
    assert (seen["X"][:, 1] == own.cases.score).all()
    assert seen["X"][:, 0].std() == pytest.approx(2)
    uneven = tl.Scheme(Prototypes(), {"score": 2, "high_bin": 3}, categorical=["score", "high_bin"])
    with pytest.raises(ValueError, match="whole multiple of 2"):
        tl.CBRAgent(own, clusterer=uneven).prepare()


def test_an_agent_keeps_the_scheme_that_it_was_given(calls):
    model, features, mine = KMeans(2), ["p"], {}
    mine["truco"] = tl.Scheme(model, features)
    agents = [tl.CBRAgent(calls, "NPS", index=model), tl.VotedAgent(calls, mine), tl.RevisedAgent(calls, mine)]
    model.set_params(n_clusters=5)
    features[0] = "target"
    assert tl.VotedAgent(calls, mine).index_clusters.max() == 1
    mine["truco"] = KMeans(7)
    assert [sklearn.clone(agent).index_clusters.max() for agent in agents] == [1, 1, 1]


def test_a_missing_value_does_not_blank_its_feature(calls):
    def known(positions):
        return positions.p.where(positions.index > 0)

    assert clusters(calls, DecisionTreeClassifier(max_leaf_nodes=3), known, target="answer").max() == 2


def test_unscaled_and_categorical_features_and_fit_arguments(base):
    own, seen = base[base.cases.scenario == "envido_call/mao"], Prototypes.seen
    scheme = tl.Scheme(Prototypes(), ["envido", "score"], categorical=["score"], fit={"sample_weight": 2})
    tl.CBRAgent(own, clusterer=scheme).prepare()
    assert (seen["X"][:, 1] == own.cases.score).all()
    assert seen["X"][:, 0].std() == pytest.approx(1)
    assert (seen["categorical"], seen["sample_weight"]) == ([1], 2)
    scheme = tl.Scheme(KMeans(2), ["envido", "score"], scale=False, categorical=["score"])
    one_hot = Space(scheme, 0, tl.Similarity()).fit(own.records)
    assert (one_hot[:, 0] == own.cases.envido).all()
    assert (one_hot[:, 1:].sum(axis=1) == 1).all()


def test_a_trees_leaves_and_given_labels_are_clusters(base):
    own = base[base.cases.scenario == "card/0"]
    tree = DecisionTreeClassifier(max_leaf_nodes=4)
    found = tl.CBRAgent(own, clusterer=tl.Scheme(tree, ["p"], True, target="won")).clusters
    assert adjusted_rand_score(found, tree.fit(own.cases[["p"]], own.cases.won).apply(own.cases[["p"]])) == 1
    labels = base.cases.sort_values("p").p.gt(0.5).map({True: "strong", False: "weak"})
    assert ((tl.CBRAgent(base, clusterer=labels).clusters == 0) == (base.cases.p > 0.5)).all()

    class Unsure:
        def fit_predict(self, X):
            return np.full(len(X), np.nan)

    for clusterer, message in ((labels.where(labels == "weak"), "NaN"), (Unsure(), "NaN"), ([0, 1], "2 labels for")):
        with pytest.raises(ValueError, match=message):
            tl.CBRAgent(base, clusterer=clusterer).prepare()


CARDS = ["high", "middle", "low"]


@pytest.fixture(scope="module")
def calls(base):
    return base[base.cases.scenario == "truco_call/0"]


def clusters(cases, clusterer, *features, **options):
    return tl.CBRAgent(cases, clusterer=tl.Scheme(clusterer, *features, **options), seed=1).clusters


def test_the_clusterer_runs_unless_it_has_too_few_cases(calls):
    assert clusters(calls[:40], make_pipeline(RBFSampler(), KMeans(4)), CARDS).max() == 3
    few = tl.CBRAgent(calls[:3], clusterer=tl.Scheme(KMeans(4), CARDS))
    assert sorted(few.clusters) == [0, 1, 2]
    assert "too few cases in truco_call/0" in few.notes[0]
    assert "n_components=9" in tl.CBRAgent(calls[:3], clusterer=make_pipeline(PCA(9), KMeans(2))).notes[0]
    with pytest.raises(ValueError, match=r"n_components=9.*truco_call/0"):
        clusters(calls[:100], make_pipeline(PCA(9), KMeans(2)), CARDS)
    with pytest.raises(ValueError, match="index="):
        tl.CBRAgent(calls, "NPS", clusterer=KMeans(2))


def test_a_sparse_matrix_of_distances_stays_sparse(calls):
    def near(cases):
        return radius_neighbors_graph(cases[CARDS].to_numpy(float), 5, mode="distance")

    model = DBSCAN(3, metric="precomputed")
    assert adjusted_rand_score(clusters(calls, model, near), model.fit_predict(near(calls.cases))) == 1


def test_a_pipeline_may_pick_columns_by_name_and_end_in_a_tree(calls):
    picking = make_pipeline(make_column_transformer(("passthrough", ["low"])), KMeans(4))
    assert (clusters(calls, picking, CARDS) == clusters(calls, KMeans(4), ["low"])).all()
    tree = make_pipeline(PCA(2), DecisionTreeClassifier(max_leaf_nodes=6))
    assert clusters(calls, tree, CARDS, target="answer").max() == 5


def test_the_seed_reaches_a_splitter_and_the_models_in_a_grid():
    search = GridSearchCV(Pipeline([("last", None)]), {"last": [KMeans()]}, cv=KFold(shuffle=True))
    reseed(search, 7)
    assert search.cv.random_state == search.param_grid["last"][0].random_state == 7


def test_a_target_may_be_a_column_of_ones_own(calls):
    advised = tl.CaseBase(calls.cases.assign(advice=np.where(calls.cases.p > 0.7, "bet", "wait")))
    assert (clusters(advised, DecisionTreeClassifier(), ["p"], target="advice") == (calls.cases.p > 0.7)).all()
    with pytest.raises(ValueError, match="'advice' is not a feature"):
        clusters(calls, DecisionTreeClassifier(), ["p"], target="advice")


def test_features_and_cases_take_weights(base, calls):
    assert (clusters(calls, KMeans(4), {"p": 2, "score": 0}) == clusters(calls, KMeans(4), ["p"])).all()
    seen = []

    class Weighing:
        def fit_predict(self, X, sample_weight):
            seen.append(np.allclose(X[:, 0], sample_weight))
            return np.zeros(len(X))

    scheme = tl.Scheme(Weighing(), ["p"], scale=False, fit={"sample_weight": base.cases.p})
    tl.experiment(lambda rep: rep.agent(clusterer=scheme).clusters.max(), base, replicates=2)
    assert len(seen) > 40
    assert all(seen)
    with pytest.raises(ValueError, match="order of the base's cases"):
        tl.Scheme(KMeans(2), fit={"sample_weight": base.cases.p.sort_values()})


def test_urgency_and_lead_have_their_known_values():
    row = tl.with_derived(readable(tl.Hand("3c 4c 12o", "1e 5b 6b", (20, 12)).view)).iloc[0]
    assert (row.urgency, row.opponent_urgency, row.lead) == (1 / 4, 1 / 12, 2)


def test_a_map_can_show_what_the_clusterer_saw(calls):
    squaring = make_pipeline(FunctionTransformer(np.square, feature_names_out="one-to-one"), KMeans(3))
    agent = tl.CBRAgent(calls, clusterer=tl.Scheme(squaring, ["high", "low"], scale=False))
    with sklearn.config_context(transform_output="pandas"):
        axes = [tl.plot_cluster_map(agent, "truco_call/0", transformed=flag) for flag in (False, True)]
        assert "variance" in tl.plot_cluster_map(tl.CBRAgent(calls), "truco_call/0").get_xlabel()
    assert [ax.dataLim.x1 for ax in axes] == [52, 52**2]

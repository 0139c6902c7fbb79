"""Clusters as an index, against a plain version, and the clusterers that must work in both roles."""

import re
import tracemalloc
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import mostly_slow, views_from
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans, MeanShift, SpectralClustering
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.manifold import Isomap
from sklearn.metrics import pairwise_distances
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import ThreadpoolController

import truco_lab as tl
from truco_lab.game.views import as_views
from truco_lab.game.words import readable

MAJORITY = tl.Policy(None, "majority")
FEATURES, CARDS = ["p", "score"], ["high", "middle", "low"]


class Thirds:
    """It has no fit_predict."""

    def fit(self, X):
        self.edges_ = np.quantile(X[:, 0], [1 / 3, 2 / 3]) + 1e-6
        return self

    def predict(self, X):
        return np.digitize(X[:, 0], self.edges_)


@pytest.fixture(scope="module")
def queries(base):
    table = tl.with_derived(readable(views_from(base, 8)), "p")
    return table.loc[tl.CBRAgent(base, "NPS").votes(table).decision.unique()]


def plain_members(model, cases, asked):
    """For each query, the cases of the cluster that it joins."""
    known, new = (np.ascontiguousarray(table[FEATURES], float) for table in (cases, asked))
    known, new = [(points - known.mean(axis=0)) / known.std(axis=0) for points in (known, new)]
    model.fit(known)
    if hasattr(model, "predict"):
        labels, joined = model.predict(known), model.predict(new)
    else:
        labels, joined = model.labels_, model.labels_[cdist(new, known).argmin(axis=1)]
    return [cases[labels == cluster] for cluster in joined]


PLACINGS = {
    "centres": KMeans(3, init=np.array([[-1, 0], [1, -1], [1, 1]])),
    "predict": Thirds(),
    "nearest case": AgglomerativeClustering(9),
}


@pytest.mark.parametrize(("placing", "threshold"), mostly_slow(product(PLACINGS, (0.98, 0)), 6))
def test_an_indexed_agent_answers_as_a_plain_one_does(base, queries, placing, threshold):
    model = PLACINGS[placing]
    scenarios = ["envido_call/mao", "truco_reply/2", "card/1"]
    index = dict.fromkeys(scenarios, tl.Scheme(model, FEATURES))
    agent = tl.CBRAgent(base, MAJORITY, index=index, threshold=threshold, min_cases=12)
    for scenario in scenarios:
        cases, asked = (table[table.scenario == scenario] for table in (base.cases, queries))
        found, answers = agent.neighbours(asked), agent.answer(asked, None)
        for (label, query), members, answer in zip(
            asked.iterrows(), plain_members(model, cases, asked), answers, strict=True
        ):
            legal = set(query.legal.split()) - {"face_down"}
            falls_back = members.answer.isin(legal).sum() == 0
            rivals = (cases if falls_back else members).loc[lambda own, legal=legal: own.answer.isin(legal)]
            similarity, bar = 1 - agent.similarity.distances(query, rivals)[0], threshold
            while (similarity >= bar - 1e-9).sum() < 12 and bar > 0:
                bar -= 0.02
            retrieved = rivals[similarity >= bar - 1e-9]
            assert sorted(found.case[found.decision == label]) == list(retrieved.index)
            assert tl.Answer(answer).name.lower() == retrieved.answer.value_counts(sort=False).idxmax()


def one_hot(cases):
    return OneHotEncoder().fit_transform(cases[["high_bin", "is_mao"]])


def manhattan(cases):
    return cdist(cases[["high", "low"]], cases[["high", "low"]], "cityblock")


PRECOMPUTED = AgglomerativeClustering(3, metric="precomputed", linkage="average")
ORDINARY = {
    "fit, then predict": tl.Scheme(Thirds(), ["p"]),
    "mixture": GaussianMixture(3),
    "noise": HDBSCAN(min_cluster_size=8),
    "the paper's": tl.Scheme(None, ["high", "low"]),
    "sparse": tl.Scheme(make_pipeline(OneHotEncoder(), KMeans(3)), ["high_bin", "is_mao"], scale=False),
    "weighted": tl.Scheme(KMeans(3), {"p": 3, "urgency": 1, "lead": 1}),
    "categories": tl.Scheme(KMeans(3), ["high_bin", "p"], categorical=["high_bin"]),
    "derived": tl.Scheme(KMeans(3), lambda cases: cases[["solved_p", "left_1"]]),
    "a reducer that needs many": tl.Scheme(make_pipeline(Isomap(n_neighbors=40), AgglomerativeClustering(3)), FEATURES),
    "the agent's distances": PRECOMPUTED,
    "own distances": tl.Scheme(PRECOMPUTED, manhattan),
    "leaves": tl.Scheme(DecisionTreeClassifier(max_leaf_nodes=4), target="answer"),
    "forest": tl.Scheme(RandomForestClassifier(2, max_leaf_nodes=2), ["p"], outcomes=True, target="won"),
}


@pytest.mark.filterwarnings("ignore:Scheme")
@pytest.mark.parametrize("scheme", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_clusterer_works_in_both_roles_and_a_case_joins_its_own_cluster(base, scheme):
    own = base[base.cases.scenario.isin(["truco_reply/0", "truco_reply/2"])]
    agent = tl.CBRAgent(own, clusterer=scheme, index=scheme, threshold=0, min_cases=1)
    assert agent.clusters.max() > 0
    assert agent.index_clusters.max() > 0
    found = agent.neighbours(own.cases[::3])
    assert (found.index_cluster == agent.index_clusters[found.decision]).all()
    assert found.decision.nunique() == len(own.cases[::3])


def test_an_index_combines_with_the_rest(base, queries):
    agent = tl.CBRAgent(base, index={"envido": tl.Scheme(Thirds(), ["p"])}, threshold=0.9)
    tricks = queries[~queries.question.str.startswith("envido")]
    assert (agent.answer(tricks, None) == tl.CBRAgent(base, threshold=0.9).answer(tricks, None)).all()
    cases = base.cases.query("scenario == 'envido_call/mao'")[:50]
    found = agent.neighbours(cases, leave_out_match=True)
    assert (base.cases.match[found.case].to_numpy() != cases.match[found.decision].to_numpy()).all()
    assert (
        found.groupby("decision").index_cluster.nunique().max() == 1 < found.groupby("decision").cluster.nunique().max()
    )
    assert "of the index" in repr(agent.explain(tl.Hand("3c 4c 12o", "1e 5b 6b")).steps[0])
    assert len(tl.cluster_profile(agent, "envido_call/mao")) == 3
    papers = tl.cluster_profile(tl.CBRAgent(base), "envido_call/mao")
    assert tl.cluster_profile(agent, "envido_call/mao", role="clusterer").equals(papers)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (tl.Scheme(KMeans(2), ["answer", "p"]), "a query has no answer"),
        (tl.Scheme(KMeans(2), ["won"], outcomes=True), "a query has no answer"),
        (tl.Scheme(KMeans(2), lambda cases: cases.answer), "a query has no answer"),
        (tl.Scheme(KMeans(2), lambda cases: cases[["p", "points"]], outcomes=True), "a query has no answer"),
        (tl.Scheme(LinearRegression(), ["score"], target="p"), "needs a tree's leaves"),
        (np.zeros(3), "labels cannot tell"),
        (DecisionTreeClassifier(), "needs a Scheme's target"),
    ],
)
def test_what_a_query_cannot_have_is_refused(base, index, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tl.CBRAgent(base, MAJORITY, index=index).prepare()


def test_a_tally_says_what_each_group_is(base, queries):
    seen = []

    def noted(tally, rng):
        seen.append(sorted(zip(tally.decision, tally.cluster, tally.answer, tally.count, strict=True)))
        return tally.count

    votes = tl.CBRAgent(base, tl.Policy("PV", noted)).votes(queries.reset_index()).query("stage == 'answer'")
    assert seen == [list(zip(votes.decision, votes.cluster, votes.answer.cat.codes, votes["count"], strict=True))]


def test_a_matrix_of_distances_is_built_in_its_own_room_or_refused(base, monkeypatch):
    cases = base.cases.query("scenario == 'card/0'")
    tracemalloc.start()
    size, peak = tl.Similarity().distances(cases).nbytes, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * size
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=size - 1))
    for role in ("clusterer", "index"):
        with pytest.raises(ValueError, match=f"{len(cases)} by {len(cases)} distances takes .* GB"):
            tl.CBRAgent(base, **{role: {"card/0": PRECOMPUTED}})


@pytest.mark.parametrize(
    "features",
    [
        one_hot,
        lambda table: table.high.rank(),
        lambda table: table.p / table.p.max(),
        lambda table: table.score.astype("category").cat.codes,
        lambda table: pd.get_dummies(table.truco_level),
    ],
)
def test_a_function_that_looks_at_other_rows_clusters_cases_but_is_refused_as_an_index(base, features):
    scheme = {"truco_reply/1": tl.Scheme(KMeans(3), features)}
    assert tl.CBRAgent(base, clusterer=scheme).clusters[base.cases.scenario == "truco_reply/1"].max() > 0
    with pytest.raises(ValueError, match=r"row by row.*pipeline"):
        tl.CBRAgent(base, MAJORITY, index=scheme).prepare()


@pytest.fixture(scope="module")
def calls(base):
    return base[base.cases.scenario == "truco_call/0"]


@pytest.mark.parametrize("metric", ["cosine", "chebyshev", lambda a, b: abs(a[2] - b[2])])
def test_a_query_joins_its_nearest_case_by_the_clusterers_metric(calls, queries, metric):
    scheme = tl.Scheme(DBSCAN(0.001, metric=metric, min_samples=1), CARDS, scale=False)
    agent = tl.CBRAgent(calls[:60], MAJORITY, index=scheme, threshold=0, min_cases=1)
    asked = queries[queries.scenario == "truco_call/0"].reset_index()
    distances = cdist(asked[CARDS].to_numpy(float), agent.base.cases[CARDS].to_numpy(float), metric)
    for query, cluster in agent.neighbours(asked).groupby("decision").index_cluster.first().items():
        assert distances[query, agent.index_clusters == cluster].min() == pytest.approx(distances[query].min())


def test_a_model_places_its_queries_on_one_thread(calls, queries):
    openmp = ThreadpoolController().select(user_api="openmp")
    threads = set()

    def metric(a, b):
        threads.update(library.num_threads for library in openmp.lib_controllers)
        return abs(a[0] - b[0])

    agent = tl.CBRAgent(calls[:20], MAJORITY, index=tl.Scheme(DBSCAN(metric=metric, min_samples=1), CARDS))
    with openmp.limit(limits=2):
        agent.neighbours(queries[queries.scenario == "truco_call/0"][:3])
    assert threads == {1}


def test_a_clusterer_that_can_place_no_query_is_refused(calls):
    with pytest.raises(ValueError, match="cannot be an index"):
        tl.CBRAgent(calls[:60], MAJORITY, index=SpectralClustering(2, affinity="laplacian")).prepare()


def test_noise_that_predict_never_gives_is_still_reached(calls):
    scheme = tl.Scheme(MeanShift(bandwidth=0.8, cluster_all=False, bin_seeding=True), CARDS)
    agent = tl.CBRAgent(calls[:150], MAJORITY, index=scheme, threshold=0, min_cases=1)
    assert agent.neighbours(agent.base.cases).case.nunique() == 150


def test_a_duel_names_each_fallback(base):
    agent = tl.CBRAgent(base[base.cases.question != "truco_reply"], "NPS", index={"envido": KMeans(200)})
    notes = " ".join(tl.duel(agent, tl.ScriptedAgent(), 10).notes)
    assert re.search(r"too few cases in envido_reply/real_envido, envido_reply/falta_envido,", notes)
    assert "of truco_reply, NPS, indexed had no case" in notes
    assert "of card, NPS, indexed had no index" in notes
    assert not tl.duel(tl.CBRAgent(base, "NPS", index=KMeans(1)), tl.ScriptedAgent(), 10).notes


def test_features_that_come_back_sorted_keep_their_cases(base):
    plain, reordered = (
        tl.CBRAgent(base, clusterer=tl.Scheme(KMeans(3), features)).clusters
        for features in (lambda table: table.p, lambda table: table.sort_values("p").p)
    )
    assert (plain == reordered).all()


def test_nested_steps_and_a_target_of_one_value_suit_small_scenarios(base):
    nested = tl.Scheme(make_pipeline(make_pipeline(Isomap(n_components=1)), make_pipeline(KMeans(9))), FEATURES)
    assert tl.CBRAgent(base[:150], index=nested).index_clusters.max() > 0
    lost = base[base.cases.won == 0]
    assert not tl.CBRAgent(
        lost, index=tl.Scheme(LogisticRegression(), FEATURES, True, target="won")
    ).index_clusters.any()


def test_a_small_cluster_votes_by_itself_and_an_unusable_one_is_counted(base):
    replies = base[base.cases.scenario == "envido_reply/envido"]
    agent = tl.CBRAgent(replies, "NPS", index=tl.Scheme(KMeans(40), ["p", "score"]), threshold=0)
    found = agent.neighbours(replies.cases[~replies.cases.legal.str.contains("flor")])
    assert found.groupby("decision").size().min() < agent.min_cases
    assert (found.index_cluster == agent.index_clusters[found.decision]).all()
    cards = tl.CBRAgent(base[base.cases.scenario == "card/2"][:30], "NPS", index=tl.Scheme(KMeans(12), ["high"]))
    assert "of card, NPS, indexed had no usable case in its cluster" in repr(tl.duel(cards, tl.RandomAgent(), 40))


def test_a_step_that_looks_at_the_batch_is_refused(base):
    scheme = tl.Scheme(make_pipeline(FunctionTransformer(scale), KMeans(3)), ["p"], scale=False)
    with pytest.raises(ValueError, match="row by row"):
        tl.CBRAgent(base, "NPS", index={"card/0": scheme}).prepare()


def test_queries_share_a_matrix_unless_one_changes_it(base):
    def gower(positions):
        sizes.append(len(positions))
        values = positions[["p", "score"]].to_numpy()
        return pairwise_distances(values / np.ptp(values, axis=0), metric="manhattan")

    own, sizes = base[base.cases.scenario == "card/0"], []
    scheme = tl.Scheme(AgglomerativeClustering(5, metric="precomputed", linkage="average"), gower)
    fits = [tl.CBRAgent(own[own.cases.score < 22], "NPS", index=scheme).fitted_index for _ in range(2)]
    views, asked = as_views(own.records[:100]), np.ones(100, bool)
    together, calls = fits[0].joined(views, asked), len(sizes)
    assert calls < 50
    assert together.tolist() == [fits[1].joined(views[[i]], asked[:1])[0] for i in range(100)]


def test_every_label_has_its_features_in_the_schemes_order(base):
    agent = tl.VotedAgent(base, {"envido": tl.Scheme(KMeans(12), ["p", "lead"])})
    assert tl.cluster_profile(agent, "envido_call/mao").label.str.contains(r", p .*, lead ").all()


def test_no_two_clusters_share_a_label_and_a_map_lists_them_by_number(base):
    names = ["p", "solved_p", "truco_level", "lead", "lacking", "winner_1"]
    tree = tl.Scheme(DecisionTreeClassifier(max_leaf_nodes=14), names, target="answer")
    for agent in (tl.CBRAgent(base), tl.CBRAgent(base, "NPS", index={"truco": tree})):
        assert not tl.cluster_profile(agent, "truco").reset_index().duplicated(["scenario", "label"]).any()
    legend = [text.get_text() for text in tl.plot_cluster_map(agent, "truco_call").get_legend().get_texts()]
    assert legend[:12] == [f"truco_call/0: {number}" for number in range(12)]

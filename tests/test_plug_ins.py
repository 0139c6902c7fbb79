"""What users bring (names, functions, estimators, threads) means what it says, and changes nothing else."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
from helpers import views_from
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_info

import truco_lab as tl
from truco_lab._util.checks import held_back
from truco_lab._util.workers import one_thread

TINY = {"replicates": 2, "matches": 2, "progress": False}


def shrunk(tally, rng, doubt):
    return tally.points / (tally.count + doubt)


def test_both_criteria_see_each_groups_own_query(base):
    views, seen = views_from(base), []

    def watching(tally, rng):
        seen.append((tally.views == views[tally.decision]).all())
        return tally.count * np.where(tally.views["score"] % 2, 1, -1)

    votes = tl.CBRAgent(base, tl.Policy(watching, watching)).votes(views)
    assert seen == [True, True]
    assert ((votes.merit > 0) == views["score"][votes.decision] % 2).all()


def test_a_function_that_is_called_like_a_field_gets_a_functions_measure():
    def score(views):
        return views["score"] / 24

    early, late = (tl.Hand("7o 5o 4b", "7c 12c 3e", score=(points, 0)) for points in (0, 12))
    assert tl.Similarity(attributes=lambda scenario: [score]).distances(early, late).item() == 0.5


@pytest.mark.slow
def test_any_key_names_an_entry_of_a_board_or_a_comparison(base):
    names = [None, ("k-means", 2), 3]
    board = tl.leaderboard(base, dict.fromkeys(names, tl.ScriptedAgent()), opponents=[tl.RandomAgent()], **TINY)
    assert set(board.table.scheme) == {"None", *names[1:]}
    assert all(str(name) in repr(board) for name in names)
    assert len(board.results.differences(scheme=None).table.query("measure == 'win_rate'")) == 2
    comparison = tl.compare_clusterings(base[:1800], dict.fromkeys(names, np.arange(1800) % 2), **TINY)
    assert comparison.table.scheme[:3].tolist() == ["None", *names[1:]]
    assert all(str(name) in repr(comparison) for name in names)


def test_only_a_voted_agent_is_called_voted(base):
    agents = {"paper": tl.CBRAgent(base, "NPS"), "voted": tl.VotedAgent(base, {"card/0": KMeans(2)})}
    board = tl.leaderboard(base, agents, opponents=[tl.RandomAgent()], **TINY)
    assert dict(zip(board.table.scheme, board.table.use, strict=True)) == {"paper": "with cases", "voted": "voted"}
    assert "Brackets are 95" in board.to_latex(caption="Mine.")


def test_an_edit_of_what_an_agent_gave_or_was_given_reaches_no_agent(hands):
    base, weights = tl.CaseBase(hands[:60]), {"score": 2}
    agent = tl.CBRAgent(base, index={"card/0": KMeans(2)}, similarity=tl.Similarity(weights))
    agent.clusters[:] = agent.index_clusters[:] = weights["score"] = 0
    assert tl.CBRAgent(base).clusters.any()
    assert agent.index_clusters.any()
    assert agent.similarity.weights == {"score": 2}


def test_blocks_in_overlapping_threads_keep_their_own_warnings_and_leave_the_process_as_it_was():
    before = warnings.showwarning, list(warnings.filters), threadpool_info()
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def block(name, began, awaited):
        with held_back() as cautions, one_thread():
            began.set()
            awaited.wait(10)
            warnings.warn(name, stacklevel=1)
        first_ended.set()
        return cautions

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(block, "first", first_began, second_began)
        first_began.wait(10)
        second = pool.submit(block, "second", second_began, first_ended)
    assert (first.result(), second.result()) == ([(UserWarning, "first")], [(UserWarning, "second")])
    assert (warnings.showwarning, warnings.filters, threadpool_info()) == before


def test_a_duel_runs_under_joblibs_multiprocessing_backend():
    usual = tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 20).win_rate
    with joblib.parallel_config(backend="multiprocessing"):
        assert tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 20).win_rate == usual


def test_a_share_is_measured_by_its_estimate_and_an_interval_is_refused(base):
    def wins(cases):
        return tl.share(cases.won == 1, cases.match)

    assert tl.experiment(lambda rep: wins(rep.base.cases), base, **TINY).table.estimate[0] == wins(base.cases).estimate
    with pytest.raises(TypeError, match="estimate alone"):
        tl.experiment(lambda rep: wins(rep.base.cases)[1:], base, **TINY)


def test_routine_decisions_cost_exactly_nothing():
    table = tl.losses(tl.ScriptedAgent(), 20, samples=2, progress=False).set_index("question")
    assert table.loc["showdown", ["cost", "low", "high"]].tolist() == [0, 0, 0]
    assert table.low["card"] < table.high["card"]


@pytest.mark.slow
def test_the_text_for_a_paper_has_the_default_size_the_settings_of_a_function_and_the_rival(base):
    policy = tl.Policy("PV", partial(shrunk, doubt=3))
    comparison = tl.compare_clusterings(base[:1800], {"mine": {"card/0": KMeans(8)}}, policy, **TINY)
    assert "KMeans (n_clusters 8)" in comparison.methods()
    assert "the rival: PV/shrunk(doubt=3) too, with the paper's k-means" in repr(comparison)


def test_results_say_when_a_budget_was_not_spent(base):
    def taught(rep, budget):
        return len(rep.learn(tl.ScriptedAgent(), 1, budget=budget, agents=[tl.RandomAgent()]).learned)

    results = tl.experiment(taught, base, {"budget": [1, 500]}, units={"value": "number"}, **TINY)
    for text in (results.caption, results.methods()):
        assert text.count("consultations") == text.count("of its 500 consultations") == 1


class Prototypes:
    def fit_predict(self, X, column):
        self.values_ = np.unique(X[:, column])
        return self.predict(X, column)

    def predict(self, X, column):
        return np.searchsorted(self.values_, X[:, column])


def test_predict_gets_the_settings_of_the_fit(base):
    agent = tl.CBRAgent(base, "NPS", index={"card/0": tl.Scheme(Prototypes(), ["p", "high"], fit={"column": 1})})
    asked = base.cases.query("scenario == 'card/0'")[:20]
    found = agent.neighbours(asked)
    assert (base.cases.high[found.case].to_numpy() == asked.high[found.decision].to_numpy()).all()


def test_a_frozen_clusterer_keeps_its_clusters(base):
    model = KMeans(3, random_state=0).fit(base.cases[["p"]].to_numpy(float))
    agent = tl.CBRAgent(base, "NPS", index={"card/0": tl.Scheme(FrozenEstimator(model), ["p"], scale=False)})
    own = base.cases.query("scenario == 'card/0'")
    assert (agent.index_clusters[own.index] == model.predict(own[["p"]].to_numpy(float))).all()


def test_a_role_that_an_agent_lacks_is_refused_by_name(base):
    with pytest.raises(ValueError, match="revised has no clusterer in card/0"):
        tl.cluster_profile(tl.RevisedAgent(base, {"card/0": KMeans(2)}), "card/0", role="clusterer")


def test_a_scheme_is_cloned_and_set_as_an_estimator_is(base):
    scheme = tl.Scheme(KMeans(2), ["p"])
    agent = tl.CBRAgent(base, "NPS", index={"card/0": scheme})
    other = clone(scheme).set_params(clusterer__n_clusters=5, features=["envido"])
    assert (other.get_params()["clusterer__n_clusters"], other.listed) == (5, ["envido"])
    assert (scheme.clusterer.n_clusters, scheme.listed) == (2, ["p"])
    assert scheme.set_params(clusterer=KMeans(3)).clusterer.n_clusters == scheme.clusterer.n_clusters == 3
    assert agent.index_clusters.max() == 1
    with pytest.raises(ValueError, match="unknown parameter 'k'"):
        scheme.set_params(k=3)

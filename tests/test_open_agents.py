"""Seeing what cases do, and changing an agent's parts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import log_of
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.tree import DecisionTreeClassifier

import truco_lab as tl
from truco_lab.game.questions import ANSWER_WORDS

HAND = tl.Hand("7o 11e 4b", "3e 12c 6o").play("11e", "6o", "truco")
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def asked(base):
    cases = base.cases
    is_routine = cases.legal.str.contains("flor") | cases.scenario.isin(["card/4", "card/5", "showdown", "flor_reply"])
    return cases[~is_routine].sample(150, random_state=0)


def total(views):
    return views["high"] + views["middle"] + views["low"]


SIMILARITIES = {
    "paper": tl.Similarity(),
    "unknown values": tl.Similarity(attributes=lambda _: ["opponent_envido", "envido"]),
    "derived": tl.Similarity({"p": 2}, {}, lambda _: ["p", "solved_p", "to_beat", "left_1", "lacking", "solved_card"]),
    "own": tl.Similarity({}, {"total": tl.Interval(144), "p": tl.Interval(0.25)}, lambda _: [total, "p"]),
    "own measure": tl.Similarity({}, {"p": lambda a, b: 1 - abs(a - b) / 2}, lambda _: ["p", lambda v: v["low"] / 50]),
}


def plain_neighbours(agent, decision, leave_out_match):
    cases = agent.base.cases
    cases = cases[(cases.scenario == decision.scenario) & cases.answer.isin({*decision.legal.split()} - {"face_down"})]
    cases = cases[cases.match != decision.match] if leave_out_match else cases
    similarity = pd.Series(1 - agent.similarity.distances(decision, cases)[0], cases.index)
    for threshold in np.arange(98, -1, -2) / 100:
        if len(found := similarity[similarity >= threshold - 1e-9]) >= agent.min_cases:
            break
    return found


@pytest.mark.parametrize("name", SIMILARITIES)
def test_neighbours_are_the_plain_ones(base, asked, name):
    agent, leave_out = tl.CBRAgent(base, "NPS", similarity=SIMILARITIES[name]), name != "derived"
    found = agent.neighbours(asked[:25], leave_out_match=leave_out)
    for label, decision in asked[:25].iterrows():
        own = found[found.decision == label].set_index("case").similarity
        assert own.round(9).is_monotonic_decreasing
        pd.testing.assert_series_equal(
            own.sort_index(), plain_neighbours(agent, decision, leave_out), check_names=False
        )


def test_derived_values_and_distances_have_their_known_answers():
    def distance(name, other):
        return tl.Similarity(attributes=lambda _: [name]).distances(HAND, other).item()

    other = tl.Hand("7o 12e 4b", "1e 3c 6o", (0, 6)).play("12e", "1e", "truco", "accept")
    with pytest.raises(ValueError, match="one scenario"):
        distance("p", other)
    other = tl.Hand("7o 12e 4b", "1e 3c 6o", (0, 6)).play("12e", "6o", "truco")
    assert [distance(name, other) for name in ("left_1", "left_2", "left_3", "lacking")] == pytest.approx(
        [28 / 52, 16 / 52, 0, 6 / 24]
    )
    p = [tl.win_probability(hand.view).item() for hand in (HAND, other)]
    assert distance("p", other) == pytest.approx(abs(p[0] - p[1]), abs=0.005)


@pytest.mark.parametrize("leave_out", [False, True])
def test_votes_tally_the_neighbours_and_choose_the_answer(base, asked, leave_out):
    agent = tl.CBRAgent(base)
    votes, found = (table(asked, leave_out_match=leave_out) for table in (agent.votes, agent.neighbours))
    clusters = votes.query("stage == 'cluster'").set_index(["decision", "cluster"]).sort_index()
    expected = found.groupby(["decision", "cluster"]).agg(count=("won", "size"), wins=("won", "sum"))
    assert (clusters[["count", "wins"]] == expected).all().all()
    assert (votes.groupby(["decision", "stage"]).chosen.sum() == 1).all() and (votes.chosen == votes.why.notna()).all()
    if not leave_out:
        chosen = votes.query("stage == 'answer' and chosen")
        assert chosen.decision.tolist() == asked.index.tolist()
        assert chosen.answer.tolist() == [ANSWER_WORDS[answer] for answer in agent.answer(asked, RNG)]


@pytest.mark.parametrize(
    ("actions", "why"),
    [
        (["envido refuse deck"], "only candidate"),
        (["envido refuse deck", "deck"], "best score"),
        (["envido refuse deck", *["real_envido refuse deck"] * 2], "tie: larger group"),
        (["envido refuse deck", "real_envido refuse deck"], "tie: more passive answer"),
    ],
)
def test_an_explanation_names_the_rule_that_broke_a_tie(actions, why):
    cards = "3c 4c 12o", "1e 5b 6b"
    explained = tl.CBRAgent(tl.CaseBase(log_of(*[(*cards, a) for a in actions])), "NPS").explain(tl.Hand(*cards))
    assert explained.answer_vote.why.dropna().tolist() == [why]
    assert (f"was a tie, which went to the {why.removeprefix('tie: ')}" in repr(explained)) == why.startswith("tie")


def test_agents_take_any_kind_of_position_or_say_what_they_want(base):
    seen = []
    tl.learn(base, seen.append, 1, budget=1)
    row = tl.replay(log_of((HAND.mao, HAND.pe, "11e 6o truco refuse"))).tail(1)
    positions = [HAND, HAND.view, HAND.view[0], row, row.iloc[0], next(row.itertuples())]
    for agent in (tl.CBRAgent(base), tl.SartreAgent(base), tl.ForesightAgent(base), tl.SearchAgent()):
        assert len({agent.answer(position, np.random.default_rng(0)).item() for position in positions}) == 1
        assert ANSWER_WORDS[agent.answer(seen[0], RNG)[0]] in seen[0].legal
        with pytest.raises(TypeError, match="takes a batch of views"):
            agent.answer("3e 12c 6o", RNG)
        with pytest.raises(TypeError, match="must be a Hand"):
            agent.choose(row)
        if hasattr(agent, "explain"):
            assert len({agent.explain(position).action for position in positions}) == 1
            assert agent.neighbours(row).case.tolist() == agent.explain(row).cases.index.tolist()
            assert agent.neighbours(row[:0]).empty and agent.votes(row[:0]).empty


def test_a_mixed_agent_asks_the_most_specific_part(base, asked):
    parts = {"truco": tl.CBRAgent(base, "PVS"), "truco_call": tl.SearchAgent(), "truco_call/2": tl.SartreAgent(base)}
    default = tl.CBRAgent(base, "NPS")
    mixed = tl.MixedAgent(default, parts)
    in_charge = [asked.scenario == "truco_call/2", asked.question == "truco_call", asked.question == "truco_reply"]
    expected = np.select(in_charge, [a.answer(asked, RNG) for a in parts.values()][::-1], default.answer(asked, RNG))
    assert (mixed.answer(asked, RNG) == expected).all()
    assert mixed.votes(asked).decision.unique().tolist() == asked.index[in_charge[0] | ~in_charge[1]].tolist()
    assert "by search" in repr(mixed.explain(tl.Hand("4b 5o 6c", "1e 1b 7e").play("envido", "refuse")))
    with pytest.raises(ValueError, match="no scenario is called 'cards'"):
        tl.MixedAgent(default, {"cards": default})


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
    affinities = tl.Scheme(SpectralClustering(2, affinity="precomputed")).matrix(
        own.records, own.records["scenario"][0]
    )
    assert (affinities.diagonal() == 1).all()


def test_unscaled_and_categorical_features_and_fit_arguments(base):
    own, seen = base[base.cases.scenario == "envido_call/mao"], {}

    class Prototypes:
        def fit_predict(self, X, categorical=None, weight=None):
            seen.update(X=X, categorical=categorical, weight=weight)
            return np.zeros(len(X))

    scheme = tl.Scheme(Prototypes(), ["envido", "score"], categorical=["score"], fit={"weight": 2})
    tl.CBRAgent(own, clusterer=scheme).prepare()
    assert (seen["X"][:, 1] == own.cases.score).all() and seen["X"][:, 0].std() == pytest.approx(1)
    assert (seen["categorical"], seen["weight"]) == ([1], 2)
    one_hot = tl.Scheme(KMeans(2), ["envido", "score"], scale=False, categorical=["score"]).matrix(own.records, 0)
    assert (one_hot[:, 0] == own.cases.envido).all() and (one_hot[:, 1:].sum(axis=1) == 1).all()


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


def test_a_clusterers_warning_comes_once_with_scheme_and_scenario(base):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        hasty = {"card/0": GaussianMixture(4, max_iter=1), "card/1": GaussianMixture(4, max_iter=1)}
        tl.compare_clusterings(base[base.cases.question == "card"], {"hasty": hasty}, replicates=2, matches=2)
    (warning,) = (w for w in caught if w.category is ConvergenceWarning)
    assert all(words in str(warning.message) for words in ("hasty", "converge", "card/0, card/1"))


def test_an_edited_table_is_a_case_base_again():
    base = tl.CaseBase(tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, rules=tl.Rules(30, flor=False)).hands)
    again = tl.CaseBase(base.cases)
    assert (again.records == base.records).all() and again.rules == base.rules
    cases = base.cases.query("question == 'truco_call'").assign(answer="pass")
    assert set(tl.CBRAgent(tl.CaseBase(cases)).votes(cases).answer.dropna()) == {"pass"}
    for column, value in {
        "answer": "high",
        "points": 300,
        "won": 2,
        "high": 5,
        "scenario": "card/0",
        "p": None,
    }.items():
        edited = cases.astype({column: object})
        edited.loc[cases.index[3], column] = value
        with pytest.raises(ValueError, match=f"row {cases.index[3]}, column {column}"):
            tl.CaseBase(edited)


def test_a_mask_of_zeros_and_ones_is_a_mask(base):
    mask = base.cases.p > 0.9
    for numbers in (mask.astype(int), mask.to_numpy(float), mask.astype(int).tolist()):
        assert (base[numbers].records == base[mask].records).all()
    assert len(base[[0, 1, 1]]) == 3


@pytest.mark.parametrize(
    "odds", [lambda v: np.full(len(v), np.nan), lambda v: 100 * tl.win_probability(v), lambda v: 0.5]
)
def test_odds_must_be_a_chance_for_each_view(hands, odds):
    with pytest.raises(ValueError, match="odds must give"):
        tl.replay(hands, tl.Labelling(odds=odds))


def test_tuned_beats_the_papers_agent_and_shows_the_cases_behind_every_vote(human):
    people = tl.CaseBase(human.hands)
    tuned = tl.TunedAgent(people + tl.CaseBase(human.learning))
    result = tl.duel(tuned, tl.CBRAgent(people), 400, seed=5)
    assert result.interval[0] > 0.62 and tuned.data == "human + expert (published)"
    own = result.decisions.query("player == 'tuned' and match < 20 and table < 4 and question != 'showdown'")
    own = own[~own.legal.str.contains("flor") & (own.question != "flor_reply")]
    chosen = tuned.votes(own).query("chosen")
    assert chosen.answer.tolist() == own.answer.tolist() and (chosen["count"] > 0).all()
    assert len(tuned.explain(HAND).cases) >= 30

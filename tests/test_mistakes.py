"""What researchers type by mistake gets a message, and what they may fairly expect to work does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, KMeans

import truco_lab as tl

RANDOM = tl.RandomAgent()
HAND = tl.Hand("1e 1b 7e", "4b 5o 6c")
MISTAKES = {
    "batch of views": lambda base: tl.win_probability("3e 12c 6o"),
    "mao must be True or False": lambda base: tl.truco_probability("3e 12c 6o", "pe"),
    "unknown answer 'trucco'": lambda base: tl.allows(HAND.view, "trucco"),
    "rules must be a Rules": lambda base: tl.duel(RANDOM, RANDOM, 2, rules="target=30"),
    "similarity must be a Similarity": lambda base: tl.CBRAgent(base, similarity={"score": 2}),
    "attributes must be a function": lambda base: tl.Similarity(attributes=["high"]),
    "similarities between 0 and 1": lambda base: tl.CBRAgent(
        base, similarity=tl.Similarity(measures={"envido": lambda a, b: abs(a - b)})
    ).choose(HAND),
    "a row for each": lambda base: tl.CBRAgent(base, clusterer=tl.Scheme(None, lambda f: [f.answer, f.p])).clusters,
    "not the class AtRandom": lambda base: tl.learn(base, RANDOM, 1, trigger=tl.AtRandom),
    "a share from 0 to 1": lambda base: tl.AtRandom(50),
    "retention rule must return": lambda base: tl.learn(base, RANDOM, 1, retention=lambda reviewed, changed: None),
    "no case has the source human": lambda base: tl.CaseBase(tl.simulate_hands(1), source="human"),
    "must be another": lambda base: base + base.cases,
    "saved as .parquet": lambda base: base.save("base.csv"),
    "true or false": lambda base: tl.share(base.cases.points, base.cases.match),
    "not a table of decisions": lambda base: tl.behaviour(tl.simulate_hands(1)),
    "what load_data": tl.Study,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(base, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISTAKES[message](base)


def test_a_sum_of_card_codes_does_not_overflow():
    assert (HAND.view["high"] + HAND.view["middle"] + HAND.view["low"]).tolist() == [144]


def test_an_agent_may_name_itself_and_is_prepared_once(base):
    class Mine(tl.Agent):
        def __init__(self):
            self.name, self.prepared = "mine", 0

        def prepare(self):
            self.prepared += 1

        def answer(self, views, rng):
            assert self.prepared == 1
            return RANDOM.answer(views, rng)

    agent = Mine()
    assert agent.choose(HAND) in HAND.legal_actions
    assert tl.duel(agent, RANDOM, np.int64(2)).names == ("mine", "random")
    assert tl.learn(base, Mine(), 1, agents={"a": Mine()}).expert == "mine"


def test_a_clusterers_sizes_may_be_numpy_integers_and_density_counts_repeated_cases(base):
    plain, swept = (tl.CBRAgent(base, clusterer=KMeans(k)).clusters for k in (60, np.int64(60)))
    assert (plain == swept).all()
    one_cluster = tl.CBRAgent(base, clusterer=DBSCAN(eps=100, min_samples=50)).clusters
    assert set(one_cluster[base.cases.scenario == "card/3"]) == {0}


def test_sorted_series_are_aligned(base):
    cases, by_p = base.cases, base.cases.sort_values("p")
    assert base[by_p.p > 0.9].cases.p.min() > 0.9
    assert len(base[[]]) == 0
    assert tl.share(by_p.p > 0.5, cases.match) == pytest.approx(tl.share(cases.p > 0.5, cases.match))


def test_rates_do_not_depend_on_the_players_being_named(hands):
    named, unnamed = (tl.behaviour(tl.replay(log)) for log in (hands, hands.drop(columns=["mao_player", "pe_player"])))
    pd.testing.assert_frame_equal(named, unnamed)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda base: tl.duel(tl.RandomAgent(), tl.RandomAgent(), 10**12), "matches"),
        (lambda base: tl.experiment(len, base, replicates=10**9), "replicates"),
        (lambda base: tl.plot_bet_curves({"a": base.cases}, bins=10**7), "bins"),
        (lambda base: tl.CBRAgent(base, min_cases=10**20), "min_cases"),
        (lambda base: tl.CaseBase(None), "download"),
        (lambda base: tl.share(pd.Series([True, False]), pd.Series([1, None])), "unit"),
    ],
)
def test_what_could_only_end_badly_is_refused_by_name(base, call, name):
    with pytest.raises((ValueError, TypeError), match=name):
        call(base)


def test_other_rules_are_kept_and_named():
    rules, players = tl.Rules(12, "leader", False), [tl.ScriptedAgent(), tl.RandomAgent()]
    base = tl.CaseBase(tl.simulate_hands(6, rules=rules))
    run = tl.learn(base, players[0], 4, agents=[tl.CBRAgent(base, "NPS")])
    assert tl.CaseBase(base.cases).rules == tl.ImitationExpert(run.reviews).rules == rules
    shown = [base, tl.duel(*players, 2, rules=rules), tl.round_robin(players, 2, rules=rules)]
    shown.append(tl.experiment(lambda rep: rep.seed % 7, base, replicates=2).to_latex())
    assert all("target=12" in str(result) for result in shown)
    with pytest.raises(ValueError, match="rules"):
        tl.CaseBase(base.cases.drop(columns="rules"))


def test_names_with_dollar_signs_are_kept_from_mathjax():
    field = tl.round_robin({"$5": tl.RandomAgent(), "$10": tl.RandomAgent()}, 2)
    for shown in (field, field.duels[0], tl.Match(0, names=("$5", "$10"))):
        assert "mathjax_ignore" in shown._repr_html_()


def test_no_agent_answers_recorded_positions_of_other_rules(base):
    other = tl.CaseBase(tl.simulate_hands(2, rules=tl.Rules(target=30)))
    agent, screen = tl.CBRAgent(base, "NPS"), tl.SurveyScreen(other[:5], "ana", "ana.jsonl")
    for mix in (
        lambda: tl.strategy_table({"agent": agent, "people": other}, "envido_call", "envido", "score"),
        lambda: screen.stand_in(agent),
        lambda: (screen.stand_in(tl.ScriptedAgent()), tl.kappa(tl.read_surveys("ana.jsonl"), [agent])),
    ):
        with pytest.raises(ValueError, match="different rules"):
            mix()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"position": ', '"place": ', "entry 1: 'position' is missing"),
        ('"source": "agent"', '"source": "Agent."', "entry 1: 'source' has 'Agent.'"),
        ('"name": "ana"', '"name": null', "line 1: 'name' must be text"),
        ('"format_version": 1', '"format_version": "1"', "format_version must be a plain whole number"),
        ("}}\n", "}},\n", "line 2: .*one JSON object.*Extra data"),
    ],
)
def test_an_edited_journal_is_refused_with_the_cause(base, old, new, cause):
    tl.SurveyScreen(base[:3], "ana", journal := Path("ana.jsonl")).stand_in(tl.ScriptedAgent())
    journal.write_text(journal.read_text().replace(old, new))
    with pytest.raises(ValueError, match=cause):
        tl.read_surveys(journal)

"""Revision, on games whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from helpers import views_from
from sklearn.cluster import KMeans

import truco_lab as tl
from truco_lab.game.words import readable
from truco_lab.selfplay.regrets import Regrets

INDEX = {
    "envido": tl.Scheme(KMeans(2), ["p"]),
    "truco": tl.Scheme(KMeans(2), ["solved_p"]),
    "card": tl.Scheme(KMeans(3), ["solved_card"]),
}
HAND = tl.Hand("3e 12c 6o", "1b 2o 4c")


class Refuses(tl.Agent):
    def answer(self, views, rng):
        answers = tl.ScriptedAgent().answer(views, rng)
        for meek in (tl.Answer.PASS, tl.Answer.REFUSE):
            answers[tl.allows(views, meek)] = meek
        return answers


@pytest.fixture(scope="module")
def agent(base):
    return tl.RevisedAgent(base, INDEX, rounds=6, seed=1)


def test_the_update_reaches_the_equilibrium_of_rock_paper_scissors_where_rock_pays_double():
    pays, regrets = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]]), Regrets()
    rows = regrets.rows_of(np.array([0b111, 0b111 + 2**19]))
    for t in range(1, 3001):
        worth = np.zeros((1, len(tl.Answer)))
        worth[0, :3] = pays @ regrets.chances[rows[1 - t % 2], :3]
        regrets.update(rows[[t % 2]], worth, t)
    np.testing.assert_allclose(regrets.average(rows)[:, :3], [[0.25, 0.5, 0.25]] * 2, atol=0.01)


def test_against_a_player_who_always_refuses_it_bets_every_hand(base):
    agent = tl.RevisedAgent(base, INDEX, rounds=6, opponent=Refuses())
    played = tl.duel(agent, Refuses(), 200)
    own = played.decisions.query("player == 'revised'")
    assert (own.answer[own.question == "envido_call"] != "pass").mean() > 0.99
    assert played.win_rate == 1
    assert own.groupby("hand_id").answer.agg(lambda answers: "truco" in set(answers)).mean() > 0.9


def test_it_plays_the_shares_of_its_table_which_counts_the_bases_cases(agent, base):
    table = agent.table
    assert np.allclose(table.groupby("row").share.sum(), 1)
    assert not table.share.between(0, 0.1, "neither").any()
    opening = table.query("scenario == 'truco_call/0' and stake == '' and answer == 'truco'")
    cases = base.cases.assign(cluster=agent.index_clusters).query("scenario == 'truco_call/0' and truco_level == 0")
    calls = cases.answer.eq("truco").groupby(cases.cluster)
    assert opening.cases.tolist() == calls.size().tolist()
    assert np.allclose(opening.case_share, calls.mean())
    assert opening.label.str.match(r"solved_p \S+ to \S+$").all()
    assert 20 < opening.met.sum() < 60
    mixed = table.query("0.3 < share < 0.7").sort_values("cases").iloc[-1]
    asked = base.cases.loc[[agent.votes(base.cases).query("row == @mixed.row").decision.iloc[0]] * 2000]
    given = agent.answer(asked, np.random.default_rng(0)) == tl.Answer[mixed.answer.upper()]
    assert given.mean() == pytest.approx(mixed.share, abs=0.04)


def test_it_is_explained_and_drawn(agent):
    step = agent.explain(HAND).steps[0]
    assert step.answer_vote.share[step.answer] > 0
    assert "the row of cluster" in repr(step)
    assert len(step.cases)
    assert len(tl.cluster_profile(agent, "card/0")) == len(tl.plot_cluster_map(agent, "card/0").collections) == 3
    assert tl.plot_strategy(agent, "truco_call", "solved_p", "table").axes[0].get_title("left") == "revised"


def test_pvcnps_plays_what_has_no_row_and_the_duel_says_so(base):
    agent, views = tl.RevisedAgent(base, {"truco": INDEX["truco"]}, rounds=1, seed=2), views_from(base)
    others = views[~readable(views).question.str.startswith("truco")]
    assert (agent.answer(others, np.random.default_rng(0)) == tl.CBRAgent(base, seed=2).answer(others, None)).all()
    card = base.cases.query("scenario == 'card/0'")[:2]
    assert agent.neighbours(card).case.equals(tl.CBRAgent(base, seed=2).neighbours(card).case)
    assert agent.votes(card).merit.equals(tl.CBRAgent(base, seed=2).votes(card).merit)
    assert "of card, revised had no row, and played as PVCNPS" in repr(tl.duel(agent, tl.RandomAgent(), 2))


def test_it_learns_under_the_rules_of_its_base():
    rules = tl.Rules(12, "leader", flor=False)
    agent = tl.RevisedAgent(tl.CaseBase(tl.simulate_hands(10, rules=rules)), KMeans(1), rounds=1)
    assert tl.duel(agent, tl.RandomAgent(), 2).rules == rules
    with pytest.raises(ValueError, match="different rules"):
        tl.RevisedAgent(agent.base, INDEX, opponent=tl.BalancedAgent())


@pytest.mark.slow
def test_its_arguments_rebuild_it_on_any_number_of_workers(agent):
    again = tl.RevisedAgent(**agent.get_params())
    one, two = (tl.duel(own, tl.RandomAgent(), 2002, n_jobs=n).matches for own, n in ((agent, 1), (again, 2)))
    pd.testing.assert_frame_equal(agent.table, again.table)
    assert one.equals(two)

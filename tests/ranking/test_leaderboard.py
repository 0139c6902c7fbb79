"""The leaderboard, and where an agent loses."""

from importlib import import_module

import pandas as pd
import pytest
from sklearn.cluster import KMeans

import truco_lab as tl

module = import_module("truco_lab.ranking.leaderboard")
TRUCO = {"truco": tl.Scheme(KMeans(2), ["solved_p"])}


class GivesUp(tl.Agent):
    """It plays as balanced, but refuses every truco."""

    def answer(self, views, rng):
        answers = BALANCED.answer(views, rng)
        answers[views["question"] == tl.Question.TRUCO_REPLY] = tl.Answer.REFUSE
        return answers


BALANCED = tl.BalancedAgent()


@pytest.mark.slow
def test_each_entry_is_played_voted_and_revised_and_a_function_as_it_is(base):
    entries = {"$mine$": TRUCO, "twice": lambda rep: rep.agent("NPS", rep.base + rep.base), "it": lambda rep: BALANCED}
    board = tl.leaderboard(base[:2000], entries, quick=True)
    table = board.table.set_index(["scheme", "use", "opponent"]).xs("balanced", level="opponent")
    assert table.estimate.is_monotonic_decreasing and table.index[0] == ("it", "no cases") and len(board.table) == 12
    assert table.cases.dropna().to_dict() == {
        ("$mine$", "voted"): 2000,
        ("$mine$", "revised"): 2000,
        ("twice", "voted"): 4000,
    }
    assert table.rows.dropna().index.tolist() == [("$mine$", "revised")]
    assert "reference results do not apply" in repr(board) and "$mine$ leaves envido, card to PVCNPS" in board.caption
    assert r"\$mine\$ & revised &" in board.to_latex() and "KMeans(n_clusters=2)" in board.methods()
    assert len(board.plot("panel").get_yticklabels()) == 3


@pytest.mark.slow
def test_the_reference_results_stand_beside_the_entries_on_the_peoples_baseline_alone(human, monkeypatch):
    monkeypatch.setattr(module, "_FULL", module._QUICK)
    base, entry = tl.CaseBase(human.hands), {"cfr": lambda rep: tl.RandomAgent()}
    board = tl.leaderboard(base, entry)
    assert (board.table.role == "reference").sum() == len(pd.read_csv(module.REFERENCES)) > 0 and "cfr *" in repr(board)
    assert set(tl.leaderboard(base[1:], entry).table.role) == {"entry"}


@pytest.mark.slow
def test_a_planted_habit_is_found_and_its_cost_is_the_lost_matches():
    table = tl.losses(GivesUp(), 200, samples=4, seed=1)
    worst, lost = table.iloc[0], tl.duel(GivesUp(), BALANCED, 2000).win_rate - 0.5
    assert (worst.question, worst.habit) == ("truco_reply", "refuses where the judge accepts")
    assert worst.low - 0.02 < lost < worst.high + 0.02 < 0 and abs(table.cost[1:].sum()) < 0.03
    ax = tl.plot_intervals(table)
    assert ax.get_yticklabels()[0].get_text() == "truco_reply" and "Seed: 1." in ax.figure.get_supxlabel()


@pytest.mark.slow
def test_any_grouping_splits_the_same_losses(base):
    agent = tl.CBRAgent(base, "NPS", index=TRUCO)
    groupings = "cluster", ["low", "lacking"], [lambda own: own.p > 0.5, lambda own: own.p > 0.85]
    tables = [tl.losses(agent, 6, by, samples=2) for by in groupings]
    assert list(tables[1])[:4] == ["low_1", "lacking", "cost", "low"]
    assert len({(round(table.cost.sum(), 9), table.decisions.sum()) for table in tables}) == 1
    assert tables[0].query("cluster >= 0").label.str.startswith("solved_p").all() and len(tables[2]) == 3
    with pytest.raises(ValueError, match="needs an agent with an index"):
        tl.losses(tl.RandomAgent(), by="cluster")

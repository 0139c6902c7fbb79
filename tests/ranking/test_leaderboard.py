"""The leaderboard, and where an agent loses."""

import re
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
    entries = {"$mine$": TRUCO, "twice": lambda rep: rep.agent("NPS", rep.base + rep.base), "it": BALANCED}
    board = tl.leaderboard(base[:2000], entries, quick=True)
    table = board.table.set_index(["scheme", "use", "opponent"]).xs("balanced", level="opponent")
    assert table.estimate.is_monotonic_decreasing
    assert table.index[0] == ("it", "no cases")
    assert len(board.table) == 12
    assert table.cases.dropna().to_dict() == {
        ("$mine$", "voted"): 2000,
        ("$mine$", "revised"): 2000,
        ("twice", "with cases"): 4000,
    }
    assert table.rows.dropna().index.tolist() == [("$mine$", "revised")]
    assert "reference results do not apply" in repr(board)
    assert all(
        "leaves envido, card to PVCNPS" in text for text in (repr(board), board.to_latex(caption=""), board.methods())
    )
    assert r"\$mine\$ & revised &" in board.to_latex()
    assert "KMeans (n_clusters 2) on solved_p for truco" in board.methods()
    assert len(board.plot("panel").get_yticklabels()) == 3


@pytest.fixture(scope="module")
def board(base):
    entries = {"random": tl.RandomAgent(), "mine": TRUCO, "copy": TRUCO, "balanced": BALANCED}
    opponents = {"scripted": tl.ScriptedAgent(), "search": tl.SearchAgent()}
    return tl.leaderboard(base[:800], entries, opponents=opponents, rounds=1, matches=40, replicates=2)


@pytest.mark.slow
def test_the_board_is_printed_strongest_first_against_the_opponents_given(board):
    ranked = board.table.query("opponent == 'scripted'")
    assert ranked.estimate.is_monotonic_decreasing
    assert set(board.table.opponent) == {"scripted", "search"}
    for text in (repr(board), board.to_latex()):
        assert re.findall(r"(\w+)[ &]+(voted|revised|no cases)[ &]+\d", text) == list(
            zip(ranked.scheme, ranked.use, strict=True)
        )
        assert "Win rates." in text
        assert "ins against search" in text
    assert len(board.methods()) < 2500
    assert "=" not in board.methods()


@pytest.mark.slow
def test_differences_compare_like_with_like(board):
    found = board.results.differences(scheme="mine").table.query("measure == 'win_rate'")
    assert found.scheme.tolist() == ["copy"] * 4
    assert not found.estimate.any()
    first = board.results.differences().table.query("measure == 'win_rate'")
    assert first.scheme.tolist() == ["balanced"] * 2
    assert (first.estimate > 0.2).all()
    with pytest.raises(ValueError, match=r"add it as an entry: 'k-means 16': .*KMeans\(16\)"):
        board.results.differences(scheme="k-means 16")


def test_the_bar_is_there_before_any_play_and_counts_reused_parts(base, capsys):
    def entry(rep):
        shown.append(capsys.readouterr().err)
        return tl.RandomAgent()

    shown, options = [], {"opponents": [tl.ScriptedAgent()], "quick": True, "cache": "parts"}
    for _ in range(2):
        tl.leaderboard(base, {"a": entry}, **options)
    assert re.search("leaderboard: .* 0/4", shown[0])
    assert " 4/4" in capsys.readouterr().err


@pytest.mark.slow
def test_reference_results_are_shown_only_where_they_apply(human):
    def references(base, **options):
        board = tl.leaderboard(base, {"cfr": tl.RandomAgent()}, matches=2, replicates=2, **options)
        assert ("revised agents are left out" in board.caption) == ("rounds" in options)
        return board.table.query("role == 'reference'")

    base = tl.CaseBase(human.hands)
    assert len(references(base)) == len(pd.read_csv(module.REFERENCES))
    assert set(references(base, rounds=30).use) == {"voted", "with cases", "no cases"}
    assert set(references(base, opponents={"best": BALANCED, "PVCNPS": tl.RandomAgent()}).opponent) == {"best"}
    assert references(base[1:]).empty
    assert references(base, opponents={"balanced": tl.RandomAgent()}).empty


@pytest.mark.slow
def test_a_shipped_reference_result_is_what_the_code_gives(human):
    shipped = pd.read_csv(module.REFERENCES).query(
        "scheme == 'k-means 4' and use == 'voted' and opponent == 'balanced'"
    )
    index = eval(shipped.entry.item(), {"tl": tl, "KMeans": KMeans})

    def voted(rep):
        """The estimate is from the whole base, so the half-samples may have a cheaper scheme."""
        return tl.VotedAgent(rep.base, {"card/0": KMeans(1)} if rep.is_half_sample else index, seed=rep.seed)

    entry = {"again": voted}
    board = tl.leaderboard(tl.CaseBase(human.hands), entry, opponents=[BALANCED], seed=shipped.seed.item())
    assert board.table.query("role == 'entry'").estimate.item() == pytest.approx(shipped.estimate.item(), abs=0.004)


def test_a_group_is_a_derived_value_or_none_and_a_function_keeps_the_index(base):
    table = tl.losses(tl.RandomAgent(), 4, by="winner_1", samples=1)
    assert "none" in set(table.winner_1)
    assert "none" in set(tl.behaviour(base.cases, "winner_1").winner_1)
    assert set(tl.behaviour(base.cases, ["is_mao", "solved_card"]).solved_card) == set(
        tl.with_derived(base.cases).solved_card
    )
    with pytest.raises(ValueError, match="another index"):
        tl.losses(tl.RandomAgent(), 2, by=lambda rows: rows.reset_index().seat)


@pytest.mark.slow
def test_a_planted_habit_is_found_and_its_cost_is_the_lost_matches():
    table = tl.losses(GivesUp(), 200, samples=4, seed=1)
    worst, lost = table.iloc[0], tl.duel(GivesUp(), BALANCED, 2000).win_rate - 0.5
    assert (worst.question, worst.habit) == ("truco_reply", "refuses where the judge accepts")
    assert worst.low - 0.02 < lost < worst.high + 0.02 < 0
    assert abs(table.cost[1:].sum()) < 0.03
    ax = tl.plot_intervals(table)
    assert ax.get_yticklabels()[0].get_text() == "truco_reply"
    assert "Seed: 1." in ax.figure.get_supxlabel()


@pytest.mark.slow
def test_any_grouping_splits_the_same_losses(base):
    agent = tl.CBRAgent(base, "NPS", index=TRUCO)
    groupings = "cluster", ["low", "lacking"], [lambda own: own.p > 0.5, lambda own: own.p > 0.85]
    tables = [tl.losses(agent, 6, by, samples=2) for by in groupings]
    assert list(tables[1])[:4] == ["low_1", "lacking", "cost", "low"]
    assert len({(round(table.cost.sum(), 9), table.decisions.sum()) for table in tables}) == 1
    assert tables[0].query("cluster >= 0").label.str.startswith("solved_p").all()
    assert len(tables[2]) == 3
    with pytest.raises(ValueError, match="needs an agent with an index"):
        tl.losses(tl.RandomAgent(), by="cluster")

import numpy as np
import pandas as pd
import pytest
from helpers import POLICIES

import truco_lab as tl


@pytest.fixture(scope="module")
def result(base):
    return tl.duel(tl.CBRAgent(base), tl.RandomAgent(), 200, seed=1)


def test_a_pair_plays_the_same_deals_with_the_seats_swapped(result):
    first, second = (result.hands[result.hands.match % 2 == odd].set_index(["pair", "hand"]) for odd in (0, 1))
    both = first.join(second.add_suffix("_twin"), how="inner")
    assert len(both) > 300
    assert (both.mao_cards == both.mao_cards_twin).all()
    assert (both.pe_cards == both.pe_cards_twin).all()
    assert (both.mao_player == both.pe_player_twin).all()


def test_matches_follow_from_their_hands(result):
    for (_, match), (_, hands) in zip(result.matches.iterrows(), result.hands.groupby("match"), strict=True):
        score, winner = dict.fromkeys(result.names, 0), None
        for row in hands.to_dict("records"):
            players = row["mao_player"], row["pe_player"]
            assert winner is None
            assert (row["mao_score"], row["pe_score"]) == tuple(map(score.get, players))
            state = tl.Hand.from_log(row).state()[0]
            for points in (state["envido_points"], state["truco_points"]):
                score = {name: score[name] + int(gain) for name, gain in zip(players, points, strict=True)}
                winner = winner or next((name for name in score if score[name] >= 24), None)
        assert (hands.mao_player.to_numpy()[1:] == hands.pe_player.to_numpy()[:-1]).all()
        assert (match.winner, match.hands, match.score) == (winner, len(hands), score["PVCNPS"])
        assert not match.by_falta or "falta_envido accept" in row["actions"]
    assert result.win_rate == result.matches.won.mean()
    assert 0 < result.falta_share < 1


def test_deals_are_uniform():
    hands = tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 2000).hands.query("match % 2 == 0")
    for column in ("mao_cards", "pe_cards"):
        counts = hands[column].str.split().explode().value_counts()
        assert len(counts) == 40
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 72


@pytest.mark.slow
def test_the_seed_decides_everything_on_any_number_of_workers(base):
    class Timid(tl.Agent):
        def answer(self, views, rng):
            return np.where(tl.allows(views, tl.Answer.PASS), tl.Answer.PASS, tl.RandomAgent().answer(views, rng))

    agents = tl.CBRAgent(base, tl.Policy("PV", "lottery")), Timid()
    one, two, other = (tl.duel(*agents, 4400, seed=seed, n_jobs=n) for seed, n in ((1, 1), (1, 2), (2, 1)))
    pd.testing.assert_frame_equal(one.hands, two.hands)
    assert not one.hands.equals(other.hands)


def test_the_interval_takes_the_pair_as_its_unit(base):
    mirror = tl.duel(tl.CBRAgent(base), tl.CBRAgent(base), 1000)
    assert mirror.win_rate == 0.5
    assert 0 < mirror.interval[1] - 0.5 < 0.005
    assert mirror.names == ("PVCNPS", "PVCNPS (2)")


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_beats_the_random_player_on_the_human_base(human, policy):
    assert tl.duel(tl.CBRAgent(tl.CaseBase(human.hands), policy), tl.RandomAgent(), 2000, seed=1).interval[0] > 0.5


def test_a_round_robin_is_its_duels(base):
    agents = {"cases": tl.CBRAgent(base), "rules": tl.ScriptedAgent(), "chance": tl.RandomAgent()}
    tournament = tl.round_robin(agents, 400, seed=2)
    wins = [tl.duel(agents["cases"], agents[other], 400, seed=2).win_rate for other in ("rules", "chance")]
    table = tournament.table
    assert table.loc["cases", "win_rate"] == pytest.approx(np.mean(wins))
    assert table["elo"].sum() == pytest.approx(0, abs=1e-6)
    assert table.index[-1] == table["elo"].idxmin() == "chance"
    assert "simulated" in repr(tournament)


@pytest.mark.parametrize("name", ["hands.parquet", "hands.csv"])
def test_a_long_duel_streams_its_hands_instead_of_holding_them(monkeypatch, name):
    agents = tl.ScriptedAgent(), tl.RandomAgent()
    held = tl.duel(*agents, 2100)
    monkeypatch.setattr("truco_lab.experiments.duels.MOST_MATCHES_KEPT", 100)
    streamed = tl.duel(*agents, 2100, log=name)
    pd.testing.assert_frame_equal(streamed.hands, held.hands)
    pd.testing.assert_frame_equal(streamed.differences, held.differences)
    with pytest.raises(ValueError, match="log="):
        _ = tl.duel(*agents, 200).hands


def test_other_rules_are_played_and_never_mixed_by_accident(base):
    rules = tl.Rules(target=30, flor=False)
    result = tl.duel(tl.CBRAgent(base), tl.RandomAgent(), 100, rules=rules)
    assert result.matches[["score", "opponent_score"]].max(axis=1).min() >= 30
    assert not result.hands.actions.str.contains("flor").any()
    with pytest.raises(ValueError, match="different rules"):
        tl.duel(tl.CBRAgent(base, "NPS"), tl.CBRAgent(tl.CaseBase(result.hands), "NPS"), 2)


@pytest.mark.parametrize(
    ("options", "message"), [({"matches": 7}, "even"), ({"matches": 0}, "at least 2"), ({"seed": None}, "seed")]
)
def test_bad_duels_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tl.duel(tl.RandomAgent(), tl.RandomAgent(), **options)


def test_agents_whose_names_clash_are_all_kept():
    named = type("Named", (tl.RandomAgent,), {"name": "random (2)"})
    assert len(tl.round_robin([tl.RandomAgent(), tl.RandomAgent(), named()], 2).table) == 3


def test_an_end_that_one_pair_leaves_unknown_is_not_printed():
    assert "nan" not in repr(tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 2))

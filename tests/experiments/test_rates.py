import numpy as np
import pandas as pd
import pytest

import truco_lab as tl


def test_rates_agree_with_plain_pandas(hands):
    decisions = tl.replay(hands)
    rates = tl.behaviour(decisions, "seat").set_index(["seat", "measure", "kind"])
    for seat, own in decisions.groupby("seat"):
        counted = own[~own.question.isin(["showdown", "flor_reply"]) & (own.answer != "flor")]
        bets, bluffs = counted[counted.question != "card"], own[own.deception == "truco_bluff"]
        plain = {
            ("deceptiveness", "all"): counted.deception.notna().mean(),
            ("aggressiveness", "all"): (~bets.answer.isin(["pass", "accept", "refuse"])).mean(),
            ("bluff_success", "all"): own[own.deception.notna()].succeeded.mean(),
            ("per_opportunity", "truco_bluff"): len(bluffs) / (own.opportunity == "truco_bluff").sum(),
            ("successes_per_match", "truco_bluff"): bluffs.succeeded.sum()
            / own.groupby(["match", "player"], observed=True).ngroups,
            ("points_per_bluff", "truco_bluff"): bluffs.points.mean(),
        }
        for key, value in plain.items():
            row = rates.loc[(seat, *key)]
            assert row.low < row.estimate == pytest.approx(value)
            assert row.estimate < row.high


def test_rates_group_any_way(hands):
    decisions = tl.replay(hands)
    table = tl.behaviour(decisions, ["player", decisions.score > decisions.opponent_score])
    total = tl.behaviour(decisions).query("measure == 'deceptiveness'").n.item()
    assert table.query("measure == 'deceptiveness'").n.sum() == total


def test_a_bet_curve_finds_a_planted_bluff_rate():
    decisions = tl.duel(tl.ScriptedAgent(bluff=0.3), tl.ScriptedAgent(bluff=0.3), 400).decisions
    curve = tl.bet_curve(decisions).query("question == 'envido_call' and p < 0.5")
    np.testing.assert_allclose(curve.estimate, 0.3, atol=0.06)


def test_points_per_bluff_leave_out_slow_plays_and_each_kind_has_its_success(hands):
    decisions = tl.replay(hands)
    rates = tl.behaviour(decisions).set_index(["measure", "kind"]).estimate
    bluffs = decisions[decisions.deception.str.contains("bluff|fishing", na=False)]
    assert rates["points_per_bluff", "all"] == pytest.approx(bluffs.points.mean())
    for kind, own in decisions.groupby("deception"):
        assert rates["bluff_success", kind] == pytest.approx(own.succeeded.mean())


@pytest.mark.parametrize("by", [None, "player"])
def test_rates_per_match_of_two_duels_joined_are_their_mean(by):
    duels = [tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 20, seed=seed).decisions for seed in (1, 2)]
    first, second, both = (
        tl.behaviour(table, by).query("measure == 'successes_per_match' and kind == 'all'").iloc[0]
        for table in (*duels, pd.concat(duels).sample(frac=1, random_state=0))
    )
    assert both.n == first.n + second.n
    assert both.estimate == pytest.approx((first.estimate + second.estimate) / 2)

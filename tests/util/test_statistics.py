"""Calibration. Each bound is about three standard errors of the share that it checks."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from statsmodels.stats.multitest import multipletests

import truco_lab as tl
from truco_lab._util.statistics import holm, linearised, mean_share, mean_test

MEASURES = ["win_rate", "deceptiveness", "aggressiveness", "bluff_success"]


def test_known_answers():
    assert mean_test([1, 2, 3, 4, 5]) == pytest.approx((3, 1.036757, 4.963243, 0.013236, 1.897367), abs=1e-6)
    np.testing.assert_allclose(holm([0.01, 0.04, 0.03, np.nan]), [0.04, 0.09, 0.09, np.nan])
    p = np.random.default_rng(0).random(20) ** 4
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])
    assert linearised(np.array([1, 5]), np.array([4, 6])).mean() == pytest.approx(0.6)
    assert mean_share(np.ones(10)) == pytest.approx((1, 0.691503, 1))  # Clopper and Pearson's


@pytest.mark.slow
def test_two_copies_of_one_agent_differ_about_one_time_in_twenty():
    duels = (tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 100, seed=seed) for seed in range(600))
    false_alarms = (
        pd.DataFrame([result.pair_differences() for result in duels]).map(lambda d: mean_test(d).p) < 0.05
    ).mean()
    assert false_alarms[MEASURES].between(0.023, 0.077).all(), false_alarms


@pytest.mark.slow
def test_a_planted_difference_is_found_at_the_stated_power():
    agents = tl.ScriptedAgent(), tl.ScriptedAgent(bluff=0.45)
    pilot = tl.duel(*agents, 40_000, seed=1000).differences.loc["win_rate"]
    matches = tl.matches_needed(pilot["estimate"], spread=pilot["spread"], power=0.8)
    found = [mean_test(tl.duel(*agents, matches, seed=seed).pair_wins() - 0.5).p < 0.05 for seed in range(300)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.08)


@pytest.mark.slow
def test_intervals_of_rates_cover_the_truth():
    agents = tl.ScriptedAgent(), tl.RandomAgent()
    truth = tl.duel(*agents, 40_000, seed=1000)
    rate = truth.pair_rates()[0]["bluff_success", "all"].mean()
    duels = [tl.duel(*agents, 100, seed=seed) for seed in range(400)]
    intervals = [(mean_share(d.pair_rates()[0]["bluff_success", "all"])[1:], d.interval) for d in duels]
    covered = [(a[0] <= rate <= a[1], b[0] <= truth.win_rate <= b[1]) for a, b in intervals]
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.033)


@pytest.mark.slow
def test_tiny_duels_give_possible_intervals_with_some_width():
    for seed in range(12):
        result = tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, seed=seed)
        hands, differences = result.summary.loc["hands_per_match"], result.differences
        assert hands.low >= 1
        assert hands.low != hands.high
        assert (differences.low < differences.high).all()
        assert differences.loc["win_rate"].high <= 0.5
        assert differences[["low", "high"]].abs().max().max() <= 1
        assert (differences.p > 0).all()
        assert (result.behaviour.query("measure == 'successes_per_match'").low >= 0).all()


def test_a_rate_counts_only_the_units_that_had_a_chance(hands):
    decisions = tl.replay(hands)
    failed = decisions.index[decisions.deception.notna() & ~decisions.succeeded][[0, -1]]
    rates = tl.behaviour(decisions[decisions.deception.isna() | decisions.index.isin(failed)])
    rate = rates.query("measure == 'bluff_success' and kind == 'all'").iloc[0]
    assert (rate.n, rate.estimate, rate.low) == (2, 0, 0)
    assert 0.6 < rate.high < 0.9


@pytest.mark.parametrize(("difference", "spread", "power", "alpha"), [(0.1, 0.05, 0.95, 0.001), (-0.3, 0.3, 0.5, 0.05)])
def test_the_matches_needed_are_the_fewest_that_reach_the_power(difference, spread, power, alpha):
    def reached(pairs):
        studies = np.random.default_rng(0).normal(difference, spread, (20_000, pairs))
        return (ttest_1samp(studies, 0, axis=1).pvalue < alpha).mean()

    pairs = tl.matches_needed(difference, spread=spread, power=power, alpha=alpha) // 2
    assert reached(pairs - 1) < power < reached(pairs)

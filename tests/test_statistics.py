"""Calibration. Each bound is about three standard errors of the share that it checks."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import truco_lab as tl
from truco_lab._util.statistics import holm, linearised, mean_share, mean_test
from truco_lab.paper.claims import ABOVE_ZERO, DESCRIPTIVE, NO_RISE, Contrast, at_paper_size, with_verdicts

MEASURES = ["win_rate", "deceptiveness", "aggressiveness", "bluff_success"]


def test_known_answers():
    assert mean_test([1, 2, 3, 4, 5]) == pytest.approx((3, 1.036757, 4.963243, 0.013236, 1.897367), abs=1e-6)
    np.testing.assert_allclose(holm([0.01, 0.04, 0.03, np.nan]), [0.04, 0.09, 0.09, np.nan])
    p = np.random.default_rng(0).random(20) ** 4
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])
    assert linearised(np.array([1, 5]), np.array([4, 6])).mean() == pytest.approx(0.6)
    assert mean_share(np.ones(10)) == pytest.approx((1, 0.691503, 1))  # Clopper and Pearson's


def test_two_copies_of_one_agent_differ_about_one_time_in_twenty():
    duels = (tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 100, seed=seed) for seed in range(600))
    false_alarms = (
        pd.DataFrame([result.pair_differences() for result in duels]).map(lambda d: mean_test(d).p) < 0.05
    ).mean()
    assert false_alarms[MEASURES].between(0.023, 0.077).all(), false_alarms


def test_a_planted_difference_is_found_at_the_stated_power():
    agents = tl.ScriptedAgent(), tl.ScriptedAgent(bluff=0.45)
    pilot = tl.duel(*agents, 40_000, seed=1000).differences.loc["win_rate"]
    matches = tl.matches_needed(pilot["estimate"], spread=pilot["spread"], power=0.8)
    found = [mean_test(tl.duel(*agents, matches, seed=seed).pair_wins() - 0.5).p < 0.05 for seed in range(300)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.08)


def test_intervals_of_rates_cover_the_truth():
    agents = tl.ScriptedAgent(), tl.RandomAgent()
    truth = tl.duel(*agents, 40_000, seed=1000)
    rate = truth.pair_rates()[0]["bluff_success", "all"].mean()
    duels = [tl.duel(*agents, 100, seed=seed) for seed in range(400)]
    intervals = [(mean_share(d.pair_rates()[0]["bluff_success", "all"])[1:], d.interval) for d in duels]
    covered = [(a[0] <= rate <= a[1], b[0] <= truth.win_rate <= b[1]) for a, b in intervals]
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.033)


def test_the_verdict_rule():
    rows = [
        ("A", ABOVE_ZERO, 0.05, 0.08, 0.001, "supported", "supported", "2 of 2"),
        ("A", ABOVE_ZERO, 0.02, 0.04, 0.04, "supported", "supported", "2 of 2"),  # "all" needs no correction
        ("B", ABOVE_ZERO, 0.05, 0.08, 0.001, "supported", "contradicted", "1 of 2"),
        ("B", ABOVE_ZERO, -0.05, -0.02, 0.001, "contradicted", "contradicted", "1 of 2"),
        ("C", NO_RISE, 0.0, 0.009, 0.9, "supported", "supported", "1 of 1"),
        ("C", DESCRIPTIVE, -0.3, -0.2, 0.001, "descriptive", "supported", "1 of 1"),
        ("D", NO_RISE, 0.03, 0.05, 0.01, "contradicted", "contradicted", "0 of 1"),
        ("E", NO_RISE, 0.0, 0.02, 0.9, "inconclusive", "inconclusive", "0 of 2"),
        ("E", NO_RISE, 0.03, 0.05, 0.04, "inconclusive", "inconclusive", "0 of 2"),  # lost to Holm's correction
        ("F", ABOVE_ZERO, -0.02, -0.001, 0.04, "inconclusive", "inconclusive", "0 of 2"),  # likewise
        ("F", ABOVE_ZERO, 0.0, 0.02, 0.9, "inconclusive", "inconclusive", "0 of 2"),
        ("G", DESCRIPTIVE, 0.3, 0.4, 0.001, "descriptive", "descriptive", ""),
    ]
    table = pd.DataFrame([row[:5] for row in rows], columns=["id", "expected", "estimate", "high", "p"])
    judged = with_verdicts(table.assign(expert="x", data_high=table.high, data_p=table.p / 10))
    assert list(zip(judged.verdict, judged.claim_verdict, judged.holds, strict=True)) == [row[5:] for row in rows]
    assert judged.data_claim_verdict[judged.id.isin(["E", "F"])].eq("contradicted").all()


def test_tiny_duels_give_possible_intervals_with_some_width():
    for seed in range(12):
        result = tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, seed=seed)
        hands, differences = result.summary.loc["hands_per_match"], result.differences
        assert hands.low >= 1 and hands.low != hands.high
        assert (differences.low < differences.high).all() and differences.loc["win_rate"].high <= 0.5
        assert differences[["low", "high"]].abs().max().max() <= 1 and (differences.p > 0).all()
        assert (result.behaviour.query("measure == 'successes_per_match'").low >= 0).all()


def test_studies_of_the_papers_size():
    noise = np.random.default_rng(0).normal(size=(2, 25 * 4000))
    both = at_paper_size([Contrast("C6", "", "", values) for values in noise])
    one = at_paper_size([Contrast("C6", "", "", noise[0])])
    assert both["points that way"].mean() == pytest.approx(0.25, abs=0.02)
    assert one["significantly"].mean() == pytest.approx(0.025, abs=0.008)

"""The replicate loop, its intervals and its cache."""

import hashlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

import truco_lab as tl
from truco_lab.paper.claims import UNITS_IN_STUDY

SMALL = {"replicates": 2, "matches": 20}


def drawn(rep, shift=0):
    return {"x": shift + np.random.default_rng(rep.seed).normal() + 100 * rep.is_half_sample}


def test_the_estimate_comes_from_the_data_and_the_wider_interval_from_single_resamples(base):
    results = tl.experiment(drawn, base, replicates=10)
    as_is, bootstraps = (results.values.value[results.values.half_sample == kind] for kind in (False, True))
    assert (len(as_is), len(bootstraps)) == (5, 10)
    m, wide, narrow = as_is.mean(), t.ppf(0.975, 9) * bootstraps.std(), t.ppf(0.975, 4) * as_is.sem()
    found = results.table.iloc[0][["estimate", "low", "high", "data_low", "data_high"]].tolist()
    assert found == pytest.approx([m, m - wide, m + wide, m - narrow, m + narrow])
    assert abs(m) < 5


@pytest.mark.parametrize("never", [np.zeros(20, bool), np.zeros(20), 0.0])
def test_an_event_that_never_happened_keeps_an_interval(base, never):
    found = tl.experiment(lambda rep: {"seen": never}, base, units={"seen": "share"}).table.iloc[0]
    assert found.low == 0 < found.data_high <= found.high < 0.25


def test_results_name_the_expert_whose_cases_played(base):
    learned = tl.learn(base, tl.ScriptedAgent(), 2).learned
    results = tl.experiment(lambda rep: rep.panel(rep.agent("NPS", rep.base + learned)), base, replicates=2, matches=2)
    assert "Data: simulated; simulated + expert (scripted)." in results.caption


def test_a_match_that_is_held_out_of_the_base_is_held_out_of_every_table(base, hands):
    cases, strangers = base.cases, pd.DataFrame({"match": [f"other-{n}" for n in range(12)]})

    def check(rep):
        own, rest = rep.base.origin.match.value_counts(), set(rep.held_out.origin.match)
        assert rest == set(hands.match) - set(own.index)
        assert bool(rest) == rep.is_half_sample
        assert rep.resample(cases.sort_values("p")).match.value_counts().to_dict() == own.to_dict()
        few = rep.resample(cases[cases.match < 7].astype({"match": float}))
        assert few.match.value_counts().to_dict() == own[own.index < 7].to_dict()
        company = rep.resample(pd.concat([strangers[::-1], cases[["match"]].astype(str)])).match.value_counts()
        assert company.to_dict() == own.rename(str).to_dict() | rep.resample(strangers).match.value_counts().to_dict()
        for log in (hands, hands.drop(columns="hand")):
            counters = [b.cases.filter(regex="successes$").sum() for b in (tl.CaseBase(rep.resample(log)), rep.base)]
            assert counters[0].equals(counters[1])
        return len(rest) / 40

    shares = tl.experiment(check, base, replicates=4).values.query("half_sample").value
    assert set(shares) == {0.5}


def test_halves_do_not_depend_on_the_order_of_the_base(base):
    def drawn(base):
        return tl.experiment(lambda rep: rep.base.origin.match.unique().mean(), base, replicates=3).values.value

    assert drawn(base).equals(drawn(base[::-1]))
    assert drawn(base).nunique() == 4


@pytest.mark.slow
def test_a_totals_interval_does_not_shrink_with_its_half(base):
    def counts(rep, least):
        return {"cases": np.count_nonzero(rep.base.records["p"] >= least), "mean": rep.base.records["p"].mean()}

    with pytest.raises(ValueError, match="'cases': 'total'"):
        tl.experiment(counts, base, {"least": [0]})
    results = tl.experiment(counts, base, {"least": [0, 0.5]}, replicates=200, units={"cases": "total"})
    by_match = pd.crosstab(base.cases.match, base.cases.p >= 0.5)
    errors = [own.std() * len(own) ** 0.5 for own in (by_match.sum(axis=1), by_match[True], by_match[False])]
    found = pd.concat([results.table, results.differences().table]).query("measure == 'cases'")
    assert found.standard_error.tolist() == pytest.approx(errors, rel=0.15)
    assert "totals: cases." in results.methods()
    declared = tl.experiment(drawn, base, units={"x": "total"}).table.standard_error
    assert declared.item() == 2 * tl.experiment(drawn, base).table.standard_error.item()


def test_an_agent_that_draws_gives_the_same_in_any_replicate_and_afterwards(base):
    agent, hand = tl.RandomAgent(), tl.Hand("3c 4c 12o", "1e 5b 6b")

    def calls(rep):
        return sum(len(agent.choose(hand)) for _ in range(30))

    assert set(tl.experiment(calls, base, replicates=2).values.value) == {calls(None)} != {calls(None)}


def test_agents_without_rules_play_under_the_bases():
    short = tl.CaseBase(tl.duel(tl.ScriptedAgent(), tl.ScriptedAgent(), 24, rules=tl.Rules(target=6)).hands)
    results = tl.experiment(lambda rep: rep.duel(tl.ScriptedAgent(), tl.RandomAgent()), short, **SMALL)
    assert results.values.query("measure == 'hands_per_match'").value.max() < 4
    assert "to 6 points, with flor," in results.methods()


@pytest.mark.slow
def test_the_wider_interval_covers_the_population():
    """The small version of benchmarks/intervals.py, on two rates that the cases give without any play."""
    whole = tl.CaseBase(tl.simulate_hands(1500, seed=1))
    whole = whole[whole.cases.scenario == "truco_call/0"]

    def rates(rep):
        cases = rep.base.records
        return {"win_rate": cases["won"].mean(), "deceptiveness": (cases["deception"] > 0).mean()}

    sample = np.random.default_rng(0).permutation(1500)[whole.origin.match] % 50
    tables = pd.concat([tl.experiment(rates, whole[sample == n], replicates=12, seed=n).table for n in range(50)])
    for _, found in tables.groupby("measure"):
        truth = found.estimate.mean()
        covered = {k: ((found[f"{k}low"] <= truth) & (truth <= found[f"{k}high"])).mean() for k in ("", "data_")}
        assert covered[""] >= 0.88
        assert covered["data_"] < 0.2
        assert 0.9 < (found.high - found.low).mean() / (2 * 1.96 * found.estimate.std()) < 1.5


def test_differences_are_paired_and_corrected(base):
    def noisy(rep, shift, scale):
        own = np.random.default_rng([rep.seed, shift, scale]).normal()
        return {"x": 50 * np.random.default_rng(rep.seed).normal() + shift * scale + own}

    results = tl.experiment(noisy, base, {"shift": [0, 10], "scale": [0, 1]})
    table = results.differences(shift=0).table
    assert table[["scale", "verdict"]].to_numpy().tolist() == [[0, "no difference found"], [1, "higher"]]
    assert table.p_holm[1] == pytest.approx(2 * table.p[1])
    assert len(results.differences().table) == 3
    with pytest.raises(ValueError, match="no result has shift=3"):
        results.differences(shift=3)


@pytest.mark.slow
def test_a_sweep_plots_a_curve_and_gives_latex_on_any_number_of_workers(base):
    def gain(rep, min_cases):
        return rep.duel(rep.agent("NPS", min_cases=min_cases), rep.reference("NPS"))

    one, two = (tl.experiment(gain, base, {"min_cases": [30, 1, 5]}, n_jobs=n, **SMALL) for n in (1, 2))
    pd.testing.assert_frame_equal(one.table, two.table)
    wins = one.table.query("measure == 'win_rate'").sort_values("min_cases")
    assert one.plot().lines[0].get_xydata().tolist() == wins[["min_cases", "estimate"]].to_numpy().tolist()
    assert "quick run" in plt.gcf().get_supxlabel().replace("\n", " ")
    assert "Data: simulated. Seed: 0" in one.caption
    assert r"Min cases & Win rate \\" in one.to_latex("win_rate")
    assert r"5 & 50.0\% (" in one.to_latex()
    shares = one.table[one.table.measure != "hands_per_match"].query("measure != 'successes_per_match'")
    assert shares.filter(regex="low|high").stack().between(0, 1).all()
    assert (one.table.low >= 0).all()
    assert (wins.high > wins.low).all()  # though an agent against itself wins one match of every pair
    plt.close("all")


def test_users_text_stays_text(base):
    results = tl.experiment(drawn, base, {"shift": {"$a_b$ <i> 5% & #": 0, "[1] ~^\\": 1}}, **SMALL)
    latex = results.to_latex()
    assert r"\$a\_b\$ \textless{}i\textgreater{} 5\% \& \# &" in latex
    assert "\n{[}1] " in latex
    assert "<i>" not in results._repr_html_()
    results.plot().figure.canvas.draw()
    plt.close("all")


def test_replicates_that_agree_by_chance_claim_nothing(base):
    def agreeing(rep, x):
        return {"win_rate": 0.7, "cases": 3 * x, "on_data": x * rep.seed * rep.is_half_sample, "endless": np.inf}

    results = tl.experiment(agreeing, base, {"x": [1, 2]}, units={"cases": "count"}, **SMALL)
    assert results.table.loc[0, ["low", "high", "p", "data_p"]].tolist() == [0, 1, 1, 1]
    assert results.table.loc[1, ["measure", "low", "high"]].tolist() == ["cases", 0, np.inf]
    assert np.isfinite(results.plot("cases").get_ylim()).all()
    for found in (results, results.differences(), tl.experiment(agreeing, base, {"x": [1, 2]}).differences()):
        assert not re.search(r"nan|\?", repr(found) + found.to_latex() + found._repr_html_(), re.IGNORECASE)
        assert not found.table[["p", "data_p"]].eq(0).any(axis=None)
    assert "inf" in repr(results)


def test_the_wider_interval_is_never_the_narrower(base):
    table = tl.experiment(drawn, base, {"shift": range(2)}, replicates=4, seed=3).table
    calm = tl.experiment(lambda rep: {"win_rate": 0.6 + rep.seed % 97 / (1e3, 1e5)[rep.is_half_sample]}, base).table
    for found in (table, calm):
        assert (found.low <= found.data_low).all()
        assert (found.high >= found.data_high).all()
    assert calm.p.item() == calm.data_p.item()


def test_power_finds_the_planted_sources_of_noise(base):
    def planted(rep, side):
        shared, own = np.random.default_rng(rep.seed), np.random.default_rng([rep.seed, side])
        seeds, matches = own.normal(0, [0.01, 0.02 * rep.is_half_sample]) * side
        return {"gain": shared.normal(0, 1, 400) + side * own.normal(0, 0.4, 400) + seeds + matches}

    gaps = tl.experiment(planted, base, {"side": [0, 1]}, replicates=600).differences()
    found = gaps.power.iloc[0]
    assert found[["from_deals", "from_seeds", "from_matches"]].tolist() == pytest.approx([4 / 9, 1 / 9, 4 / 9], abs=0.1)
    assert found[["detectable", "pair_spread"]].tolist() == pytest.approx([0.084, 0.4], rel=0.1)
    assert "would be found four times in five" in repr(gaps)


@pytest.mark.parametrize("values", [[None, 5], [(1, 2), (3, 4)], [tl.Rules(), tl.Rules(30)], {"a": [1], "b": [2]}])
def test_a_difference_takes_the_value_that_the_grid_listed(base, values):
    first, second = values.values() if isinstance(values, dict) else values
    results = tl.experiment(lambda rep, x: 3 * (x == second), base, {"x": values}, **SMALL)
    assert results.differences(x=first).table.estimate.tolist() == [3]


def test_a_measure_may_have_a_parameters_name(base):
    results = tl.experiment(lambda rep, clusters: {"clusters": 3}, base, {"clusters": [40, 80]}, **SMALL)
    assert "40 & 3.0" in results.to_latex()
    assert "clusters (measured)" in repr(results)


def test_methods_and_captions_say_how_the_results_were_made(hands):
    tl.write_hands(hands, "ours.csv")
    log = tl.read_hands("ours.csv")
    whole, sha = tl.CaseBase(log), hashlib.sha256(Path("ours.csv").read_bytes()).hexdigest()

    def results_of(base, **options):
        return tl.experiment(
            lambda rep, n: rep.panel(rep.agent("NPS", min_cases=n), matches=36),
            base,
            {"n": [1, 2]},
            replicates=3,
            seed=7,
            **options,
        )

    results = results_of(whole)
    said = [
        sha,
        "from 40 matches",
        "to 24 points",
        "12 matches",
        "3 half-samples",
        "min_cases 2",
        "seed was 7",
        tl.__version__,
    ]
    assert [words for words in said if words not in results.methods()] == []
    assert "12 matches" in results.caption
    assert "Holm" in results.differences().methods()
    assert "Holm" not in results.methods()
    whole[:900].save("part.parquet")
    for part in (
        whole[:900],
        tl.CaseBase(log.head(90)),
        tl.CaseBase(whole.cases.query("p > 0.2")),
        tl.CaseBase.load("part.parquet"),
    ):
        assert "only part" in (found := results_of(part)).caption
        assert sha in found.methods()
    assert "only part" not in results.caption + results_of(tl.CaseBase(whole.cases)).caption


def test_labels_and_units_come_from_what_is_returned(base):
    def frame(rep):
        return pd.DataFrame({"hit": [rep.seed % 2, 0.5]}, pd.Index(["a", "b"], name="part"))

    table = tl.experiment(frame, base, units={"hit": "share"}).table
    assert table.part.tolist() == ["a", "b"]
    assert table.low.min() == 0
    agents = [tl.RandomAgent(), tl.ScriptedAgent()]
    table = tl.experiment(lambda rep: rep.round_robin(agents), base, **SMALL).table
    assert table.query("measure == 'win_rate'").estimate.sum() == pytest.approx(1)
    table = tl.experiment(lambda rep: rep.panel(agents[1]), base, **SMALL).table
    assert table.estimate[0] == pytest.approx(table.estimate[1:].mean())
    assert len(table) == 4


def test_a_failing_point_is_named_and_costs_the_others_nothing(base, caplog):
    results = tl.experiment(lambda rep, n: 1 / n + rep.seed, base, {"n": [1, 0, 2]}, **SMALL)
    assert results.table.n.tolist() == [1, 2]
    assert "ZeroDivisionError" in results.failures["n=0"]
    assert "n=0 failed" in caplog.text
    assert "n=0" in repr(results)
    with pytest.raises(RuntimeError, match=r"every grid point failed(?s:.*)not a number"):
        tl.experiment(lambda rep, n: "text", base, {"n": [1, 2]}, **SMALL)


class Counted:
    """An experiment's function that counts its calls, and asks a helper which no key can see."""

    def __init__(self):
        self.calls, self.helper = 0, lambda n: n

    def __call__(self, rep, n):
        self.calls += 1
        return pd.DataFrame(
            {"m": [rep.seed % 9 + self.helper(n), np.nan]}, pd.Index([(1, 2), pd.Interval(0, 1)], name="k")
        )

    def run(self, base, grid=(1,), **options):
        self.calls, options = 0, {"replicates": 2} | options
        cached, calls = tl.experiment(self, base, {"n": grid}, cache="parts", **options), self.calls
        fresh = tl.experiment(self, base, {"n": grid}, **options)
        assert cached.table.equals(fresh.table)
        assert cached.methods() == fresh.methods()
        return calls


def test_a_cached_run_equals_a_fresh_one_and_computes_two_parts_of_each_point(base, caplog):
    function = Counted()
    assert [function.run(base), function.run(base)] == [4, 2]
    assert "reusing 2 of 4 parts" in caplog.text
    assert [function.run(base, (1, 2)), function.run(base, replicates=3)] == [6, 3]
    assert [function.run(base[1:]), function.run(base, seed=1)] == [4, 4]
    function.helper = lambda n: 7 if n == 2 else n
    assert function.run(base, (1, 2)) == 6
    assert "n=2 has changed" in caplog.text
    for path in Path("parts").glob("*/data-0.json"):
        path.write_text("damaged")
    assert function.run(base, (1, 2)) == 6


def test_the_cache_checks_each_part_in_turn(base):
    def measure(rep):
        computed.append((rep.is_half_sample, rep.number))
        return rep.seed % 7

    checked = []
    for _ in range(3):
        computed = []
        tl.experiment(measure, base, replicates=2, cache="parts")
        checked.append(computed)
    assert sorted(checked[1] + checked[2]) == sorted(checked[0])


def test_a_caption_claims_other_matches_only_for_what_was_resampled(base):
    fixed = tl.CBRAgent(base, "PVS")
    alone = tl.experiment(lambda rep: rep.duel(fixed, tl.RandomAgent()), base, **SMALL).caption
    both = tl.experiment(lambda rep: rep.duel(fixed, rep.agent("NPS")), base, **SMALL).caption
    assert "nothing was resampled" in alone
    assert "other matches" not in alone
    assert "other matches" in both
    assert "kept all their cases: PVS." in both


def test_the_cache_tells_agents_apart_that_differ_only_in_their_counters(base):
    class Mine(tl.RandomAgent):
        def answer(self, views, rng):
            return (tl.ScriptedAgent() if len(views.dtype) > 50 else tl.RandomAgent()).answer(views, rng)

    def wins(uses_counters):
        vars(agent := Mine())["uses_counters"] = uses_counters
        results = tl.experiment(lambda rep, own: rep.panel(own), base, {"own": [agent]}, cache="parts", **SMALL)
        return results.table.estimate[0]

    assert wins(False) < wins(True)


INTERRUPTED = """
import time, truco_lab as tl
def slow(rep, min_cases):
    time.sleep(0.3)
    return rep.duel(rep.agent("NPS", min_cases=min_cases), tl.ScriptedAgent())
base = tl.CaseBase(tl.simulate_hands(10))
results = tl.experiment(slow, base, {"min_cases": [1, 5]}, replicates=8, matches=20, n_jobs=JOBS, cache=CACHE)
print(results.values.to_csv())
"""


@pytest.mark.slow
def test_a_run_that_is_interrupted_on_two_workers_resumes_to_the_results_of_one():
    def command(jobs, cache):
        return [sys.executable, "-c", f"JOBS, CACHE = {jobs}, {cache!r}" + INTERRUPTED]

    with subprocess.Popen(command(2, "parts"), stderr=subprocess.DEVNULL, start_new_session=True) as first:
        while len(list(Path().glob("parts/*/*.json"))) < 6 and first.poll() is None:
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGINT)
    resumed = subprocess.run(command(2, "parts"), capture_output=True, text=True)
    assert first.returncode
    assert 4 <= int(re.search(r"reusing (\d+) of 24", resumed.stderr)[1]) < 22
    assert resumed.stdout == subprocess.check_output(command(1, None), text=True)


def test_a_latex_table_can_put_a_setting_across_the_columns(base):
    grid = {"min_cases": [1, 5], "policy": ["NPS"]}
    results = tl.experiment(lambda rep, min_cases, policy: {"hands_won": min_cases}, base, grid, replicates=2)
    latex = results.to_latex(across="min_cases", caption="")
    assert r"Policy & Measure & Min cases: 1 & Min cases: 5 \\" in latex
    assert "NPS & Hands won & 1" in latex
    assert r"\caption" not in latex
    assert "% Data: simulated" in latex


def test_a_panels_win_rate_is_headed_by_its_opponent(base):
    results = tl.experiment(lambda rep: rep.panel(tl.RandomAgent(), [tl.SearchAgent()]), base, replicates=2, matches=4)
    assert "Panel win rate & Win rate against search" in results.to_latex()
    assert results.plot("search_win_rate").get_xlabel() == "Win rate against search"


@pytest.mark.parametrize("units", [{}, {"bluffs": "count"}])
def test_a_total_in_another_unit_is_refused_and_the_run_is_kept(base, units):
    def bluffs(rep):
        return {"bluffs": rep.base.cases.deception.notna().sum()}

    with pytest.raises(ValueError, match="'total'") as refusal:
        tl.experiment(bluffs, base, units=units)
    wanted = tl.experiment(bluffs, base, units={"bluffs": "total"})
    assert refusal.value.results({"bluffs": "total"}).table.equals(wanted.table)


def test_a_rate_of_the_study_is_not_taken_for_a_total_when_its_halves_happen_to_be_half(base):
    name = "truco_slow_play_successes_per_match"
    results = tl.experiment(lambda rep: {name: len(rep.base)}, base, units=UNITS_IN_STUDY)
    assert results.table.estimate.item() == len(base)

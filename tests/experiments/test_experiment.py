"""The replicate loop, its intervals and its cache."""

import importlib
import subprocess
import sys
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

import truco_lab as tl
from truco_lab.experiments.fingerprint import fingerprint

SMALL = {"replicates": 2, "matches": 20}


def drawn(rep, shift=0):
    return {"x": shift + np.random.default_rng(rep.seed).normal() + 100 * rep.is_bootstrap}


def test_the_estimate_comes_from_the_data_and_the_wider_interval_from_single_bootstraps(base):
    results = tl.experiment(drawn, base, replicates=10)
    as_is, bootstraps = (results.values.value[results.values.bootstrap == kind] for kind in (False, True))
    assert (len(as_is), len(bootstraps)) == (5, 10)
    m, wide, narrow = as_is.mean(), t.ppf(0.975, 9) * bootstraps.std(), t.ppf(0.975, 4) * as_is.sem()
    found = results.table.iloc[0][["estimate", "low", "high", "data_low", "data_high"]].tolist()
    assert found == pytest.approx([m, m - wide, m + wide, m - narrow, m + narrow]) and abs(m) < 5


def test_an_event_that_never_happened_keeps_an_interval(base):
    found = tl.experiment(lambda rep: {"seen": np.zeros(20, bool)}, base, units={"seen": "share"}).table.iloc[0]
    assert found.low == 0 < found.data_high < found.high < 0.25


def test_results_name_the_expert_whose_cases_played(base):
    learned = tl.learn(base, tl.ScriptedAgent(), 2).learned
    results = tl.experiment(lambda rep: rep.panel(rep.agent("NPS", rep.base + learned)), base, replicates=2, matches=2)
    assert "Data: simulated; simulated + expert (scripted)." in results.caption


def test_a_bootstrap_draws_whole_matches_alike_from_tables_and_bases_and_holds_out_the_rest(base, hands):
    def check(rep):
        own, rest = set(rep.base.origin.match), set(rep.held_out.origin.match)
        assert not own & rest and own | rest == set(hands.match) and bool(rest) == rep.is_bootstrap
        assert len(tl.CaseBase(rep.resample(hands))) == len(rep.base)
        return len(rest) / 40

    assert tl.experiment(check, base).values.query("bootstrap").value.mean() == pytest.approx(0.36, abs=0.06)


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
        assert covered[""] >= 0.88 and covered["data_"] < 0.2
        assert 0.9 < (found.high - found.low).mean() / (2 * 1.96 * found.estimate.std()) < 1.5


def test_differences_are_paired_and_corrected(base):
    def noisy(rep, shift, scale):
        own = np.random.default_rng([rep.seed, shift, scale]).normal()
        return {"x": 50 * np.random.default_rng(rep.seed).normal() + shift * scale + own}

    results = tl.experiment(noisy, base, {"shift": [0, 10], "scale": [0, 1]})
    table = results.differences(shift=0).table
    assert table[["scale", "verdict"]].to_numpy().tolist() == [[0, "no difference found"], [1, "higher"]]
    assert table.p_holm[1] == pytest.approx(2 * table.p[1]) and len(results.differences().table) == 3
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
    assert "quick run" in plt.gcf().get_supxlabel() and "Data: simulated. Seed: 0" in one.caption
    assert r"min\_cases & win\_rate \\" in one.to_latex("win_rate") and r"5 & 50.0\% (" in one.to_latex()
    shares = one.table[one.table.measure != "hands_per_match"].query("measure != 'successes_per_match'")
    assert shares.filter(regex="low|high").stack().between(0, 1).all() and (one.table.low >= 0).all()
    assert (wins.high > wins.low).all()  # though an agent against itself wins one match of every pair
    plt.close("all")


def test_users_text_stays_text(base):
    results = tl.experiment(drawn, base, {"shift": {"$a_b$ <i> 5% & #": 0, "[1] ~^\\": 1}}, **SMALL)
    latex = results.to_latex()
    assert r"\$a\_b\$ \textless{}i\textgreater{} 5\% \& \# &" in latex and "\n{[}1] " in latex
    assert "<i>" not in results._repr_html_()
    results.plot().figure.canvas.draw()
    plt.close("all")


def test_replicates_that_agree_by_chance_claim_nothing(base):
    table = tl.experiment(lambda rep: {"win_rate": 0.7, "x": 3}, base, **SMALL).table
    assert table.loc[0, ["low", "high", "p"]].tolist() == [0, 1, 1] and table.loc[1, ["low", "high"]].isna().all()


def test_labels_and_units_come_from_what_is_returned(base):
    def frame(rep):
        return pd.DataFrame({"hit": [rep.seed % 2, 0.5]}, pd.Index(["a", "b"], name="part"))

    table = tl.experiment(frame, base, units={"hit": "share"}).table
    assert table.part.tolist() == ["a", "b"] and table.low.min() == 0
    agents = [tl.RandomAgent(), tl.ScriptedAgent()]
    table = tl.experiment(lambda rep: rep.round_robin(agents), base, **SMALL).table
    assert table.query("measure == 'win_rate'").estimate.sum() == pytest.approx(1)
    table = tl.experiment(lambda rep: rep.panel(agents[1]), base, **SMALL).table
    assert table.estimate[0] == pytest.approx(table.estimate[1:].mean()) and len(table) == 4


def test_a_failing_point_is_named_and_costs_the_others_nothing(base, caplog):
    results = tl.experiment(lambda rep, n: 1 / n + rep.seed, base, {"n": [1, 0, 2]}, **SMALL)
    assert results.table.n.tolist() == [1, 2] and "ZeroDivisionError" in results.failures["n=0"]
    assert "n=0 failed" in caplog.text and "n=0" in repr(results)
    with pytest.raises(RuntimeError, match=r"every grid point failed(?s:.*)not a number"):
        tl.experiment(lambda rep, n: "text", base, {"n": [1, 2]}, **SMALL)


SCRIPT = """
import truco_lab as tl
{comment}
base, agent, words = tl.CaseBase(tl.simulate_hands(4, seed={data})), tl.ScriptedAgent(bluff={bluff}), {{"a", "b", "c"}}
def helper():
    return {constant} * len(words)
def measure(rep, n):
    with open("calls", "a") as calls:
        calls.write("x")
    return helper() + agent.bluff + n
"""


def calls(base=None, grid=(1,), replicates=2, **changes):
    names = {"__name__": "__main__"}
    exec(SCRIPT.format(**{"comment": "", "data": 0, "bluff": 0.1, "constant": 1} | changes), names)
    Path("calls").write_text("")
    tl.experiment(names["measure"], names["base"], {"n": grid}, replicates=replicates, cache="parts")
    return len(Path("calls").read_text())


def test_the_cache_is_by_point_and_replicate_and_notices_changes():
    assert calls() == 4 and calls() == 0
    assert calls(comment="\n\n# moved down\nlabel = 'for a plot'") == 0
    assert calls(grid=(1, 2)) == 4 and calls(replicates=3) == 1
    assert [calls(constant=2), calls(bluff=0.2), calls(data=1)] == [4, 4, 4]
    next(Path("parts").glob("*/data-0.parquet")).write_text("damaged")
    assert sum([calls(), calls(grid=(2,)), calls(constant=2), calls(bluff=0.2), calls(data=1)]) == 1


@pytest.mark.slow
def test_a_fingerprint_outlasts_the_session_and_use_but_not_an_edit_to_the_users_module(base, monkeypatch):
    script = SCRIPT.format(comment="", data=0, bluff=0.1, constant=1)
    script += "from truco_lab.experiments.fingerprint import fingerprint\nprint(fingerprint((measure, base)))"
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1
    agent = tl.CBRAgent(base, "NPS")
    before = fingerprint(partial(drawn, shift=agent))
    tl.duel(agent, agent, 2)
    assert fingerprint(partial(drawn, shift=agent)) == before
    monkeypatch.syspath_prepend(Path.cwd())
    Path("mine.py").write_text("def f(): return 1")
    mine = importlib.import_module("mine")
    function = eval("lambda rep: mine.f()", {"mine": mine, "__name__": "__main__"})
    before = fingerprint(function)
    Path("mine.py").write_text("def f(): return 22")
    importlib.reload(mine)
    assert fingerprint(function) != before

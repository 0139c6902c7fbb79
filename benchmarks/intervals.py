"""Does the population interval cover what it says? One large simulation is split into samples of the usual size.

Its argument is the number of samples.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.cluster import KMeans
from statsmodels.stats.proportion import proportion_confint

import truco_lab as tl

SAMPLES, MATCHES, SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 100, 120, 0
RARE = ["envido_slow_play", "truco_slow_play", "truco_fishing"]
FEW_MATCHES = 12
TOTALS = dict.fromkeys(["a total: cases", "a total: deceptions"], "total")


def contest(rep):
    return rep.duel(rep.agent("NPS"), rep.agent("PVS"))


def totals(rep):
    return {"a total: cases": len(rep.base), "a total: deceptions": np.count_nonzero(rep.base.records["deception"])}


def scheme(rep, k):
    return {"win_rate": rep.duel(rep.agent(clusterer=KMeans(k, n_init=1)), tl.ScriptedAgent(), 500).pair_wins()}


def study(hands, seed):
    run = partial(tl.experiment, base=tl.CaseBase(hands), seed=seed, n_jobs=1, progress=False)
    paired = run(scheme, grid={"k": [2, 8]}).differences().table.assign(measure="KMeans(8) minus KMeans(2)")
    return pd.concat([run(contest).table, run(totals, units=TOTALS).table, paired])


def successes(decisions):
    return tl.behaviour(decisions).query("measure == 'bluff_success' and kind in @RARE and n > 0").set_index("kind")


def rare_rates(population):
    """The success of rare deceptions in small samples, where few matches have any."""
    decisions = tl.replay(population)
    truth = successes(decisions)["estimate"]
    found = pd.concat(successes(sample) for _, sample in decisions.groupby(decisions["match"] // FEW_MATCHES))
    print(f"\n| success in {FEW_MATCHES} matches | true rate | mean tries | the interval covers |\n|---|--:|--:|---|")
    for kind, rows in found.groupby("kind"):
        covered = ((rows["low"] <= truth[kind]) & (truth[kind] <= rows["high"])).sum()
        print(f"| {kind} | {truth[kind]:.0%} | {rows['n'].mean():.1f} | {in_percent(covered, len(rows))} |")


def in_percent(count, total):
    low, high = proportion_confint(count, total, method="wilson")
    return f"{count / total:.0%} ({low:.0%} to {high:.0%})"


if __name__ == "__main__":
    population = tl.simulate_hands(SAMPLES * MATCHES, SEED)
    sample = np.random.default_rng(SEED).permutation(SAMPLES * MATCHES)[population["match"]] % SAMPLES
    tables = pd.concat(Parallel(-1)(delayed(study)(hands, n) for n, hands in population.groupby(sample)))
    print(f"Data: simulated, {SAMPLES} samples of {MATCHES} matches. Seed: {SEED}.\n")
    print("| measure | the population interval covers | its width over the width needed | the fixed-data one covers |")
    print("|---|---|--:|--:|")
    for measure, found in tables.groupby("measure", sort=False):
        truth = found["estimate"].mean()  # what a sample of this size gives on average
        wider, narrower = (((found[f"{k}low"] <= truth) & (truth <= found[f"{k}high"])).sum() for k in ("", "data_"))
        ratio = (found["high"] - found["low"]).mean() / (2 * 1.96 * found["estimate"].std())
        print(f"| {measure} | {in_percent(wider, SAMPLES)} | {ratio:.2f} | {narrower / SAMPLES:.0%} |")
    rare_rates(population)

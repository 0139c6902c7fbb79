"""Does the wider interval cover what it says? One large simulation is split into samples of the usual size.

Its arguments are the number of samples and the resampling.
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
RESAMPLING = sys.argv[2] if len(sys.argv) > 2 else "halves"


def contest(rep):
    return rep.duel(rep.agent("NPS"), rep.agent("PVS"))


def totals(rep):
    return {"a total: cases": len(rep.base), "a total: deceptions": np.count_nonzero(rep.base.records["deception"])}


def scheme(rep, k):
    return {"win_rate": rep.duel(rep.agent(clusterer=KMeans(k, n_init=1)), tl.ScriptedAgent(), 500).pair_wins()}


def study(hands, seed):
    run = partial(tl.experiment, base=tl.CaseBase(hands), resampling=RESAMPLING, seed=seed, n_jobs=1, progress=False)
    paired = run(scheme, grid={"k": [2, 8]}).differences().table.assign(measure="KMeans(8) minus KMeans(2)")
    return pd.concat([run(contest).table, run(totals).table, paired])


if __name__ == "__main__":
    population = tl.simulate_hands(SAMPLES * MATCHES, SEED)
    sample = np.random.default_rng(SEED).permutation(SAMPLES * MATCHES)[population["match"]] % SAMPLES
    tables = pd.concat(Parallel(-1)(delayed(study)(hands, n) for n, hands in population.groupby(sample)))
    print(f"Data: simulated, {SAMPLES} samples of {MATCHES} matches. Seed: {SEED}. Resampling: {RESAMPLING}.\n")
    print("| measure | the wider interval covers | its width over the width needed | the narrower covers |")
    print("|---|---|--:|--:|")
    for measure, found in tables.groupby("measure", sort=False):
        truth = found["estimate"].mean()  # what a sample of this size gives on average
        wider, narrower = (((found[f"{k}low"] <= truth) & (truth <= found[f"{k}high"])).sum() for k in ("", "data_"))
        low, high = proportion_confint(wider, SAMPLES, method="wilson")
        ratio = (found["high"] - found["low"]).mean() / (2 * 1.96 * found["estimate"].std())
        print(
            f"| {measure} | {wider / SAMPLES:.0%} ({low:.0%} to {high:.0%}) | {ratio:.2f} | {narrower / SAMPLES:.0%} |"
        )

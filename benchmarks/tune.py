"""`tune`: its time beside PVCNPS's matches, notebook 7's agent in long duels, and how the score ranks agents."""

import resource
import sys
from itertools import product
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from revision import seconds
from sklearn.cluster import KMeans

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text, mean_estimate

SEED = 7  # nothing was chosen on it
LONG_DUEL, DUEL = 20_000, 6000


def from_notebook() -> dict:
    """The names that notebook 7 has once it has drawn its agents."""
    names = {}
    for cell in nbformat.read(Path(__file__).parents[1] / "notebooks/07_clustering.ipynb", as_version=4).cells:
        if {"setup", "agents"} & set(cell.metadata.get("tags", ())):
            exec(cell.source, names)
    return names


def cost(base, notebook) -> None:
    pvcnps, rng = tl.CBRAgent(base), np.random.default_rng(SEED)
    tl.tune(base, {n: notebook["drawn"](rng) for n in range(2)}, progress=False)
    for count in (3, 20, 200):
        peer = seconds(tl.duel, pvcnps, pvcnps, 25_000, progress=False) / 25_000
        elapsed = seconds(tl.tune, base, {n: notebook["drawn"](rng) for n in range(count)}, progress=False)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{count} agents: {elapsed:.1f} s, as {elapsed / peer:,.0f} matches of PVCNPS, in {memory:.0f} MB",
            flush=True,
        )


def strength(base, notebook) -> None:
    best, tuned = tl.tune(base, notebook["agents"], progress=False).best, tl.TunedAgent(base)
    rivals = {"balanced": tl.BalancedAgent(), "PVCNPS": tl.CBRAgent(base), "cfr": tl.CFRAgent(), "tuned": tuned}
    duels = {name: tl.duel(best, rival, LONG_DUEL, seed=SEED, progress=False) for name, rival in rivals.items()}
    for name, duel in duels.items():
        print(f"Notebook 7's agent against {name}: {interval_text(duel.win_rate, *duel.interval, SHARE)}")
    of_tuned = tl.duel(tuned, rivals["balanced"], LONG_DUEL, seed=SEED, progress=False)
    gain = mean_estimate(duels["balanced"].pair_wins() - of_tuned.pair_wins(), SHARE.difference)
    print(f"Against balanced, minus the wins of tuned: {interval_text(*gain, SHARE.difference)}", flush=True)


def ranking(base, notebook) -> None:
    policies = [tl.Policy(*criteria) for criteria in product([None, "PV", "NP", "majority"], ["PV", "NP"])]
    papers = {str(policy): tl.CBRAgent(base, policy) for policy in [*policies, tl.Policy(None, "majority")]}
    papers |= {f"PVCNPS on {n} cases": tl.CBRAgent(base, min_cases=n) for n in (1, 15, 50)}
    papers |= {f"PVCNPS with k = {k}": tl.CBRAgent(base, clusterer=KMeans(k)) for k in (2, 12)}
    rng = np.random.default_rng(SEED)
    others = {f"draw {n}": notebook["drawn"](rng) for n in range(8)}
    others |= {f"voted {k}": tl.VotedAgent(base, tl.Scheme(KMeans(k), ["solved_p", "solved_card"])) for k in (4, 16)}
    others |= {agent.name: agent for agent in (tl.TunedAgent(base), tl.ScriptedAgent(), tl.SearchAgent())}
    agents, balanced = papers | others, tl.BalancedAgent()
    scores = tl.score_schemes(base, agents, seed=SEED, progress=False).set_index("scheme")["estimate"]
    wins = {name: tl.duel(agent, balanced, DUEL, seed=SEED, progress=False).win_rate for name, agent in agents.items()}
    table = pd.DataFrame({"score": scores, "wins": wins})
    print(table.sort_values("wins").round(3).to_string())
    for words, names in {"all": agents, "with the paper's similarity": papers, "others": others}.items():
        rows = table.loc[list(names)].to_numpy()
        samples = [pd.DataFrame(rng.choice(rows, len(rows))).corr("spearman")[0][1] for _ in range(1000)]
        low, high = np.nanquantile(samples, [0.025, 0.975])
        found = pd.DataFrame(rows).corr("spearman")[0][1]
        print(f"Rank correlation, {len(names)} {words}: {found:.2f} ({low:.2f} to {high:.2f}, bootstrap over agents)")


if __name__ == "__main__":
    notebook = from_notebook()
    print(f"Data: {notebook['base'].data}. Seed: {SEED}.")
    for part in (cost, strength, ranking):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(notebook["base"], notebook)

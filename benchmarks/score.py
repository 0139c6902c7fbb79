"""The score of a scheme: its time beside PVCNPS's matches, its memory, and whether it ranks schemes as play does."""

import resource
import sys
import tempfile
from os import environ
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from revision import seconds
from sklearn.cluster import AgglomerativeClustering, Birch, BisectingKMeans, KMeans
from sklearn.mixture import GaussianMixture

import truco_lab as tl
from truco_lab.ranking.shapes import silhouette

sys.path.append(str(Path(__file__).parents[1] / "figures"))
from schemes import entry

SEED, MATCHES = 5, 8000  # no scheme was chosen on this seed
HOLDING = ["high", "middle", "low"]
FEATURES = {
    "cards": (["envido"], HOLDING, [*HOLDING, "to_beat"]),
    "p": (["p"], ["p"], ["p", "to_beat"]),
    "solver": (["p"], ["solved_p"], ["solved_card", "solved_p"]),
    "score": (["p", "lead"], ["solved_p", "lead"], ["solved_card", "beating"]),
    "plain": (["envido", "lacking"], ["left_1", "winner_1"], ["beating", "left_1"]),
    "diluted": (["p", "high", "score"], ["solved_p", "envido", "score"], ["solved_card", "envido", "score"]),
}
# Each set of features meets four of these clusterers.
CLUSTERERS = [KMeans(2), GaussianMixture(4), KMeans(8), AgglomerativeClustering(12), BisectingKMeans(16), KMeans(32)]
CLUSTERERS += [Birch(n_clusters=6, threshold=0.1), AgglomerativeClustering(16, linkage="average")]


def cost(base) -> None:
    pvcnps, schemes = tl.CBRAgent(base), {"k-means 16": entry("k-means 16")}
    tl.score_schemes(base, schemes, matches=10, progress=False)  # so that compiling is not timed
    tl.duel(pvcnps, pvcnps, 2)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    first, again = (seconds(tl.score_schemes, base, schemes, progress=False) for _ in range(2))
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    peer = seconds(tl.duel, pvcnps, pvcnps, 25_000, progress=False) / 25_000
    print(f"The first score: {first:.1f} s, as {first / peer:,.0f} matches of PVCNPS. It added {added:.0f} MB.")
    print(f"A later score: {again:.1f} s, as {again / peer:,.0f} matches.\n", flush=True)


def judged_by_play(base, index) -> dict[str, float]:
    agent = tl.RevisedAgent(base, index, seed=SEED, progress=False)
    wins = tl.duel(agent, tl.BalancedAgent(), MATCHES, seed=SEED, progress=False).win_rate
    return {"wins": wins, "silhouette": silhouette(tl.CBRAgent(base, clusterer=agent.index_clusters), index)}


def ranking(base) -> None:
    schemes = {}
    for place, (name, features) in enumerate(FEATURES.items()):
        for clusterer in CLUSTERERS[place % 2 :: 2]:
            families = zip(("envido", "truco", "card"), features, strict=True)
            schemes[f"{clusterer} on {name}"] = {family: tl.Scheme(clusterer, own) for family, own in families}
    scores = tl.score_schemes(base, schemes, seed=SEED, n_jobs=-1, progress=False).set_index("scheme")
    played = Parallel(-1)(delayed(judged_by_play)(base, index) for index in schemes.values())
    table = scores[["rows", "estimate"]].rename(columns={"estimate": "score"}).join(pd.DataFrame(played, list(schemes)))
    print(table.round(3).to_string(), f"\nRank correlation with wins, over {len(table)} schemes:")
    print(table.corr("spearman")["wins"][["score", "silhouette"]].round(3).to_string())


if __name__ == "__main__":
    base = tl.CaseBase(tl.load_data().hands)
    print(f"Data: {base.data}. Seed: {SEED}.")
    with tempfile.TemporaryDirectory() as empty:
        environ["TRUCO_LAB_CACHE"] = empty
        cost(base)
        ranking(base)

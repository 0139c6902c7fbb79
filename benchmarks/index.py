"""What an index costs: a duel beside PVCNPS's, and at ten times the cases a fit beside the clusterer's own."""

import timeit
import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import truco_lab as tl

HOLDING = ["high", "middle", "low"]
FIELDS = {"envido": ["envido", "score", "opponent_score"], "truco": [*HOLDING, "truco_level"], "card": HOLDING}
SOLVED = {"envido": ["p"], "truco": ["solved_p", "truco_level"], "card": ["solved_card", "rank_1", "solved_p"]}
CLUSTERERS = {
    "k-means": KMeans(16, random_state=0),
    "mixture": GaussianMixture(16, random_state=0),
    "single linkage": AgglomerativeClustering(16, linkage="single"),
}


def indexed(base, clusterer, features=FIELDS) -> tl.CBRAgent:
    index = {family: tl.Scheme(clusterer, names) for family, names in features.items()}
    agent = tl.CBRAgent(base, tl.Policy(None, "majority"), index=index, threshold=0)
    agent.prepare()
    return agent


def duels(agents: dict, rival) -> dict[str, float]:
    """The best of five turns. Each has new deals, since an index remembers the positions that it has met."""
    plays = [partial(tl.duel, agent, rival, 2000, progress=False) for agent in agents.values()]
    turns = [[timeit.timeit(partial(play, seed=seed), number=1) for play in plays] for seed in range(5)]
    return dict(zip(agents, np.min(turns, axis=0), strict=True))


def matrices(base) -> Iterator[np.ndarray]:
    for scenario, cases in base.cases.groupby("scenario"):
        names = FIELDS.get(scenario.partition("/")[0].partition("_")[0])
        if names and scenario not in ("card/4", "card/5") and len(cases[names].drop_duplicates()) >= 16:
            yield scale(cases[names].to_numpy(float))


def alone(ready: list[np.ndarray], clusterer) -> None:
    for matrix in ready:
        clone(clusterer).fit_predict(matrix)


def seconds_and_bytes(work) -> np.ndarray:
    seconds = min(timeit.repeat(work, number=1, repeat=2))
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([seconds, peak])


if __name__ == "__main__":
    base = tl.CaseBase(tl.load_data().hands)
    larger, rival = base + tl.CaseBase(tl.simulate_hands(1500))[: 9 * len(base)], tl.CBRAgent(base, seed=1)
    with threadpool_limits(1):
        agents = {"PVCNPS": tl.CBRAgent(base)} | {name: indexed(base, own) for name, own in CLUSTERERS.items()}
        agents |= {"PVCNPS, ten times the cases": tl.CBRAgent(larger)}
        agents |= {"k-means, ten times the cases": indexed(larger, KMeans(16))}
        times = duels(agents | {"k-means, the solver's features": indexed(base, KMeans(16), SOLVED)}, rival)
        print(
            f"Data: {base.data}.\n\n| 2,000 matches against PVCNPS | seconds | share of PVCNPS's speed |\n|---|--:|--:|"
        )
        for name, seconds in times.items():
            print(f"| {name} | {seconds:.2f} | {times['PVCNPS'] / seconds:.2f} |", flush=True)
        print("\n| at ten times the cases | seconds | times as long | MB | times as much |\n|---|--:|--:|--:|--:|")
        ready = [list(matrices(own)) for own in (base, larger)]
        for name, clusterer in CLUSTERERS.items():
            for words, fit, sizes in (("in an agent", indexed, (base, larger)), ("alone", alone, ready)):
                small, large = (seconds_and_bytes(partial(fit, own, clusterer)) for own in sizes)
                (seconds, peak), (longer, more) = large, large / small
                print(f"| {name}, {words} | {seconds:.1f} | {longer:.1f} | {peak / 1e6:.1f} | {more:.1f} |", flush=True)

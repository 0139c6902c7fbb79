"""Our speed beside the peers', on one core in one run.

Random play counts actions, so our passes do not count. The queries come from 4,000 matches of PVCNPS against PVCS,
without the routine ones. scikit-learn finds five neighbours by the Manhattan distance, with one batch for each scenario
and its fastest algorithm and leaf size. The larger bases add simulated cases, and answer the first 30,000 queries.
Building the search structure is not timed for either side. CBRkit installs only on Python 3.13, and is included there.
"""

import platform
import random
import time
from importlib.util import find_spec

import numpy as np
import pyspiel
from pytruco.pdt.chi import random_action
from pytruco.pdt.partida import Partida
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import truco_lab as tl
from truco_lab.cbr.retrieval import defaults_and_eligible
from truco_lab.game.views import as_views

REPEATS = 5
SETTINGS = [{"algorithm": "brute"}] + [
    {"algorithm": tree, "leaf_size": size} for tree in ("kd_tree", "ball_tree") for size in (8, 30, 100)
]


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(*works) -> list[float]:
    """The best time of each. They take turns, so that a busy moment on the machine hits them alike."""
    return np.min([[seconds(work) for work in works] for _ in range(REPEATS)], axis=0).tolist()


def show(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {work} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ours / theirs:,.2f} |", flush=True)


def leduc(decisions: int) -> None:
    game, rng = pyspiel.load_game("leduc_poker"), random.Random(0)
    while decisions > 0:
        state = game.new_initial_state()
        while not state.is_terminal():
            decisions -= not state.is_chance_node()
            state.apply_action(rng.choice(state.legal_actions()))  # its chance outcomes are uniform


def pytruco(decisions: int) -> None:
    while decisions > 0:
        match = Partida(puntuacion=20, azules=["a"], rojos=["b"], verbose=False)
        while not match.terminada():
            random_action(match, allow_mazo=False).hacer(match)
            decisions -= 1


def random_play() -> None:
    def play():
        return tl.duel(tl.RandomAgent(), tl.RandomAgent(), 40_000, progress=False)

    actions = play().final_states()["length"].sum()  # passes are left out, since the peers have none
    ours, spiel, truco = race(play, lambda: leduc(200_000), lambda: pytruco(3000))
    show("random play", actions / ours, "OpenSpiel leduc_poker", 200_000 / spiel)
    show("random play", actions / ours, "pytruco", 3000 / truco)


def by_scenario(agent, views):
    """Each scenario's cases and queries, scaled so that the Manhattan distance follows the similarity."""
    for scenario in np.unique(views["scenario"]):
        own = (records[records["scenario"] == scenario] for records in (agent.base.records, views))
        terms = agent.similarity.terms(scenario)
        cases, queries = (np.column_stack([rows[t.attribute.name] / t.measure.span for t in terms]) for rows in own)
        if len(cases) >= 5:
            yield cases, queries


def nearest_neighbours(agent, views):
    """scikit-learn's retrieval, with the algorithm and leaf size that are fastest for each scenario."""
    searches = []
    for cases, queries in by_scenario(agent, views):
        fitted = [NearestNeighbors(n_neighbors=5, metric="manhattan", **settings).fit(cases) for settings in SETTINGS]
        sample = queries[: max(200, 20_000_000 // len(cases) // 10)]
        times = [
            min(seconds(lambda index=index, rows=sample: index.kneighbors(rows)) for _ in range(2)) for index in fitted
        ]
        searches.append((fitted[np.argmin(times)], queries))
    return lambda: [index.kneighbors(queries) for index, queries in searches]


def cbrkit_rate(agent, views) -> float:
    import cbrkit

    count = elapsed = 0
    for cases, queries in by_scenario(agent, views):
        names = [str(column) for column in range(cases.shape[1])]
        similarity = cbrkit.sim.attribute_value(dict.fromkeys(names, cbrkit.sim.numbers.linear(1)))
        retriever = cbrkit.retrieval.dropout(cbrkit.retrieval.build(similarity), limit=5)
        tables = [
            {i: dict(zip(names, row, strict=True)) for i, row in enumerate(rows.tolist())} for rows in (cases, queries)
        ]
        elapsed += seconds(
            lambda tables=tables, retriever=retriever: cbrkit.retrieval.apply_queries(*tables, retriever)
        )
        count += len(queries)
    return count / elapsed


def case_based(base) -> None:
    agent, rival = tl.CBRAgent(base, "PVCNPS", seed=1), tl.CBRAgent(base, "PVCS", seed=2)

    def play():
        return tl.duel(agent, rival, 4000, progress=False)

    views = as_views(play().coded_decisions()[0])
    # Routine answers need no retrieval, so they count for neither side.
    views = views[defaults_and_eligible(views)[1] != 0]
    rng = np.random.default_rng(0)
    answering, playing, peer = race(lambda: agent.answer(views, rng), play, nearest_neighbours(agent, views))
    show("retrieval and reuse", len(views) / answering, "scikit-learn", len(views) / peer)
    if find_spec("cbrkit"):
        show("retrieval and reuse", len(views) / answering, "CBRkit", cbrkit_rate(agent, rng.choice(views, 200)))
    else:
        print("| retrieval and reuse | | CBRkit needs Python 3.13 | | |")
    show("a whole CBR duel", len(views) / playing, "scikit-learn", len(views) / peer)
    some = rng.choice(views, 30_000, replace=False)
    listing, answering = race(lambda: agent.neighbours(some), lambda: agent.answer(some, rng))
    show("listing the neighbours", len(some) / listing, "our own answers", len(some) / answering)
    simulated, some = tl.CaseBase(tl.simulate_hands(15_000)), views[:30_000]
    for times in (10, 100):
        larger = tl.CBRAgent(base + simulated[: (times - 1) * len(base)], "PVCNPS")
        ours, peer = race(lambda larger=larger: larger.answer(some, rng), nearest_neighbours(larger, some))
        show(f"retrieval and reuse, {len(larger.base):,} cases", len(some) / ours, "scikit-learn", len(some) / peer)


def own_work(base, expert) -> None:
    agent = tl.CBRAgent(base)
    works = {
        "1,000 matches of PVCNPS against itself": lambda: tl.duel(agent, agent, 1000, progress=False),
        "learning, 148 matches in the paper's order": lambda: tl.learn(base, expert, progress=False),
        "the same, all in step": lambda: tl.learn(base, expert, in_step=148, progress=False),
    }
    print("\n| work | seconds |\n|---|--:|")
    for name, elapsed in zip(works, race(*works.values()), strict=True):
        print(f"| {name} | {elapsed:.2f} |")


if __name__ == "__main__":
    data = tl.load_data()
    print(
        f"Data: {data.kind}. Python {platform.python_version()} on {platform.machine()}, one core, best of {REPEATS}.\n"
    )
    print("| work | our decisions a second | peer | its decisions a second | ratio |\n|---|--:|---|--:|--:|")
    with threadpool_limits(1):
        random_play()
        case_based(base := tl.CaseBase(data.hands))
        own_work(base, data.expert)

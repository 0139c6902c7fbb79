"""Revised agents: their training time beside PVCNPS's matches, and their strength. The solver beside a CBR decision."""

import sys
import time
from pathlib import Path

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text
from truco_lab.game.views import as_views

sys.path.append(str(Path(__file__).parents[1] / "figures"))
from schemes import LARGE_ROUNDS, LARGE_ROWS, entry

SEED, MATCHES = 4, 20_000  # no scheme was chosen on this seed


def seconds(work, *arguments, **options) -> float:
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def solver(pvcnps) -> None:
    """The last duel's views are new to the solver, which has seen those of two others."""
    for seed in range(3):
        views = as_views(tl.duel(pvcnps, pvcnps, 2000, seed=seed, progress=False).coded_decisions()[0])
        solving, deciding = seconds(tl.solved_probability, views), seconds(pvcnps.answer, views, None)
    print(
        f"Microseconds a view: the solver {1e6 * solving / len(views):.2f}, PVCNPS {1e6 * deciding / len(views):.2f}.\n"
    )


def strength(name, agent, pvcnps, rivals) -> None:
    peer = seconds(tl.duel, pvcnps, pvcnps, 10_000, progress=False) / 10_000
    training = seconds(agent.prepare_once)
    duels = [tl.duel(agent, rival, MATCHES, seed=SEED, progress=False) for rival in rivals]
    wins = [interval_text(duel.win_rate, *duel.interval, SHARE) for duel in duels]
    sizes = f"{agent.rounds:,} | {agent.rows:,} | {training:.0f} | {training / peer:,.0f}"
    print(f"| {name} | {sizes} | {' | '.join(wins)} |", flush=True)


if __name__ == "__main__":
    data = tl.load_data()
    base = tl.CaseBase(data.hands)
    pvcnps, active = tl.CBRAgent(base), base if data.learning is None else base + tl.CaseBase(data.learning)
    rivals = [tl.BalancedAgent(), tl.CFRAgent(), tl.TunedAgent(active), pvcnps]
    print(f"Data: {base.data}. Seed: {SEED}. 95% deal intervals, from {MATCHES:,} matches.\n")
    tl.duel(tl.RevisedAgent(base, entry("trees 200"), rounds=1), pvcnps, 2)  # so that compiling is not timed
    solver(pvcnps)
    print("| scheme | rounds | rows | seconds | as many PVCNPS matches |", *(f"{rival.name} |" for rival in rivals))
    schemes = {"trees 200": (entry("trees 200"), 100), "trees 1,000": (tl.tree_scheme(LARGE_ROWS), LARGE_ROUNDS)}
    agents = {
        name: tl.RevisedAgent(base, index, rounds=rounds, seed=SEED, progress=False)
        for name, (index, rounds) in schemes.items()
    }
    for name, agent in agents.items():
        strength(name, agent, pvcnps, rivals)
    print(tl.exploitability(agents, seed=SEED, progress=False).to_string())

"""Our speed beside the last release's, or another commit's. Each has its own process, and they take short turns.

With --reproduce, the whole of `truco-lab reproduce` is timed too, which takes twenty minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
COMMIT = next((word for word in sys.argv[1:] if not word.startswith("--")), "79a704e")
TIMER = """
import sys, timeit
import truco_lab as tl
data = tl.load_data()
base, expert = tl.CaseBase(data.hands), data.expert
policies = "NPS", "PVS", "PVCS", "PVCNPS"
team = {policy: [tl.CBRAgent(base, policy, seed=seed) for seed in (1, 2)] for policy in policies}
agents = [first for first, _ in team.values()]
duel = lambda policy, matches=1000: tl.duel(*team[policy], matches, progress=False)
views = duel("PVCNPS").coded_decisions()[0][:50_000]
views = views[list(tl.Match().hand.view.dtype.names)].astype(tl.Match().hand.view.dtype)
learn = lambda matches, **options: tl.learn(base, expert, matches, agents=agents, progress=False, **options)
for work in sys.stdin:
    print(timeit.timeit(work, globals=globals(), number=1), flush=True)
"""
RACES = {  # the work, and its turns
    **{f"duel({policy!r})": 21 for policy in ("NPS", "PVS", "PVCS", "PVCNPS")},
    "duel('PVCNPS', 20_000)": 5,
    "agents[3].answer(views, None)": 21,
    "agents[3].neighbours(views)": 11,
    "learn(148)": 5,
    "learn(148, in_step=148)": 5,
}


def python(tree, *arguments: str, **options) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    return subprocess.Popen([sys.executable, "-c", *arguments], cwd=tree, env=environment, text=True, **options)


def seconds(process: subprocess.Popen, work: str) -> float:
    print(work, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def reproduce(tree) -> float:
    with tempfile.TemporaryDirectory() as out:
        start, command = time.perf_counter(), "from truco_lab.cli import main; main()"
        if python(tree, command, "reproduce", "--out", out, stdout=subprocess.DEVNULL).wait():
            sys.exit("reproduce failed")
        return time.perf_counter() - start


def show(work: str, times: list[list[float]]) -> None:
    now, then = np.transpose(times)
    ratios = "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(then / now, [25, 50, 75]))
    print(f"| `{work}` | {np.median(now):.3f} | {np.median(then):.3f} | {ratios} |", flush=True)


if __name__ == "__main__":
    print(f"| work | seconds | at {COMMIT} | times as fast (quartiles) |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", COMMIT, "truco_lab"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with python(ROOT, TIMER, **pipes) as ours, python(earlier, TIMER, **pipes) as theirs:
            for work, turns in RACES.items():
                times = [[seconds(ours, work), seconds(theirs, work)] for _ in range(turns + 1)]
                show(work, times[1:])  # the first may compile
        if "--reproduce" in sys.argv:
            show("reproduce", [[reproduce(tree) for tree in (ROOT, earlier)]])

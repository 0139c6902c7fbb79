"""Our speed beside an earlier commit's. Each has its own process, and they take short turns.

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
COMMIT = next((word for word in sys.argv[1:] if not word.startswith("--")), "5076bf2")
TIMER = """
import sys, timeit
import truco_lab as tl
data = tl.load_data()
base, expert = tl.CaseBase(data.hands), data.expert
policies = "NPS", "PVS", "PVCS", "PVCNPS"
team = {policy: [tl.CBRAgent(base, policy, seed=seed) for seed in (1, 2)] for policy in policies}
agents = [first for first, _ in team.values()]
duel = lambda policy: tl.duel(*team[policy], 1000, progress=False)
learn = lambda matches, **options: tl.learn(base, expert, matches, agents=agents, progress=False, **options)
for work in sys.stdin:
    print(timeit.timeit(work, globals=globals(), number=1), flush=True)
"""
RACES = [  # the work, the earlier commit's way to do it, and the turns
    *((f"duel({policy!r})", f"duel({policy!r})", 15) for policy in ("NPS", "PVS", "PVCS", "PVCNPS")),
    ("learn(148)", "learn(148)", 5),
    ("learn(148, in_step=148)", "learn(148)", 3),
    ("learn(500, in_step=500)", "learn(500)", 2),
]


def python(tree, *arguments: str, **options) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    return subprocess.Popen([sys.executable, "-c", *arguments], cwd=tree, env=environment, text=True, **options)


def seconds(process: subprocess.Popen, work: str) -> float:
    print(work, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def reproduce(tree, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        start, command = time.perf_counter(), "from truco_lab.cli import main; main()"
        if python(tree, command, "reproduce", "--out", out, *flags, stdout=subprocess.DEVNULL).wait():
            sys.exit("reproduce failed")
        return time.perf_counter() - start


def show(work: str, times: list[list[float]]) -> None:
    now, then = np.transpose(times)
    ratios = "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(then / now, [25, 50, 75]))
    print(f"| `{work}` | {np.median(now):.2f} | {np.median(then):.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    print(f"| work | seconds | at {COMMIT} | times as fast (quartiles) |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", COMMIT, "truco_lab"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with python(ROOT, TIMER, **pipes) as ours, python(earlier, TIMER, **pipes) as theirs:
            seconds(ours, "learn(20)"), seconds(theirs, "learn(20)")  # compiles
            for work, old_way, turns in RACES:
                show(work, [[seconds(ours, work), seconds(theirs, old_way)] for _ in range(turns)])
        quick = [[reproduce(tree, "--quick") for tree in (ROOT, earlier)] for _ in range(2)]
        show("reproduce --quick", quick[1:])  # the first may compile
        if "--reproduce" in sys.argv:
            show("reproduce", [[reproduce(tree) for tree in (ROOT, earlier)]])

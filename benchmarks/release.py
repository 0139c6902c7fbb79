"""The paper's agents beside those of an earlier commit. Each has its own process, and they take short turns."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
COMMIT = sys.argv[1] if len(sys.argv) > 1 else "5076bf2"
MATCHES, TURNS = 1000, 31
TIMER = f"""
import functools, sys, timeit
import truco_lab as tl
base = tl.CaseBase(tl.load_data().hands)
pair = functools.cache(lambda policy: [tl.CBRAgent(base, policy.strip(), seed=seed) for seed in (1, 2)])
for policy in sys.stdin:
    print(timeit.timeit(lambda: tl.duel(*pair(policy), {MATCHES}, progress=False), number=1), flush=True)
"""


def timer(tree) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", TIMER], cwd=tree, env=environment, **pipes)


def seconds(process: subprocess.Popen, policy: str) -> float:
    print(policy, file=process.stdin, flush=True)
    return float(process.stdout.readline())


if __name__ == "__main__":
    print(f"| a policy against itself | matches a second | at {COMMIT} | median ratio (quartiles) |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", COMMIT, "truco_lab"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        with timer(ROOT) as ours, timer(earlier) as theirs:
            for policy in ("NPS", "PVS", "PVCS", "PVCNPS"):
                now, then = MATCHES / np.array([[seconds(p, policy) for p in (ours, theirs)] for _ in range(TURNS)]).T
                ratios = "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(now / then, [25, 50, 75]))
                print(f"| {policy} | {np.median(now):,.0f} | {np.median(then):,.0f} | {ratios} |", flush=True)

"""The paper's agents beside those of an earlier commit, on one core. The two take turns, each in its own process."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
COMMIT = sys.argv[1] if len(sys.argv) > 1 else "5076bf2"
POLICIES, TURNS = ["NPS", "PVS", "PVCS", "PVCNPS"], 3
TIMING = f"""
import timeit
import truco_lab as tl
base = tl.CaseBase(tl.load_data().hands)
pairs = [[tl.CBRAgent(base, policy, seed=seed) for seed in (1, 2)] for policy in {POLICIES}]
print([min(timeit.repeat(lambda: tl.duel(*pair, 2000, progress=False), number=1, repeat=4)) for pair in pairs])
"""


def seconds(tree) -> list[float]:
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, "-c", TIMING], cwd=tree, env=environment))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", COMMIT, "truco_lab"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        now, then = 2000 / np.min([[seconds(ROOT), seconds(earlier)] for _ in range(TURNS)], axis=0)
    print(f"| a policy against itself | matches a second | at {COMMIT} | ratio |\n|---|--:|--:|--:|")
    for policy, ours, theirs in zip(POLICIES, now, then, strict=True):
        print(f"| {policy} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |")

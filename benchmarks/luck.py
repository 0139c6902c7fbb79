"""Is the luck-adjusted win rate unbiased, does its interval hold, and how many matches does it save?

Agents stand in for people. Each study is ten matches on deals that never come twice.
"""

import numpy as np
from joblib import Parallel, delayed

import truco_lab as tl

STUDIES, MATCHES, SEED = 200, 10, 0


def study(hands, opponent, seed) -> np.ndarray:
    deals, everything = (tl.adjusted_win_rate(hands, "person", known, seed=seed) for known in (None, opponent))
    ends = ["estimate", "low", "high"]
    return np.vstack([deals[ends], everything[ends].iloc[1:]])


def report(label: str, person, opponent) -> None:
    players = {"person": person, "opponent": opponent}
    truth = tl.round_robin(players, 60_000, seed=SEED + 1, n_jobs=-1, progress=False).duels[0].win_rate
    hands = tl.round_robin(players, 2 * STUDIES * MATCHES, seed=SEED, progress=False).duels[0].hands
    hands = hands.query("match % 4 in (0, 3)").drop(columns="pair")
    logs = hands.groupby(hands.match // (2 * MATCHES))
    found = np.array(Parallel(-1)(delayed(study)(log, opponent, number) for number, log in logs))
    for name, (estimates, lows, highs) in zip(
        ("plain", "deals", "deals and opponent"), found.transpose(1, 2, 0), strict=True
    ):
        bias, margin = 100 * (estimates.mean() - truth), 196 * estimates.std(ddof=1) / STUDIES**0.5
        covered = "{:.0%} ({:.0%} to {:.0%})".format(*tl.share((lows <= truth) & (truth <= highs), range(STUDIES)))
        needed = estimates.var(ddof=1) / (truth * (1 - truth) / MATCHES)
        print(f"| {label} ({truth:.1%}) | {name} | {bias:.1f} ± {margin:.1f} | {covered} | {needed:.0%} |", flush=True)


if __name__ == "__main__":
    data = tl.load_data()
    base = tl.CaseBase(data.hands)
    print(f"{STUDIES} studies of {MATCHES} matches. Data: {data.kind}. Seed: {SEED}.\n")
    print(
        "| stand-in and opponent | luck taken out | bias, points | interval covers | matches needed |",
        "|---|---|--:|---|--:|",
        sep="\n",
    )
    report("noisy scripted, PVCNPS", tl.ScriptedAgent(noise=0.2, bluff=0.3), tl.CBRAgent(base))
    report("NPS, scripted", tl.CBRAgent(base, "NPS"), tl.ScriptedAgent())

"""How long `balanced` trains beside `cfr`, and how their exploitability depends on the exploiter."""

import tempfile
import time

import numpy as np
from joblib import Parallel, delayed

import truco_lab as tl

MATCHES = 40_000


def training_time(kind) -> str:
    with tempfile.TemporaryDirectory() as folder:
        kind(1, seed=1, cache=folder, progress=False).prepare()  # compiles
        start = time.process_time()
        kind(seed=1, cache=folder, progress=False).prepare()  # the default balanced is ready made
        return f"{kind.name} trains in {time.process_time() - start:.0f} s"


class FaceUp(tl.Agent):
    """Another agent, who plays his lowest card openly where he would have hidden it."""

    def __init__(self, agent):
        self.agent = agent

    def answer(self, views, rng):
        answers = self.agent.answer(views, rng)
        lowest = np.where(tl.allows(views, tl.Answer.LOW), tl.Answer.LOW, tl.Answer.MIDDLE)
        return np.where(answers == tl.Answer.FACE_DOWN, lowest, answers)


def wins(agent, victim, seed) -> str:
    found = [tl.duel(own, victim, MATCHES, seed=seed, progress=False) for own in (agent, FaceUp(agent))]
    as_it_is, face_up = ("{:.1%} ({:.1%} to {:.1%})".format(result.win_rate, *result.interval) for result in found)
    return f"{agent.name} against {victim.name}, seed {seed}: {as_it_is}; never face down, {face_up}"


def exploited(victim, training_matches, seed) -> str:
    exploiter = tl.Exploiter.train(victim, training_matches, method="network", seed=seed, progress=False)
    return f"after {training_matches:,} matches, {wins(exploiter, victim, seed)}"


if __name__ == "__main__":
    balanced, cfr = tl.BalancedAgent(), tl.CFRAgent()
    jobs = [delayed(training_time)(kind) for kind in (tl.BalancedAgent, tl.CFRAgent)]
    jobs += [delayed(exploited)(balanced, 400_000, 1)]
    jobs += [delayed(exploited)(balanced, 100_000, seed) for seed in (1, 2, 3)]
    jobs += [delayed(exploited)(cfr, 100_000, 1), delayed(wins)(balanced, cfr, 1)]
    for line in Parallel(2, return_as="generator", max_nbytes=None)(jobs):
        print(line, flush=True)

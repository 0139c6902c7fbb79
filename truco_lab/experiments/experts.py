"""Experts compared by what they teach."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from truco_lab._util.checks import PathLike
from truco_lab._util.statistics import averaged
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.experiment import experiment
from truco_lab.experiments.intervals import by_measure
from truco_lab.experiments.replicate import Replicate
from truco_lab.game.agent import Agent
from truco_lab.learning.session import Expert


def compare_experts(
    base: CaseBase,
    experts: Mapping[str, Expert],
    *,
    replicates: int = 8,
    matches: int = 1000,
    learning_matches: int = 148,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    cache: PathLike | None = None,
) -> pd.DataFrame:
    """A row for each of the named `experts`: ACTIVE's `win_rate` against BASELINE, and its `gain` on the first's.

    BASELINE is `base`, and the four policies are pooled. It is an `experiment`, with these `replicates`,
    `seed`, `n_jobs`, `progress` and `cache`. Each replicate learns for `learning_matches` and plays `matches` a policy.
    """
    if not isinstance(experts, Mapping) or not experts:
        raise ValueError("name at least one expert, as in {'scripted': ScriptedAgent()}")
    size: dict[str, Any] = {"replicates": replicates, "matches": matches, "strict": True}
    size |= {"n_jobs": n_jobs, "progress": progress, "cache": cache}
    results = experiment(partial(_taught, learning_matches), base, {"expert": experts}, seed=seed, **size)
    table = by_measure(results.table, "expert").rename(columns={"win_rate_low": "low", "win_rate_high": "high"})
    gains = pd.DataFrame(0.0, table.index, ["gain", "gain_low", "gain_high"])
    if len(experts) > 1:
        found = by_measure(results.differences().table, "expert")
        gains.iloc[1:] = found[["win_rate", "win_rate_low", "win_rate_high"]]
    return pd.concat([table.iloc[:, :3], gains, table.iloc[:, 3:]], axis="columns").assign(data=base.data, seed=seed)


def _taught(learning_matches: int, rep: Replicate, expert: Expert) -> dict[str, object]:
    run = rep.learn(rep.resample(expert) if isinstance(expert, Agent) else expert, learning_matches)
    active = rep.base + run.learned
    duels = [rep.duel(rep.agent(policy, active), rep.reference(policy)) for policy in POLICIES]
    return {**averaged(duel.pair_results() for duel in duels), "learner_wins": run.win_rate}

"""Which expert teaches best?"""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from truco_lab.arena.statistics import mean_estimate
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent
from truco_lab.learning.session import Expert
from truco_lab.paper.contests import averaged
from truco_lab.paper.replicate import Replicate
from truco_lab.support.checks import require_count
from truco_lab.support.seeds import derive
from truco_lab.support.workers import run_jobs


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
) -> pd.DataFrame:
    """A row per expert: ACTIVE's head-to-head `win_rate` over the four policies, and its `gain` on the first's.

    Intervals span replicates, each with its own bootstrap of the base, clusters, learning run and deals.
    """
    require_count("replicates", replicates, least=2)
    if not isinstance(experts, Mapping) or not experts:
        raise ValueError("name at least one expert, as in {'scripted': ScriptedAgent()}")
    for expert in experts.values():
        if isinstance(expert, Agent):
            expert.prepare_once()
    samples = [Replicate(base, None, matches, learning_matches, derive(seed, "experts", n)) for n in range(replicates)]
    measured = pd.concat(
        run_jobs([partial(_measure, sample, experts) for sample in samples], n_jobs, "replicates", progress)
    )
    rows = {
        name: [end for measure in values for end in mean_estimate(values[measure])]
        for name, values in measured.groupby(level=0, sort=False)
    }
    columns = [
        "win_rate",
        "low",
        "high",
        *(name + end for name in measured.columns[1:] for end in ("", "_low", "_high")),
    ]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="expert"), columns).assign(data=base.data, seed=seed)


def _measure(replicate: Replicate, experts: Mapping[str, Expert]) -> pd.DataFrame:
    rows = {}
    for name, expert in experts.items():
        run = replicate.learn(replicate.baseline, expert)
        active, _ = replicate.deals.head_to_head(
            replicate.team(replicate.base + run.learned, "ACTIVE"), replicate.baseline
        )
        pooled = averaged(list(active.values()))
        rows[name] = {measure: pooled[measure].mean() for measure in ("win_rate", "hands_per_match", "falta_share")}
        rows[name]["learner_wins"] = run.win_rate
    table = pd.DataFrame(rows).T
    table.insert(1, "gain", table["win_rate"] - table["win_rate"].iloc[0])
    return table

"""What the clusters of one scenario hold."""

import numpy as np
import pandas as pd

from truco_lab._util.checks import look_up
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.clustering import VOTED
from truco_lab.game.questions import SCENARIOS


def scenario_rows(agent: CBRAgent, scenario: str) -> tuple[int, np.ndarray]:
    """A scenario's number, and the positions of its cases in the agent's base."""
    number = look_up("clustered scenario", scenario, {SCENARIOS[number]: number for number in VOTED})
    rows = np.flatnonzero(agent.base.records["scenario"] == number)
    if not len(rows):
        raise ValueError(f"the base has no case of {scenario}")
    return number, rows


def cluster_profile(agent: CBRAgent, scenario: str) -> pd.DataFrame:
    """A row per cluster of a CBR `agent` in a `scenario`, such as "truco_reply/2".

    It gives the cluster's cases, their mean holding and outcome, and how many gave each answer.
    """
    _, rows = scenario_rows(agent, scenario)
    cases = agent.base[rows].cases.assign(cluster=agent.clusters[rows])
    holding = ["envido"] if scenario.lower().startswith("envido") else ["high", "middle", "low"]
    clusters = cases.groupby("cluster")
    answers = pd.crosstab(cases["cluster"], cases["answer"].cat.remove_unused_categories())
    means = clusters[[*holding, "p", "won", "points"]].mean().astype(float).add_prefix("mean_")
    return pd.concat([clusters.size().rename("cases"), means, answers], axis="columns")

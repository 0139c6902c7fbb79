"""An agent's clusters, described."""

from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import one_of, require_type
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import VOTED, schemes_of
from truco_lab.cbr.schemes import Space
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS, scenarios_in

ROLES = ("clusterer", "index")
_VERBS = {"pass": "passes", "refuse": "refuses", "accept": "accepts", "flor": "sings flor", "deck": "gives up"}
_VERBS |= {card: f"plays {card.replace('_', ' ')}" for card in ("face_down", "low", "middle", "high")}


def clustered(agent: Any, scenario: str | None, role: str | None) -> list[tuple[CaseBase, np.ndarray, Space]]:
    """For each scenario that is named and has cases: those cases, their clusters, and the space that these lie in."""
    require_type("agent", agent, CaseAgent, "an agent that uses cases")
    found, role = [], role and one_of("role", role, ROLES)
    for number in scenarios_in(scenario, VOTED):
        own = agent.in_charge(number)
        if isinstance(own, CaseAgent) and len(rows := np.flatnonzero(own.base.records["scenario"] == number)):
            index = role != "clusterer" and schemes_of(getattr(own, "index", None), is_index=True).get(number)
            scheme = index or schemes_of(getattr(own, "clusterer", None))[number]
            labels = getattr(own, "index_clusters" if index or role == "index" else "clusters")[rows]
            found.append((own.base[rows], labels, Space(scheme, number, own.similarity, bool(index))))
    if not found:
        raise ValueError(f"{agent.name} has no case of {scenario or 'any scenario'}")
    return found


def cluster_profile(agent: CaseAgent, scenario: str | None = None, *, role: str | None = None) -> pd.DataFrame:
    """A row per cluster of an `agent` in a `scenario`, a question or a family; by default in all, by scenario.

    It has a `label` in words, the number of cases, the means of the features and outcomes, how many gave each answer,
    and the shares of deception and of each source. `role` is "clusterer" or "index"; by default an index, if any.
    """
    found = clustered(agent, scenario, role)
    tables = {SCENARIOS[base.records["scenario"][0]]: _profile(base, own, space) for base, own, space in found}
    table = pd.concat(tables, names=["scenario"])
    answers, shares = [word for word in ANSWER_WORDS if word in table], list(table.filter(regex="_share$"))
    table = table[["label", "cases", *table.filter(regex="^mean_"), *answers, *shares]]
    table = table.fillna(dict.fromkeys(answers + shares, 0)).astype(dict.fromkeys(answers, int))
    return table.droplevel("scenario") if str(scenario).lower() in SCENARIOS.values() else table


def _profile(base: CaseBase, labels: np.ndarray, space: Space) -> pd.DataFrame:
    cases, clusters = base.cases, pd.Series(labels, name="cluster")
    features = space.table(base.records_for(space.similarity)).drop(columns="answer", errors="ignore")
    holding = ["envido"] if cases["question"][0].startswith("envido") else ["high", "middle", "low"]
    numbers = cases[[*holding, "p", "won", "points"]].astype(float)
    numbers = numbers.join(features.drop(columns=list(numbers), errors="ignore"))
    shares = pd.get_dummies(cases["source"].astype(str)).assign(deception=cases["deception"].notna())
    does = cases["answer"].astype(str).map(_VERBS).fillna("bets")
    told = features if features.shape[1] else numbers[["p"]]
    about = {cluster: _label(does[own.index], own, told.std(ddof=0)) for cluster, own in told.groupby(clusters)}
    counts = pd.crosstab(clusters, cases["answer"].astype(str)).assign(label=about, cases=clusters.value_counts())
    means = numbers.add_prefix("mean_").join(shares.add_suffix("_share")).groupby(clusters).mean()
    return counts.join(means)


def _label(does: pd.Series, features: pd.DataFrame, spreads: pd.Series) -> str:
    """What a cluster's players did, and its range in the two features that it is narrowest in."""
    shares, ranges = does.value_counts(normalize=True), features.agg(["min", "max"]).round(2)
    words = [shares.index[0] if shares.iloc[0] >= 0.8 else " or ".join(shares.index[:2])]
    for name in (features.std(ddof=0) / spreads[spreads > 1e-9]).dropna().nsmallest(2).index:
        words.append(f"{name} {'-'.join(f'{end:g}' for end in ranges[name].unique())}")
    return ", ".join(words)

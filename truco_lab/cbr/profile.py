"""An agent's clusters, described."""

from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import one_of, require_type
from truco_lab._util.workers import one_thread
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.clustering import VOTED, Clusters, schemes_of, transformed
from truco_lab.cbr.schemes import Space, as_numbers
from truco_lab.cbr.similarity import PAPER_SIMILARITY
from truco_lab.game.questions import ANSWER_WORDS, SCENARIOS, scenarios_in

ROLES = ("clusterer", "index")
VERBS = {"pass": "passes", "refuse": "refuses", "accept": "accepts", "flor": "sings flor", "deck": "gives up"}
VERBS |= {"show": "shows", "hide": "hides"}
VERBS |= {card: f"plays {card.replace('_', ' ')}" for card in ("face_down", "low", "middle", "high")}


def clustered(agent: Any, scenario: str | None, role: str | None) -> list[tuple[CaseBase, np.ndarray, Space]]:
    """For each scenario that is named and has cases: those cases, their clusters, and the space that these lie in."""
    require_type("agent", agent, CaseAgent, "an agent that uses cases")
    found = []
    role = role and one_of("role", role, ROLES)
    for number in scenarios_in(scenario, VOTED):
        own = agent.in_charge(number)
        if isinstance(own, CaseAgent) and len(rows := np.flatnonzero(own.base.records["scenario"] == number)):
            index = role != "clusterer" and schemes_of(getattr(own, "index", None), is_index=True).get(number)
            scheme = index or schemes_of(getattr(own, "clusterer", None))[number]
            attribute = "index_clusters" if index or role == "index" else "clusters"
            labels = getattr(own, attribute) if hasattr(type(own), attribute) else None
            if labels is None:
                raise ValueError(f"{own.name} has no {role or 'clusters'} in {SCENARIOS[number]}")
            found.append((own.base[rows], labels[rows], Space(scheme, number, own.similarity, bool(index))))
    if not found:
        raise ValueError(f"{agent.name} has no case of {scenario or 'any scenario'}")
    return found


def as_the_clusterer_saw(agent: CaseAgent, space: Space, cases: np.ndarray) -> pd.DataFrame:
    """The `cases` as the last step of the scheme gets them, once it is fitted again as the agent fitted it."""
    scenario = cases["scenario"][0]
    if space.scheme.precomputed or (cases["scenario"] != scenario).any():
        raise ValueError("transformed needs one scenario, such as 'card/0', and a clusterer that takes features")
    owner: Any = agent.in_charge(scenario)
    with one_thread():
        fit = Clusters(space, owner.base, np.flatnonzero(owner.base.records["scenario"] == scenario), owner.seed)
    points = as_numbers(transformed(fit.model, space.scaled(space.features(space.columns(cases)))))
    return pd.DataFrame(points).rename(columns=lambda place: f"dimension {place + 1}")


def cluster_profile(agent: CaseAgent, scenario: str | None = None, *, role: str | None = None) -> pd.DataFrame:
    """A row per cluster of an `agent` in a `scenario`, a question or a family; by default in all, by scenario.

    It has a `label` in words, the number of cases, the means of the features and outcomes, how many gave each answer,
    and the shares of deception and of each source. `role` is "clusterer" or "index"; by default an index, if any.
    """
    found = clustered(agent, scenario, role)
    tables = {SCENARIOS[base.records["scenario"][0]]: _profile(base, own, space) for base, own, space in found}
    table = pd.concat(tables, names=["scenario"])
    answers = [word for word in ANSWER_WORDS if word in table]
    shares = list(table.filter(regex="_share$"))
    table = table[["label", "cases", *table.filter(regex="^mean_"), *answers, *shares]]
    table = table.fillna(dict.fromkeys(answers + shares, 0)).astype(dict.fromkeys(answers, int))
    return table.droplevel("scenario") if str(scenario).lower() in SCENARIOS.values() else table


def _profile(base: CaseBase, labels: np.ndarray, space: Space) -> pd.DataFrame:
    cases = base.cases
    clusters = pd.Series(labels, name="cluster")
    features = space.table(base.records_for(space.similarity)).drop(columns="answer", errors="ignore")
    holding = ["envido"] if cases["question"][0].startswith("envido") else ["high", "middle", "low"]
    numbers = cases[[*holding, "p", "won", "points"]].astype(float)
    numbers = numbers.join(features.drop(columns=list(numbers), errors="ignore"))
    shares = pd.get_dummies(cases["source"].astype(str)).assign(deception=cases["deception"].notna())
    does = cases["answer"].astype(str).map(VERBS).fillna("bets")
    told = features if features.shape[1] else numbers[["p"]]
    about = _labels(told, labels, 2, does.groupby(clusters).agg(_usual).to_dict())
    if partition := space.scheme.partition:
        about = {cluster: partition.labels[base.records["scenario"][0], cluster] for cluster in about}
    counts = pd.crosstab(clusters, cases["answer"].astype(str)).assign(label=about, cases=clusters.value_counts())
    means = numbers.add_prefix("mean_").join(shares.add_suffix("_share")).groupby(clusters).mean()
    return counts.join(means)


def _usual(does: pd.Series) -> str:
    shares = does.value_counts(normalize=True)
    return shares.index[0] if shares.iloc[0] >= 0.8 else " or ".join(shares.index[:2])


def cluster_ranges(agent: Any) -> dict[tuple[int, int], str]:
    """By scenario and cluster of an agent's index: its rule, or else where its cases lie."""
    labels: dict[tuple[int, int], str] = {}
    cases = agent.base.records_for(getattr(agent, "similarity", PAPER_SIMILARITY))
    for scenario, scheme in schemes_of(agent.index, is_index=True).items():
        if scheme.partition:
            labels |= {key: rule for key, rule in scheme.partition.labels.items() if key[0] == scenario}
        elif len(rows := np.flatnonzero(cases["scenario"] == scenario)):
            features = Space(scheme, scenario, agent.in_charge(scenario).similarity, is_index=True).table(cases[rows])
            found = _labels(features, agent.index_clusters[rows], 4, {})
            labels |= {(scenario, cluster): words for cluster, words in found.items()}
    return labels


def _labels(features: pd.DataFrame, clusters: np.ndarray, most: int, habits: dict[int, str]) -> dict[int, str]:
    """Each cluster's habit, and its range in the `most` features that it is narrowest in, such as "p 0.2 to 0.4".

    Clusters that would share a label get more features, and at last their numbers.
    """
    groups = features.loc[:, features.std(ddof=0) > 1e-9].groupby(clusters)
    lowest, highest = groups.min().round(2), groups.max().round(2)

    def span(cluster: int, name: str) -> str:
        low, high = lowest.loc[cluster, name], highest.loc[cluster, name]
        return f"{name} {low:zg}" + f" to {high:zg}" * int(high > low)

    words = {}
    for cluster, spreads in (groups.std(ddof=0) / features.std(ddof=0)).iterrows():
        narrowest = spreads.dropna().sort_values(kind="stable").index
        spans = [span(cluster, name) for name in features if name in narrowest[:most]]
        first = ", ".join(filter(None, [habits.get(cluster), *spans])) or "any position"
        words[cluster] = [first, *(span(cluster, name) for name in narrowest[most:]), f"cluster {cluster}"]
    labels = {cluster: own.pop(0) for cluster, own in words.items()}
    while shared := [cluster for cluster, is_shared in pd.Series(labels).duplicated(keep=False).items() if is_shared]:
        labels |= {cluster: f"{labels[cluster]}, {words[cluster].pop(0)}" for cluster in shared}
    return labels

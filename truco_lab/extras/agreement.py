"""How far the answers to the same positions agree, beyond chance."""

from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from truco_lab._util.seeds import generator
from truco_lab.experiments.duels import by_name
from truco_lab.game.agent import Agent
from truco_lab.game.batches import as_batch
from truco_lab.game.questions import Answer
from truco_lab.game.words import numbers_for

EVERYONE = "everyone"
_BOOTSTRAPS = 500


def kappa(answers: pd.DataFrame, agents: Iterable[Agent] | Mapping[str, Agent] = (), *, seed: int = 0) -> pd.DataFrame:
    """Cohen's kappa for each two players of a survey's `answers`, and for each of them with each of the `agents`.

    The rows for "everyone" have Fleiss's kappa among the players. There are rows for each question, and for "all",
    which is higher because different questions never share an answer. Intervals cover other such positions. `seed`
    decides the agents' chances and Fleiss's bootstrap.
    """
    if not isinstance(answers, pd.DataFrame) or not {"player", "position", "answer"} <= set(answers):
        raise ValueError("these are not the answers to a survey; read them with read_surveys")
    coded = answers.assign(answer=numbers_for("answer", answers["answer"]).to_numpy())
    given = coded.pivot(index="position", columns="player", values="answer")
    positions, players = answers.drop_duplicates("position").set_index("position").loc[given.index], list(given)
    named = by_name(agents, taken=players)
    for name, agent in named.items():
        given[name] = agent.checked_answer(as_batch(positions, agent.uses_counters), generator(seed, "kappa", name))
    pairs = [*combinations(players, 2), *((player, name) for player in players for name in named)]
    rows = []
    for question, own in [("all", given), *given.groupby(positions["question"], observed=True)]:
        if len(players) > 2:
            rows.append((question, EVERYONE, EVERYONE, *_fleiss(own[players].dropna().to_numpy(int), seed)))
        rows += [(question, *pair, *_cohen(own[list(pair)].dropna().to_numpy(int))) for pair in pairs]
    return pd.DataFrame(rows, columns=["question", "first", "second", "kappa", "low", "high", "n"])


def _cohen(answers: np.ndarray) -> tuple[float, float, float, int]:
    from statsmodels.stats.inter_rater import cohens_kappa

    if not len(answers):
        return np.nan, np.nan, np.nan, 0
    counts = np.zeros((len(Answer), len(Answer)))
    np.add.at(counts, tuple(answers.T), 1)
    with np.errstate(all="ignore"):  # kappa is undefined where both always give one answer
        found = cohens_kappa(counts)
    low, high = np.clip([found.kappa_low, found.kappa_upp], -1, 1)
    return found.kappa, low, high, len(answers)


def _fleiss(answers: np.ndarray, seed: int) -> tuple[float, float, float, int]:
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    if len(np.unique(answers)) < 2:
        return np.nan, np.nan, np.nan, len(answers)
    counts, _ = aggregate_raters(answers)
    draws = generator(seed, "fleiss").integers(len(counts), size=(_BOOTSTRAPS, len(counts)))
    with np.errstate(all="ignore"):
        low, high = np.nanpercentile([fleiss_kappa(counts[rows]) for rows in draws], [2.5, 97.5])
    return fleiss_kappa(counts), low, high, len(answers)

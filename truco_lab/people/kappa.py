"""How far the answers to a survey agree."""

from collections.abc import Iterable, Mapping
from itertools import combinations, product

import numpy as np
import pandas as pd

from truco_lab._util.workers import generator
from truco_lab.cases.replay import rules_in
from truco_lab.game.agent import Agent, by_name, require_same_rules
from truco_lab.game.words import as_batch, numbers_for

EVERYONE = "everyone"
WITHOUT_ANSWERS = "players without answers"  # their name among the attrs of a survey's answers
_DRAWS = 2000


def kappa(answers: pd.DataFrame, agents: Iterable[Agent] | Mapping[str, Agent] = (), *, seed: int = 0) -> pd.DataFrame:
    """Cohen's kappa for each two players of a survey's `answers`, and for each of them with each of the `agents`.

    The rows for "everyone" have Fleiss's kappa among the players. There are rows for each question, and for "all",
    which is higher because different questions never share an answer. Intervals cover other such positions. `seed`
    decides the agents' chances and the intervals' draws. Where there is no kappa, the `note` says why.
    """
    if not isinstance(answers, pd.DataFrame) or not {"player", "position", "answer"} <= set(answers):
        raise ValueError("these are not the answers to a survey; read them with read_surveys")
    coded = answers.assign(answer=numbers_for("answer", answers["answer"]).to_numpy())
    given = coded.pivot(index="position", columns="player", values="answer")
    positions = answers.drop_duplicates("position").set_index("position").loc[given.index]
    players = list(given)
    named = by_name(agents, taken=players)
    if "rules" in answers:
        require_same_rules(named.values(), rules_in(answers, "answers"), "build it under the rules of the survey")
    for name, agent in named.items():
        given[name] = agent.checked_answer(as_batch(positions, agent.uses_counters), generator(seed, "kappa", name))
    pairs = [*combinations(players, 2), *((player, name) for player in players for name in named)]
    rows = []
    for question, own in [("all", given), *given.groupby(positions["question"], observed=True)]:
        if len(players) > 2:
            rows.append((question, EVERYONE, EVERYONE, *kappa_of(own[players].dropna().to_numpy(int), seed)))
        rows += [(question, *pair, *kappa_of(own[list(pair)].dropna().to_numpy(int), seed)) for pair in pairs]
    table = pd.DataFrame(rows, columns=["question", "first", "second", "kappa", "low", "high", "n"])
    reasons = np.where(table["n"] == 0, "no position in common", "every answer was the same, so chance explains it all")
    table["note"] = np.where(table["kappa"].isna(), reasons, "")
    for name in answers.attrs.get(WITHOUT_ANSWERS, ()):
        table.loc[len(table)] = "all", name, EVERYONE, np.nan, np.nan, np.nan, 0, f"{name} has not answered yet"
    return table


def kappa_of(answers: np.ndarray, seed: int) -> tuple[float, float, float, int]:
    """From a row for each position: Cohen's kappa for two columns and Fleiss's for more, its interval, and the rows.

    The interval is a Bayesian bootstrap's. Beside the positions it weighs one made-up position on which all agree and
    one on which they differ, each spread over the answers, so that a few that agree leave doubt.
    """
    words, coded = np.unique(answers, return_inverse=True)
    if (size := len(words)) < 2:  # nobody had a choice
        return np.nan, np.nan, np.nan, len(answers)
    raters = answers.shape[1]
    seen, counts = np.unique(coded.reshape(answers.shape), axis=0, return_counts=True)
    made_up = np.array([np.resize(pair, raters) for pair in product(range(size), repeat=2)])
    prior = np.where(made_up[:, 0] == made_up[:, 1], 1 / size, 1 / size / (size - 1))
    draws = generator(seed, "kappa").dirichlet(np.append(counts, prior), _DRAWS)
    weights = np.vstack([np.append(counts / len(answers), 0 * prior), draws])
    gave = np.vstack([seen, made_up])[:, :, None] == np.arange(size)  # by position, rater and answer
    agreement = weights @ (gave.sum(axis=1) * (gave.sum(axis=1) - 1)).sum(axis=1) / (raters * (raters - 1))
    shares = np.tensordot(weights, gave, 1)
    chance = (shares.prod(axis=1) if raters == 2 else shares.mean(axis=1) ** 2).sum(axis=1)
    estimate, *drawn = (agreement - chance) / (1 - chance)
    low, high = np.percentile(drawn, [2.5, 97.5])
    return estimate, min(low, estimate), max(high, estimate), len(answers)

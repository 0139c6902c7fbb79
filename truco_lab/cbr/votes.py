"""Votes as a table, with the rule that decided each."""

from enum import IntEnum

import numpy as np
import pandas as pd

from truco_lab._util.compiled import compiled
from truco_lab.cbr.reuse import NONE_FOUND, Vote
from truco_lab.game.words import words_for

STAGES = ("cluster", "answer")
WHY = ("only candidate", "best score", "tie: larger group", "tie: more passive answer", "tie: lower cluster number")


class Why(IntEnum):
    """The rules in the order in which they are tried, as WHY words them."""

    ONLY = 0
    SCORE = 1
    SIZE = 2
    PASSIVE = 3
    NUMBER = 4


def vote_table(extra: Vote | None, intra: Vote, clusters: int, decisions: pd.Index) -> pd.DataFrame:
    """Decision by decision: the clusters, if there was a vote among them, and then the answers in the chosen one."""
    answers = _candidates(intra, 1)
    answers.insert(1, "answer", words_for("answer", intra.labels))
    if extra is None:
        answers.insert(1, "cluster", 0)
        tables = [answers]
    else:
        answers.insert(1, "cluster", extra.labels[extra.winners[answers["decision"]]])
        tables = [answers, _candidates(extra, clusters).assign(cluster=extra.labels)]
    stages = pd.Categorical(np.repeat(STAGES[::-1][: len(tables)], [len(table) for table in tables]), STAGES)
    table = pd.concat(tables, ignore_index=True)
    table.insert(1, "stage", stages)
    table = table.sort_values(["decision", "stage", "cluster", "answer"], ignore_index=True)
    return table.assign(decision=decisions.take(table["decision"]))


def _candidates(vote: Vote, clusters: int) -> pd.DataFrame:
    count, wins, points, similarity = vote.tally
    why = _reasons(vote.starts, vote.scores, count.copy(), vote.order // clusters, vote.winners)
    return pd.DataFrame(
        {
            "decision": np.arange(len(vote.winners)).repeat(np.diff(vote.starts)),
            **{"count": count.astype(int), "wins": wins, "points": points.astype(int), "similarity": similarity},
            **{"score": vote.scores, "chosen": why >= 0, "why": pd.Categorical.from_codes(why, WHY)},
        }
    )


@compiled
def _reasons(
    starts: np.ndarray, scores: np.ndarray, count: np.ndarray, passivity: np.ndarray, winners: np.ndarray
) -> np.ndarray:
    """For each winner, the last rule that it needed against any rival; -1 for the others."""
    why = np.full(len(scores), -1)
    for view, best in enumerate(winners):
        if best == NONE_FOUND:
            continue
        why[best] = Why.ONLY
        for rival in range(starts[view], starts[view + 1]):
            if rival == best:
                continue
            rule = Why.NUMBER
            if scores[rival] != scores[best]:
                rule = Why.SCORE
            elif count[rival] != count[best]:
                rule = Why.SIZE
            elif passivity[rival] != passivity[best]:
                rule = Why.PASSIVE
            why[best] = max(why[best], rule.value)
    return why

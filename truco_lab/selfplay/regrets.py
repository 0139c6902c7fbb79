"""Solving an index by play, with regret matching (Hart and Mas-Colell, 2000).

A row is a scenario, a cluster, a stake and a set of open answers. It holds a chance pi(a) for each answer, at first
equal. Round t plays one more hand of many running matches. At each decision of the learner, every open answer a is
played out on the same cards, and its worth Q(a) is the chance of winning the match from the closing score. Then

    regret(a) += t * (Q(a) - sum of pi(b) * Q(b)),    and    pi(a) = max(regret(a), 0) / sum of max(regret(b), 0).

The result is the mean of pi over the row's visits, weighted by t squared. The weights t and t squared are those of
linear and discounted CFR (Brown and Sandholm, 2019). A row forgets how its position was reached, so nothing proves
that this converges to an equilibrium.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.compiled import compiled
from truco_lab._util.workers import generator, one_thread, progress_bar
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.index import ClusterIndex
from truco_lab.game.agent import UNDECIDED, Agent, routine_answers
from truco_lab.game.questions import Answer, Question, is_about_tricks
from truco_lab.game.views import views_of
from truco_lab.selfplay.playouts import Course, values_by_seat
from truco_lab.selfplay.training import RunningMatches, drawn_answers, open_answers, played_out

HANDS_A_ROUND = 1000
_EXPLORATION = 0.1  # the share of the learner's answers that are drawn evenly
_RAREST = 0.1  # rarer answers are mostly noise
ROW = (32, 2**20, 16, 2 ** len(Answer))
"""How many values each part of a row's key has: the scenario, the cluster plus 1, the stake and the open answers."""


class Regrets:
    """For the rows with these `keys`, by answer: the `chances` now, and their `average` over the weighted `visits`."""

    def __init__(self) -> None:
        self.keys = pd.Index([], np.int64)
        self.visits = np.zeros(0)
        self.chances, self._regrets, self._totals = np.zeros((3, 0, len(Answer)))

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """A row is added when it is first met."""
        if ((rows := self.keys.get_indexer(keys)) >= 0).all():
            return rows
        new = np.unique(keys[rows < 0])
        self.keys = self.keys.append(pd.Index(new))
        self.visits = np.append(self.visits, np.zeros(len(new)))
        self.chances = np.vstack([self.chances, evenly(new)])
        self._regrets, self._totals = (np.pad(sums, [(0, len(new)), (0, 0)]) for sums in (self._regrets, self._totals))
        return self.keys.get_indexer(keys)

    def update(self, rows: np.ndarray, worth: np.ndarray, t: int) -> None:
        """Learn from the `worth` of each answer at a visit to each of these `rows`, in round `t`."""
        chances = self.chances[rows]
        even = evenly(self.keys.to_numpy()[rows])
        np.add.at(self._regrets, rows, t * (even > 0) * (worth - (chances * worth).sum(axis=1, keepdims=True)))
        np.add.at(self._totals, rows, t**2 * chances)
        np.add.at(self.visits, rows, t**2)
        positive = self._regrets[rows].clip(min=0)
        self.chances[rows] = _shares(np.where(positive.any(axis=1, keepdims=True), positive, even))

    def average(self, rows: np.ndarray) -> np.ndarray:
        return _shares(self._totals[rows])


def evenly(keys: np.ndarray) -> np.ndarray:
    """Equal chances for each row's open answers, which are the lowest bits of its key."""
    return _shares(keys[:, None] >> np.arange(len(Answer)) & 1)


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum(axis=1, keepdims=True)


@compiled
def row_keys(views: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    keys = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        stake = 0 if v.question == Question.CARD else v.truco_level if is_about_tricks(v.question) else v.envido_calls
        keys[i] = ((v.scenario * ROW[1] + clusters[i] + 1) * ROW[2] + stake) * ROW[3] + open_answers(v)
    return keys


def located(views: np.ndarray, index: ClusterIndex) -> tuple[np.ndarray, np.ndarray]:
    """The places of the views that have a row, since they are indexed and not routine, and those rows' keys."""
    has_row = (routine_answers(views) == UNDECIDED) & index.has_scheme[views["scenario"]]
    return np.flatnonzero(has_row), row_keys(views, index.joined(views, has_row))[has_row]


@dataclass(frozen=True, eq=False)
class _Learner(Agent):
    """Plays by the current chances, and as `default` where there is no index."""

    regrets: Regrets
    index: ClusterIndex
    default: Agent
    exploration: float = 0.0
    salt: int = 0

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        answers = routine_answers(views)
        places, keys = located(views, self.index)
        rows = self.regrets.rows_of(keys)
        chances = self.regrets.chances[rows]
        if self.exploration:
            chances += self.exploration * (evenly(keys) - chances)
        answers[places] = drawn_answers(chances, take(views, places), self.salt, rng)
        if len(left := np.flatnonzero(answers == UNDECIDED)):
            answers[left] = self.default.checked_answer(take(views, left), rng)
        return answers


class Solution(NamedTuple):
    keys: pd.Index
    chances: np.ndarray  # by row and answer
    met: np.ndarray  # by row, the visits in a hand


def solved(
    index: ClusterIndex, default: CBRAgent, opponent: Agent | None, rounds: int, seed: int, progress: bool
) -> Solution:
    """Learn against the `opponent`, or without one by self-play. `default` plays where there is no index."""
    regrets = Regrets()
    rng = generator(seed, "revision")
    rules = default.base.rules
    current = _Learner(regrets, index, default)
    matches = RunningMatches(HANDS_A_ROUND, rules, rng)
    values = values_by_seat(rules.target)
    with progress_bar(rounds, "revising", progress) as bar, one_thread():
        for t in range(1, rounds + 1):
            seats = matches.seats
            course = Course(matches.next_hands(replace(current, exploration=_EXPLORATION), opponent or current))
            states = take(course.states, np.flatnonzero(course.states["to_act"] == seats[course.hands]))
            places, keys = located(views_of(states), index)
            rows = regrets.rows_of(keys)
            salted = replace(current, salt=int(rng.integers(1, 2**62)))
            worth = played_out(take(states, places), evenly(keys) > 0, salted, opponent or salted, values, rng)
            regrets.update(rows, worth, t)
            bar.update()
    met = np.array([row for row in regrets.keys.argsort() if regrets.visits[row]], int)
    chances = regrets.average(met)
    hands = HANDS_A_ROUND * (np.arange(1.0, rounds + 1) ** 2).sum()
    return Solution(regrets.keys[met], _shares(chances * (chances >= _RAREST)), regrets.visits[met] / hands)

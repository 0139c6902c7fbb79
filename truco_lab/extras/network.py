"""An agent that is a small neural network for each scenario: features, one hidden layer, and a softmax over answers."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.compiled import Record, compiled
from truco_lab.extras.features import FEATURES, features
from truco_lab.extras.values import values_by_seat
from truco_lab.game.agent import UNDECIDED, Agent, routine_answer
from truco_lab.game.questions import (
    VARIANTS,
    Answer,
    Question,
    bit,
    count_answers,
    is_about_tricks,
    most_passive,
    nth_answer,
)
from truco_lab.game.rules import Rules
from truco_lab.game.scoring import scramble
from truco_lab.game.views import UNKNOWN
from truco_lab.io.files import FileError, PathLike

_HIDDEN, _ANSWERS = 32, len(Answer)
_LEAST_LOGIT = np.float32(-30)  # so that every open answer's chance has a logarithm
_SCENARIOS = VARIANTS * Question.SHOWDOWN  # the later ones are routine
_WEIGHTS = _SCENARIOS * _HIDDEN * (FEATURES + _ANSWERS)


@dataclass(frozen=True, eq=False, repr=False)
class Network(Agent):
    """`values` are its chances of winning a match, by its seat in the next hand, its score and the opponent's.

    It drops answers that are rarer than `floor`, so with 1 it gives only the likeliest. A share `exploration` of its
    answers is random. With a `salt`, its draws go by its cards: two ways of playing one hand then meet the same luck.
    """

    weights: np.ndarray
    values: np.ndarray
    learned_under: Rules
    floor: float = 0.0
    exploration: float = 0.0
    salt: int = 0

    @classmethod
    def untrained(cls, rules: Rules, rng: np.random.Generator) -> "Network":
        first = rng.normal(0, 0.15, (_SCENARIOS, FEATURES, _HIDDEN))
        weights = np.append(first, np.zeros((_SCENARIOS, _HIDDEN, _ANSWERS))).astype(np.float32)
        return cls(weights, values_by_seat(rules.target), rules)

    @property
    def rules(self) -> Rules:
        return self.learned_under

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chances = self.chances(views)
        if self.floor:
            chances *= chances >= np.minimum(self.floor, chances.max(axis=1, keepdims=True))
        if self.exploration:
            chances = self.exploring(chances)
        return _drawn(chances, _draws_by_cards(views, self.salt) if self.salt else rng.random(len(views)))

    def exploring(self, chances: np.ndarray) -> np.ndarray:
        is_open = chances > 0
        return (1 - self.exploration) * chances + self.exploration * is_open / is_open.sum(axis=1, keepdims=True)

    def chances(self, views: np.ndarray) -> np.ndarray:
        """By view and answer, before the floor and exploration."""
        rows, inputs, parts = self._by_scenario(views)
        first, second = _layers(self.weights)
        return _softmax(views, rows, _through(second, _rectified(_through(first, inputs, parts)), parts))

    def gradient(self, views: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        """The change in the weights that most raises the logits by these `pushes`, by view and answer."""
        rows, inputs, parts = self._by_scenario(views)
        gradient, pushes = np.zeros_like(self.weights), pushes[rows].astype(np.float32)
        (first, second), (to_first, to_second) = _layers(self.weights), _layers(gradient)
        hidden = _rectified(_through(first, inputs, parts))
        back = _through(second.transpose(0, 2, 1), pushes, parts) * (hidden > 0)
        for scenario, part in parts:
            to_first[scenario], to_second[scenario] = inputs[part].T @ back[part], hidden[part].T @ pushes[part]
        return gradient

    def _by_scenario(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[tuple[int, slice]]]:
        rows, starts = _choices(views)
        parts = [(scenario, slice(a, b)) for scenario, (a, b) in enumerate(pairwise(starts.tolist())) if a < b]
        return rows, features(take(views, rows), self.rules.target), parts

    def table(self) -> pd.DataFrame:
        parts = ["weight"] * self.weights.size + ["value"] * self.values.size
        return pd.DataFrame({"part": parts, "number": np.append(self.weights, self.values).astype(np.float32)})

    @classmethod
    def from_table(cls, table: pd.DataFrame, rules: Rules, path: PathLike) -> "Network":
        table, shape = table.reindex(columns=["part", "number"]), values_by_seat(rules.target).shape
        weights, values = (table["number"][table["part"] == part].to_numpy(float) for part in ("weight", "value"))
        if (len(weights), len(values)) != (_WEIGHTS, np.prod(shape)) or not np.isfinite(table["number"]).all():
            raise FileError(f"{path}: not a whole network for matches to {rules.target}")
        return cls(weights.astype(np.float32), values.reshape(shape).copy(), rules)


def _layers(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = _SCENARIOS * FEATURES * _HIDDEN
    return weights[:size].reshape(_SCENARIOS, FEATURES, _HIDDEN), weights[size:].reshape(_SCENARIOS, _HIDDEN, _ANSWERS)


def _through(layer: np.ndarray, inputs: np.ndarray, parts: list[tuple[int, slice]]) -> np.ndarray:
    outputs = np.empty((len(inputs), layer.shape[2]), np.float32)
    for scenario, part in parts:
        np.dot(inputs[part], layer[scenario], out=outputs[part])
    return outputs


def _rectified(sums: np.ndarray) -> np.ndarray:
    return sums.clip(0, np.inf, out=sums)  # several times as fast as maximum


@compiled
def open_answers(v: Record) -> int:
    """Every legal answer unless one is routine. The deck gains nothing on playing on, unless it shuts out envido."""
    routine = routine_answer(v)
    if routine != UNDECIDED:
        return bit(routine)
    if v.table == 0 and v.envido_calls == 0 and v.opponent_flor == UNKNOWN:
        return v.legal & ~bit(Answer.FACE_DOWN)
    return v.legal & ~bit(Answer.DECK)


@compiled
def _choices(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have more than one open answer, sorted by scenario, and where each scenario's begin."""
    groups, starts = np.empty(len(views), np.int64), np.zeros(_SCENARIOS + 2, np.int64)
    for i, v in enumerate(views):
        groups[i] = v.scenario if count_answers(open_answers(v)) > 1 else _SCENARIOS
        starts[groups[i] + 1] += 1
    starts = starts.cumsum()
    rows, places = np.empty(len(views), np.int64), starts.copy()
    for i, group in enumerate(groups):
        rows[places[group]] = i
        places[group] += 1
    return rows[: starts[_SCENARIOS]], starts[:-1]


@compiled
def _softmax(views: np.ndarray, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
    chances = np.zeros((len(views), _ANSWERS), np.float32)
    for i, v in enumerate(views):
        chances[i, most_passive(open_answers(v))] = 1
    for n, i in enumerate(rows):
        answers, highest, total = open_answers(views[i]), np.float32(-np.inf), np.float32(0)
        for place in range(count_answers(answers)):
            highest = max(highest, logits[n, nth_answer(answers, place)])
        for place in range(count_answers(answers)):
            answer = nth_answer(answers, place)
            chances[i, answer] = np.exp(max(logits[n, answer] - highest, _LEAST_LOGIT))
            total += chances[i, answer]
        for place in range(count_answers(answers)):
            chances[i, nth_answer(answers, place)] /= total
    return chances


@compiled
def _draws_by_cards(views: np.ndarray, salt: int) -> np.ndarray:
    draws = np.empty(len(views))
    for i, v in enumerate(views):
        key, ladder = 0, v.truco_level if is_about_tricks(v.question) else v.envido_calls
        for digit in (v.high_card, v.middle_card, v.low_card, v.score, v.scenario, ladder):
            key = key * 128 + digit
        draws[i] = scramble(np.uint64(key ^ salt)) / 2.0**64
    return draws


@compiled
def _drawn(chances: np.ndarray, draws: np.ndarray) -> np.ndarray:
    answers = np.empty(len(chances), np.int64)
    for i in range(len(chances)):
        left = 0.0
        for answer in range(_ANSWERS):
            left += draws[i] * chances[i, answer]
        for answer in range(_ANSWERS):
            if chances[i, answer] > 0 and left >= 0:
                answers[i], left = answer, left - chances[i, answer]
    return answers

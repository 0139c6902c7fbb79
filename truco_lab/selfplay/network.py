"""An agent that is a small neural network for each scenario: features, one hidden layer, and a softmax over answers.

Stored networks depend on every feature, so none may change. Each is scaled to run from about -2 to 2. Cards and envido
values are also given as their chance of beating the opponent's, after what he has shown and announced, and stakes as
changes in the chance of winning the match.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise, permutations

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.checks import PathLike
from truco_lab._util.compiled import Record, compiled, inlined, inner_loop, widen
from truco_lab.game.agent import Agent
from truco_lab.game.cards import CODES, HOLDINGS, NO_CARD, envido_values
from truco_lab.game.engine import (
    FALTA_ENVIDO,
    FIRST_ENVIDO,
    REAL_ENVIDO,
    SECOND_ENVIDO,
    Rules,
    accepted_envido_pays,
    refused_envido_pays,
)
from truco_lab.game.questions import (
    VARIANTS,
    Answer,
    Question,
    count_answers,
    is_about_tricks,
    most_passive,
    nth_answer,
)
from truco_lab.game.views import UNKNOWN, Side, best_first, card_to_beat, cards_left
from truco_lab.selfplay.playouts import match_values, values_by_seat
from truco_lab.selfplay.training import drawn_answers, open_answers

_COMMON = (
    *("bias", "is_mao", "on_turn", "worth", "progress", "own_urgency", "his_urgency"),
    *("best", "second", "third", "best_beats_best", "second_beats_best", "low_takes", "middle_takes", "high_takes"),
    *("own_first", "his_first", "envido_wins", "high_envido", "envido_caller", "truco_level"),
)
_OF_TRICKS = (
    *("break_even", "raise_gains", "raise_risks", "refusal_saves", "took_first", "tied_first", "took_second"),
    *("best_beats_worst", "second_beats_worst", "led_beats_best", "own_second", "his_second", "plays_from_the_top"),
    *("truco_caller", "heard_envido", "took_envido", "his_flor", "envido_is_open", "looks_weak"),
)
_OF_ENVIDO = (
    *("break_even", "raise_gains", "raise_risks", "falta_break_even", "share_of_falta", "table", "leads"),
    *("first_call", "second_call", "real_call", "has_pair", "top_envido"),
    *("he_looks_unpaired", "he_looks_low", "looks_low", "lacks_one", "he_lacks_one", "lacks_two", "he_lacks_two"),
)
_TRICKS, _ENVIDO = (np.dtype([(name, "f4") for name in _COMMON + own]) for own in (_OF_TRICKS, _OF_ENVIDO))
FEATURES = len(_COMMON + _OF_TRICKS)
_LEVELS = np.digitize(np.arange(CODES.max() + 1), np.unique(CODES))  # by code; 0 is no card
_BEST, _WORST = 0, 1
_FALSE_ACE, _LOWEST_PAIR, _GOOD_ENVIDO = _LEVELS[12], 20, 27


def features(views: np.ndarray, target: int) -> np.ndarray:
    """A row for each view, for a network that learned matches to `target`."""
    rows = np.empty((len(views), FEATURES), np.float32)
    _describe(views, rows.reshape(-1).view(_TRICKS), rows.reshape(-1).view(_ENVIDO), match_values(target), *_odds())
    return rows


@cache
def _odds() -> tuple[np.ndarray, np.ndarray]:
    """Chances against a holding without flor, with ties as halves. Without flor in the rules, they are a little off.

    First: by his two shown cards and his envido, that a level beats the best and the worst card that he has left.
    Second: by his shown card, that an envido value beats his. The last index of a card or value is unknown.
    """
    holdings = HOLDINGS[np.ptp(HOLDINGS // 10, axis=1) > 0]
    envido = envido_values(holdings, False)
    unseen = np.full(len(holdings), NO_CARD)
    cards = np.zeros((41, 41, 40, 2, _LEVELS.max() + 1), np.float32)
    values = np.zeros((41, 39), np.float32)
    for first, second, third in permutations(holdings.T):
        levels = _LEVELS[CODES[[first, second, third]]]
        for seen, shown in enumerate([(unseen, unseen), (first, unseen), (first, second)]):
            for told in (envido, np.full(len(holdings), UNKNOWN)):
                np.add.at(cards[..., _BEST, :], (*shown, told, levels[seen:].max(axis=0)), 1)
                np.add.at(cards[..., _WORST, :], (*shown, told, levels[seen:].min(axis=0)), 1)
        for card in (unseen, first):
            np.add.at(values, (card, envido), 1)
    return _share_below(cards), _share_below(values)


def _share_below(counts: np.ndarray) -> np.ndarray:
    return (counts.cumsum(axis=-1) - counts / 2) / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


@inner_loop
def _describe(
    views: np.ndarray, tricks: np.ndarray, envido: np.ndarray, values: np.ndarray, cards: np.ndarray, wins: np.ndarray
) -> None:
    for i, v in enumerate(views):
        shown = (v.opponent_card_1, v.opponent_card_2) if v.opponent_1 else (v.opponent_card_2, v.opponent_card_1)
        beats = cards[shown[0], shown[1], v.opponent_envido]
        _describe_common(v, tricks[i], values, beats, wins[shown[0]])
        if is_about_tricks(v.question):
            _describe_tricks(v, tricks[i], values, beats, cards)
        else:
            _describe_envido(v, envido[i], values, wins)


@inlined
def _describe_common(v: Record, x: Record, values: np.ndarray, beats: np.ndarray, wins: np.ndarray) -> None:
    own, his = _lacking(v)
    x.bias, x.is_mao, x.on_turn = 1, 2 * v.is_mao - 1, 2 * v.on_turn - 1
    x.worth = 3 * _worth(values, v, 0, 0) - 1.5
    x.progress = 1.5 - 1.5 * (own + his) / v.target
    x.own_urgency, x.his_urgency = 2 / own, 2 / his
    best, second, third = _levels_left(v)
    x.best, x.second, x.third = best / 3.5 - 2, second / 3.5 - 1.5, third / 3.5 - 0.5
    x.best_beats_best, x.second_beats_best = 4 * beats[_BEST, best] - 2, 4 * beats[_BEST, second] - 1
    to_beat = card_to_beat(v)
    low, middle, high = cards_left(v)
    x.low_takes, x.middle_takes, x.high_takes = _takes(low, to_beat), _takes(middle, to_beat), _takes(high, to_beat)
    x.own_first, x.his_first = _played(v.own_1), _played(v.opponent_1)
    x.envido_wins = 4 * wins[v.envido] - 2
    x.high_envido = max(v.envido - 26, 0) / 2
    x.envido_caller = _whose(v.envido_caller)
    x.truco_level = v.truco_level


@inlined
def _describe_tricks(v: Record, x: Record, values: np.ndarray, beats: np.ndarray, cards: np.ndarray) -> None:
    stake = v.truco_level + 1
    won, lost = _worth(values, v, stake, 0), _worth(values, v, 0, stake)
    unit = (won - lost + 1e-9) / 6
    x.break_even = (_worth(values, v, 0, 0) - lost) / unit - 3
    x.raise_gains = (_worth(values, v, stake + 1, 0) - won) / unit - 1
    x.raise_risks = (lost - _worth(values, v, 0, stake + 1)) / unit - 1
    x.refusal_saves = (_worth(values, v, 0, stake - 1) - lost) / unit - 1
    x.took_first = _whose(v.winner_1)
    x.tied_first = 2 * (v.winner_1 == Side.TIE)
    x.took_second = _whose(v.winner_2)
    best, second, _ = _levels_left(v)
    led = (v.own_1, v.own_2, v.own_3)[v.table // 2]
    x.best_beats_worst, x.second_beats_worst = 4 * beats[_WORST, best] - 3, 4 * beats[_WORST, second] - 2
    x.led_beats_best = 4 * beats[_BEST, _LEVELS[led]] - 2 if led else 0
    x.own_second, x.his_second = _played(v.own_2), _played(v.opponent_2)
    low, _, high = cards_left(v)
    x.plays_from_the_top = (low > 0) - (high > 0)
    x.truco_caller = _whose(v.truco_caller)
    x.heard_envido = v.opponent_envido != UNKNOWN
    x.took_envido = np.sign(v.gained - v.conceded)
    x.his_flor, x.envido_is_open = v.opponent_flor == 1, v.envido_calls == 0 and v.opponent_flor == UNKNOWN
    was_accepted = v.opponent_envido != UNKNOWN or v.gained > refused_envido_pays(v.envido_calls)
    told = widen(v.envido) if was_accepted and (v.is_mao or v.gained) else UNKNOWN
    as_he_sees = cards[_first_card(v), NO_CARD, :, _BEST, _FALSE_ACE]
    x.looks_weak = 4 * (as_he_sees[told] - as_he_sees[UNKNOWN])


@inlined
def _describe_envido(v: Record, x: Record, values: np.ndarray, wins: np.ndarray) -> None:
    gain = max(accepted_envido_pays(v, v.envido_calls, v.score, v.opponent_score), 2)
    loss = max(accepted_envido_pays(v, v.envido_calls, v.opponent_score, v.score), 2)
    won, lost = _worth(values, v, gain, 0), _worth(values, v, 0, loss)
    unit = won - lost + 1e-9
    x.break_even = 8 * (_worth(values, v, 0, refused_envido_pays(v.envido_calls)) - lost) / unit - 3
    x.raise_gains = 2 * (_worth(values, v, gain + 3, 0) - won) / unit - 1
    x.raise_risks = 2 * (lost - _worth(values, v, 0, loss + 3)) / unit - 1
    falta_lost = _worth(values, v, 0, accepted_envido_pays(v, FALTA_ENVIDO, v.opponent_score, v.score))
    falta = _worth(values, v, accepted_envido_pays(v, FALTA_ENVIDO, v.score, v.opponent_score), 0) - falta_lost + 1e-9
    x.falta_break_even = 4 * (_worth(values, v, 0, 0) - falta_lost) / falta - 2
    x.share_of_falta = 3 * unit / falta - 1
    x.first_call, x.second_call = v.envido_calls & FIRST_ENVIDO > 0, v.envido_calls & SECOND_ENVIDO > 0
    x.real_call, x.table = v.envido_calls & REAL_ENVIDO > 0, v.table
    x.has_pair = v.envido >= _LOWEST_PAIR
    x.top_envido = max(v.envido - 30, 0)
    x.he_looks_unpaired = 10 * (wins[v.opponent_card_1, _LOWEST_PAIR] - wins[NO_CARD, _LOWEST_PAIR])
    x.he_looks_low = 15 * (wins[v.opponent_card_1, _GOOD_ENVIDO] - wins[NO_CARD, _GOOD_ENVIDO])
    x.looks_low = 15 * (wins[_first_card(v), _GOOD_ENVIDO] - wins[NO_CARD, _GOOD_ENVIDO])
    own, his = _lacking(v)
    x.leads, x.lacks_one, x.lacks_two = np.sign(his - own), own == 1, own == 2
    x.he_lacks_one, x.he_lacks_two = his == 1, his == 2


@inlined
def _lacking(v: Record) -> tuple[int, int]:
    return max(v.target - v.score - v.gained, 1), max(v.target - v.opponent_score - v.conceded, 1)


@inlined
def _worth(values: np.ndarray, v: Record, won: int, lost: int) -> float:
    """It goes by the points that are lacking, so `values` may be those of another target."""
    own, his = _lacking(v)
    end = len(values) - 1
    return values[min(max(end - own, 0) + won, end), min(max(end - his, 0) + lost, end)]


@inlined
def _levels_left(v: Record) -> tuple[int, int, int]:
    """From the highest down."""
    best, second, worst = best_first(v)
    return _LEVELS[best], _LEVELS[second], _LEVELS[worst]


@inlined
def _first_card(v: Record) -> int:
    return (v.low_card, v.middle_card, v.high_card)[v.rank_1 - 1] if v.own_1 else NO_CARD


@inlined
def _played(code: int) -> float:
    return _LEVELS[code] / 3.5 - 2 if code else 0


@inlined
def _takes(code: int, to_beat: int) -> int:
    return np.sign(code - to_beat) if code and to_beat else 0


@inlined
def _whose(side: int) -> int:
    return (side == Side.OWN) - (side == Side.OPPONENT)


# The network

_HIDDEN = 32
_ANSWERS = len(Answer)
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
        return drawn_answers(chances, views, self.salt, rng)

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
        gradient = np.zeros_like(self.weights)
        pushes = pushes[rows].astype(np.float32)
        first, second = _layers(self.weights)
        to_first, to_second = _layers(gradient)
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
        table = table.reindex(columns=["part", "number"])
        shape = values_by_seat(rules.target).shape
        weights, values = (table["number"][table["part"] == part].to_numpy(float) for part in ("weight", "value"))
        if (len(weights), len(values)) != (_WEIGHTS, np.prod(shape)) or not np.isfinite(table["number"]).all():
            raise ValueError(f"{path}: not a whole network for matches to {rules.target}")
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
def _choices(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have more than one open answer, sorted by scenario, and where each scenario's begin."""
    groups = np.empty(len(views), np.int64)
    starts = np.zeros(_SCENARIOS + 2, np.int64)
    for i, v in enumerate(views):
        groups[i] = v.scenario if count_answers(open_answers(v)) > 1 else _SCENARIOS
        starts[groups[i] + 1] += 1
    starts = starts.cumsum()
    rows = np.empty(len(views), np.int64)
    places = starts.copy()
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
        answers = open_answers(views[i])
        highest = np.float32(-np.inf)
        total = np.float32(0)
        for place in range(count_answers(answers)):
            highest = max(highest, logits[n, nth_answer(answers, place)])
        for place in range(count_answers(answers)):
            answer = nth_answer(answers, place)
            chances[i, answer] = np.exp(max(logits[n, answer] - highest, _LEAST_LOGIT))
            total += chances[i, answer]
        for place in range(count_answers(answers)):
            chances[i, nth_answer(answers, place)] /= total
    return chances

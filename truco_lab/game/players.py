"""Players that need no cases."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from truco_lab._util.compiled import Record, compiled
from truco_lab.game.agent import UNDECIDED, Agent, routine_answer
from truco_lab.game.cards import CODES
from truco_lab.game.engine import FALTA_ENVIDO
from truco_lab.game.odds import win_probability
from truco_lab.game.questions import (
    CARD_PLAYS,
    GIVING_UP,
    RAISES,
    Answer,
    Question,
    bit,
    count_answers,
    is_about_tricks,
    most_passive,
    nth_answer,
)
from truco_lab.game.solver import solve
from truco_lab.game.views import Side, card_to_beat, cards_left
from truco_lab.game.words import as_batch


@dataclass(frozen=True, eq=False)
class RandomAgent(Agent):
    """Answers each question uniformly, but never goes to the deck or plays face down.

    `seed` decides what `choose` draws. In a duel, the duel's seed does.
    """

    seed: int = 0
    name = "random"

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        return _uniform_answers(views["legal"] & ~GIVING_UP, rng.random(len(views)))


@compiled
def _uniform_answers(options: np.ndarray, draws: np.ndarray) -> np.ndarray:
    answers = np.empty(len(options), np.int64)
    for i in range(len(options)):
        answers[i] = nth_answer(options[i], int(draws[i] * count_answers(options[i])))
    return answers


class _Style(NamedTuple):
    envido_above: float
    truco_above: float
    accept_above: float
    raise_above: float
    bluff: float
    slow_play: float
    give_up: float


@dataclass(frozen=True, eq=False)
class ScriptedAgent(Agent):
    """Plays by thresholds on its chance of winning a bet, which it misjudges by a normal error of size `noise`.

    It calls envido above `envido_above` and truco above `truco_above`, accepts a bet above `accept_above`, and raises
    one above `raise_above`. It bets a weak hand at the rate `bluff`, holds back a strong one at the rate `slow_play`,
    and takes a hopeless one to the deck at the rate `give_up`. It wins a trick as cheaply as it can. `seed` decides
    what `choose` draws.
    """

    envido_above: float = 0.65
    truco_above: float = 0.65
    accept_above: float = 0.5
    raise_above: float = 0.85
    bluff: float = 0.15
    slow_play: float = 0.3
    give_up: float = 0.0
    noise: float = 0.0
    seed: int = 0
    name = "scripted"

    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = as_batch(views)
        style = _Style(*(float(getattr(self, field)) for field in _Style._fields))
        chances, cards = self._judge(views)
        chances += rng.normal(0, self.noise, len(views))
        return _scripted_answers(views, chances, cards, rng.random(len(views)), style)

    def _judge(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each view, the chance of winning its bet, and the card to play if one is asked for."""
        return _rough_judgements(views, win_probability(views))


@compiled
def _rough_judgements(views: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cards = np.zeros(len(views), np.int64)
    for i, v in enumerate(views):
        if is_about_tricks(v.question):
            p[i] = _chance_in_tricks(v, p[i])
        if v.question == Question.CARD:
            cards[i] = _card(v)
    return p, cards


@compiled
def _scripted_answers(
    views: np.ndarray, chances: np.ndarray, cards: np.ndarray, draws: np.ndarray, style: _Style
) -> np.ndarray:
    answers = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        answers[i] = routine_answer(v)
        if v.question == Question.CARD and v.table > 0 and chances[i] < _HOPELESS and draws[i] < style.give_up:
            answers[i] = Answer.DECK
        elif answers[i] == UNDECIDED:
            answers[i] = cards[i] if v.question == Question.CARD else _bet(v, chances[i], draws[i], style)
    return answers


_HOPELESS, _CERTAIN = 0.2, 0.97
_BEATS = (1 + np.sign(np.arange(CODES.max() + 1)[:, None] - CODES).mean(axis=1)) / 2  # by code; a tie is half


@compiled
def _bet(v: Record, chance: float, draw: float, style: _Style) -> int:
    next_bet = most_passive(v.legal & RAISES) if v.legal & RAISES else Answer.ACCEPT.value
    if v.question in (Question.ENVIDO_CALL, Question.TRUCO_CALL):
        holds_back = v.table % 2 == 0 and v.table < 4 and draw < style.slow_play
        bar = style.raise_above if v.truco_level else style.truco_above
        if v.question == Question.ENVIDO_CALL:
            bar, next_bet = style.envido_above, Answer.REAL_ENVIDO.value if chance > _CERTAIN else next_bet
        bets = not holds_back if chance > bar else draw < style.bluff
        return next_bet if bets else Answer.PASS.value
    if v.question == Question.ENVIDO_REPLY:  # he who calls envido usually holds more than a random hand
        chance = (
            chance ** (8 if v.envido_calls >= FALTA_ENVIDO else 3 if v.envido_calls > 1 else 2) if chance > 0 else 0
        )
    if chance > style.raise_above:
        return next_bet
    return Answer.ACCEPT.value if chance > style.accept_above else Answer.REFUSE.value


@compiled
def _card(v: Record) -> int:
    best = most_passive(v.legal & CARD_PLAYS)
    for place, code in enumerate(cards_left(v)):
        if v.table % 2 and code > card_to_beat(v):
            return Answer.LOW + place
        if v.table % 2 == 0 and code and v.winner_1 != Side.OWN:
            best = Answer.LOW + place
    return Answer.MIDDLE.value if v.table == 0 and v.legal & bit(Answer.MIDDLE) else best


@compiled
def _chance_in_tricks(v: Record, p: float) -> float:
    """The paper's p, made aware of the tricks taken by a rough count of what each card left beats."""
    if v.table < 2 or (v.table == 5 and v.on_turn):
        return p
    low, middle, high = cards_left(v)
    best, other = max(low, middle, high), low + middle + high - max(low, middle, high)
    if v.table >= 4:
        return _BEATS[max(best, v.own_3)]
    second, third = _BEATS[best], _BEATS[other]
    if v.table == 3 and v.on_turn:
        second = 1.0 if best > v.opponent_2 else 0.0
    elif v.table == 3:
        second, third = _BEATS[v.own_2], _BEATS[best]
    if v.winner_1 == Side.TIE:
        return second
    return 1 - (1 - second) * (1 - third) if v.winner_1 == Side.OWN else second * third


@dataclass(frozen=True, eq=False)
class SearchAgent(ScriptedAgent):
    """Plays the card that wins most often with open cards, and bets honestly on that chance.

    Its arguments are those of `ScriptedAgent`.
    """

    truco_above: float = 0.6
    accept_above: float = 0.4
    raise_above: float = 0.8
    bluff: float = 0.0
    slow_play: float = 0.0
    name = "search"

    def _judge(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return solve(views, win_probability(views))

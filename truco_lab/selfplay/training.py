"""What the agents that learn by play share: their open answers, their draws, and the matches that they train on."""

import numpy as np

from truco_lab._util.arrays import take
from truco_lab._util.compiled import Record, compiled
from truco_lab.game import engine
from truco_lab.game.agent import UNDECIDED, Agent, routine_answer
from truco_lab.game.cards import random_deals, scramble
from truco_lab.game.engine import Rules
from truco_lab.game.questions import Answer, bit, is_about_tricks
from truco_lab.game.views import UNKNOWN
from truco_lab.selfplay.playouts import play_out, respond, worth_of

_FRESH_SCORES = 0.03  # the share of matches that jump to a random score, so that rare ones are met


class RunningMatches:
    """Matches that go on hand by hand, from random scores. `seats` are the learner's in the next hand."""

    def __init__(self, count: int, rules: Rules, rng: np.random.Generator) -> None:
        self._rules, self._rng = rules, rng
        self._scores = rng.integers(rules.target, size=(count, 2))
        self.seats = np.arange(count) % 2

    def next_hands(self, learner: Agent, opponent: Agent) -> np.ndarray:
        """The final states of one more hand of each."""
        rng = self._rng
        rules = self._rules
        count = len(self.seats)
        deals = engine.new_states(random_deals(count, int(rng.integers(2**62))), self._scores, rules)
        finals = play_out(deals, self.seats, learner, opponent, rng)
        scores = finals["score"].astype(int) + finals["envido_points"] + finals["truco_points"]
        self._scores = np.where(scores.max(axis=1, keepdims=True) >= rules.target, 0, scores[:, ::-1])
        jumps = rng.random(count) < _FRESH_SCORES
        self._scores[jumps] = rng.integers(rules.target, size=(jumps.sum(), 2))
        self.seats = 1 - self.seats
        return finals


def played_out(
    states: np.ndarray, tried: np.ndarray, own: Agent, other: Agent, values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """By state and answer, where it is `tried`: the chance of winning the match once the agents have ended the hand."""
    rows, answers = np.nonzero(tried)
    after = take(states, rows)
    worth = np.zeros(tried.shape)
    seats = after["to_act"].astype(int)
    respond(after, np.arange(len(after)), answers)
    worth[rows, answers] = worth_of(play_out(after, seats, own, other, rng), seats, values)
    return worth


@compiled
def open_answers(v: Record) -> int:
    """Every legal answer unless one is routine. The deck gains nothing on playing on, unless it shuts out envido."""
    routine = routine_answer(v)
    if routine != UNDECIDED:
        return bit(routine)
    if v.table == 0 and v.envido_calls == 0 and v.opponent_flor == UNKNOWN:
        return v.legal & ~bit(Answer.FACE_DOWN)
    return v.legal & ~bit(Answer.DECK)


def drawn_answers(chances: np.ndarray, views: np.ndarray, salt: int, rng: np.random.Generator) -> np.ndarray:
    """With a `salt` the draws depend only on the view, so that two ways of playing one hand meet the same luck."""
    return _drawn(chances, _draws_by_cards(views, salt) if salt else rng.random(len(views)))


@compiled
def _draws_by_cards(views: np.ndarray, salt: int) -> np.ndarray:
    draws = np.empty(len(views))
    for i, v in enumerate(views):
        key = 0
        ladder = v.truco_level if is_about_tricks(v.question) else v.envido_calls
        for digit in (v.high_card, v.middle_card, v.low_card, v.score, v.scenario, ladder):
            key = key * 128 + digit
        draws[i] = scramble(np.uint64(key ^ salt)) / 2.0**64
    return draws


@compiled
def _drawn(chances: np.ndarray, draws: np.ndarray) -> np.ndarray:
    answers = np.empty(len(chances), np.int64)
    for i in range(len(chances)):
        left = 0.0
        for answer in range(chances.shape[1]):
            left += draws[i] * chances[i, answer]
        for answer in range(chances.shape[1]):
            if chances[i, answer] > 0 and left >= 0:
                answers[i], left = answer, left - chances[i, answer]
    return answers

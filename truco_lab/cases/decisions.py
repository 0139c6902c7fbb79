"""A decision is a view, the answer given to it, and what came of it. Replaying hands yields them."""

import numpy as np

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game import engine
from truco_lab.game.cards import CODES
from truco_lab.game.engine import MAO, NOBODY, PE
from truco_lab.game.questions import Answer, Question, is_about_tricks
from truco_lab.game.views import VIEW_FIELDS, look

HINDSIGHT_FIELDS = ("true_opponent_high", "true_opponent_middle", "true_opponent_low", "true_opponent_envido")
OUTCOME_FIELDS = ("won", "points", "reply", "revealed", "is_case", "succeeded", "exposed", *HINDSIGHT_FIELDS)
DECISION = np.dtype(
    [
        ("p", "f8"),
        ("legal", "i4"),
        *((name, "i1") for name in VIEW_FIELDS),
        ("answer", "i1"),
        ("step", "i1"),  # the actions before it
        ("points", "i1"),  # signed, in its family of bet
        ("reply", "i1"),  # the opponent's direct reply to it, or PASS
        ("revealed", "?"),  # play showed what the player held for this bet
        ("is_case", "?"),
        *((name, "i1") for name in HINDSIGHT_FIELDS),
        ("opportunity", "i1"),
        ("deception", "i1"),
        ("succeeded", "?"),
        ("exposed", "?"),
        ("hand_id", "i4"),  # the hand's position in its log
        ("won", "f4"),  # 1, 0, or a half for an envido that nobody called
    ],
    align=True,
)
_MOST_PER_ACTION = 3  # two passes, then the action


@compiled
def course_of(finals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each decision of finished hands, in order: the state before it, its hand, its answer, and its move."""
    most = 1
    for final in finals:
        most += _MOST_PER_ACTION * final.length
    states = np.empty(most, finals.dtype)
    count = 0
    hands = np.empty(most, np.int64)
    answers = np.empty(most, np.int64)
    moves = np.empty(most, np.int64)
    for hand, final in enumerate(finals):
        states[count] = final
        engine.restart(states[count])
        while states[count].to_act != NOBODY:
            action = widen(final.actions[states[count].length])
            hands[count] = hand
            answers[count] = engine.answer_for(states[count], action)
            moves[count] = 0 if answers[count] == Answer.PASS else action
            states[count + 1] = states[count]
            engine.make_move(states[count + 1], moves[count])
            count += 1
    return states[:count], hands[:count], answers[:count], moves[:count]


@compiled
def replay_states(finals: np.ndarray) -> np.ndarray:
    """The unlabelled decisions of finished hands, in order."""
    states, hands, answers, _ = course_of(finals)
    decisions = np.zeros(len(states), DECISION)
    for i, s in enumerate(states):
        d, final = decisions[i], finals[hands[i]]
        look(s, d)
        d.answer, d.step, d.hand_id = answers[i], s.length, hands[i]
        _add_hindsight(d, final, s.to_act)
        if d.answer != Answer.PASS and i + 1 < len(states) and states[i + 1].waiting != engine.Waiting.NOTHING:
            d.reply = final.actions[s.length + 1]
    return decisions


@compiled
def _add_hindsight(d: Record, final: Record, own: int) -> None:
    other = 1 - own
    d.true_opponent_low, d.true_opponent_middle = CODES[final.cards[other, 0]], CODES[final.cards[other, 1]]
    d.true_opponent_high, d.true_opponent_envido = CODES[final.cards[other, 2]], final.envido[other]
    d.revealed = min(final.shown[own, 0], final.shown[own, 1], final.shown[own, 2]) > 0
    d.is_case = True
    if is_about_tricks(d.question):
        d.points = final.truco_points[own] - final.truco_points[other]
    else:
        d.revealed = d.revealed or final.announced[own] != 0
        if final.flor_calls and d.answer != Answer.FLOR and d.question != Question.FLOR_REPLY:
            d.is_case = final.envido_calls == 0  # else the flor cancelled it
        else:
            d.points = final.envido_points[own] - final.envido_points[other]
    d.won = (np.sign(d.points) + 1) / 2


def seats_of(decisions: np.ndarray) -> np.ndarray:
    return np.where(decisions["is_mao"], MAO, PE)

"""A decision is a view, the answer given to it, and what came of it. Replaying hands yields them."""

import numpy as np

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game import engine
from truco_lab.game.cards import CODES
from truco_lab.game.engine import MAO, PE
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
def replay_states(finals: np.ndarray) -> np.ndarray:
    """The unlabelled decisions of finished hands, in order."""
    decisions = np.zeros(_MOST_PER_ACTION * finals["length"].astype(np.int64).sum(), DECISION)
    states, count = finals[:1].copy(), 0
    for hand_id, final in enumerate(finals):
        states[0] = final
        s = states[0]
        engine.restart(s)
        for step in range(final.length):
            action, answer = widen(final.actions[step]), 0
            while answer == Answer.PASS:
                answer = engine.answer_for(s, action)
                d = decisions[count]
                look(s, d)
                d.answer, d.step, d.hand_id = answer, step, hand_id
                _add_hindsight(d, final, s.to_act)
                if answer == Answer.PASS:
                    engine.respond(s, answer)
                count += 1
            engine.follow(s, action)
            if s.waiting != engine.Waiting.NOTHING:
                decisions[count - 1].reply = final.actions[step + 1]
    return decisions[:count]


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

"""What a score is worth: roughly, the chance of winning the match from it between equal players."""

from functools import cache

import numpy as np

from truco_lab._util.compiled import Record, compiled
from truco_lab.game.engine import NOBODY
from truco_lab.game.scoring import closing_score, match_winner

# A hand's points, each lot going to either player by the toss of a coin
_ENVIDO_POINTS = {0: 0.3, 1: 0.35, 2: 0.15, 3: 0.12, 5: 0.08}
_TRUCO_POINTS = {1: 0.5, 2: 0.3, 3: 0.13, 4: 0.07}


@cache
def match_values(target: int) -> np.ndarray:
    """By own score and the opponent's, each up to `target`."""
    values = np.zeros((target + 1, target + 1))
    values[target, :target] = 1
    for own in reversed(range(target)):
        for other in reversed(range(target)):
            values[own, other] = sum(
                envido_chance * truco_chance / 4 * value_after(values, own + a, other + envido - a, b, truco - b)
                for envido, envido_chance in _ENVIDO_POINTS.items()
                for truco, truco_chance in _TRUCO_POINTS.items()
                for a in (0, envido)
                for b in (0, truco)
            )
    return values


def values_by_seat(target: int) -> np.ndarray:
    """`match_values` for the next hand's mão and for its pé, as a start for whoever learns better ones."""
    return np.stack([match_values(target)] * 2)


@compiled
def value_after(values: np.ndarray, own: int, other: int, won: int, lost: int) -> float:
    """The worth of scores that include the hand's envido, once its truco points are `won` or `lost`."""
    target = len(values) - 1
    if max(own, other) >= target:
        return 1.0 if own >= target else 0.0
    return values[min(own + won, target), min(other + lost, target)]


@compiled
def final_value(values: np.ndarray, s: Record, seat: int) -> float:
    winner = match_winner(s)
    if winner != NOBODY:
        return 1.0 if winner == seat else 0.0
    return values[closing_score(s, seat), closing_score(s, 1 - seat)]

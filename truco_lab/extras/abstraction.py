"""What the learning yardsticks tell apart. Trained agents are stored under these keys, so they must not change.

A key has three parts, each packed into one integer:
- the betting: the scenario, the seat, the calls standing and who took the tricks;
- the holding: for envido its value, its best card's class and the pips that he has shown; for the tricks the classes
  of the cards left, the card on the table and which cards beat it, and his first card roughly;
- the stakes: how many points each player lacks, exactly near the end and in bands before.
"""

import numpy as np

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game.agent import UNDECIDED, routine_answer
from truco_lab.game.cards import CODES, NO_CARD
from truco_lab.game.questions import GIVING_UP, bit, is_about_tricks
from truco_lab.game.views import cards_left

MOST_OPTIONS = 5
_ALL_CODES = np.arange(CODES.max() + 1)
_EXACT = np.digitize(_ALL_CODES, np.unique(CODES))  # by code; 0 is no card
_CLASS = np.digitize(_ALL_CODES, [1, 3, 6, 8, 12, 16, 24, 40, 50])
_ROUGH = np.digitize(_ALL_CODES, [1, 12, 40])
_ENVIDO_BAND = np.digitize(np.arange(39), [4, 6, 7, 20, 22, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33])
_LACKING_IN_TRICKS = np.digitize(np.arange(101), [1, 2, 3, 4, 7])
_LACKING_IN_ENVIDO = np.digitize(np.arange(101), [2, 3, 4, 6, 9, 13, 17, 21])


@compiled
def options(v: Record) -> int:
    """The answers weighed: never the deck or face down, and only the routine one where there is one."""
    routine = routine_answer(v)
    return v.legal & ~GIVING_UP if routine == UNDECIDED else bit(routine)


@compiled
def _pack(digits: tuple) -> int:
    key = 0
    for digit in digits:
        key = key * 16 + digit
    return key


@compiled
def betting_key(v: Record) -> int:
    """Under 2**21."""
    shape = v.scenario * 4 + v.is_mao * 2 + v.on_turn
    if is_about_tricks(v.question):
        return _pack((shape, v.truco_level * 4 + v.truco_caller, v.winner_1 * 4 + v.winner_2, 0))
    return _pack((shape, v.truco_level * 4 + v.truco_caller, widen(v.envido_calls), widen(v.table)))


@compiled
def rough_holding_key(v: Record) -> int:
    if not is_about_tricks(v.question):
        return _ENVIDO_BAND[v.envido]
    low, middle, high = cards_left(v)
    return _pack((_ROUGH[low] * 4 + _ROUGH[middle], _CLASS[max(low, middle, high)], _against_table(v)))


@compiled
def holding_key(v: Record) -> int:
    """Under 2**24."""
    if not is_about_tricks(v.question):
        pips = 0 if v.opponent_card_1 == NO_CARD else 1 + (4 <= v.opponent_card_1 % 10 <= 6)
        return _pack((_ENVIDO_BAND[v.envido], _ROUGH[v.high] * (v.rank_1 == 0), pips))
    low, middle, high = cards_left(v)
    best, worst = max(low, middle, high), min(low, middle, high)
    classes = _EXACT if v.table >= 4 else _CLASS
    led = 0 if v.table % 2 == 0 or v.on_turn else classes[(v.own_1, v.own_2, v.own_3)[v.table // 2]]
    left = classes[best], classes[low + middle + high - best - worst], classes[worst]
    return _pack((*left, led, _against_table(v), _ROUGH[v.opponent_1]))


@compiled
def _against_table(v: Record) -> int:
    """How many of the cards left beat the opponent's on the table, and how many tie with it."""
    if v.table % 2 == 0 or not v.on_turn:
        return 0
    to_beat, (low, middle, high) = (v.opponent_1, v.opponent_2, v.opponent_3)[v.table // 2], cards_left(v)
    return 4 * ((low > to_beat) + (middle > to_beat) + (high > to_beat)) + (to_beat in (low, middle, high))


@compiled
def stakes_key(v: Record) -> int:
    """Under 2**8."""
    own, other = max(v.target - v.score - v.gained, 0), max(v.target - v.opponent_score - v.conceded, 0)
    bands = _LACKING_IN_TRICKS if is_about_tricks(v.question) else _LACKING_IN_ENVIDO
    return _pack((bands[own], bands[other])) if own and other else 0


@compiled
def information_key(v: Record) -> int:
    """Never 0."""
    return ((betting_key(v) + 1) << 32) + (holding_key(v) << 8) + stakes_key(v)

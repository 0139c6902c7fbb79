"""A view is all that an agent gets: the open question, and what the player to act may know."""

from enum import IntEnum
from functools import cache

import numpy as np

from truco_lab._util.arrays import as_bytes, blank, from_bytes
from truco_lab._util.compiled import Record, compiled, inlined
from truco_lab.game.cards import CODES, NO_CARD
from truco_lab.game.engine import FALTA_ENVIDO, MAO, NOBODY, PE, REAL_ENVIDO, TIE
from truco_lab.game.questions import VARIANTS, Question, is_about_tricks

UNKNOWN = -1


class Side(IntEnum):
    """A seat, as the viewer sees it."""

    NOBODY = 0
    OWN = 1
    OPPONENT = 2
    TIE = 3


VIEW_FIELDS = (
    *("question", "scenario", "is_mao", "on_turn", "table"),
    *("target", "falta_by_leader", "score", "opponent_score", "gained", "conceded"),
    *("high_card", "middle_card", "low_card", "high", "middle", "low", "envido"),
    *("own_1", "own_2", "own_3", "rank_1", "rank_2", "rank_3", "winner_1", "winner_2"),
    *("opponent_1", "opponent_2", "opponent_3", "opponent_card_1", "opponent_card_2", "opponent_card_3"),
    *("truco_level", "truco_caller", "envido_calls", "envido_caller", "opponent_envido", "opponent_flor"),
    "best_two",
)
# One byte would hold each field, but an agent's sum of three card codes would overflow it.
VIEW = np.dtype([("legal", "i4"), *((name, "i2") for name in VIEW_FIELDS)], align=True)


@compiled
def look(s: Record, v: Record) -> None:
    """Fill the view `v` for the player to act in state `s`."""
    own, other = s.to_act, 1 - s.to_act
    v.legal = s.legal
    v.question = s.question
    v.scenario = _scenario(s)
    v.is_mao, v.on_turn, v.table = own == MAO, own == s.turn, s.table
    v.target, v.falta_by_leader, v.best_two = s.target, s.falta_by_leader, s.best_two
    v.score, v.opponent_score = s.score[own], s.score[other]
    v.gained, v.conceded = s.envido_points[own], s.envido_points[other]
    v.low_card, v.middle_card, v.high_card = s.cards[own, 0], s.cards[own, 1], s.cards[own, 2]
    v.low, v.middle, v.high = CODES[v.low_card], CODES[v.middle_card], CODES[v.high_card]
    v.envido = s.envido[own]
    v.own_1, v.own_2, v.own_3 = s.shown[own, 0], s.shown[own, 1], s.shown[own, 2]
    v.rank_1, v.rank_2, v.rank_3 = s.ranks[own, 0], s.ranks[own, 1], s.ranks[own, 2]
    v.winner_1, v.winner_2 = _side(s.winners[0], own), _side(s.winners[1], own)
    v.opponent_1, v.opponent_2, v.opponent_3 = s.shown[other, 0], s.shown[other, 1], s.shown[other, 2]
    v.opponent_card_1 = face_up(s, other, 0)
    v.opponent_card_2 = face_up(s, other, 1)
    v.opponent_card_3 = face_up(s, other, 2)
    v.truco_level, v.truco_caller = s.truco_level, _side(s.truco_caller, own)
    v.envido_calls, v.envido_caller = s.envido_calls, _side(s.envido_caller, own)
    v.opponent_envido = s.envido[other] if s.announced[other] else UNKNOWN
    v.opponent_flor = s.has_flor[other] if s.flor_calls else UNKNOWN


def views_of(states: np.ndarray) -> np.ndarray:
    return views_at(states, np.arange(len(states)))


def views_at(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
    views = blank(len(rows), VIEW)
    _look_at(states, rows, views)
    return views


@compiled
def _look_at(states: np.ndarray, rows: np.ndarray, views: np.ndarray) -> None:
    for i, row in enumerate(rows):
        look(states[row], views[i])


@compiled
def _scenario(s: Record) -> int:
    variant = 0
    if is_about_tricks(s.question):
        variant = s.table
    elif s.question == Question.ENVIDO_CALL:
        variant = s.to_act
    elif s.question == Question.ENVIDO_REPLY:
        variant = (s.envido_calls >= REAL_ENVIDO) + (s.envido_calls >= FALTA_ENVIDO)
    return VARIANTS * s.question + variant


@compiled
def face_up(s: Record, seat: int, trick: int) -> int:
    return s.cards[seat, s.ranks[seat, trick] - 1] if s.shown[seat, trick] else NO_CARD


@compiled
def _side(seat: int, own: int) -> Side:
    if seat == NOBODY:
        return Side.NOBODY
    return Side.TIE if seat == TIE else Side.OWN if seat == own else Side.OPPONENT


@compiled
def seat_of(v: Record, side: int) -> int:
    """The seat that a side of the view stands for."""
    if side == Side.NOBODY:
        return NOBODY
    return TIE if side == Side.TIE else MAO if (side == Side.OWN) == (v.is_mao == 1) else PE


@compiled
def cards_left(v: Record) -> tuple[int, int, int]:
    """The codes of the viewer's low, middle and high card, with 0 for one that he has played."""
    played = 1 << v.rank_1 | 1 << v.rank_2 | 1 << v.rank_3
    return v.low * (1 - (played >> 1 & 1)), v.middle * (1 - (played >> 2 & 1)), v.high * (1 - (played >> 3 & 1))


@inlined
def descending(a: int, b: int, c: int) -> tuple[int, int, int]:
    best, worst = max(a, b, c), min(a, b, c)
    return best, a + b + c - best - worst, worst


@inlined
def best_first(v: Record) -> tuple[int, int, int]:
    """The codes of the cards that the viewer has left, from the highest down, and then 0s."""
    low, middle, high = cards_left(v)
    return descending(low, middle, high)


@inlined
def card_to_beat(v: Record) -> int:
    """The code of the opponent's card in the open trick, or 0."""
    return (v.opponent_1, v.opponent_2, v.opponent_3)[v.table // 2]


def field_matrix(views: np.ndarray) -> np.ndarray:
    """A column for each of the VIEW_FIELDS, which follow the four bytes of `legal`."""
    return as_bytes(views)[:, 4:].view(np.int16)


def as_views(records: np.ndarray) -> np.ndarray:
    """The views alone, from records that hold more."""
    if records.dtype is VIEW:
        return np.ascontiguousarray(records)
    if records.dtype == VIEW:  # a copy of the type is slow to compare, so it is replaced
        return from_bytes(as_bytes(records), VIEW)
    return records[["legal", *VIEW_FIELDS]].astype(VIEW)


# Views that also hold the match's counters of deceptions


class Kind(IntEnum):
    """The kinds of deception."""

    NONE = 0
    ENVIDO_BLUFF = 1
    ENVIDO_SLOW_PLAY = 2
    ENVIDO_FISHING = 3
    TRUCO_BLUFF = 4
    TRUCO_SLOW_PLAY = 5
    TRUCO_FISHING = 6


KIND_WORDS = tuple(kind.name.lower() for kind in Kind)
COUNTED = ("successes", "failures", "exposed", "detected")
"""The first three count the player's own deceptions. "detected" counts those of the opponent that he has detected."""
COUNTERS = tuple(f"{kind}_{counted}" for kind in KIND_WORDS[1:] for counted in COUNTED)


@cache
def _counted(dtype: np.dtype) -> np.dtype:
    """The counters come first, or numba would take the record for a subtype of the plain one, and warn."""
    return np.dtype(
        [*((name, "i2") for name in COUNTERS), *((name, dtype[name]) for name in dtype.names or ())], align=True
    )


COUNTED_VIEW = _counted(VIEW)


def with_counters(records: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Views or decisions, each with its row of 24 `counters` as further fields."""
    joined = np.concatenate([np.ascontiguousarray(counters, np.int16).view(np.uint8), as_bytes(records)], axis=1)
    return from_bytes(joined, COUNTED_VIEW if records.dtype is VIEW else _counted(records.dtype))


def has_counters(records: np.ndarray) -> bool:
    return COUNTERS[0] in (records.dtype.fields or ())


def counters_of(records: np.ndarray) -> np.ndarray:
    """A row for each record. A position that comes without a match opens one, so its counters are 0."""
    if not has_counters(records):
        return np.zeros((len(records), len(COUNTERS)), np.int16)
    return np.column_stack([records[name] for name in COUNTERS]).astype(np.int16)


def views_for(records: np.ndarray, uses_counters: bool) -> np.ndarray:
    """The views in any records, with or without their counters."""
    if not uses_counters and records.dtype is COUNTED_VIEW:
        return from_bytes(as_bytes(records)[:, -VIEW.itemsize :].copy(), VIEW)
    if not uses_counters:
        return as_views(records)
    return records if records.dtype is COUNTED_VIEW else with_counters(as_views(records), counters_of(records))

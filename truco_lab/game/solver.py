"""Who takes the tricks when both players see all the cards, and the mean of that over the opponent's possible hands.

A holding is three codes, with those already played first and in order. The last trick plays itself, and a hand
is won or lost, so alpha-beta comes down to stopping at the first card that wins.
"""

from typing import Any, TypeAlias

import numpy as np

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game.cards import CODES, NO_CARD, envido_value, is_flor
from truco_lab.game.engine import MAO, PE, hand_winner, next_leader, trick_winner
from truco_lab.game.odds import win_probability
from truco_lab.game.questions import Answer, Question, bit, is_about_tricks
from truco_lab.game.views import UNKNOWN, cards_left
from truco_lab.game.words import as_batch

Holding: TypeAlias = tuple[int, int, int]


@compiled
def open_winner(mao: Holding, pe: Holding, table: int) -> int:
    """The seat that wins with best play, when `table` cards have been played."""
    for lead in range(3 if table < 1 else 1):
        for reply in range(3 if table < 2 else 1):
            if _after_first_trick(_first(mao, lead), _first(pe, reply), table) == PE:
                break
        else:
            return MAO
    return PE


@compiled
def _first(cards: Holding, place: int) -> Holding:
    a, b, c = cards
    return (a, b, c) if place == 0 else (b, a, c) if place == 1 else (c, a, b)


@compiled
def _after_first_trick(mao: Holding, pe: Holding, table: int) -> int:
    first = trick_winner(mao[0], pe[0])
    leader = next_leader(first)
    for lead in range(2 if table < 3 else 1):
        for reply in range(2 if table < 4 else 1):
            m, p = (lead, reply) if leader == MAO else (reply, lead)
            if hand_winner(first, trick_winner(mao[1 + m], pe[1 + p]), trick_winner(mao[2 - m], pe[2 - p])) != leader:
                break
        else:
            return leader
    return 1 - leader


@compiled
def opponent_played(v: Record) -> int:
    return v.table - (v.rank_1 > 0) - (v.rank_2 > 0) - (v.rank_3 > 0)


@compiled
def _holding(played: Holding, count: int, high: int, middle: int, low: int) -> Holding:
    """The first `count` played cards, then as many of the others as are left."""
    if count == 0:
        return high, middle, low
    return (played[0], high, middle) if count == 1 else (played[0], played[1], high if count == 2 else played[2])


@compiled
def viewer_wins(v: Record, high: int, middle: int, low: int, answer: int) -> bool:
    """Whether the viewer wins with open cards, after playing `answer` if that is a card.

    `high`, `middle` and `low` are the opponent's unplayed codes, from the highest down, padded with anything.
    """
    count, table = v.table - opponent_played(v), widen(v.table)
    played, (c, b, a) = (widen(v.own_1), widen(v.own_2), widen(v.own_3)), cards_left(v)
    if answer >= Answer.LOW:
        card = (c, b, a)[answer - Answer.LOW]
        c, b, a = c * (answer != Answer.LOW), b * (answer != Answer.MIDDLE), a * (answer != Answer.HIGH)
        played = (card, 0, 0) if count == 0 else (played[0], card, 0) if count == 1 else (played[0], played[1], card)
        count, table = count + 1, table + 1
    top, bottom = max(a, b, c), min(a, b, c)
    own = _holding(played, count, top, a + b + c - top - bottom, bottom)
    shown = widen(v.opponent_1), widen(v.opponent_2), widen(v.opponent_3)
    other = _holding(shown, opponent_played(v), widen(high), widen(middle), widen(low))
    return open_winner(own, other, table) == MAO if v.is_mao else open_winner(other, own, table) == PE


@compiled
def is_card_option(v: Record, answer: int) -> bool:
    return v.question == Question.CARD and v.legal & bit(answer) != 0


# Over every hand that the opponent may hold

_STRONGEST_FIRST = np.argsort(-CODES, kind="stable")
_LEVEL_CODES, _LEVELS = np.unique(CODES.astype(np.int64), return_inverse=True)
_OPENINGS = np.full((3, 2, *[len(_LEVEL_CODES)] * 3, 2), np.nan)
"""A first move is slowest to solve and recurs most, so its chance and card are kept, by question, seat and hand."""


def solved_probability(views: Any) -> np.ndarray:
    """For each of the `views`, the chance of taking the tricks if all cards were open. Envido keeps the paper's p.

    It can stand in for p in `Labelling(odds=...)`. A table of decisions will do for views.
    """
    return solve(views := as_batch(views), win_probability(views))[0]


def solved_cards(views: np.ndarray) -> np.ndarray:
    """Where a card is asked for, the one that wins most often: 1 low, 2 middle, 3 high. Elsewhere 0."""
    return np.where(views["question"] == Question.CARD, solve(views, np.zeros(len(views)))[1] - Answer.LOW + 1, 0)


def solve(views: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each view's chance, and its best card: the lowest of those that win most often."""
    return _solve(views, p, _OPENINGS)


@compiled
def _solve(views: np.ndarray, p: np.ndarray, openings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cards, size = np.zeros(len(views), np.int64), len(_LEVEL_CODES)
    ways, unseen = np.zeros((size, size, size), np.int64), np.empty(len(CODES), np.int64)
    for i, v in enumerate(views):
        if not is_about_tricks(v.question):
            continue
        if v.table == 0 and v.opponent_envido == UNKNOWN and v.opponent_flor == UNKNOWN:
            high, middle, low = _LEVELS[v.high_card], _LEVELS[v.middle_card], _LEVELS[v.low_card]
            known = openings[v.question - Question.TRUCO_CALL, v.is_mao, high, middle, low]
            if np.isnan(known[0]):
                chance, known[1] = _solve_view(v, unseen, ways)
                known[0] = chance  # last, since it marks the entry as filled
            p[i], cards[i] = known[0], int(known[1])
        else:
            p[i], cards[i] = _solve_view(v, unseen, ways)
    return p, cards


@compiled
def _solve_view(v: Record, unseen: np.ndarray, ways: np.ndarray) -> tuple[float, int]:
    """`unseen` and `ways` are scratch, and `ways` is left at zero."""
    total, wins, codes = _count_holdings(v, unseen, ways), np.zeros(4), _LEVEL_CODES
    for high in range(len(codes)):
        for middle in range(high + 1):
            for low in range(middle + 1):
                if ways[high, middle, low]:
                    _add_wins(v, codes[high], codes[middle], codes[low], ways[high, middle, low], wins)
                    ways[high, middle, low] = 0
    card, most = 0, -1.0
    for place in range(3):
        if is_card_option(v, Answer.LOW + place) and wins[place] > most:
            card, most = Answer.LOW + place, wins[place]
    return wins[3] / total, card


@compiled
def _add_wins(v: Record, high: int, middle: int, low: int, ways: int, wins: np.ndarray) -> None:
    """`wins` is by low, middle and high card, and then for the position as it stands."""
    if viewer_wins(v, high, middle, low, 0):
        wins[3] += ways
        for place in range(3):
            if is_card_option(v, Answer.LOW + place):
                wins[place] += ways * viewer_wins(v, high, middle, low, Answer.LOW + place)


@compiled
def _count_holdings(v: Record, unseen: np.ndarray, ways: np.ndarray) -> int:
    """Count, by the levels of their unseen cards, the holdings that fit all that he has shown and announced.

    A card that he played face down is taken to be the lowest of them.
    """
    first, second, third = widen(v.opponent_card_1), widen(v.opponent_card_2), widen(v.opponent_card_3)
    seen, count, total = (first != NO_CARD) + (second != NO_CARD) + (third != NO_CARD), 0, 0
    top, bottom = max(first, second, third), min(first, second, third)
    between = first + second + third - top - bottom
    for card in _STRONGEST_FIRST:
        if card not in (first, second, third) and card not in (v.high_card, v.middle_card, v.low_card):
            unseen[count], count = card, count + 1
    is_free = v.opponent_envido == UNKNOWN and v.opponent_flor == UNKNOWN
    for i in range(count if seen < 3 else 1):
        for j in range(i + 1, count if seen < 2 else i + 2):
            for k in range(j + 1, count if seen < 1 else j + 2):
                a, b, c = (
                    unseen[i] if seen < 3 else bottom,
                    unseen[j] if seen < 2 else between,
                    unseen[k] if seen < 1 else top,
                )
                if is_free or _fits_announcements(v, a, b, c):
                    ways[_LEVELS[a], _LEVELS[b] if seen < 2 else 0, _LEVELS[c] if seen < 1 else 0] += 1
                    total += 1
    return total


@compiled
def _fits_announcements(v: Record, a: int, b: int, c: int) -> bool:
    fits_flor = v.opponent_flor == UNKNOWN or v.opponent_flor == is_flor(a, b, c)
    best_two = v.best_two and v.opponent_flor == UNKNOWN
    return fits_flor and (v.opponent_envido == UNKNOWN or v.opponent_envido == envido_value(a, b, c, best_two))

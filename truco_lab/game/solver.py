"""Who takes the tricks when both players see all the cards, and the mean of that over the opponent's possible hands.

A holding is three codes, with those already played first and in order. The last trick plays itself, and a hand
is won or lost, so alpha-beta comes down to stopping at the first card that wins.
"""

from functools import cache
from itertools import combinations, product
from typing import Any, TypeAlias

import numpy as np

from truco_lab._util.compiled import Record, compiled, inlined, inner_loop, lowest_bit, widen
from truco_lab.game.cards import CODES, HOLDINGS, NO_CARD, envido_values, is_flor, scramble
from truco_lab.game.engine import MAO, PE, hand_winner, next_leader, trick_winner
from truco_lab.game.odds import win_probability
from truco_lab.game.questions import CARD_PLAYS, Answer, Question, bit, is_about_tricks
from truco_lab.game.views import UNKNOWN, cards_left, descending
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
    count = v.table - opponent_played(v)
    table = widen(v.table)
    played = widen(v.own_1), widen(v.own_2), widen(v.own_3)
    c, b, a = cards_left(v)
    if answer >= Answer.LOW:
        card = (c, b, a)[answer - Answer.LOW]
        c, b, a = c * (answer != Answer.LOW), b * (answer != Answer.MIDDLE), a * (answer != Answer.HIGH)
        played = (card, 0, 0) if count == 0 else (played[0], card, 0) if count == 1 else (played[0], played[1], card)
        count, table = count + 1, table + 1
    best, second, worst = descending(a, b, c)
    own = _holding(played, count, best, second, worst)
    shown = widen(v.opponent_1), widen(v.opponent_2), widen(v.opponent_3)
    other = _holding(shown, opponent_played(v), widen(high), widen(middle), widen(low))
    return open_winner(own, other, table) == MAO if v.is_mao else open_winner(other, own, table) == PE


@compiled
def is_card_option(v: Record, answer: int) -> bool:
    return v.question == Question.CARD and v.legal & bit(answer) != 0


# Over every hand that the opponent may hold

_ANY, _NO_VALUE = 40, 39  # in place of a card that has not been seen; above every envido value
_LEVEL_CODES, _LEVELS = np.unique(CODES.astype(np.int64), return_inverse=True)
# A set of cards has a bit for each, the strongest first. Three more bits fill it up with the lowest level.
_BITS = 1 << np.argsort(np.argsort(-CODES, kind="stable"))
_FILLER = 7 << len(CODES)
_LEVEL_OF_BIT = np.append(np.sort(_LEVELS)[::-1], [0, 0, 0])
_GROUPS = (2, _ANY + 1, _ANY + 1, 2, _NO_VALUE + 1)
_MIXER = 0x5851F42D4C957F2D  # an odd number whose powers look random
_SOLVED = np.zeros(2**21, [("key", "u8"), ("chance", "f8"), ("card", "i1")])
"""Positions repeat. Each has one slot here, which the latest position to need it takes over.

There is room for most of the judged positions, so only the first score of a process has to solve them.
"""


@cache
def _grouped_holdings() -> tuple[np.ndarray, np.ndarray]:
    """The holdings as sets of cards, in groups, and where each group starts.

    A group has one way to count envido, up to two cards that are held, a flor or none, and an envido value.
    """
    cards = np.sort(HOLDINGS).T.astype(int)
    anything = np.full(len(HOLDINGS), _ANY)
    pairs = [(anything, anything), *((card, anything) for card in cards), *combinations(cards, 2)]
    has_flor = np.array([is_flor(*holding) for holding in HOLDINGS.tolist()], int)
    groups = np.concatenate(
        [
            np.ravel_multi_index((best_two, first, second, has_flor, envido_values(HOLDINGS, bool(best_two))), _GROUPS)
            for best_two, (first, second) in product((0, 1), pairs)
        ]
    )
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(np.prod(_GROUPS))).astype(np.int32)
    return _BITS[HOLDINGS].sum(axis=1)[order % len(HOLDINGS)], starts.reshape(_GROUPS)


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
    return _solve(views, p, _SOLVED, *_grouped_holdings())


@compiled
def _solve(
    views: np.ndarray, p: np.ndarray, solved: np.ndarray, holdings: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    cards = np.zeros(len(views), np.int64)
    ways = np.zeros(16**3, np.int64)
    found = np.empty(16**3, np.int64)
    for i, v in enumerate(views):
        if is_about_tricks(v.question):
            key = _position(v)
            slot = solved[key % np.uint64(len(solved))]
            if slot.key != key:
                count = _count_holdings(v, holdings, starts, ways, found)
                slot.key = key
                slot.chance, slot.card = _chance_and_card(v, ways, found[:count])
            p[i], cards[i] = slot.chance, slot.card
    return p, cards


@inlined
def _position(v: Record) -> np.uint64:
    """A hash of all that the result depends on. Suits matter only once the opponent has announced something."""
    is_free, key = v.opponent_envido == UNKNOWN and v.opponent_flor == UNKNOWN, 0
    for card in (v.high_card, v.middle_card, v.low_card, v.opponent_card_1, v.opponent_card_2, v.opponent_card_3):
        key = key * _MIXER + (CODES[card] if is_free and card != NO_CARD else card)
    for field in (
        *(v.high, v.middle, v.low, v.own_1, v.own_2, v.own_3, v.rank_1, v.rank_2, v.rank_3, v.table, v.is_mao),
        *(v.opponent_1, v.opponent_2, v.opponent_3, v.opponent_envido, v.opponent_flor, v.best_two),
    ):
        key = key * _MIXER + field
    return scramble(np.uint64(key * _MIXER + (v.legal & CARD_PLAYS) * (v.question == Question.CARD)))


@inner_loop
def _count_holdings(v: Record, holdings: np.ndarray, starts: np.ndarray, ways: np.ndarray, found: np.ndarray) -> int:
    """Count the holdings that fit all that he has shown and announced, by the levels of their unseen cards.

    Three levels are the hexadecimal digits of a place in `ways`. List the places in `found`, and return their number.
    """
    first, second, shown, count = _ANY, _ANY, 0, 0
    for card in (v.opponent_card_1, v.opponent_card_2, v.opponent_card_3):
        if card != NO_CARD:
            first, second, shown = min(first, widen(card)), max(first, widen(card)), shown | _BITS[card]
    watched = shown | _BITS[v.high_card] | _BITS[v.middle_card] | _BITS[v.low_card]
    envido = widen(v.opponent_envido)
    least, most = (0, _NO_VALUE - 1) if envido == UNKNOWN else (envido, envido)
    groups = starts[int(v.best_two and v.opponent_flor == UNKNOWN), first, second]
    for flor in (0, 1):
        if v.opponent_flor in (UNKNOWN, flor) and 0 <= most < _NO_VALUE:
            for holding in holdings[groups[flor, least] : groups[flor, most + 1]]:
                if holding & watched == shown:
                    place = _levels(holding & ~shown)
                    found[count] = place
                    count += ways[place] == 0
                    ways[place] += 1
    return count


@inlined
def _levels(cards: int) -> int:
    cards, digits = cards | _FILLER, 0
    for _ in range(3):
        cards, digits = cards & (cards - 1), 16 * digits + _LEVEL_OF_BIT[lowest_bit(cards)]
    return digits


@inner_loop
def _chance_and_card(v: Record, ways: np.ndarray, found: np.ndarray) -> tuple[float, int]:
    """A card that he played face down is taken to be his lowest unseen one. `ways` is left at zero."""
    total = wins = with_low = with_middle = with_high = 0
    for place in found:
        high, middle, low = _LEVEL_CODES[place >> 8], _LEVEL_CODES[place >> 4 & 15], _LEVEL_CODES[place & 15]
        count, ways[place] = ways[place], 0
        total += count
        if viewer_wins(v, high, middle, low, 0):
            wins += count
            with_low += count * _wins_with(v, high, middle, low, Answer.LOW.value)
            with_middle += count * _wins_with(v, high, middle, low, Answer.MIDDLE.value)
            with_high += count * _wins_with(v, high, middle, low, Answer.HIGH.value)
    card, most = 0, -1
    for place, own in enumerate((with_low, with_middle, with_high)):
        if is_card_option(v, Answer.LOW + place) and own > most:
            card, most = Answer.LOW + place, own
    return wins / total, card


@inlined
def _wins_with(v: Record, high: int, middle: int, low: int, card: int) -> bool:
    return is_card_option(v, card) and viewer_wins(v, high, middle, low, card)

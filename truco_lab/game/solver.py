"""Who takes the tricks when both players see all the cards.

A holding is three codes, with those already played first and in order. The last trick plays itself, and a hand
is won or lost, so alpha-beta comes down to stopping at the first card that wins.
"""

from typing import TypeAlias

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game.engine import MAO, PE, hand_winner, next_leader, trick_winner
from truco_lab.game.questions import Answer, Question, bit
from truco_lab.game.views import cards_left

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

"""Hand strength, and the exact chance of holding the better hand.

Let N(S) be the number of holdings that include the cards S and that ours beats. By inclusion and exclusion, the
opponent's beaten holdings number the sum of (-1)^|T| N(seen + T) over the subsets T of our cards. N is tabulated
for up to two cards, so a probability costs eight look-ups instead of 7,770 comparisons.
"""

from collections.abc import Iterable
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from truco_lab._util.compiled import Record, compiled
from truco_lab.game.cards import CODES, HOLDINGS, NO_CARD, envido_values, parse_cards, parse_holding, require_distinct
from truco_lab.game.engine import STANDARD, Rules, hand_winner, require_rules, trick_winner
from truco_lab.game.questions import is_about_tricks
from truco_lab.game.views import Side, cards_left, seat_of
from truco_lab.game.words import as_batch

_POSSIBLE = (7770, 630, 35, 1)  # the opponent's holdings, by the number of his cards seen
_TRUCO, _ENVIDO, _BEST_TWO = 0, 1, 2
_ANY = 40


def strength_of(holdings: np.ndarray) -> np.ndarray:
    # The order of these operations decides a few ties, so it is the authors' own.
    low, middle, high = np.sort(CODES[holdings]).astype(float).T
    return ((2 / (1 / high + 1 / middle)) * 2 + (2 * middle + low) / 3) / 3


def hand_strength(cards: str | Iterable[str]) -> float:
    """The paper's strength of three `cards` in the tricks, given as one string or a list.

    >>> round(hand_strength("3e 12c 6o"), 2)
    10.11
    """
    return float(strength_of(np.array([parse_holding(cards)]))[0])


def truco_probability(cards: str | Iterable[str], mao: bool, seen: str | Iterable[str] = "") -> float:
    """The share of the opponent's possible hands that are weaker in the tricks than our three `cards`.

    `mao` says whether we are mão, who wins ties. `seen` are the cards that he has shown.

    >>> truco_probability("3e 12c 6o", mao=False) == 5106 / 7770
    True
    """
    return _probability(_TRUCO, cards, mao, seen)


def envido_probability(
    cards: str | Iterable[str], mao: bool, seen: str | Iterable[str] = "", rules: Rules = STANDARD
) -> float:
    """The share of the opponent's possible hands whose envido value our three `cards` beat, under these `rules`.

    `mao` says whether we are mão, who wins ties. `seen` are the cards that he has shown.
    """
    require_rules(rules)
    return _probability(_BEST_TWO if rules.envido == "best_two" else _ENVIDO, cards, mao, seen)


def win_probability(views: Any) -> np.ndarray:
    """For each of the `views`, the paper's p: the share of the opponent's possible hands that ours beats.

    It is about the tricks or the envido, as the view's question is. A table of decisions will do for views.
    """
    return view_probabilities(as_batch(views), *odds_tables())


def _probability(bet: int, cards: str | Iterable[str], mao: bool, seen: str | Iterable[str]) -> float:
    if mao not in (True, False):
        raise ValueError(f"mao must be True or False, not {mao!r}")
    own = parse_holding(cards)
    shown = parse_cards(seen)
    if len(shown) > 3:
        raise ValueError(f"the opponent holds three cards, so {len(shown)} cannot have been seen")
    require_distinct(own + shown)
    levels, below = odds_tables()
    return _share_beaten(
        np.array(own + shown + [NO_CARD] * (3 - len(shown)), np.int8), bool(mao), levels[bet], below[bet]
    )


@cache
def odds_tables() -> tuple[np.ndarray, np.ndarray]:
    """By bet: each holding's level, and the number of holdings under each level that include two, one or no cards."""
    values = strength_of(HOLDINGS), envido_values(HOLDINGS, False), envido_values(HOLDINGS, True)
    ranked = [np.unique(value, return_inverse=True)[1] for value in values]
    levels = np.zeros((len(values), 40, 40, 40), np.int16)
    counts = np.zeros((len(values), _ANY + 1, _ANY + 1, ranked[_TRUCO].max() + 2), np.int16)
    for bet, level in enumerate(ranked):
        for a, b, c in permutations(HOLDINGS.T):
            levels[bet, a, b, c] = level
            np.add.at(counts[bet], (a, b, level + 1), 1)
        for card in HOLDINGS.T:
            np.add.at(counts[bet, _ANY], (card, level + 1), 1)
        np.add.at(counts[bet, _ANY, _ANY], level + 1, 1)
    return levels, counts.cumsum(axis=-1, dtype=np.int16)


@compiled
def _share_beaten(cards: np.ndarray, is_mao: bool, levels: np.ndarray, below: np.ndarray) -> float:
    """`cards` holds our three, then his three or NO_CARD."""
    bar = levels[cards[0], cards[1], cards[2]] + is_mao
    seen = 0
    newest = second = third = _ANY
    for i in range(3, 6):
        if cards[i] != NO_CARD:
            seen, newest, second, third = seen + 1, cards[i], newest, second
    beaten = 0
    for subset in range(8):
        size, a, b, c = seen, newest, second, third
        for i in range(3):
            if subset >> i & 1:
                size, a, b, c = size + 1, cards[i], a, b
        holdings = below[b, a, bar] if size < 3 else int(size == 3 and levels[a, b, c] < bar)
        beaten += -holdings if (size - seen) % 2 else holdings
    return beaten / _POSSIBLE[seen]


@compiled
def _last_card_wins(v: Record) -> bool:
    last = max(cards_left(v))
    third = trick_winner(last, v.opponent_3) if v.is_mao else trick_winner(v.opponent_3, last)
    return hand_winner(seat_of(v, v.winner_1), seat_of(v, v.winner_2), third) == seat_of(v, Side.OWN.value)


@compiled
def view_probabilities(views: np.ndarray, levels: np.ndarray, below: np.ndarray) -> np.ndarray:
    p = np.empty(len(views))
    cards = np.empty(6, np.int8)
    for i, v in enumerate(views):
        if v.table == 5 and v.on_turn:
            p[i] = _last_card_wins(v)
            continue
        cards[0], cards[1], cards[2] = v.high_card, v.middle_card, v.low_card
        cards[3], cards[4], cards[5] = v.opponent_card_1, v.opponent_card_2, v.opponent_card_3
        bet = _TRUCO if is_about_tricks(v.question) else _BEST_TWO if v.best_two else _ENVIDO
        p[i] = _share_beaten(cards, v.is_mao == 1, levels[bet], below[bet])
    return p

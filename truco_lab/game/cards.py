"""The forty cards, and dealing them. A card is a number: ten times its suit, plus its place among the ranks."""

import re
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from truco_lab._util.compiled import compiled, widen

SUITS = "eboc"
RANKS = (1, 2, 3, 4, 5, 6, 7, 10, 11, 12)
NAMES = tuple(f"{rank}{suit}" for suit in SUITS for rank in RANKS)
NO_CARD = -1
UNSEEN = "?"  # how a hand log writes a card that nobody saw
HOLDINGS = np.array(list(combinations(range(len(NAMES)), 3)), np.int8)

_TOP_CODES = {"1e": 52, "1b": 50, "7e": 42, "7o": 40}
_RANK_CODES = {3: 24, 2: 16, 1: 12, 12: 8, 11: 7, 10: 6, 7: 4, 6: 3, 5: 2, 4: 1}
CODES = np.array([_TOP_CODES.get(name, _RANK_CODES[int(name[:-1])]) for name in NAMES], np.int8)
"""Each card's power in a trick."""
_PIPS = np.array([rank if rank < 10 else 0 for _ in SUITS for rank in RANKS], np.int8)
CARD_NUMBERS = {spelling: card for card, name in enumerate(NAMES) for spelling in (name, name.replace("b", "p"))}
LOGGED_CARDS = CARD_NUMBERS | {UNSEEN: NO_CARD}


def parse_cards(cards: str | Iterable[str], unseen: bool = False) -> list[int]:
    """With `unseen`, a question mark is NO_CARD.

    >>> parse_cards("1E 7p")
    [0, 16]
    """
    names = re.findall(r"[^\s,;]+", cards) if isinstance(cards, str) else list(cards)
    numbers = LOGGED_CARDS if unseen else CARD_NUMBERS
    for name in names:
        if str(name).lower() not in numbers:
            raise ValueError(f"{name!r} is not a card: write a rank (1-7, 10-12) and a suit (e, b, o, c), as in 12c")
    return [numbers[name.lower()] for name in names]


def parse_holding(cards: str | Iterable[str], unseen: bool = False) -> list[int]:
    """A player's three cards."""
    holding = parse_cards(cards, unseen)
    if len(holding) != 3:
        raise ValueError(f"a player holds three cards, not {len(holding)}: {cards!r}")
    require_distinct(holding)
    return holding


def require_distinct(cards: list[int]) -> None:
    for card in cards:
        if card != NO_CARD and cards.count(card) > 1:
            raise ValueError(f"the card {NAMES[card]} is dealt twice")


def card_names(cards: Iterable[int]) -> str:
    return " ".join(UNSEEN if card == NO_CARD else NAMES[card] for card in cards)


@compiled
def in_order(a: int, b: int, c: int) -> tuple[int, int, int]:
    """Three cards from low to high. Of equal codes, the lower number comes first."""
    x, y, z = CODES[a] * 64 + a, CODES[b] * 64 + b, CODES[c] * 64 + c
    low, high = min(x, y, z), max(x, y, z)
    return low % 64, (x + y + z - low - high) % 64, high % 64


@compiled
def same_suit(a: int, b: int) -> bool:
    return a // 10 == b // 10


@compiled
def is_flor(a: int, b: int, c: int) -> bool:
    return same_suit(a, b) and same_suit(b, c)


@compiled
def envido_value(a: int, b: int, c: int, best_two: int = False) -> int:
    if is_flor(a, b, c):
        left_out = min(_PIPS[a], _PIPS[b], _PIPS[c]) if best_two else 0
        return 20 + _PIPS[a] + _PIPS[b] + _PIPS[c] - left_out
    if same_suit(a, b) or same_suit(a, c):
        return 20 + _PIPS[a] + _PIPS[b if same_suit(a, b) else c]
    if same_suit(b, c):
        return 20 + _PIPS[b] + _PIPS[c]
    return max(_PIPS[a], _PIPS[b], _PIPS[c])


@compiled
def envido_values(holdings: np.ndarray, best_two: bool) -> np.ndarray:
    return np.array([envido_value(cards[0], cards[1], cards[2], best_two) for cards in holdings])


@compiled
def scramble(number: np.uint64) -> np.uint64:
    """The SplitMix64 mixing function."""
    number += np.uint64(0x9E3779B97F4A7C15)
    number = (number ^ (number >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ (number >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return number ^ (number >> np.uint64(31))


@compiled
def deal(cards: np.ndarray, seed: int, match: int, hand: int) -> None:
    """Fill `cards` (2 x 3) with a deal that depends on the three numbers alone, so any deal can be had in any order."""
    noise = scramble(scramble(scramble(np.uint64(seed)) ^ np.uint64(match)) ^ np.uint64(hand))
    taken = dealt = 0
    while dealt < 6:
        noise = scramble(noise)
        card = widen(noise % np.uint64(40))
        if not taken >> card & 1:
            taken |= 1 << card
            cards[dealt // 3, dealt % 3] = card
            dealt += 1


@compiled
def random_deals(count: int, seed: int) -> np.ndarray:
    cards = np.empty((count, 2, 3), np.int8)
    for number in range(count):
        deal(cards[number], seed, number, widen(0))
    return cards

"""What joins hands into a match: the deals, and who reaches the target first."""

import numpy as np

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game.engine import FALTA_ENVIDO, MAO, NOBODY, PE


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


@compiled
def closing_score(s: Record, seat: int) -> int:
    return s.score[seat] + s.envido_points[seat] + s.truco_points[seat]


@compiled
def match_winner(s: Record) -> int:
    """The seat that wins the match with this finished hand, if any. Envido and flor are credited first."""
    for seat in (MAO, PE):
        if s.score[seat] + s.envido_points[seat] >= s.target:
            return seat
    for seat in (MAO, PE):
        if closing_score(s, seat) >= s.target:
            return seat
    return NOBODY


@compiled
def won_by_falta(s: Record, seat: int) -> bool:
    """Whether an accepted falta envido took `seat` to the target."""
    was_accepted = s.envido_calls >= FALTA_ENVIDO and s.announced[MAO] != 0 and s.flor_calls == 0
    return was_accepted and s.score[seat] + s.envido_points[seat] >= s.target

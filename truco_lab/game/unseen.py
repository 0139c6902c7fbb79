"""What a record of a hand may leave open: cards that nobody saw, and cards that are a guess.

The engine needs whole deals, so an unseen card gets a stand-in that fits the actions. Nothing else may read it.
"""

from typing import NamedTuple

import numpy as np

from truco_lab._util.compiled import Record, compiled, widen
from truco_lab.game import engine
from truco_lab.game.cards import CODES, HOLDINGS, NO_CARD, UNSEEN, envido_value, in_order, is_flor
from truco_lab.game.engine import MAO, NOBODY, PE
from truco_lab.game.questions import PLAY, PLAY_DOWN, Answer
from truco_lab.game.views import UNKNOWN


class Doubts(NamedTuple):
    """`guessed` cards may have had another suit, or been played in another trick."""

    uncertain: bool = False
    stand_ins: frozenset[int] = frozenset()
    guessed: frozenset[int] = frozenset()
    open_envido: int = NOBODY
    open_order: int = NOBODY


NO_DOUBTS = Doubts()
NO_FIT = (
    f"no cards in place of {UNSEEN} fit these actions; list every card that was played, "
    "and give an announced envido value in unseen_envido"
)


_HELD = (1 << HOLDINGS.astype(np.int64)).sum(axis=1)


@compiled
def possible_holdings(seen: np.ndarray, taken: np.ndarray, envido: int, best_two: bool = False) -> np.ndarray:
    """The holdings with all the `seen` cards, no other of the `taken` ones, and this envido value unless UNKNOWN."""
    needed = _as_bits(seen)
    watched = _as_bits(taken) | needed
    fits = np.empty_like(HOLDINGS)
    count = 0
    for i in range(len(HOLDINGS)):
        if _HELD[i] & watched == needed:
            a, b, c = HOLDINGS[i, 0], HOLDINGS[i, 1], HOLDINGS[i, 2]
            fits[count, 0], fits[count, 1], fits[count, 2] = a, b, c
            count += envido == UNKNOWN or envido == envido_value(a, b, c, best_two)
    return fits[:count].copy()


@compiled
def hold(views: np.ndarray, holdings: np.ndarray, firsts: np.ndarray) -> None:
    """Make `views` in the first trick those of players with these `holdings`, who play these cards first.

    NO_CARD stands for a card that goes face down, which is taken to be the lowest.
    """
    for i, v in enumerate(views):
        low, middle, high = in_order(holdings[i, 0], holdings[i, 1], holdings[i, 2])
        v.low_card, v.middle_card, v.high_card = low, middle, high
        v.low, v.middle, v.high = CODES[low], CODES[middle], CODES[high]
        v.envido = envido_value(low, middle, high, v.best_two != 0)
        if v.rank_1:
            v.rank_1 = 3 if firsts[i] == high else 2 if firsts[i] == middle else 1


@compiled
def _as_bits(cards: np.ndarray) -> int:
    bits = 0
    for card in cards:
        if card != NO_CARD:
            bits |= 1 << widen(card)
    return bits


@compiled
def deal_stand_ins(s: Record, cards: np.ndarray, envido: int, actions: np.ndarray) -> bool:
    """Start `s` from `cards`, where one seat has NO_CARDs, so that `actions` are legal. False if no stand-ins do.

    They can matter only by making a flor and by their envido value, which must be given if it was announced.
    """
    seat = MAO if cards[MAO].min() == NO_CARD else PE
    played = (actions[actions >= PLAY].astype(np.int64) - PLAY) % (PLAY_DOWN - PLAY)
    taken = np.concatenate((cards[1 - seat].astype(np.int64), played))
    best_two = s.best_two != 0
    holdings = possible_holdings(cards[seat], taken, envido, best_two and not (actions == Answer.FLOR.value).any())
    for with_flor in (False, True):
        for holding in holdings:
            if is_flor(holding[0], holding[1], holding[2]) == with_flor:
                s.cards[seat], s.cards[1 - seat] = holding, cards[1 - seat]
                if _allows(s, actions) and (envido != UNKNOWN or not s.announced[seat]):
                    engine.restart(s)
                    return True
                break
    return False


@compiled
def _allows(s: Record, actions: np.ndarray) -> bool:
    engine.restart(s)
    for action in actions:  # noqa: SIM110
        if not engine.follow(s, max(widen(action), 0)):
            return False
    return True

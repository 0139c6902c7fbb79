"""What a record of a hand may leave open: cards that nobody saw, and cards that are a guess.

The engine needs whole deals, so an unseen card gets a stand-in that fits the actions. Nothing else may read it.
"""

from typing import NamedTuple

import numpy as np

from truco_lab.game import engine
from truco_lab.game.cards import HOLDINGS, NO_CARD, UNSEEN, envido_value, is_flor
from truco_lab.game.engine import MAO, NOBODY, PE
from truco_lab.game.questions import PLAY, PLAY_DOWN
from truco_lab.game.views import UNKNOWN
from truco_lab.support.compiled import Record, compiled, widen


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


@compiled
def possible_holdings(seen: np.ndarray, taken: np.ndarray, envido: int) -> np.ndarray:
    """The holdings with all the `seen` cards, no other of the `taken` ones, and this envido value unless UNKNOWN."""
    needed = _as_bits(seen)
    barred, fits = _as_bits(taken) & ~needed, np.zeros(len(HOLDINGS), np.bool_)
    for i in range(len(HOLDINGS)):
        a, b, c = widen(HOLDINGS[i, 0]), widen(HOLDINGS[i, 1]), widen(HOLDINGS[i, 2])
        held = 1 << a | 1 << b | 1 << c
        fits[i] = held & needed == needed and not held & barred and envido in (UNKNOWN, envido_value(a, b, c))
    return HOLDINGS[fits]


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
    holdings = possible_holdings(cards[seat], np.concatenate((cards[1 - seat].astype(np.int64), played)), envido)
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

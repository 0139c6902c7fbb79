"""The readable face of the engine: one immutable hand."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import permutations
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.compiled import compiled
from truco_lab.game import engine
from truco_lab.game.cards import NO_CARD, card_names, parse_cards, parse_holding, require_distinct
from truco_lab.game.engine import MAO, NOBODY, PE, SEATS, STANDARD, Rules, require_rules
from truco_lab.game.questions import ACTION_NUMBERS, ACTION_WORDS, PLAY
from truco_lab.game.unseen import NO_DOUBTS, NO_FIT, Doubts, deal_stand_ins
from truco_lab.game.views import UNKNOWN, views_of


class Hand:
    """One hand of Truco: the deal, the score before it, and the actions so far. `play` returns a new hand.

    Parameters
    ----------
    mao, pe : str
        The three cards of the player who plays first, and of the other player.
    score : (int, int)
        The points of the mão and of the pé before the hand.
    rules : Rules
        The variant of the game.

    Examples
    --------
    >>> hand = Hand(mao="3e 12c 6o", pe="1b 2o 2c").play("envido").play("refuse").play("3e")
    >>> hand.to_act, hand.points
    ('pe', (1, 0))
    """

    __slots__ = ("_doubts", "_states")

    def __init__(
        self, mao: str | Iterable[str], pe: str | Iterable[str], score: Iterable[int] = (0, 0), rules: Rules = STANDARD
    ) -> None:
        require_rules(rules)
        cards = [parse_holding(mao), parse_holding(pe)]
        score = tuple(score)
        require_distinct(cards[MAO] + cards[PE])
        if len(score) != 2 or not all(isinstance(s, Integral) and 0 <= s < rules.target for s in score):
            raise ValueError(f"a hand starts with two whole scores from 0 to {rules.target - 1}, not {score}")
        self._states = engine.new_states([cards], [score], rules)
        self._doubts = NO_DOUBTS

    @classmethod
    def from_log(cls, row: Any) -> "Hand":
        """The finished hand that a `row` of a hand log records, with whatever the row leaves open."""
        cells = row._asdict() if hasattr(row, "_asdict") else dict(row)
        row = {name: cell for name, cell in cells.items() if pd.isna(cell) is not True}
        rules = Rules.parse(row.get("rules", str(STANDARD)))
        actions = row["actions"].split()
        score = row.get("mao_score", 0), row.get("pe_score", 0)
        seen = dealt = np.array([parse_holding(row[f"{seat}_cards"], unseen=True) for seat in SEATS], np.int8)
        open_envido, open_order = (_SEAT_NUMBERS.get(row.get(name), NOBODY) for name in ("open_envido", "open_order"))
        if NO_CARD in seen:
            seat = int(NO_CARD in seen[PE])
            envido = int(row.get("unseen_envido", UNKNOWN))
            states = engine.new_states([seen], [score], rules)
            if not deal_stand_ins(states[0], seen, envido, np.array([_number(a) for a in actions], np.int8)):
                raise ValueError(NO_FIT)
            dealt, open_envido = states["cards"][0], seat if envido == UNKNOWN else open_envido
        hand = cls(card_names(dealt[MAO]), card_names(dealt[PE]), score, rules)
        stand_ins = frozenset(np.setdiff1d(dealt, seen).tolist())
        guessed = parse_cards(row.get("guessed_cards", ""))
        hand._doubts = Doubts(bool(row.get("uncertain")), stand_ins, frozenset(guessed), open_envido, open_order)
        return hand.play(*actions)

    @classmethod
    def of_state(cls, states: np.ndarray, doubts: Doubts = NO_DOUBTS) -> "Hand":
        """Internal: the hand in a batch of one state, which nobody may change afterwards."""
        hand = cls.__new__(cls)
        hand._states = states
        hand._doubts = doubts
        return hand

    def play(self, *actions: str) -> "Hand":
        """The hand after these `actions`, each a word such as "truco", "accept" or "3e"."""
        hand = self
        for action in actions:
            if (after := hand.after(action)) is None:
                legal = f"{hand.to_act} may play {', '.join(hand.legal_actions)}" if hand.to_act else "the hand is over"
                raise ValueError(f"{action!r} is illegal here: {legal}")
            hand = after
        return hand

    def after(self, action: str) -> "Hand | None":
        """Internal: `play`, with None for an illegal action."""
        states = self.state()
        is_legal = _follow(states, _number(action))
        return self.of_state(states, self._doubts) if is_legal else None

    @property
    def legal_actions(self) -> tuple[str, ...]:
        return tuple(ACTION_WORDS[action] for action in _legal_actions(self._states, _ALL_ACTIONS))

    @property
    def to_act(self) -> str | None:
        seat = self._states["to_act"][0]
        return None if seat == NOBODY else SEATS[seat]

    @property
    def is_over(self) -> bool:
        return self.to_act is None

    @property
    def points(self) -> tuple[int, int]:
        """The points won so far in this hand."""
        mao, pe = (self._states["envido_points"][0] + self._states["truco_points"][0]).tolist()
        return mao, pe

    @property
    def score(self) -> tuple[int, int]:
        mao, pe = self._states["score"][0].tolist()
        return mao, pe

    @property
    def mao(self) -> str:
        return self._holding(MAO)

    @property
    def pe(self) -> str:
        return self._holding(PE)

    def _holding(self, seat: int) -> str:
        cards = self._states["cards"][0, seat, ::-1].tolist()
        seen = [card for card in cards if card not in self._doubts.stand_ins]
        return card_names(seen + [NO_CARD] * (len(cards) - len(seen)))

    @property
    def open_orders(self) -> tuple["Hand", ...]:
        """This hand in each order of cards that its log leaves open, from the lowest card first to the highest."""
        if self._doubts.open_order == NOBODY:
            return (self,)
        held = self._holding(self._doubts.open_order).split()[::-1]
        start = self.rewound(0)
        orders = []
        for order in map(iter, permutations(card for card in held if card in self.actions)):
            with suppress(ValueError):  # another order may give the lead to the other player
                orders.append(start.play(*(next(order) if word in held else word for word in self.actions)))
        return tuple(hand for hand in orders if hand._course() == self._course())

    def _course(self) -> tuple[object, ...]:
        return *self._states["winners"][0, :2], self.points

    def rewound(self, step: int) -> "Hand":
        """Internal: the hand after its first `step` actions."""
        start = engine.new_states(self._states["cards"], [self.score], self.rules)
        return self.of_state(start, self._doubts).play(*self.actions[:step])

    def drawn(self, names: Iterable[str] = ("", "")) -> str:
        """Internal: the hand as HTML, with both players' cards and its doubts."""
        from truco_lab.ui.drawing import table_html

        return table_html(self._states, names=names, doubts=self._doubts)

    @property
    def actions(self) -> tuple[str, ...]:
        state = self._states[0]
        return tuple(ACTION_WORDS[action] for action in state["actions"][: state["length"]])

    @property
    def rules(self) -> Rules:
        return engine.rules_of(self._states[0])

    @property
    def view(self) -> np.ndarray:
        """What the player to act may know at his first question, as a batch of one view."""
        if self.is_over:
            raise ValueError("the hand is over, so nobody is to act")
        return views_of(self._states)

    def state(self) -> np.ndarray:
        """A copy of the engine's state, as a batch of one. Internal: it shows both players' cards."""
        return np.frombuffer(bytearray(self._states.tobytes()), self._states.dtype)  # much quicker than copy()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hand) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        rules = "" if self.rules == STANDARD else f", rules={self.rules!r}"
        played = f".play({', '.join(map(repr, self.actions))})" if self.actions else ""
        return f"Hand(mao={self.mao!r}, pe={self.pe!r}, score={self.score}{rules}){played}"

    def _repr_html_(self) -> str:
        return self.drawn()


_ALL_ACTIONS = np.array(sorted(ACTION_WORDS, key=lambda action: (action < PLAY, action)))
_SEAT_NUMBERS = {name: seat for seat, name in enumerate(SEATS)}


def _number(action: str) -> int:
    return ACTION_NUMBERS.get(str(action).strip().lower(), 0)


@compiled
def _follow(states: np.ndarray, action: int) -> bool:
    return engine.follow(states[0], action)


@compiled
def _legal_actions(states: np.ndarray, actions: np.ndarray) -> list[int]:
    return [action for action in actions if engine.follow(states.copy()[0], action)]

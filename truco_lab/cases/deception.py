"""The paper's six kinds of deception, judged from the win probability p at each decision, and their counters.

A match's 24 counters hold what each player knows of the deceptions in its earlier hands. His own he knows. The
opponent's he has detected only if play proved it: if it was one with every holding that fits what was shown.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from truco_lab._util.arrays import join, take
from truco_lab._util.checks import require_function
from truco_lab._util.compiled import Record, compiled
from truco_lab.cases.decisions import replay_states, seats_of
from truco_lab.game.cards import NO_CARD
from truco_lab.game.odds import odds_tables, view_probabilities, win_probability
from truco_lab.game.questions import RAISES, Answer, Question, is_about_tricks, is_raise
from truco_lab.game.unseen import hold, possible_holdings
from truco_lab.game.views import COUNTED, COUNTERS, Kind, as_views

_PROOFS_AT_ONCE = 500  # each takes a few hundred views


@dataclass(frozen=True)
class Labelling:
    """A hand is weak below `weak` and strong above `strong`. `odds` gives p for a batch of views."""

    weak: float = 0.5
    strong: float = 0.85
    odds: Callable[[np.ndarray], np.ndarray] = win_probability

    def __post_init__(self) -> None:
        require_function("odds", self.odds, "a function from a batch of views to their p")
        if not 0 <= self.weak <= self.strong <= 1:
            raise ValueError(f"need 0 <= weak <= strong <= 1, not weak={self.weak} and strong={self.strong}")

    def chances(self, views: np.ndarray) -> np.ndarray:
        """`odds`, checked."""
        if self.odds is win_probability:
            return view_probabilities(views, *odds_tables())
        p = np.asarray(self.odds(as_views(views).copy()), float)
        if p.shape != views.shape:
            raise ValueError(f"odds must give one p for each of {len(views)} views, not the shape {p.shape}")
        if len(wrong := p[~((p >= 0) & (p <= 1))]):
            raise ValueError(f"odds must give chances from 0 to 1, not {wrong[0]}")
        return p

    def decisions(self, finals: np.ndarray) -> np.ndarray:
        """The labelled decisions of finished hands."""
        return self.labelled(replay_states(finals))

    def labelled(self, decisions: np.ndarray) -> np.ndarray:
        decisions["p"] = self.chances(decisions)
        _label(decisions, float(self.weak), float(self.strong))
        return decisions

    def gives(self, decisions: np.ndarray) -> bool:
        """Whether these decisions have its p and its opportunities to deceive already."""
        again = self.labelled(join(decisions))
        return np.allclose(again["p"], decisions["p"]) and (again["opportunity"] == decisions["opportunity"]).all()

    def counter_changes(self, finals: np.ndarray, decisions: np.ndarray | None = None) -> np.ndarray:
        """What each finished hand adds to each seat's counters: hands x seats x COUNTERS."""
        decisions = self.decisions(finals) if decisions is None else decisions
        deceptions = take(decisions, np.flatnonzero(decisions["deception"]))
        hands = deceptions["hand_id"]
        seats = seats_of(deceptions)
        kinds = deceptions["deception"] - 1
        detected = deceptions["exposed"].copy()
        doubtful = np.flatnonzero(detected & ~finals["shown"][hands, seats].all(axis=1))  # exposed by a value alone
        for start in range(0, len(doubtful), _PROOFS_AT_ONCE):
            rows = doubtful[start : start + _PROOFS_AT_ONCE]
            detected[rows] = self._are_proved(take(deceptions, rows), take(finals, hands[rows]))
        changes = np.zeros((len(COUNTED), len(finals), 2, len(Kind) - 1), np.int16)
        np.add.at(changes, (np.where(deceptions["succeeded"], 0, 1), hands, seats, kinds), 1)
        np.add.at(changes[COUNTED.index("exposed")], (hands, seats, kinds), deceptions["exposed"])
        np.add.at(changes[COUNTED.index("detected")], (hands, 1 - seats, kinds), detected)
        return changes.transpose(1, 2, 3, 0).reshape(len(finals), 2, len(COUNTERS))

    def _are_proved(self, deceptions: np.ndarray, finals: np.ndarray) -> np.ndarray:
        """Whether each would have been one with every holding that fits what its finished hand showed."""
        rows = np.arange(len(finals))
        seats = seats_of(deceptions)
        shown = np.where(finals["shown"], np.take_along_axis(finals["cards"], finals["ranks"] - 1, axis=2), NO_CARD)
        best_two = (finals["best_two"] != 0) & (finals["flor_calls"] == 0)
        known = shown[rows, seats], shown[rows, 1 - seats], finals["envido"][rows, seats], best_two
        holdings = list(map(possible_holdings, *known))
        sizes = np.array([len(own) for own in holdings])
        views = take(as_views(deceptions), rows.repeat(sizes))
        hold(views, np.concatenate(holdings), shown[rows, seats, 0].repeat(sizes))
        p = self.chances(views)
        starts = sizes.cumsum() - sizes
        is_strong = np.minimum.reduceat(p, starts) > self.strong
        is_weak = np.maximum.reduceat(p, starts) < self.weak
        return np.where(deceptions["deception"] == Kind.ENVIDO_SLOW_PLAY, is_strong, is_weak)


PAPER = Labelling()
SLOW_PLAYS = [Kind.ENVIDO_SLOW_PLAY, Kind.TRUCO_SLOW_PLAY]


def follow_answers(decisions: Any) -> None:
    """Make the labels of deception agree with the answers, which a user may have edited."""
    answers = decisions["answer"].astype(np.int32)
    opportunities = decisions["opportunity"]
    deceives = np.where(np.isin(opportunities, SLOW_PLAYS), answers == Answer.PASS, RAISES >> answers & 1)
    decisions["deception"] = opportunities * deceives
    decisions["succeeded"] = (decisions["succeeded"] != 0) & (decisions["deception"] > 0)


@compiled
def _label(decisions: np.ndarray, weak: float, strong: float) -> None:
    for i, d in enumerate(decisions):
        kind = _opportunity(d, weak, strong)
        is_slow_play = kind in (Kind.ENVIDO_SLOW_PLAY, Kind.TRUCO_SLOW_PLAY)
        if is_slow_play and _goes_to_the_deck(decisions, i):
            kind = Kind.NONE
        d.opportunity = kind
        if kind != Kind.NONE and (d.answer == Answer.PASS if is_slow_play else is_raise(d.answer)):
            d.deception, d.exposed = kind, d.revealed
            d.succeeded = _trap_springs(decisions, i) if is_slow_play else d.reply == Answer.REFUSE


@compiled
def _opportunity(d: Record, weak: float, strong: float) -> Kind:
    """The one kind of deception that this view allows, if any."""
    if not d.legal & RAISES or d.answer == Answer.FLOR:
        return Kind.NONE
    if is_about_tricks(d.question):
        if d.table == 5 and d.on_turn:
            return Kind.TRUCO_FISHING if d.p == 0 else Kind.NONE
        if d.p < weak:
            return Kind.TRUCO_BLUFF
        leads = d.question == Question.TRUCO_CALL and d.table % 2 == 0
        return Kind.TRUCO_SLOW_PLAY if leads and d.p > strong else Kind.NONE
    if d.p < weak:
        return Kind.ENVIDO_FISHING if d.question == Question.ENVIDO_CALL and d.table == 1 else Kind.ENVIDO_BLUFF
    return Kind.ENVIDO_SLOW_PLAY if d.step == 0 and d.p > strong else Kind.NONE


@compiled
def _goes_to_the_deck(decisions: np.ndarray, first: int) -> bool:
    """Whether the player passes his questions only to give up the hand."""
    for later in decisions[first:]:
        if later.hand_id != decisions[first].hand_id or later.step != decisions[first].step:
            break
        if later.answer != Answer.PASS:
            return later.answer == Answer.DECK
    return False


@compiled
def _trap_springs(decisions: np.ndarray, trap: int) -> bool:
    """Whether the opponent makes the next call of that bet, and the player then raises."""
    own, was_called = decisions[trap], False
    for later in decisions[trap + 1 :]:
        if later.hand_id != own.hand_id:
            break
        if is_raise(later.answer) and is_about_tricks(later.question) == is_about_tricks(own.question):
            if later.is_mao == own.is_mao:
                return was_called
            was_called = True
    return False

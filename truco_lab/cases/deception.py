"""The paper's six kinds of deception, judged from the win probability p at each decision, and their counters.

A match's 24 counters hold what each player knows of the deceptions in its earlier hands. His own he knows. The
opponent's he has detected only if play proved it: if it was one with every holding that fits what was shown.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from truco_lab._util.arrays import take
from truco_lab._util.checks import require_function
from truco_lab._util.compiled import Record, compiled
from truco_lab.cases.decisions import replay_states
from truco_lab.game.engine import MAO, PE
from truco_lab.game.odds import odds_tables, view_probabilities, win_probability
from truco_lab.game.questions import RAISES, Answer, Question, is_about_tricks, is_raise
from truco_lab.game.unseen import hold, possible_holdings
from truco_lab.game.views import VIEW, Kind, as_views, face_up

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

    def counter_changes(self, finals: np.ndarray, decisions: np.ndarray | None = None) -> np.ndarray:
        """What each finished hand adds to each seat's counters: hands x seats x COUNTERS."""
        decisions = self.decisions(finals) if decisions is None else decisions
        detected, doubtful = _exposures(decisions, finals)
        for start in range(0, len(doubtful), _PROOFS_AT_ONCE):
            rows = doubtful[start : start + _PROOFS_AT_ONCE]
            detected[rows] = _are_proved(take(decisions, rows), finals, self)
        return _changes(decisions, detected, len(finals))


PAPER = Labelling()


@compiled
def _label(decisions: np.ndarray, weak: float, strong: float) -> None:
    for i, d in enumerate(decisions):
        kind = _opportunity(d, weak, strong)
        d.opportunity = kind
        is_slow_play = kind in (Kind.ENVIDO_SLOW_PLAY, Kind.TRUCO_SLOW_PLAY)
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


# The counters


@compiled
def _exposures(decisions: np.ndarray, finals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which decisions were exposed, and the positions of those that only an envido value exposed."""
    exposed, doubtful = np.zeros(len(decisions), np.bool_), np.zeros(len(decisions), np.bool_)
    for i, d in enumerate(decisions):
        exposed[i] = d.exposed
        doubtful[i] = d.exposed and finals[d.hand_id].shown[1 - d.is_mao].min() == 0
    return exposed, np.flatnonzero(doubtful)


def _are_proved(decisions: np.ndarray, finals: np.ndarray, labelling: Labelling) -> np.ndarray:
    views, starts = _with_every_holding(decisions, as_views(decisions), finals)
    p = labelling.chances(views)
    is_strong = np.minimum.reduceat(p, starts) > labelling.strong
    is_weak = np.maximum.reduceat(p, starts) < labelling.weak
    return np.where(decisions["deception"] == Kind.ENVIDO_SLOW_PLAY, is_strong, is_weak)


@compiled
def _with_every_holding(decisions: np.ndarray, views: np.ndarray, finals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each view as it would have been with each holding that fits what was shown, and where each one's begin."""
    holdings, starts = [], np.zeros(len(views) + 1, np.int64)
    for i, d in enumerate(decisions):
        s, seat = finals[d.hand_id], 1 - d.is_mao
        own = np.array([face_up(s, seat, trick) for trick in range(3)])
        other = np.array([face_up(s, 1 - seat, trick) for trick in range(3)])
        holdings.append(possible_holdings(own, other, s.envido[seat], s.best_two and not s.flor_calls))
        starts[i + 1] = starts[i] + len(holdings[i])
    imagined = np.empty(starts[-1], VIEW)
    for i, d in enumerate(decisions):
        first = face_up(finals[d.hand_id], 1 - d.is_mao, 0)
        for j, holding in enumerate(holdings[i]):
            imagined[starts[i] + j] = views[i]
            hold(imagined[starts[i] + j], holding, first)
    return imagined, starts[:-1]


@compiled
def _changes(decisions: np.ndarray, is_detected: np.ndarray, hands: int) -> np.ndarray:
    changes = np.zeros((hands, 2, 6, 4), np.int16)
    successes, failures, exposed, detected = 0, 1, 2, 3
    for i, d in enumerate(decisions):
        if d.deception:
            own, other = (MAO, PE) if d.is_mao else (PE, MAO)
            changes[d.hand_id, own, d.deception - 1, successes if d.succeeded else failures] += 1
            changes[d.hand_id, own, d.deception - 1, exposed] += d.exposed
            changes[d.hand_id, other, d.deception - 1, detected] += is_detected[i]
    return changes.reshape(hands, 2, 24)

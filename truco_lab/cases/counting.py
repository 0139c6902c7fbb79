"""The 24 counters of a match: what each player knows of the deceptions in its earlier hands.

His own he knows. The opponent's he has detected only if play proved it: if it was one with every holding that
fits the cards and the envido value shown.
"""

from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.arrays import take
from truco_lab._util.compiled import compiled
from truco_lab.cases.deception import Labelling
from truco_lab.cases.replay import seats_of
from truco_lab.game.counters import COUNTERS, Kind
from truco_lab.game.engine import MAO, PE, SEATS
from truco_lab.game.unseen import hold, possible_holdings
from truco_lab.game.views import VIEW, as_views, face_up

_PROOFS_AT_ONCE = 500  # each takes a few hundred views


def counter_changes(decisions: np.ndarray, finals: np.ndarray, labelling: Labelling) -> np.ndarray:
    """What each finished hand adds to each seat's counters: hands x seats x COUNTERS."""
    detected, doubtful = _exposures(decisions, finals)
    for start in range(0, len(doubtful), _PROOFS_AT_ONCE):
        rows = doubtful[start : start + _PROOFS_AT_ONCE]
        detected[rows] = _are_proved(take(decisions, rows), finals, labelling)
    return _changes(decisions, detected, len(finals))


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


def counters_in_log(hands: pd.DataFrame, matches: Any, changes: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Each decider's counters from the earlier hands of his match."""
    hands = hands.reindex(columns=["hand", "mao_player", "pe_player"])
    match = pd.Series(pd.factorize(matches)[0])
    number = hands["hand"].fillna(match.groupby(match).cumcount()).astype(int)
    mao, pe = (hands[f"{seat}_player"].astype("string").fillna("") for seat in SEATS)
    # Which of the match's two players is mão: by name where names tell, else because the mão alternates.
    second_is_mao = np.where(mao != pe, mao > pe, number % 2 == 1).astype(bool)
    changes = np.where(second_is_mao[:, None, None], changes[:, ::-1], changes)
    by_player = pd.DataFrame(changes.reshape(len(hands), 2 * len(COUNTERS))).iloc[np.argsort(number, kind="stable")]
    before = (by_player.groupby(match).cumsum() - by_player).sort_index().to_numpy(np.int16).reshape(changes.shape)
    return before[decisions["hand_id"], seats_of(decisions) ^ second_is_mao[decisions["hand_id"]]]

"""Retention rules: from which of the learner's decisions in a hand were reviewed and changed, which become cases."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from truco_lab._util.checks import look_up

Retention: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
OfManyHands: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""It also gets the number of each decision's hand."""

_NAMED: dict[str, OfManyHands] = {
    "changed_hands": lambda reviewed, changed, hands: np.bincount(hands, changed)[hands] > 0,
    "changed_decisions": lambda reviewed, changed, hands: changed,
    "reviewed_hands": lambda reviewed, changed, hands: np.bincount(hands, reviewed)[hands] > 0,
    "reviewed_decisions": lambda reviewed, changed, hands: reviewed,
}


def as_rule(retention: str | Retention) -> OfManyHands:
    return partial(_hand_by_hand, retention) if callable(retention) else look_up("retention", retention, _NAMED)


def _hand_by_hand(rule: Retention, reviewed: np.ndarray, changed: np.ndarray, hands: np.ndarray) -> np.ndarray:
    kept = np.zeros(len(hands), bool)
    for own in filter(len, np.split(np.arange(len(hands)), np.flatnonzero(np.diff(hands)) + 1)):
        chosen = np.asarray(rule(reviewed[own], changed[own]))
        if chosen.shape not in ((), (1,), own.shape) or chosen.dtype.kind not in "biuf" or np.isnan(chosen).any():
            raise ValueError(f"a retention rule must return true or false for each decision, not {chosen}")
        kept[own] = chosen
    return kept

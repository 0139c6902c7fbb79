"""Retention rules: from which of the learner's decisions in a hand were reviewed and changed, which become cases."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

Retention: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

RETENTIONS: dict[str, Retention] = {
    "changed_hands": lambda reviewed, changed: np.full(len(changed), changed.any()),
    "changed_decisions": lambda reviewed, changed: changed,
    "reviewed_hands": lambda reviewed, changed: np.full(len(reviewed), reviewed.any()),
}

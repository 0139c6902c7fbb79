"""What similarity can compare: a view's fields, values derived from it, counters, and a user's own functions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from truco_lab._util.arrays import join
from truco_lab._util.compiled import compiled
from truco_lab.game.counters import COUNTERS, views_for
from truco_lab.game.hand import Hand
from truco_lab.game.odds import win_probability
from truco_lab.game.solved import solved_cards, solved_probability
from truco_lab.game.views import UNKNOWN, VIEW_FIELDS, card_to_beat, cards_left

Function: TypeAlias = Callable[[np.ndarray], np.ndarray]
SHARE_STEPS = 200  # a share is compared in steps of 0.005, so that it fits the byte that the index has for it
LARGEST = 254


@compiled
def _codes_left(views: np.ndarray) -> np.ndarray:
    """The unplayed cards' codes from the highest down, then 0s."""
    codes = np.empty((len(views), 3), np.int64)
    for i, v in enumerate(views):
        low, middle, high = cards_left(v)
        best, worst = max(low, middle, high), min(low, middle, high)
        codes[i, 0], codes[i, 1], codes[i, 2] = best, low + middle + high - best - worst, worst
    return codes


def _code_left(views: np.ndarray, place: int) -> np.ndarray:
    return _codes_left(views)[:, place]


def _lacking(views: np.ndarray, score: str, gained: str) -> np.ndarray:
    return np.maximum(views["target"] - views[score] - views[gained], 0)


DERIVED: dict[str, Function] = {
    "p": win_probability,
    "solved_p": solved_probability,
    "solved_card": solved_cards,
    "to_beat": card_to_beat,
    **{f"left_{place + 1}": partial(_code_left, place=place) for place in range(3)},
    "lacking": partial(_lacking, score="score", gained="gained"),
    "opponent_lacking": partial(_lacking, score="opponent_score", gained="conceded"),
}
NAMES = (*VIEW_FIELDS, *DERIVED, *COUNTERS)


def _count(views: np.ndarray, counter: str) -> np.ndarray:
    return np.minimum(views[counter], LARGEST)


_COUNTS = {counter: partial(_count, counter=counter) for counter in COUNTERS}


class Attribute(NamedTuple):
    name: str
    function: Function | None = None
    """None for a field of the view."""
    steps: int = 1
    """How many whole steps make one of its units."""
    uses_counters: bool = False

    @classmethod
    def of(cls, listed: str | Function) -> "Attribute":
        """A function that gives floats gives shares, and one that reads a counter gets the counters."""
        if callable(listed):
            view = Hand("3e 12c 6o", "1b 2o 2c").view
            try:
                sample, uses_counters = listed(view), False
            except (ValueError, KeyError):  # it may have read a counter
                sample, uses_counters = listed(views_for(view, uses_counters=True)), True
            steps = SHARE_STEPS if np.asarray(sample).dtype.kind == "f" else 1
            return cls(getattr(listed, "__name__", type(listed).__name__), listed, steps, uses_counters)
        if listed in COUNTERS:
            return cls(listed, _COUNTS[listed], uses_counters=True)
        if listed not in NAMES:
            raise ValueError(f"a view has no {listed}; use a function of views, or one of {', '.join(NAMES)}")
        return cls(listed, DERIVED.get(listed), SHARE_STEPS if listed in ("p", "solved_p") else 1)

    def whole_steps(self, records: np.ndarray) -> np.ndarray:
        """Its value for each view or case, from UNKNOWN to LARGEST."""
        if self.function is None:
            return records[self.name].astype(int)
        values = np.asarray(self.function(join(views_for(records, self.uses_counters))))
        if values.shape != records.shape or values.dtype.kind not in "biuf":
            raise ValueError(f"the attribute {self.name} must give one number for each of {len(records)} views")
        least, most = (UNKNOWN, LARGEST) if self.steps == 1 else (0, 1)
        if len(wrong := values[~((values >= least) & (values <= most))]):
            raise ValueError(
                f"the attribute {self.name} gave {wrong[0]}; it must give floats from 0 to 1, "
                f"or integers from {UNKNOWN} to {LARGEST}"
            )
        return np.rint(values * self.steps).astype(int)

    def in_units(self, whole_steps: np.ndarray) -> np.ndarray:
        """What a measure is given."""
        return whole_steps if self.steps == 1 else whole_steps / self.steps

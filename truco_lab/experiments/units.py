"""Each measure's range and unit, declared once. Intervals, plots and tables all follow them."""

import math
from typing import Any, NamedTuple

import numpy as np


class Unit(NamedTuple):
    least: float = -math.inf
    most: float = math.inf
    is_percent: bool = False
    even: float = math.nan
    """The value that means "no difference", where there is one."""

    @property
    def difference(self) -> "Unit":
        return Unit(self.least - self.most, self.most - self.least, self.is_percent, 0.0)

    def clip(self, values: Any) -> Any:
        """An end that nothing bounds is unknown."""
        clipped = np.clip(values, self.least, self.most)
        return np.where(np.isinf(clipped), np.nan, clipped)


NUMBER, COUNT, SHARE = Unit(), Unit(0), Unit(0, 1, True)
WIN_RATE, CORRELATION = Unit(0, 1, True, 0.5), Unit(-1, 1)
UNITS = {"number": NUMBER, "count": COUNT, "share": SHARE, "difference of shares": SHARE.difference}
_BY_MEASURE = {
    **dict.fromkeys(("win_rate", "learner_wins"), WIN_RATE),
    **dict.fromkeys(("deceptiveness", "aggressiveness", "bluff_success", "per_opportunity"), SHARE),
    **dict.fromkeys(("share", "coverage", "agreement", "differs", "purity", "accuracy"), SHARE),
    **dict.fromkeys(("cases", "clusters", "consultations", "interventions", "hands_retained"), COUNT),
    **dict.fromkeys(("silhouette", "stability"), CORRELATION),
    "successes_per_match": COUNT,
    "hands_per_match": Unit(1),
    "panel_gain": SHARE.difference,
}


def unit_of(measure: str) -> Unit:
    """By the end of its name, so that `falta_share` is a share. Any other measure is a plain number.

    >>> unit_of("panel_win_rate_difference")
    Unit(least=-1, most=1, is_percent=True, even=0.0)
    """
    if measure.endswith("_difference"):
        return unit_of(measure.removesuffix("_difference")).difference
    return next((unit for name, unit in _BY_MEASURE.items() if f"_{measure}".endswith(f"_{name}")), NUMBER)

"""Whatever holds positions, as the batch of views that agents take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from truco_lab.game.counters import COUNTED_VIEW, views_for
from truco_lab.game.views import VIEW
from truco_lab.game.words import encoded


def as_batch(positions: Any, counters: bool = False) -> np.ndarray:
    """From views, one view, a table of decisions or cases, one of its rows, a `Hand`, a `Match` or a consultation."""
    if type(positions) is np.ndarray and positions.dtype is VIEW and positions.ndim == 1 and not counters:
        return np.ascontiguousarray(positions)
    if isinstance(positions, np.ndarray | np.void) and set(VIEW.names or ()) <= set(positions.dtype.names or ()):
        return views_for(np.atleast_1d(positions), counters)
    if (table := as_table(positions)) is not None:
        return encoded(table, "the table of decisions", COUNTED_VIEW if counters else VIEW)
    for holder in ("views", "view"):
        if isinstance(views := getattr(positions, holder, None), np.ndarray):
            return views_for(views, counters)
    raise TypeError(
        "an agent takes a batch of views, a view, a table of decisions or one of its rows, a Hand, a Match "
        f"or a consultation, not {type(positions).__name__}"
    )


def as_table(positions: Any) -> pd.DataFrame | None:
    if isinstance(positions, pd.DataFrame):
        return positions
    if isinstance(positions, pd.Series):
        return pd.DataFrame([positions.to_dict()], [positions.name or 0])
    row = positions._asdict() if hasattr(positions, "_asdict") else positions
    return pd.DataFrame([row], [row.get("Index", 0)]) if isinstance(row, Mapping) else None

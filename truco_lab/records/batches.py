"""Whatever holds positions, as the batch of views that agents take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from truco_lab.game.hand import Hand
from truco_lab.game.views import VIEW, as_views
from truco_lab.records.frames import encoded


def as_batch(positions: Any) -> np.ndarray:
    """From views, one view, a table of decisions or cases, one of its rows, a `Hand` or a consultation."""
    if isinstance(positions, np.ndarray | np.void) and positions.dtype == VIEW:
        return np.atleast_1d(positions)
    if isinstance(positions, np.ndarray | np.void) and set(VIEW.names or ()) <= set(positions.dtype.names or ()):
        return as_views(np.atleast_1d(positions))
    if isinstance(positions, Hand):
        return positions.view
    if (table := as_table(positions)) is not None:
        return encoded(table, "the table of decisions", VIEW)
    if isinstance(views := getattr(positions, "views", getattr(positions, "records", None)), np.ndarray):
        return as_views(views)
    raise TypeError(
        "an agent takes a batch of views, a view, a table of decisions or one of its rows, a Hand or a consultation, "
        f"not {type(positions).__name__}"
    )


def as_table(positions: Any) -> pd.DataFrame | None:
    if isinstance(positions, pd.DataFrame):
        return positions
    if isinstance(positions, pd.Series):
        return pd.DataFrame([positions.to_dict()], [positions.name or 0])
    row = positions._asdict() if hasattr(positions, "_asdict") else positions
    return pd.DataFrame([row], [row.get("Index", 0)]) if isinstance(row, Mapping) else None

"""Whatever an experiment's function returns, as one table: a row per label and measure."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.statistics import Z, mean_estimate
from truco_lab.experiments.duel_results import MATCH_MEASURES, DuelResult
from truco_lab.experiments.duels import Tournament
from truco_lab.experiments.rates import PAPER_RATES
from truco_lab.experiments.units import SHARE, unit_of

DUEL_MEASURES = (*MATCH_MEASURES, *PAPER_RATES, "successes_per_match")
_WANTED = "a number, a dict of numbers by measure, a duel, a round robin, a Series or a DataFrame"


def measurements(returned: Any, data: str) -> pd.DataFrame:
    """Columns: any labels, then `measure`, `value`, its `variance` over the deals alone, and the `data` behind it."""
    if isinstance(returned, DuelResult | Tournament):
        data = returned.data
    rows = [labels | {"measure": str(name)} | _moments(str(name), value) for labels, name, value in _cells(returned)]
    if not rows:
        raise ValueError(f"the function returned no measure; return {_WANTED}")
    table = pd.DataFrame(rows).assign(data=data)
    if table.duplicated(list(table.columns.difference(["value", "variance"]))).any():
        raise ValueError("the function returned one measure twice under the same labels")
    return table


def _cells(returned: Any) -> Iterator[tuple[dict[str, Any], object, Any]]:
    if isinstance(returned, DuelResult):
        own = returned.pair_measures()[0]
        yield from (({}, name, own[name]) for name in DUEL_MEASURES)
    elif isinstance(returned, Tournament):
        for agent, own in returned.pair_measures().items():
            yield from (({"agent": agent}, name, own[name]) for name in DUEL_MEASURES)
    elif isinstance(returned, pd.DataFrame):
        yield from _cells(returned.rename_axis(columns="measure").stack())
    elif isinstance(returned, pd.Series):
        names = [str(name or f"label_{level}") for level, name in enumerate(returned.index.names[:-1])]
        for key, value in returned.items():
            *labels, measure = key if names else [key]
            yield dict(zip(names, labels, strict=True)), measure, value
    elif isinstance(returned, Mapping):
        yield from (({}, name, value) for name, value in returned.items())
    else:
        yield {}, "value", returned


def _moments(measure: str, value: Any) -> dict[str, float]:
    """An array holds one value for each pair of deals, and so tells how much the deals alone matter."""
    values = np.atleast_1d(np.asarray(np.nan if value is pd.NA else value))
    if values.dtype.kind not in "biuf" or values.ndim > 1:
        raise TypeError(f"the measure {measure} is {type(value).__name__}, not a number; return {_WANTED}")
    unit, values = SHARE if values.dtype == bool else unit_of(measure), values.astype(float)
    if len(values) < 2:
        return {"value": values[0] if len(values) else np.nan, "variance": np.nan}
    if np.ptp(values) == 0:  # pairs that agree still leave some doubt
        mean, low, high = mean_estimate(values, unit)
        return {"value": mean, "variance": (np.fmax(mean - low, high - mean) / Z) ** 2}
    return {"value": values.mean(), "variance": values.var(ddof=1) / len(values)}

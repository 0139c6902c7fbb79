"""From replicates to intervals. The estimate m is the mean of the n replicates on the data as they are.

    these data:     m ± t(n - 1) * sd(those replicates) / sqrt(n)
    other matches:  m ± t(b - 1) * sd(the b bootstrap replicates)

A bootstrap loses 37% of the matches, and retrieval depends on how dense a base is, so bootstraps give the estimate
only for a measure that needs held-out matches. Their spread is not divided by sqrt(b): it is the error of one sample.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from truco_lab._util.statistics import ALPHA, Z
from truco_lab.experiments.units import Unit

COLUMNS = (
    *("estimate", "low", "high", "data_low", "data_high", "deals_low", "deals_high"),
    *("spread", "p", "data_p", "effect_size"),
)
_FEWEST_TO_AGREE = 4  # fewer replicates may give one value by chance


def summarise(values: pd.DataFrame, labels: list[str], units: Mapping[str, Unit], alpha: float = ALPHA) -> pd.DataFrame:
    """A row per label and measure. The p-values test the estimate against its unit's even value."""
    keys = [*labels, "measure"]
    group = values.groupby(keys, sort=False, dropna=False).ngroup()
    table = values[~group.duplicated()].reset_index(drop=True)
    as_is, drawn = (
        _moments(values[own], group[own], len(table)) for own in (~values["bootstrap"], values["bootstrap"])
    )
    least, most, _, even = np.array([units[measure] for measure in table["measure"]], float).T
    unit, estimate = Unit(least, most), as_is["mean"].fillna(drawn["mean"]).to_numpy()
    columns = {"estimate": estimate}
    for prefix, found, error in (("", drawn, drawn["sd"]), ("data_", as_is, as_is["sd"] / np.sqrt(as_is["n"]))):
        margin, columns[f"{prefix}p"] = _student(estimate - even, error.to_numpy(), found["n"].to_numpy(), alpha)
        columns[f"{prefix}low"], columns[f"{prefix}high"] = unit.clip(estimate - margin), unit.clip(estimate + margin)
    margin = Z * np.sqrt(as_is["variance"] / as_is["n"])
    columns |= {"deals_low": unit.clip(estimate - margin), "deals_high": unit.clip(estimate + margin)}
    columns["spread"] = drawn["sd"].replace(np.inf, np.nan)
    columns["effect_size"] = (estimate - even) / columns["spread"].replace(0, np.nan)
    return table[keys].assign(**{name: columns[name] for name in COLUMNS}, data=table["data"])


def _moments(values: pd.DataFrame, group: pd.Series, groups: int) -> pd.DataFrame:
    """Replicates may agree by chance, so their spread is never less than the known noise of their deals."""
    by_group = values.groupby(group)
    found = by_group["value"].agg(mean="mean", sd="std", n="count").assign(variance=by_group["variance"].mean())
    found = found.reindex(range(groups)).fillna({"n": 0})
    sd = np.fmax(found["sd"], np.sqrt(found["variance"]))
    sd = sd.where(sd > 1e-12, np.where(found["n"] < _FEWEST_TO_AGREE, np.inf, 0))
    return found.assign(sd=sd.where(found["n"] > 0))


def _student(effect: np.ndarray, error: np.ndarray, n: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The margin of the interval, and the two-sided p-value."""
    from scipy.stats import t

    freedom = np.maximum(n - 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(np.abs(effect) < 1e-12, 0 * np.minimum(error, 1), np.abs(effect) / error)
    return t.ppf(1 - alpha / 2, freedom) * error, 2 * t.sf(ratio, freedom)


def by_measure(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """A summary made wide: a row per label, and for each measure its estimate, `_low` and `_high`."""
    ends = {"estimate": "", "low": "_low", "high": "_high"}
    measures = table.set_index(label).groupby("measure", sort=False)
    return pd.DataFrame({name + suffix: rows[end] for name, rows in measures for end, suffix in ends.items()})

"""What an experiment leaves: every replicate's values, and their summary as a table, a plot and LaTeX."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from truco_lab._util.checks import look_up
from truco_lab._util.statistics import ALPHA, holm
from truco_lab.experiments.summary import summarise
from truco_lab.experiments.units import Unit
from truco_lab.ui.estimates import interval_text, latex_table, plot_estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VALUE_COLUMNS = ("bootstrap", "replicate", "measure", "value", "variance", "data")
_FEW_BOOTSTRAPS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """`values` has a row per replicate, grid point and measure. `failures` names the grid points that have none."""

    values: pd.DataFrame
    seed: int
    failures: Mapping[str, str]
    _units: Mapping[str, Unit]
    _minus: str = ""  # what was subtracted, if these are differences

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per grid point and measure. `low` and `high` cover other matches; `data_low` and `data_high`, these."""
        table = self.at_level(ALPHA)
        if self._minus:
            p_holm = table.groupby("measure")["p"].transform(holm)
            found = np.where(table["estimate"] > 0, "higher", "lower")
            table = table.assign(p_holm=p_holm, verdict=np.where(p_holm < ALPHA, found, "no difference found"))
        return table.assign(data=table.pop("data"), seed=self.seed)

    def at_level(self, alpha: float) -> pd.DataFrame:
        """Internal: the summary with other intervals than 95% ones."""
        return summarise(self.values, self._labels, self._units, alpha)

    def differences(self, **reference: object) -> "Results":
        """Each grid point minus the reference, replicate by replicate, with Holm's correction within a measure.

        With `min_cases=5`, each point is compared with the one that differs from it only in having that value.
        By default all are compared with the first.
        """
        reference = reference or self.values[self._labels].iloc[0].to_dict()
        is_reference = pd.Series(True, self.values.index)
        for name, value in reference.items():
            if name not in self._labels:
                raise ValueError(f"{name!r} is no label of these results; they have {', '.join(self._labels)}")
            if not (is_value := self.values[name].isin([value])).any():
                raise ValueError(f"no result has {name}={value!r}; they have {self.values[name].unique().tolist()}")
            is_reference &= is_value
        keys = [name for name in (*self._labels, "bootstrap", "replicate", "measure") if name not in reference]
        subtracted = self.values.loc[is_reference, [*keys, "value"]].rename(columns={"value": "_reference"})
        values = self.values[~is_reference].merge(subtracted, on=keys)
        if values.empty:
            raise ValueError("differences need at least two grid points")
        values = values.assign(value=values["value"] - values.pop("_reference"), variance=np.nan)
        units = {measure: unit.difference for measure, unit in self._units.items()}
        return replace(self, values=values, _units=units, _minus=point_name(reference))

    def plot(self, measure: str | None = None, x: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """One `measure`, by default the first, against the label `x`: a curve if that is numeric, else dots.

        `x` is by default the first numeric label, or else the last. The other labels make the series.
        """
        measure = self._measures(measure)[0]
        rows, labels = self.table[self.table["measure"] == measure], self._labels
        if x is not None:
            x = look_up("label", x, {name: name for name in labels})
        title = f"{measure} minus that of {self._minus}" if self._minus else measure
        return plot_estimates(rows, labels, x, title, self._units[measure], self.caption, ax)

    def to_latex(self, *measures: str, digits: int | None = None) -> str:
        """A booktabs table with a column for each of the `measures`, by default all: "estimate (low to high)"."""
        return latex_table(self._wide(measures, digits), self.caption)

    @property
    def caption(self) -> str:
        """The data, the seed and the replicates."""
        as_is, drawn = (self.values["replicate"][own].nunique() for own in (~self._is_drawn, self._is_drawn))
        data = dict.fromkeys(part for data in self.values["data"].unique() for part in data.split("; "))
        sentences = [
            f"Data: {'; '.join(data)}. Seed: {self.seed}.",
            f"Estimates are means of {as_is} replicates on these data; 95% intervals cover other matches by such "
            f"players, from {drawn} bootstraps.",
        ]
        if self._minus:
            sentences.append(f"Differences are from {self._minus}, and their intervals are not corrected.")
        if drawn < _FEW_BOOTSTRAPS:
            sentences.append("A quick run, too small to conclude from.")
        if self.failures:
            sentences.append(f"Failed: {'; '.join(self.failures)}.")
        return " ".join(sentences)

    @property
    def _is_drawn(self) -> pd.Series:
        return self.values["bootstrap"]

    @property
    def _labels(self) -> list[str]:
        return [name for name in self.values if name not in VALUE_COLUMNS]

    def _measures(self, *wanted: str | None) -> list[str]:
        known = {name: name for name in self.table["measure"]}
        return [look_up("measure", name, known) for name in wanted if name is not None] or list(known)

    def _wide(self, measures: tuple[str, ...] = (), digits: int | None = None) -> pd.DataFrame:
        rows: dict[tuple[str, ...], dict[str, object]] = {}
        for measure in self._measures(*measures):
            for row in self.table[self.table["measure"] == measure].to_dict("records"):
                labels = {name: str(row[name]) for name in self._labels}
                text = interval_text(row["estimate"], row["low"], row["high"], self._units[measure], digits)
                rows.setdefault(tuple(labels.values()), dict(labels))[measure] = text
        return pd.DataFrame(rows.values()).fillna("")

    def __repr__(self) -> str:
        return f"{self._wide().to_string(index=False)}\n{self.caption}"

    def _repr_html_(self) -> str:
        table = self._wide().to_html(index=False).replace("<td>", '<td style="white-space:nowrap">')
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{escape(self.caption)}</p></div>'


def point_name(labels: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items()) or "the experiment"

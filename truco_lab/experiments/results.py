"""What an experiment leaves, and its intervals. The estimate m is the mean of the n replicates on the data as they are.

    these data:     m ± t(n - 1) * sd(those replicates) / sqrt(n)
    other matches:  m ± t(b - 1) * sd(the b bootstrap replicates)

A bootstrap loses 37% of the matches, and retrieval depends on how dense a base is, so bootstraps give the estimate
only for a measure that needs held-out matches. Their spread is not divided by sqrt(b): it is the error of one sample.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from truco_lab._util.checks import look_up
from truco_lab._util.statistics import ALPHA, Unit, Z, holm, interval_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VALUE_COLUMNS = ("bootstrap", "replicate", "measure", "value", "variance", "data")
_FEW_BOOTSTRAPS = 5
SUMMARY_COLUMNS = (
    *("estimate", "low", "high", "data_low", "data_high", "deals_low", "deals_high"),
    *("spread", "p", "data_p", "effect_size"),
)
_FEWEST_TO_AGREE = 4  # fewer replicates may give one value by chance
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {c: f"\\{c}" for c in "&%$#_{}"}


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
        from truco_lab.ui.plots import plot_estimates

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
    return table[keys].assign(**{name: columns[name] for name in SUMMARY_COLUMNS}, data=table["data"])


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


def latex_table(cells: pd.DataFrame, about: str) -> str:
    def escaped(text: object) -> str:
        plain = "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()))
        return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", plain)

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [cells.columns, *cells.to_numpy()])
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{escaped(about)}}}"]
    lines += [rf"\begin{{tabular}}{{{'l' * cells.shape[1]}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])

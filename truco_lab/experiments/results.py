"""What an experiment leaves: every replicate's values, and their summary as a table, a plot, LaTeX and a paragraph."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import counted, look_up, one_of
from truco_lab._util.prose import listed
from truco_lab._util.statistics import ALPHA, Unit, holm, interval_text
from truco_lab.experiments.design import Design
from truco_lab.experiments.intervals import pooled, power, summarise
from truco_lab.experiments.latex import in_words, latex_table
from truco_lab.experiments.printing import Printed
from truco_lab.experiments.rates import unit_name
from truco_lab.game.agent import Agent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VALUE_COLUMNS = ("half_sample", "replicate", "measure", "value", "variance", "data")
NO_DIFFERENCE = "no difference found"
DEALS_COLUMNS = ("_pairs", "_batches")


@dataclass(frozen=True, eq=False, repr=False)
class Results(Printed):
    """`failures` names the grid points that have no values."""

    _values: pd.DataFrame
    seed: int
    failures: Mapping[str, str]
    _units: Mapping[str, Unit]
    _design: Design
    _reference: Mapping[str, object] | None = None  # the labels of what was subtracted, if these are differences
    _judged: tuple[str, ...] = ()  # the values of the first label that are corrected for, in a ready-made comparison
    _shown: tuple[str, ...] = ()  # the measures that are printed, by default all
    _advice: Mapping[str, str] = field(default_factory=dict)  # for a label that a user may expect, and that is absent

    @cached_property
    def values(self) -> pd.DataFrame:
        """A row per replicate, grid point and measure."""
        return self._values.drop(columns=list(DEALS_COLUMNS))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per grid point and measure.

        `low` and `high` are the population interval, `data_low` and `data_high` the fixed-data interval, and
        `deals_low` and `deals_high` the deal interval.
        """
        table = summarise(self._values, self._labels, self._units)
        units = [self._units[measure] for measure in table["measure"]]
        if self._is_tested:
            is_judged = table[self._labels[0]].isin(self._judged)
            p_holm = table.groupby(["measure", is_judged])["p"].transform(holm)
            found = np.where(table["estimate"] > [unit.even for unit in units], "higher", "lower")
            table = table.assign(p_holm=p_holm, verdict=np.where(p_holm < ALPHA, found, NO_DIFFERENCE))
        return table.assign(unit=list(map(unit_name, units)), data=table.pop("data"), seed=self.seed)

    def described(
        self,
        about: str,
        details: str = "",
        judged: Iterable[str] = (),
        shown: Iterable[str] = (),
        advice: Mapping[str, str] | None = None,
    ) -> "Results":
        """Internal: as a ready-made experiment presents them."""
        return replace(
            self,
            _design=self._design._replace(about=about, details=details),
            _judged=tuple(judged),
            _shown=tuple(shown),
            _advice=advice or {},
        )

    def over_the_deals(self) -> pd.DataFrame:
        """Internal: the summary of a function that never uses its sample, so that only its deals differ."""
        return pooled(self._values, self._labels, self._units)

    @cached_property
    def power(self) -> pd.DataFrame:
        """A row per grid point and measure: the smallest difference that the experiment could detect.

        A difference of the size `detectable` would be found four times in five. Its noise comes `from_deals`,
        `from_seeds` and `from_matches`, the sample that the data are. Longer duels reduce only the
        first. `pair_spread` is the `spread` that `matches_needed` takes.
        """
        comparisons = self.table.groupby("measure").size().max() if self._reference else len(self._judged) or 1
        return power(self._values, self._labels, self._units, ALPHA / comparisons)

    def differences(self, **reference: object) -> "Results":
        """Each grid point minus the reference, replicate by replicate, with Holm's correction within a measure.

        With `min_cases=5`, each point is compared with the one that differs from it only in having that value.
        By default all are compared with the first point of the grid, under the same labels of the function's own.
        """
        values = self._values
        labels = {name: self._label(name, value) for name, value in reference.items()}
        in_grid = list(dict.fromkeys(name for name, _, _ in self._design.grid))
        labels = labels or {name: values[name].iloc[0] for name in in_grid or self._labels}
        is_reference = pd.Series(True, values.index)
        for name, label in labels.items():
            is_reference &= values[name].astype(object).isin([label])
        keys = [name for name in (*self._labels, "half_sample", "replicate", "measure") if name not in labels]
        paired = values[~is_reference].merge(
            values.loc[is_reference, [*keys, "value", "_batches"]], on=keys, suffixes=("", " less")
        )
        if paired.empty:
            raise ValueError(
                f"differences need at least two grid points that are alike in all but {listed(labels) or 'a label'}; "
                f"to compare across another, name one value of each of: {', '.join(self._labels)}"
            )
        both = zip(paired["_batches"], paired.pop("_batches less"), strict=True)
        batches = [np.subtract(own, less) if len(own) == len(less) else () for own, less in both]
        variance = [np.var(own, ddof=1) / len(own) if len(own) else np.nan for own in batches]
        paired = paired.assign(value=paired["value"] - paired.pop("value less"), variance=variance, _batches=batches)
        units = {measure: unit.difference for measure, unit in self._units.items()}
        return replace(self, _values=paired, _units=units, _reference=labels, _judged=())

    def _label(self, name: str, value: object) -> object:
        """The label of a value that the grid listed, or that label itself."""
        if name not in self._labels:
            raise ValueError(f"{name!r} is no label of these results; they have {', '.join(self._labels)}")
        known = [label for own, label, given in self._design.grid if own == name and given is value]
        labels = self._values[name].astype(object)
        for label in (value, *known, label_of(value)):
            if isinstance(label, Hashable) and labels.isin([label]).any():
                return label
        advice = self._advice.get(str(value), "")
        raise ValueError(f"no result has {name}={value!r}; they have {labels.unique().tolist()}. {advice}".strip())

    def plot(
        self, measure: str | None = None, x: str | None = None, *, caption: bool = True, ax: "Axes | None" = None
    ) -> "Axes":
        """One `measure`, by default the first, against the label `x`: a curve if that is numeric, else dots.

        `x` is by default the first numeric label, or else the last. The other labels make the series.
        """
        from truco_lab.ui.plots import plot_estimates

        measure = self._measures(measure)[0]
        rows = self.table[self.table["measure"] == measure]
        x = x and self._label_named(x)
        title = self._heading(measure) + (f" minus that of {point_name(self._reference)}" if self._reference else "")
        if self._reference:
            zeros = dict.fromkeys(["estimate", "low", "high", "data_low", "data_high"], 0.0)
            rows = pd.concat(
                [rows.assign(**self._reference, **zeros).drop_duplicates(self._labels), rows], ignore_index=True
            )
        return plot_estimates(rows, self._labels, x, title, self._units[measure], self.caption if caption else "", ax)

    def to_latex(
        self, *measures: str, across: str = "", digits: int | None = None, caption: str | None = None, label: str = ""
    ) -> str:
        """A booktabs table with a column for each of the `measures`, by default all: "estimate (low to high)".

        With `across`, the columns are that setting's values. `caption` replaces the results' own, and "" omits it.
        """
        cells = self._wide(measures, digits, across and self._label_named(across))
        return latex_table(
            cells.rename(columns=self._heading), self.caption, caption, label, self.brackets, self.fallbacks
        )

    def _heading(self, measure: str) -> str:
        """As a heading, a panel's "balanced_win_rate" would be read as a kind of win rate."""
        is_of_panel = measure in self._design.noted("win rates")
        return f"win_rate against {measure.removesuffix('_win_rate')}" if is_of_panel else measure

    def _label_named(self, name: str) -> str:
        return one_of("label", name, self._labels)

    @property
    def caption(self) -> str:
        """The data, the seed, the matches and the replicates."""
        failed = [f"Failed: {'; '.join(self.failures)}."] if self.failures else []
        return " ".join([self._design.caption(self.seed), *self._correction, *failed])

    @property
    def brackets(self) -> str:
        """Internal: what the brackets of a table are."""
        return self._design.brackets

    @property
    def fallbacks(self) -> list[str]:
        """Internal: a sentence for each fallback that an agent used."""
        return self._design.fallbacks

    def methods(self) -> str:
        """A paragraph for a paper: the data and checksums, what was compared, the sizes, statistics and versions."""
        totals = [measure for measure, unit in self._units.items() if unit.is_total]
        doubled = [f"That deviation was doubled for totals: {', '.join(totals)}."] if totals else []
        correction = self._correction or ["No correction was made for multiple comparisons."]
        return self._design.methods(self.seed, doubled + correction)

    @property
    def _is_tested(self) -> bool:
        return bool(self._reference or self._judged)

    @property
    def _correction(self) -> list[str]:
        paired = [f"Differences are from {point_name(self._reference)}, paired."] if self._reference else []
        among = counted(len(self._judged), "comparison") if self._judged else "the comparisons of a measure"
        return (
            paired + [f"Verdicts are corrected for {among} by Holm's method, and intervals are not."] * self._is_tested
        )

    @property
    def _labels(self) -> list[str]:
        return [name for name in self._values if name not in (*VALUE_COLUMNS, *DEALS_COLUMNS)]

    def _measures(self, *wanted: str | None) -> list[str]:
        known = {name: name for name in self.table["measure"]}
        return [look_up("measure", name, known) for name in wanted if name is not None] or list(self._shown or known)

    def _wide(self, measures: tuple[str, ...] = (), digits: int | None = None, across: str = "") -> pd.DataFrame:
        rows: dict[str, dict[str, str]] = {}
        for measure in self._measures(*measures):
            for row in self.table[self.table["measure"] == measure].to_dict("records"):
                labels = {name: "" if row[name] != row[name] else str(row[name]) for name in self._labels}
                column = f"{measure} (measured)" if measure in labels else measure
                if across:
                    column = f"{across}: {labels.pop(across)}"
                    labels["measure"] = in_words(self._heading(measure))
                shown = rows.setdefault(repr(labels), labels)
                shown[column] = interval_text(row["estimate"], row["low"], row["high"], self._units[measure], digits)
                if self._judged and measure == self._shown[0] and not across:
                    shown["verdict"] = row["verdict"]
        return pd.DataFrame(rows.values()).fillna("")

    def _notes(self) -> list[str]:
        return [*(self._power_words() if self._is_tested else ()), *self.fallbacks, self.caption]

    def _power_words(self) -> list[str]:
        """For the first measure, and the row with the least power."""
        measure = self._measures()[0]
        rows = self.power[self.power["measure"] == measure].dropna(subset="detectable")
        unit = self._units[measure]
        if (rows := rows[rows[self._labels[0]].isin(self._judged)] if self._judged else rows).empty:
            return []
        row = rows.loc[rows["detectable"].idxmax()]
        if row["detectable"] >= unit.most - unit.even:
            return [f"This run is too small to be sure of finding any difference for the measure {measure}."]
        noise = {"the deals": "from_deals", "the seeds": "from_seeds", "the sample of matches": "from_matches"}
        sources = ", ".join(f"{row[name]:.0%} from {words}" for words, name in noise.items() if pd.notna(row[name]))
        seen = interval_text(row["detectable"], 0, 0, unit.difference)
        return [
            f"For the measure {measure}, a difference of {seen} would be found four times in five.",
            f"The noise is {sources}.",
        ]


def label_of(value: Any) -> object:
    """What a table calls a value of the grid."""
    if isinstance(value, Number | str):
        return value
    return value.name if isinstance(value, Agent) else getattr(value, "__name__", str(value))


def point_name(labels: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items()) or "the experiment"

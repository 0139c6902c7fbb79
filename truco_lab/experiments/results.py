"""What an experiment leaves: every replicate's values, and their summary as a table, a plot, LaTeX and a paragraph."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from truco_lab._util.checks import look_up, one_of
from truco_lab._util.statistics import ALPHA, Unit, holm, interval_text
from truco_lab.cbr.casebase import CaseBase
from truco_lab.experiments.intervals import pooled, power, summarise
from truco_lab.experiments.parts import Part, versions
from truco_lab.experiments.replicate import RESAMPLES
from truco_lab.game.agent import Agent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VALUE_COLUMNS = ("bootstrap", "replicate", "measure", "value", "variance", "data")
DEALS_COLUMNS = ("_pairs", "_batches")
_FEW_RESAMPLES = 5
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {c: f"\\{c}" for c in "&%$#_{}"}


class Design(NamedTuple):
    """How some results were made."""

    base: CaseBase
    resampling: str
    grid: list[tuple[str, object, object]]  # a parameter's name, a label, and the value that it stands for
    parts: list[Part]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """`failures` names the grid points that have no values."""

    _values: pd.DataFrame
    seed: int
    failures: Mapping[str, str]
    _units: Mapping[str, Unit]
    _design: Design
    _minus: str = ""  # what was subtracted, if these are differences

    @cached_property
    def values(self) -> pd.DataFrame:
        """A row per replicate, grid point and measure."""
        return self._values.drop(columns=list(DEALS_COLUMNS))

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
        return summarise(self._values, self._labels, self._units, alpha)

    def over_the_deals(self) -> pd.DataFrame:
        """Internal: the summary of a function that never uses its sample, so that only its deals differ."""
        return pooled(self._values, self._labels, self._units)

    @cached_property
    def power(self) -> pd.DataFrame:
        """A row per grid point and measure: what could have been seen, and whether a larger run would see more.

        A difference of the size `detectable` would be found four times in five. Its noise comes `from_deals`,
        `from_seeds` and `from_matches`, the sample that the data are. More matches a duel and more replicates could
        bring it down to `at_best`. `pair_spread` is the `spread` that `matches_needed` takes.
        """
        return self.power_at(ALPHA / self._comparisons)

    def power_at(self, alpha: float) -> pd.DataFrame:
        """Internal."""
        return power(self._values, self._labels, self._units, alpha)

    def differences(self, **reference: object) -> "Results":
        """Each grid point minus the reference, replicate by replicate, with Holm's correction within a measure.

        With `min_cases=5`, each point is compared with the one that differs from it only in having that value.
        By default all are compared with the first.
        """
        values = self._values
        labels = {name: self._label(name, value) for name, value in reference.items()}
        labels = labels or {name: values[name].iloc[0] for name in self._labels}
        is_reference = pd.Series(True, values.index)
        for name, label in labels.items():
            is_reference &= values[name].astype(object).isin([label])
        keys = [name for name in (*self._labels, "bootstrap", "replicate", "measure") if name not in labels]
        paired = values[~is_reference].merge(
            values.loc[is_reference, [*keys, "value", "_batches"]], on=keys, suffixes=("", " less")
        )
        if paired.empty:
            raise ValueError("differences need at least two grid points")
        both = zip(paired["_batches"], paired.pop("_batches less"), strict=True)
        batches = [np.subtract(own, less) if len(own) == len(less) else () for own, less in both]
        variance = [np.var(own, ddof=1) / len(own) if len(own) else np.nan for own in batches]
        paired = paired.assign(value=paired["value"] - paired.pop("value less"), variance=variance, _batches=batches)
        units = {measure: unit.difference for measure, unit in self._units.items()}
        return replace(self, _values=paired, _units=units, _minus=point_name(labels))

    def _label(self, name: str, value: object) -> object:
        """The label of a value that the grid listed, or that label itself."""
        if name not in self._labels:
            raise ValueError(f"{name!r} is no label of these results; they have {', '.join(self._labels)}")
        listed = [label for own, label, given in self._design.grid if own == name and given is value]
        labels = self._values[name].astype(object)
        for label in (value, *listed, label_of(value)):
            if isinstance(label, Hashable) and labels.isin([label]).any():
                return label
        raise ValueError(f"no result has {name}={value!r}; they have {labels.unique().tolist()}")

    def plot(
        self, measure: str | None = None, x: str | None = None, *, caption: bool = True, ax: "Axes | None" = None
    ) -> "Axes":
        """One `measure`, by default the first, against the label `x`: a curve if that is numeric, else dots.

        `x` is by default the first numeric label, or else the last. The other labels make the series.
        """
        from truco_lab.ui.plots import plot_estimates

        measure = self._measures(measure)[0]
        rows, x = self.table[self.table["measure"] == measure], x and self._label_named(x)
        title = f"{measure} minus that of {self._minus}" if self._minus else measure
        return plot_estimates(rows, self._labels, x, title, self._units[measure], self.caption if caption else "", ax)

    def to_latex(
        self, *measures: str, across: str = "", digits: int | None = None, caption: str | None = None, label: str = ""
    ) -> str:
        """A booktabs table with a column for each of the `measures`, by default all: "estimate (low to high)".

        With `across`, the columns are that setting's values. `caption` replaces the results' own, and "" omits it.
        """
        return latex_table(
            self._wide(measures, digits, across and self._label_named(across)), self.caption, caption, label
        )

    def _label_named(self, name: str) -> str:
        return one_of("label", name, self._labels)

    @property
    def caption(self) -> str:
        """The data, the seed, the matches and the replicates."""
        as_is, drawn = self._replicates
        sentences = [f"Data: {self._data}. Seed: {self.seed}. The base has {self._base_words}."]
        if self._duel_size:
            sentences.append(f"A duel has {self._duel_size} matches.")
        sentences.append(
            f"Estimates are means of {as_is} replicates on these data; 95% intervals cover other matches by such "
            f"players, from {drawn} {RESAMPLES[self._design.resampling]}."
        )
        if self._minus:
            sentences.append(f"Differences are from {self._minus}, and their intervals are not corrected.")
        if drawn < _FEW_RESAMPLES:
            sentences.append("A quick run, too small to conclude from.")
        if self.failures:
            sentences.append(f"Failed: {'; '.join(self.failures)}.")
        return " ".join(sentences)

    def methods(self) -> str:
        """A paragraph for a paper: the data and their checksums, the rules, the sizes, the statistics and versions."""
        correction = "No correction was made for multiple comparisons."
        if self._minus:
            correction = (
                f"Differences from {self._minus} were taken within each replicate. Their p-values were corrected by "
                "Holm's method within each measure, and their intervals were not."
            )
        return self.methods_with(correction)

    def methods_with(self, correction: str) -> str:
        """Internal."""
        (base, resampling, _, parts), (as_is, drawn) = self._design, self._replicates
        files = base.provenance.files | {name: sha for part in parts for name, sha in part.files.items()}
        rules = dict.fromkeys(rules for part in parts for rules in part.rules) or [str(base.rules)]
        how = (
            "half of the recorded matches, without"
            if resampling == "halves"
            else "as many matches as were recorded, with"
        )
        sentences = [f"The data were {self._data}. The case base had {self._base_words} (SHA-256 {base.checksum})."]
        if files:
            sentences.append(
                f"The files read were {', '.join(f'{name} (SHA-256 {sha})' for name, sha in files.items())}."
            )
        sentences.append(f"The game was two-player Truco, under the rules {'; '.join(rules)}.")
        if self._duel_size:
            sentences.append(f"A duel had {self._duel_size} matches, in duplicate pairs with the seats swapped.")
        sentences.append(
            f"Estimates are means of {as_is} replicates on the data as they are, each with its own seeds and deals. "
            f"The 95% intervals cover other matches by such players: they are the estimate ± t standard deviations of "
            f"{drawn} {RESAMPLES[resampling]}, each of which drew {how} replacement."
        )
        if totals := [measure for measure, unit in self._units.items() if unit.is_total]:
            sentences.append(f"That deviation was doubled for totals: {', '.join(totals)}.")
        software = ", ".join(f"{name} {number}" for name, number in versions().items())
        return " ".join([*sentences, correction, f"The seed was {self.seed}, and the software {software}."])

    @property
    def _data(self) -> str:
        return "; ".join(dict.fromkeys(source for data in self._values["data"].unique() for source in data.split("; ")))

    @property
    def _base_words(self) -> str:
        base = self._design.base
        words = f"{len(base):,} cases from {base.origin['match'].nunique():,} matches"
        return f"{words}, only part of its data" if base.provenance.is_part else words

    @property
    def _duel_size(self) -> str:
        sizes = sorted({size for part in self._design.parts for size in part.matches})
        return " to ".join(dict.fromkeys(f"{size:,}" for size in sizes[:1] + sizes[-1:]))

    @property
    def _replicates(self) -> tuple[int, int]:
        """On the data as they are, and resampled."""
        as_is, drawn = self._values.groupby("bootstrap")["replicate"].nunique()
        return as_is, drawn

    @property
    def _comparisons(self) -> int:
        return self.table.groupby("measure").size().max() if self._minus else 1

    @property
    def _labels(self) -> list[str]:
        return [name for name in self._values if name not in (*VALUE_COLUMNS, *DEALS_COLUMNS)]

    def _measures(self, *wanted: str | None) -> list[str]:
        known = {name: name for name in self.table["measure"]}
        return [look_up("measure", name, known) for name in wanted if name is not None] or list(known)

    def _wide(self, measures: tuple[str, ...] = (), digits: int | None = None, across: str = "") -> pd.DataFrame:
        rows: dict[str, dict[str, str]] = {}
        for measure in self._measures(*measures):
            for row in self.table[self.table["measure"] == measure].to_dict("records"):
                labels = {name: "" if row[name] != row[name] else str(row[name]) for name in self._labels}
                column = f"{measure} (measured)" if measure in labels else measure
                if across:
                    column, labels["measure"] = f"{across}: {labels.pop(across)}", in_words(measure)
                shown = rows.setdefault(repr(labels), labels)
                shown[column] = interval_text(row["estimate"], row["low"], row["high"], self._units[measure], digits)
        return pd.DataFrame(rows.values()).fillna("")

    def _notes(self) -> str:
        if not self._minus:
            return self.caption
        measure = self._measures()[0]
        return (
            f"{self.caption} {power_words(self.power[self.power['measure'] == measure], self._units[measure])}".rstrip()
        )

    def __repr__(self) -> str:
        return f"{self._wide().to_string(index=False)}\n{self._notes()}"

    def _repr_html_(self) -> str:
        table = self._wide().to_html(index=False).replace("<td>", '<td style="white-space:nowrap">')
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{escape(self._notes())}</p></div>'


def power_words(rows: pd.DataFrame, unit: Unit) -> str:
    """Of some rows of `power` for one measure, the one that sees least."""
    if rows["detectable"].isna().all():
        return ""
    row = rows.loc[rows["detectable"].idxmax()]
    seen, at_best = (interval_text(row[name], 0, 0, unit.difference) for name in ("detectable", "at_best"))
    noise = {
        "the deals": row["from_deals"],
        "the seeds": row["from_seeds"],
        "the sample of matches": row["from_matches"],
    }
    sources = ", ".join(f"{share:.0%} from {source}" for source, share in noise.items() if not pd.isna(share))
    advice = "would help, down to" if row["larger_run_helps"] else "would help little, since it could see no less than"
    return (
        f"In {row['measure']}, a difference of {seen} would be found four times in five. The noise is {sources}. "
        f"A larger run {advice} {at_best}."
    )


def label_of(value: Any) -> object:
    """What a table calls a value of the grid."""
    if isinstance(value, Number | str):
        return value
    return value.name if isinstance(value, Agent) else getattr(value, "__name__", str(value))


def point_name(labels: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items()) or "the experiment"


def in_words(name: object) -> str:
    """A column's name as a heading."""
    words, colon, value = str(name).partition(": ")
    return words[:1].upper() + words[1:].replace("_", " ") + colon + value


def latex_table(cells: pd.DataFrame, about: str, caption: str | None, label: str) -> str:
    """A comment says `about` whatever the `caption` is, so that the table's source names its data."""

    def escaped(text: object) -> str:
        plain = "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()))
        return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", plain)

    if not re.fullmatch(r"[\w:./ -]*", label):
        raise ValueError(f"a label is made of letters, digits and the marks : . / - _, not {label!r}")
    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [map(in_words, cells), *cells.to_numpy()])
    lines = [r"\begin{table}", r"\centering", r"\small"] + ([] if caption is None else [f"% {escaped(about)}"])
    lines += [] if caption == "" else [rf"\caption{{{escaped(caption or about)}}}"]
    lines += [rf"\label{{{label}}}"] if label else []
    lines += [rf"\begin{{tabular}}{{{'l' * cells.shape[1]}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])

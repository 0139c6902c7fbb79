"""Estimates with their intervals: in words, as a plot and as LaTeX."""

import math
import re
from typing import TYPE_CHECKING

import pandas as pd

from truco_lab.experiments.units import Unit
from truco_lab.ui.style import MARKERS, PALETTE, axes_or_new, band, caption, dots, even_line, finish, literal, shifts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {c: f"\\{c}" for c in "&%$#_{}"}
_LOG_SCALE_FROM = 25  # the ratio of the largest value of a parameter to its smallest
_MOST_TICKS = 10
BOTH_INTERVALS = "Thick bars cover these data only."


def interval_text(estimate: float, low: float, high: float, unit: Unit, digits: int | None = None) -> str:
    """Shares as percentages, and their differences in points. Other numbers are rounded to suit their interval.

    >>> interval_text(0.5234, 0.5012, 0.5456, Unit(0, 1, True))
    '52.3% (50.1 to 54.6)'
    >>> interval_text(1234.5, 1200.1, 1268.9, Unit())
    '1,234 (1,200 to 1,269)'
    """
    if math.isnan(estimate):
        return ""
    if digits is None:
        size = high - low if high > low else abs(estimate) / 10 or 1
        digits = 1 if unit.is_percent else min(max(1 - math.floor(math.log10(size)), 0), 6)
    first, start, end = (f"{number * (100 if unit.is_percent else 1):z,.{digits}f}" for number in (estimate, low, high))
    if unit.is_percent:
        first += "%" if unit.least >= 0 else " points"
    return (
        first
        if low == high or (math.isnan(low) and math.isnan(high))
        else f"{first} ({start} to {end})".replace("nan", "?")
    )


def latex_table(cells: pd.DataFrame, about: str) -> str:
    def escaped(text: object) -> str:
        plain = "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()))
        return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", plain)

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [cells.columns, *cells.to_numpy()])
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{escaped(about)}}}"]
    lines += [rf"\begin{{tabular}}{{{'l' * cells.shape[1]}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def plot_estimates(
    table: pd.DataFrame, labels: list[str], x: str | None, title: str, unit: Unit, about: str, ax: "Axes | None"
) -> "Axes":
    if not labels:
        table, labels = table.assign(measure=title), ["measure"]
    varying = [name for name in labels if table[name].nunique(dropna=False) > 1] or labels[-1:]
    numeric = [name for name in varying if table[name].dtype.kind in "iuf" and table[name].nunique() > 1]
    x = x or (numeric[0] if numeric else varying[-1])
    others = [name for name in varying if name != x]
    series = list(table.groupby(others, sort=False, dropna=False)) if others else [((), table)]
    places = table[x].unique().tolist()
    across = x not in numeric and sum(len(str(place)) for place in places) > 40
    ax = axes_or_new(ax, (7, 2 + 0.22 * len(table) + 0.1 * len(places)) if across else (7, 4.4))
    for number, ((key, rows), shift) in enumerate(zip(series, shifts(len(series)), strict=True)):
        name = ", ".join(map(str, key)) or None
        if x in numeric:
            band(ax, rows.sort_values(x), x, number, name)
        else:
            look = {"color": PALETTE[number % len(PALETTE)], "fmt": MARKERS[number % len(MARKERS)]}
            dots(ax, rows.set_index(x), places, shift, across, label=name and literal(name), **look)
    if x in numeric:
        _number_axis(ax, sorted(places))
    xlabel, ylabel = (literal(text).replace("_", " ") for text in ((title, x) if across else (x, title)))
    finish(ax, "", xlabel, ylabel, ("x" if across else "y") if unit.is_percent else "")
    if not math.isnan(unit.even):
        even_line(ax, unit.even, vertical=across)
    if others:
        ax.legend(title=literal(", ".join(others)), frameon=False, fontsize=8, title_fontsize=8)
    caption(ax.figure, f"{about} {BOTH_INTERVALS}")
    return ax


def _number_axis(ax: "Axes", values: list[float]) -> None:
    if values[0] > 0 and values[-1] / values[0] >= _LOG_SCALE_FROM:
        ax.set_xscale("log")
        ax.minorticks_off()
    if len(values) <= _MOST_TICKS:
        ax.set_xticks(values, [f"{value:,g}" for value in values])

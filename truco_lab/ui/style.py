"""One look for every plot, and the marks that they share."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, MaxNLocator

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")  # Okabe and Ito's
MARKERS = "osD^vPX*"
_FIXED_SERIES = {"BASELINE": 0, "ACTIVE": 1}
_LETTERS_AN_INCH = 16
_THICK: dict[str, Any] = {"linewidth": 3.5, "alpha": 0.6}  # the interval on these data


class ShownOnce(Figure):
    """Stays pyplot's current figure, for `plt.savefig`, until a notebook shows it: else it would be shown twice."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        plt.close(self)
        return {}


def literal(text: object) -> str:
    """Text that matplotlib will neither read as mathematics nor hide from a legend."""
    words = str(text).replace("$", r"\$")
    return f" {words}" if words.startswith("_") else words


def new_figure(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, list[Axes]]:
    options |= {"figsize": size, "layout": "constrained", "squeeze": False, "FigureClass": ShownOnce}
    figure, axes = plt.subplots(rows, columns, **options)
    return figure, list(axes.flat)


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4)) -> Axes:
    return ax or new_figure(1, 1, size)[1][0]


def finish(ax: Axes, title: str, xlabel: str, ylabel: str, percent: str = "") -> None:
    """Label the axes. `percent` names those, of "x" and "y", that hold shares."""
    # Publishers refuse matplotlib's default Type 3 fonts, and the kind is read only when a figure is saved.
    plt.rcParams.update({"pdf.fonttype": 42, "ps.fonttype": 42})
    ax.set_title(literal(title), loc="left", fontsize=10, fontweight="bold")
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.7)
    for axis in percent:
        getattr(ax, f"{axis}axis").set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        getattr(ax, f"{axis}axis").set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):g}%"))


def caption(figure: Any, text: str) -> None:
    lines = textwrap.fill(text, int(figure.figure.get_figwidth() * _LETTERS_AN_INCH))
    figure.supxlabel(literal(lines), fontsize=8, color="#444444", x=0.01, ha="left")


def series_numbers(names: Iterable[object]) -> list[int]:
    """A place in the palette for each name. BASELINE and ACTIVE have the same ones in every plot."""
    names = [str(name) for name in names]
    taken = _FIXED_SERIES.values() if set(names) & set(_FIXED_SERIES) else ()
    free = (number for number in count() if number not in taken)
    return [_FIXED_SERIES[name] if name in _FIXED_SERIES else next(free) for name in names]


def look_of(series: int) -> dict[str, Any]:
    return {"color": PALETTE[series % len(PALETTE)], "fmt": MARKERS[series % len(MARKERS)]}


def legend_beside(ax: Axes, title: str | None = None) -> Legend:
    """Outside the axes, where it hides no data."""
    return ax.legend(title=title, frameon=False, fontsize=8, title_fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))


def shifts(series: int) -> list[float]:
    """Where each of several series goes within one place."""
    return [min(0.17, 0.75 / series) * (i - (series - 1) / 2) for i in range(series)]


def even_line(ax: Axes, at: float = 0.5, vertical: bool = False) -> None:
    (ax.axvline if vertical else ax.axhline)(at, color="#777777", linewidth=0.9, linestyle="--")


def dots(
    ax: Axes, table: pd.DataFrame, labels: Sequence[object], shift: float = 0, across: bool = False, **look: Any
) -> None:
    """A dot and its interval for each label, from a table of estimate, low and high that is indexed by label."""
    estimate, low, high = table.reindex(list(labels))[["estimate", "low", "high"]].to_numpy(float).T
    places, errors = np.arange(len(labels)), np.clip([estimate - low, high - estimate], 0, None)
    look = {"fmt": "o", "color": PALETTE[0], "capsize": 2.5, "markersize": 5, "elinewidth": 1.1, **look}
    if "data_low" in table:
        ends = table.reindex(list(labels))[["data_low", "data_high"]].to_numpy(float).T
        (ax.hlines if across else ax.vlines)(places + shift, *ends, color=look["color"], **_THICK)
    if across:
        ax.errorbar(estimate, places + shift, xerr=errors, **look)
        ax.set_yticks(places, list(map(literal, labels)))
        ax.set_ylim(len(labels) - 0.5, -0.5)
    else:
        ax.errorbar(places + shift, estimate, yerr=errors, **look)
        ax.set_xticks(places, list(map(literal, labels)))
        ax.set_xlim(-0.5, len(labels) - 0.5)


def band(ax: Axes, table: pd.DataFrame, x: str, series: int = 0, label: object = None) -> None:
    """A line within its interval."""
    colour, name = PALETTE[series % len(PALETTE)], None if label is None else literal(label)
    ax.plot(
        table[x], table["estimate"], marker=MARKERS[series % len(MARKERS)], markersize=3.5, color=colour, label=name
    )
    ax.fill_between(table[x], table["low"], table["high"], color=colour, alpha=0.15, linewidth=0)
    if "data_low" in table:
        ax.vlines(table[x], table["data_low"], table["data_high"], color=colour, **_THICK)

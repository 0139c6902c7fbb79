"""Plots of estimates with their intervals. Each draws on `ax`, or on a new figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from truco_lab._util.checks import look_up, require_type
from truco_lab._util.statistics import NUMBER, SHARE, Estimate, Unit
from truco_lab.experiments.latex import in_words
from truco_lab.experiments.rates import UNITS, WIN_RATE, bet_curve, named_groups, unit_of
from truco_lab.game.questions import SCENARIOS, VARIANTS, Question, scenarios_in
from truco_lab.ui.style import PALETTE, bands, dots, finish, lines_for, measure_axis, panels, set_caption, set_legend

_FEWEST_DECISIONS = 10
_LOG_SCALE_FROM = 25  # the ratio of the largest value of a parameter to its smallest
_MOST_TICKS = 10
BOTH_INTERVALS = "Thick bars are fixed-data intervals."


def plot_intervals(
    table: pd.DataFrame,
    value: str | None = None,
    *,
    y: str | None = None,
    color: str | None = None,
    unit: str | None = None,
    title: str = "",
    about: str = "",
    caption: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot estimates with their intervals, one for each row of a table.

    Parameters
    ----------
    table : DataFrame
        It needs `value`, and either `low` and `high` or the same names after that of `value`, as in `elo_low`.
    value : str, optional
        The column of estimates. The default is `win_rate`, `estimate` or `cost`.
    y : str, optional
        The column that names the rows. The default is the index, or else the columns of text.
    color : str, optional
        A column that divides the rows into series.
    unit : str, optional
        As in `experiment`. "share" draws percentages. The lab knows the units of its own measures.
    title, about : str
        The text above the plot, and the caption below it. The default caption gives the table's `data` and `seed`.
    caption : bool
        Show the caption.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> table = pd.DataFrame({"estimate": [0.6, 0.4], "low": [0.5, 0.3], "high": [0.7, 0.5]}, index=["A", "B"])
    >>> [label.get_text() for label in plot_intervals(table, unit="share").get_yticklabels()]
    ['A', 'B']
    """
    value = value or next(filter(table.__contains__, ("win_rate", "estimate", "cost")), "win_rate")
    ends = [f"{value}_{end}" if f"{value}_{end}" in table else end for end in ("low", "high")]
    words = table.index.to_frame(index=False) if any(table.index.names) or table.index.dtype.kind != "i" else None
    table = table.reset_index(drop=True) if words is None else words.combine_first(table.reset_index(drop=True))
    if missing := [name for name in (value, *ends, y, color) if name is not None and name not in table]:
        raise ValueError(f"the table has no column {missing[0]}")
    label = in_words(value)
    if not y and "covers" in table:  # of `score_schemes`, whose groups come first
        words = table.loc[:, :"rows"].iloc[:, :-1].drop(columns="cluster", errors="ignore")
        if words.shape[1] > 1 and words["scheme"].nunique() == 1:
            words = words.drop(columns="scheme")
        if table["covers"].nunique() > 1:
            words = words.join(table["covers"])
        label = "Score" + "".join(f" minus that of {name}" for name in table.get("reference", pd.Series()).unique())
    elif y or "scheme" in table:
        words = table[[y or "scheme"]]
    elif "habit" in table:  # of `losses`, whose groups come first
        words = table.loc[:, :"cost"].iloc[:, :-1]
    elif words is None:
        grid = list(table.loc[:, :"measure"]) if "seed" in table and "measure" in table else []
        labels = table[[name for name in table if name in grid or table[name].dtype.kind not in "iuf"]]
        words = labels.drop(columns=[value, *ends, "unit"], errors="ignore").loc[
            :, lambda columns: columns.nunique() > 1
        ]
    rows = table[[value, *ends]].set_axis(Estimate._fields, axis="columns")
    rows = rows.assign(name=_joined(words.drop(columns=color or [], errors="ignore")), series=table.get(color))
    (ax,) = panels(1, lines_for(rows["name"]), ax)
    dots(ax, rows, "name", color and "series")
    finish(ax, title)
    measure_axis(ax.xaxis, f"{label}, with its 95% interval", _unit(table, value, unit))
    set_legend([ax], color or "")
    if not about and {"data", "seed"} <= set(table):
        data, seeds = (table[name].astype(str).str.split("; ").explode().dropna().unique() for name in ("data", "seed"))
        about = f"Data: {'; '.join(data)}. Seed: {'; '.join(seeds)}."
    set_caption([ax], about if caption else "")
    return ax


def _joined(words: pd.DataFrame) -> pd.Series:
    """Each row's words as one name, or its number if there are none."""
    return pd.Series(
        [", ".join(map(str, row[1:] or row)) for row in words.apply(named_groups).itertuples()], words.index
    )


def _unit(table: pd.DataFrame, value: str, stated: str | None) -> Unit:
    """The one that the caller or the table states, or that of a measure which the lab makes."""
    if stated or "unit" in table:
        units = [look_up("unit", name, UNITS) for name in ([stated] if stated else table["unit"])]
    else:
        units = list(map(unit_of, table.get("measure", [value]) if value == "estimate" else [value]))
    return units[0] if len(set(units)) == 1 else SHARE if set(units) <= {SHARE, WIN_RATE} else NUMBER


def plot_bet_curves(
    decisions: Mapping[str, pd.DataFrame],
    question: str = "truco_call",
    *,
    scenario: str | None = None,
    bins: int = 8,
    about: str = "",
    caption: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """How often a `question`, or one `scenario` of it, is answered by betting or accepting, in `bins` of p.

    `decisions` is a dict of tables, and each gets a curve under its name. Bins with fewer than ten decisions are left
    out. `about`, for the data and seed, is the `caption`. It draws on the axes `ax`, or on new ones.
    """
    require_type("decisions", decisions, Mapping, "a dict of tables by name, as in {'people': replay(hands)}")
    key = (scenario or question).lower()
    curves = {}
    scenarios = [SCENARIOS[s] for s in scenarios_in(key, [s for s in SCENARIOS if s < VARIANTS * Question.CARD])]
    for name, given in decisions.items():
        table = getattr(given, "cases", given)
        curve = bet_curve(table[table["scenario"].isin(scenarios)].assign(question=key), bins)
        curves[name] = curve[curve["n"] >= _FEWEST_DECISIONS].set_index("p").reindex((np.arange(bins) + 0.5) / bins)
    (ax,) = panels(1, 16, ax)
    bands(ax, pd.concat(curves, names=["name"]).reset_index(), "p", "name")
    finish(ax, in_words(key), "Win probability p")
    does = "Calls" if "call" in key else "Accepts or raises" if "reply" in key else "Bets or accepts"
    measure_axis(ax.yaxis, f"{does}, with a 95% band", SHARE)
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    set_legend([ax])
    set_caption([ax], about if caption else "")
    return ax


def plot_estimates(
    table: pd.DataFrame, labels: list[str], x: str | None, title: str, unit: Unit, about: str, ax: Axes | None
) -> Axes:
    if not labels:
        table = table.assign(measure=title)
        labels = ["measure"]
    varying = [name for name in labels if table[name].nunique(dropna=False) > 1] or labels[-1:]
    numeric = [name for name in varying if table[name].dtype.kind in "iuf" and table[name].nunique() > 1]
    x = x or (numeric[0] if numeric else varying[-1])
    others = [name for name in varying if name != x]
    places = table[x].unique().tolist()
    table = table.assign(_series=_joined(table[others]))
    color = "_series" if others else None
    across = x not in numeric and sum(len(str(place)) for place in places) > 20
    (ax,) = panels(1, lines_for(table[x]) if across else 18, ax)
    if x in numeric:
        if min(places) > 0 and max(places) / min(places) >= _LOG_SCALE_FROM:
            ax.set_xscale("log")
            ax.minorticks_off()
        bands(ax, table, x, color)
        if len(places) <= _MOST_TICKS:
            ax.set_xticks(sorted(places), [f"{place:,g}" for place in sorted(places)])
    else:
        dots(ax, table, x, color, across)
    finish(ax, **{"ylabel" if across else "xlabel": in_words(x)})
    measure_axis(ax.xaxis if across else ax.yaxis, in_words(title), unit)
    set_legend([ax], ", ".join(others))
    set_caption([ax], about and f"{about} {BOTH_INTERVALS}")
    return ax


def plot_comparison(table: pd.DataFrame, about: str, ax: Any) -> Figure:
    words = {
        "win_rate": ("Against k-means", "Matches won"),
        "panel_gain": ("Against the panel", "Gain on k-means"),
        "agreement": ("Agreement", "Held-out answers matched"),
    }
    axes = panels(len(words), lines_for(table["scheme"]), ax, sharey=True)
    for own, (measure, (title, label)) in zip(axes, words.items(), strict=True):
        ends = dict(zip(Estimate._fields, (table[measure + end] for end in ("", "_low", "_high")), strict=True))
        dots(own, table.assign(**ends), "scheme", "role", fixed={"scheme": 0, "control": len(PALETTE) - 1})
        finish(own, title)
        measure_axis(own.xaxis, label, unit_of(measure))
    set_legend(axes)
    set_caption(axes, about)
    return axes[0].figure.figure

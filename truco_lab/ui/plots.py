"""Plots for notebooks. Each draws on `ax`, or on a new figure, and returns the axes."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from truco_lab._util.checks import look_up, require_type
from truco_lab._util.statistics import NUMBER, Estimate, Unit
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.clustering import cluster_profile, feature_points, scenario_rows
from truco_lab.experiments.rates import bet_curve, unit_of
from truco_lab.game.questions import QUESTION_WORDS, Question
from truco_lab.ui.style import (
    MARKERS,
    PALETTE,
    axes_or_new,
    band,
    caption,
    dots,
    even_line,
    finish,
    legend_beside,
    literal,
    look_of,
    series_numbers,
    shifts,
)

_MOST_CLUSTERS_LISTED = 12
_FEWEST_DECISIONS = 10
_LOG_SCALE_FROM = 25  # the ratio of the largest value of a parameter to its smallest
_MOST_TICKS = 10
BOTH_INTERVALS = "Thick bars cover these data only."


def plot_intervals(
    table: pd.DataFrame, value: str = "win_rate", *, title: str = "", about: str = "", ax: Axes | None = None
) -> Axes:
    """A dot for the column `value` in each row of `table`, in the interval that its columns low and high give.

    `title` stands above, and `about` is a caption, for the data and seed. It draws on the axes `ax`, or on new ones.
    """
    ends = [f"{value}_{end}" if f"{value}_{end}" in table else end for end in ("low", "high")]
    if missing := [name for name in (value, *ends) if name not in table]:
        raise ValueError(f"the table has no column {missing[0]}")
    table = table.set_index("scheme") if "scheme" in table else table
    is_share = _is_share(table, value)
    ax = axes_or_new(ax, (6.4, 1.4 + 0.3 * len(table)))
    dots(ax, table[[value, *ends]].set_axis(Estimate._fields, axis="columns"), table.index, across=True)
    finish(ax, title, f"{literal(value).replace('_', ' ').capitalize()}, with its 95% interval", "", "x" * is_share)
    if value == "win_rate":
        even_line(ax, vertical=True)
    if about:
        caption(ax.figure, about)
    return ax


def _is_share(table: pd.DataFrame, value: str) -> bool:
    """By the measure's unit. One that has none is a share if it is called so, or lies where shares do."""
    measures = table.reset_index().get("measure", [value]) if value == "estimate" else [value]
    if any(unit_of(str(measure)) != NUMBER or "points" in str(measure) for measure in measures):
        return all(unit_of(str(measure)).is_percent for measure in measures)
    return "share" in value or bool(table[value].dropna().between(-1 if "gain" in value else 0, 1).all())


def plot_bet_curves(
    decisions: Mapping[str, pd.DataFrame], question: str = "truco_call", *, about: str = "", ax: Axes | None = None
) -> Axes:
    """How often a `question`, such as "truco_call", is answered by betting or accepting, by win probability.

    `decisions` is a dict of tables, and each gets a curve under its name. Bins with fewer than ten decisions are left
    out, so a curve breaks where nobody was asked. `about` is a caption, for the data and seed. It draws on the axes
    `ax`, or on new ones.
    """
    require_type("decisions", decisions, Mapping, "a dict of tables by name, as in {'people': replay(hands)}")
    question = look_up("question", question, {word: word for word in QUESTION_WORDS[: Question.CARD]})
    ax = axes_or_new(ax)
    for series, (name, table) in zip(series_numbers(decisions), decisions.items(), strict=True):
        curve = bet_curve(table[table["question"] == question], bins=8)
        curve = curve[curve["n"] >= _FEWEST_DECISIONS].set_index("p").reindex((np.arange(8) + 0.5) / 8)
        band(ax, curve.reset_index(), "p", series, name)
    does = "Calls" if question.endswith("call") else "Accepts or raises"
    finish(ax, question.replace("_", " ").capitalize(), "Win probability p", f"{does}, with a 95% band", "y")
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    legend_beside(ax)
    if about:
        caption(ax.figure, about)
    return ax


def plot_cluster_map(agent: CBRAgent, scenario: str, *, ax: Axes | None = None) -> Axes:
    """The cases of a CBR `agent` in a `scenario`, on the first two principal components of their features.

    A marker's area counts its cases. It draws on the axes `ax`, or on new ones.
    """
    number, rows = scenario_rows(agent, scenario)
    matrix = feature_points(
        agent.base.records_for(agent.similarity)[rows], number, getattr(agent, "clusterer", None), agent.similarity
    )
    projected = np.pad(matrix @ np.linalg.svd(matrix, full_matrices=False)[2][:2].T, ((0, 0), (0, 1)))[:, :2]
    points = pd.DataFrame(projected.round(9), columns=["x", "y"]).assign(cluster=agent.clusters[rows])
    points = points.value_counts().reset_index()
    ax = axes_or_new(ax)
    for cluster, own in points.groupby("cluster"):
        colour, marker = PALETTE[cluster % len(PALETTE)], MARKERS[(cluster + cluster // len(PALETTE)) % len(MARKERS)]
        sizes = 10 + 400 * own["count"] / points["count"].max()
        ax.scatter(own["x"], own["y"], sizes, colour, marker=marker, alpha=0.65, linewidths=0, label=str(cluster))
    if points["cluster"].nunique() <= _MOST_CLUSTERS_LISTED:
        legend = legend_beside(ax, "cluster")
        for handle in legend.legend_handles:
            handle.set_sizes([30])  # type: ignore[union-attr]
    finish(ax, f"Clusters of {scenario}", "First principal component", "Second principal component")
    caption(ax.figure, f"Data: {agent.data}. Seed: {agent.seed}.")
    return ax


def plot_cluster_profile(agent: CBRAgent, scenario: str, *, ax: Axes | None = None) -> Axes:
    """The answers in each of the largest clusters of a CBR `agent` in a `scenario`, and their mean win probability.

    It draws on the axes `ax`, or on new ones.
    """
    profile = cluster_profile(agent, scenario).nlargest(_MOST_CLUSTERS_LISTED, "cases").sort_index()
    answers = profile.drop(columns=["cases", *profile.filter(like="mean_")])
    answers.index = [f"{cluster} (p = {p:.2f})" for cluster, p in profile["mean_p"].items()]
    ax = answers.plot.barh(stacked=True, color=PALETTE, width=0.7, ax=axes_or_new(ax))
    ax.invert_yaxis()
    legend_beside(ax, "answer")
    finish(ax, f"Answers in the clusters of {scenario}", "Cases", "Cluster (mean p)")
    caption(ax.figure, f"Data: {agent.data}. Seed: {agent.seed}.")
    return ax


def plot_estimates(
    table: pd.DataFrame, labels: list[str], x: str | None, title: str, unit: Unit, about: str, ax: Axes | None
) -> Axes:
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
    names = [", ".join(map(str, key)) for key, _ in series]
    for (_, rows), name, number, shift in zip(series, names, series_numbers(names), shifts(len(series)), strict=True):
        if x in numeric:
            band(ax, rows.sort_values(x), x, number, name or None)
        else:
            dots(ax, rows.set_index(x), places, shift, across, label=literal(name), **look_of(number))
    if x in numeric:
        _number_axis(ax, sorted(places))
    xlabel, ylabel = (literal(text).replace("_", " ") for text in ((title, x) if across else (x, title)))
    finish(ax, "", xlabel, ylabel, ("x" if across else "y") if unit.is_percent else "")
    if not math.isnan(unit.even):
        even_line(ax, unit.even, vertical=across)
    if others:
        legend_beside(ax, literal(", ".join(others)))
    caption(ax.figure, f"{about} {BOTH_INTERVALS}")
    return ax


def _number_axis(ax: Axes, values: list[float]) -> None:
    if values[0] > 0 and values[-1] / values[0] >= _LOG_SCALE_FROM:
        ax.set_xscale("log")
        ax.minorticks_off()
    if len(values) <= _MOST_TICKS:
        ax.set_xticks(values, [f"{value:,g}" for value in values])

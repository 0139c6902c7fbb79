"""The paper's figures, each drawn from the table that is saved beside it. They are narrow, to be legible on a phone."""

import textwrap
from collections.abc import Callable
from itertools import product

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from truco_lab.cbr.reuse import POLICIES
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper.claims import NO_EXPERT, READINGS
from truco_lab.ui.style import band, caption, dots, even_line, finish, look_of, new_figure, series_numbers, shifts

_WIDTH = 5.6
_BASES = ("BASELINE", "ACTIVE")
_SERIES = {PUBLISHED: 2, RECORDED: 3}  # after those of the two bases; a model of the expert comes next


def _expert_words(expert: str) -> str:
    return {PUBLISHED: "published base", RECORDED: "recorded answers (partial)"}.get(expert, f"{expert} expert")


def _by_base(ax: Axes, rows: pd.DataFrame) -> None:
    """A line for each policy, with a mark for each base."""
    names = [name for name in _BASES if name in set(rows["name"])]
    for name, series, shift in zip(names, series_numbers(names), shifts(len(names)), strict=True):
        own = rows[rows["name"] == name].set_index("policy")
        is_over_deals = (
            "data_low" in own and own["data_low"].equals(own["low"]) and own["low"].equals(own.get("deals_low"))
        )
        own = own.drop(columns="data_low") if is_over_deals else own
        dots(ax, own, list(POLICIES), 1.6 * shift, across=True, label=name, **look_of(series))


def _finished(figure: Figure, about: str, columns: int = 2) -> Figure:
    """With one legend above all the panels, and the caption below them."""
    entries = {
        label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False, fontsize=9)
    caption(figure, about)
    return figure


def fig1(table: pd.DataFrame, about: str) -> Figure:
    figure, axes = new_figure(1, 2, (_WIDTH, 3.4), sharex=True, sharey=True)
    for ax, letter, base in zip(axes, "AB", _BASES, strict=True):
        _by_base(ax, table[(table["measure"] == "win_rate") & (table["name"] == base)])
        finish(ax, f"{letter}  Round robin on {base}", "Matches won", "", "x")
        even_line(ax, vertical=True)
    return _finished(figure, about)


def fig2(table: pd.DataFrame, about: str) -> Figure:
    figure, axes = new_figure(2, 2, (_WIDTH, 5.8), sharey=True)
    panels = {
        "win_rate": ("A  Wins, head to head", "Matches won"),
        "deceptiveness": ("B  Deceptiveness", "Decisions that deceive"),
        "aggressiveness": ("C  Aggressiveness", "Bet decisions that call or raise"),
        "bluff_success": ("D  Bluff success", "Deceptions that succeed"),
    }
    for ax, (measure, (title, xlabel)) in zip(axes, panels.items(), strict=True):
        _by_base(ax, table[table["measure"] == measure])
        finish(ax, title, xlabel, "", "x")
    even_line(axes[0], vertical=True)
    return _finished(figure, about)


def readings(table: pd.DataFrame, about: str) -> Figure:
    shown = [reading for reading in READINGS if reading in set(table["reading"])]
    panels = {
        ("head to head", "win_rate"): "Wins, head to head",
        ("panel", "panel_win_rate"): "Wins against the panel",
        ("refusals", "truco_refusal_share"): "Trucos refused",
    }
    figure, axes = new_figure(len(panels), len(shown), (_WIDTH + 0.6, 7.2), sharex="row", sharey=True)
    for ax, (((experiment, measure), xlabel), reading) in zip(axes, product(panels.items(), shown), strict=True):
        _by_base(ax, table[(table[["reading", "experiment", "measure"]] == [reading, experiment, measure]).all(axis=1)])
        title = textwrap.fill(READINGS[reading].capitalize(), 13) if experiment == "head to head" else ""
        finish(ax, title, xlabel, "", "x")
        if measure.endswith("win_rate"):
            even_line(ax, vertical=True)
    return _finished(figure, about)


def panel(table: pd.DataFrame, about: str) -> Figure:
    opponents = {"NPS": "NPS on\nBASELINE", "scripted": "the\nscripted player", "random": "the\nrandom player"}
    figure, axes = new_figure(1, len(opponents), (_WIDTH + 0.6, 4.4), sharex=True, sharey=True)
    for ax, (opponent, words) in zip(axes, opponents.items(), strict=True):
        experts = (
            table[table["measure"] == f"{opponent}_win_rate_difference"]
            .set_index("policy")
            .groupby("expert", sort=False)
        )
        for shift, (expert, own) in zip(shifts(len(experts)), experts, strict=True):
            look = look_of(_SERIES.get(expert, 4))
            dots(ax, own, list(POLICIES), 1.4 * shift, across=True, label=_expert_words(expert), **look)
        finish(ax, f"Against {words}", "ACTIVE's gain in wins", "", "x")
        even_line(ax, 0, vertical=True)
    return _finished(figure, about, columns=3)


def case_learning(table: pd.DataFrame, about: str) -> Figure:
    figure, axes = new_figure(3, 2, (_WIDTH, 7.2), sharex=True)
    panels = {
        "hands_retained": ("A  Hands retained", "So far", ""),
        "cases": ("B  Decisions retained", "So far", ""),
        "consultations": ("C  Consultations", "A match", ""),
        "interventions": ("D  Moves changed", "A match", ""),
        "coverage": ("E  Coverage", "Opportunities covered", "y"),
        "win_rate": ("F  The learner's wins", "Matches won so far", "y"),
    }
    for ax, (measure, (title, ylabel, percent)) in zip(axes, panels.items(), strict=True):
        for expert, rows in table[table["measure"] == measure].groupby("expert", sort=False):
            band(ax, rows, "matches", _SERIES.get(expert, 4), _expert_words(expert))
        finish(ax, title, "Learning matches" if ax in axes[-2:] else "", ylabel, percent)
        ax.set(xlim=(0, None), ylim=(0, None))
    even_line(axes[-1])
    if PUBLISHED in set(table["expert"]):
        about += " The published base is read from its file, with Wilson's interval."
    return _finished(figure, about)


def arms(table: pd.DataFrame, about: str) -> Figure:
    pooled = table[table["policy"] == "all"]
    pooled = pooled.set_index(pooled["name"] + (" (" + pooled["expert"] + ")").where(pooled["expert"] != NO_EXPERT, ""))
    figure, axes = new_figure(3, 1, (_WIDTH + 0.6, 3.4 + 0.55 * pooled.index.nunique()))
    panels = {
        "win_rate": ("A  Wins", "Against BASELINE", 0.5),
        "deceptiveness_difference": ("B  Deceptiveness", "Minus BASELINE's", 0),
        "aggressiveness_difference": ("C  Aggressiveness", "Minus BASELINE's", 0),
    }
    for ax, (measure, (title, xlabel, even)) in zip(axes, panels.items(), strict=True):
        rows = pooled[pooled["measure"] == measure]
        for series, (group, own) in enumerate(rows.groupby("experiment", sort=False), 4):
            dots(ax, own, rows.index, across=True, label=group, **look_of(series))
        finish(ax, title, xlabel, "", "x")
        even_line(ax, even, vertical=True)
    return _finished(figure, f"{about} The four policies are pooled, or for reclustering the two with clusters.", 3)


FIGURES: dict[str, Callable[[pd.DataFrame, str], Figure]] = {
    draw.__name__: draw for draw in (fig1, fig2, readings, panel, case_learning, arms)
}

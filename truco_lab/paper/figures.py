"""The paper's figures, each drawn from the table that is saved beside it."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from truco_lab.cbr.reuse import POLICIES
from truco_lab.io.authors.reviews import RECORDED
from truco_lab.io.authors.taught import PUBLISHED
from truco_lab.paper.claims import NO_EXPERT
from truco_lab.ui.style import MARKERS, PALETTE, band, caption, dots, even_line, finish, new_figure, shifts

_SERIES = {NO_EXPERT: 6, PUBLISHED: 0, RECORDED: 1}  # a model of the expert comes third


def _expert_words(expert: str) -> str:
    return {PUBLISHED: "published base", RECORDED: "recorded answers (partial)"}.get(expert, f"{expert} expert")


def _expert_look(expert: str) -> dict[str, Any]:
    series = _SERIES.get(expert, 2)
    return {"color": PALETTE[series], "fmt": MARKERS[series % 6]}


def _by_expert(ax: Axes, rows: pd.DataFrame) -> None:
    experts = rows.set_index("policy").groupby("expert", sort=False)
    for shift, (expert, own) in zip(shifts(len(experts)), experts, strict=True):
        dots(ax, own, list(POLICIES), shift, label=_expert_words(expert), **_expert_look(expert))


def _legend(figure: Figure, ax: Axes, columns: int = 3) -> None:
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=columns, frameon=False, fontsize=9)


def fig1(table: pd.DataFrame, about: str) -> Figure:
    figure, axes = new_figure(1, 2, (9, 4.6), sharey=True)
    wins = table[table["measure"] == "win_rate"]
    for ax, letter, base in zip(axes, "AB", ("BASELINE", "ACTIVE"), strict=True):
        _by_expert(ax, wins[wins["name"] == base])
        finish(ax, f"{letter}  Round robin on {base}", "Reuse policy", "Matches won" if letter == "A" else "", "y")
        even_line(ax)
    _legend(figure, axes[1])
    caption(figure, about)
    return figure


def panel(table: pd.DataFrame, about: str) -> Figure:
    opponents = {"NPS": "NPS on BASELINE", "scripted": "the scripted player", "random": "the random player"}
    figure, axes = new_figure(1, len(opponents), (10.5, 4.4), sharey=True)
    for ax, (opponent, words) in zip(axes, opponents.items(), strict=True):
        _by_expert(ax, table[table["measure"] == f"{opponent}_win_rate_difference"])
        finish(
            ax, f"Against {words}", "Reuse policy", "ACTIVE's win rate minus BASELINE's" if ax is axes[0] else "", "y"
        )
        even_line(ax, 0)
    _legend(figure, axes[0])
    caption(figure, about)
    return figure


def fig2(table: pd.DataFrame, about: str) -> Figure:
    figure, axes = new_figure(2, 2, (10, 7.4))
    panels = {
        "win_rate": ("A  Wins against the same policy on BASELINE", "Matches won by ACTIVE"),
        "deceptiveness": ("B  Deceptiveness", "Decisions that deceive"),
        "aggressiveness": ("C  Aggressiveness", "Bet decisions that call or raise"),
        "bluff_success": ("D  Bluff success", "Deceptions that succeed"),
    }
    for ax, (measure, (title, ylabel)) in zip(axes, panels.items(), strict=True):
        rows = table[(table["measure"] == measure) & ((table["name"] == "ACTIVE") | (measure != "win_rate"))]
        series = rows.set_index("policy").groupby(["expert", "name"], sort=False)
        for shift, ((expert, name), own) in zip(shifts(len(series)), series, strict=True):
            look = _expert_look(expert)
            look["markerfacecolor"] = look["color"] if name == "ACTIVE" else "white"
            label = f"ACTIVE, {_expert_words(expert)}" if name == "ACTIVE" else "BASELINE, playing against it"
            dots(ax, own, list(POLICIES), shift, label=label, **look)
        finish(ax, title, "Reuse policy", ylabel, "y")
    even_line(axes[0])
    _legend(figure, axes[1], table["expert"].nunique())
    caption(figure, about)
    return figure


def case_learning(table: pd.DataFrame, about: str) -> Figure:
    figure, axes = new_figure(2, 2, (9, 6.8))
    panels: list[tuple[str, str, str, dict[str, str]]] = [
        ("A  Growth of LEARNING", "Retained so far", "", {"cases": ": decisions", "hands_retained": ": hands"}),
        ("B  Coverage", "Opportunities already covered", "y", {"coverage": ""}),
        ("C  The expert's work", "Per match", "", {"consultations": ": consultations", "interventions": ": changes"}),
        ("D  The reviewed agent's wins", "Matches won so far", "y", {"win_rate": ""}),
    ]
    for ax, (title, ylabel, percent, curves) in zip(axes, panels, strict=True):
        for (expert, measure), rows in table[table["measure"].isin(curves)].groupby(["expert", "measure"], sort=False):
            band(ax, rows, "matches", _SERIES.get(expert, 2), _expert_words(expert) + curves[measure])
            ax.lines[-1].set_linestyle("-" if measure == next(iter(curves)) else ":")
        finish(ax, title, "Learning matches played", ylabel, percent)
        ax.set(xlim=(0, None), ylim=(0, None))
        ax.legend(frameon=False, fontsize=8)
    even_line(axes[-1])
    read = (
        " The published base is read from its file, with Wilson's interval."
        if PUBLISHED in set(table["expert"])
        else ""
    )
    caption(figure, about + read)
    return figure


def arms(table: pd.DataFrame, about: str) -> Figure:
    pooled = table[table["policy"] == "all"]
    pooled = pooled.set_index(pooled["name"] + (" (" + pooled["expert"] + ")").where(pooled["expert"] != NO_EXPERT, ""))
    figure, axes = new_figure(1, 3, (11.5, 2 + 0.27 * pooled.index.nunique()), sharey=True)
    panels = {
        "win_rate": ("A  Wins", "Matches won against BASELINE", 0.5),
        "deceptiveness_difference": ("B  Deceptiveness", "Its rate minus BASELINE's", 0),
        "aggressiveness_difference": ("C  Aggressiveness", "Its rate minus BASELINE's", 0),
    }
    for ax, (measure, (title, xlabel, even)) in zip(axes, panels.items(), strict=True):
        rows = pooled[pooled["measure"] == measure]
        for series, (group, own) in enumerate(rows.groupby("experiment", sort=False), 3):
            dots(ax, own, rows.index, across=True, color=PALETTE[series], fmt=MARKERS[series], label=group)
        finish(ax, title, xlabel, "", "x")
        even_line(ax, even, vertical=True)
    _legend(figure, axes[0])
    caption(figure, f"{about} The four policies are pooled, or for reclustering the two that use clusters.")
    return figure


FIGURES: dict[str, Callable[[pd.DataFrame, str], Figure]] = {
    "fig1": fig1,
    "fig2": fig2,
    "panel": panel,
    "case_learning": case_learning,
    "arms": arms,
}

"""The paper's figures, each drawn from the table that is saved beside it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from truco_lab.cbr.reuse import POLICIES
from truco_lab.display.style import MARKERS, PALETTE, band, caption, dots, even_line, finish, new_figure
from truco_lab.records.authors.reviews import RECORDED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WHOLE_BASE = "BASELINE, not resampled"


def _expert_words(expert: str) -> str:
    return f"{expert} expert" + " (partial)" * (expert == RECORDED)


def _expert_look(expert: str) -> dict[str, Any]:
    series = 1 if expert == RECORDED else 2
    return {"color": PALETTE[series], "fmt": MARKERS[series]}


def _shifts(count: int) -> list[float]:
    return [0.17 * (i - (count - 1) / 2) for i in range(count)]


def fig1(table: pd.DataFrame, about: str) -> "Figure":
    figure, (left, right) = new_figure(1, 2, (9, 4.2), sharey=True)
    wins = table[table["measure"] == "win_rate"].set_index("policy")
    dots(left, wins[wins["name"] == "BASELINE"], list(POLICIES), -0.085, label="across replicates (no expert)")
    label = "the base as it is (interval over deals only)"
    dots(left, wins[wins["name"] == WHOLE_BASE], list(POLICIES), 0.085, markerfacecolor="white", label=label)
    experts = wins[wins["name"] == "ACTIVE"].groupby("expert", sort=False)
    for shift, (expert, rows) in zip(_shifts(len(experts)), experts, strict=True):
        dots(right, rows, list(POLICIES), shift, label=_expert_words(expert), **_expert_look(expert))
    for ax, title in ((left, "A  Round robin on BASELINE"), (right, "B  Round robin on ACTIVE")):
        finish(ax, title, "Reuse policy", "Matches won" * (ax is left), "y")
        even_line(ax)
        ax.margins(y=0.25)
        ax.legend(loc="upper left", fontsize=8, frameon=False)
    caption(figure, about)
    return figure


def fig2(table: pd.DataFrame, about: str) -> "Figure":
    figure, axes = new_figure(2, 2, (9, 7))
    panels = {
        "win_rate": ("A  Wins against the same policy on BASELINE", "Matches won by ACTIVE"),
        "deceptiveness": ("B  Deceptiveness", "Decisions that deceive"),
        "aggressiveness": ("C  Aggressiveness", "Bet decisions that call or raise"),
        "bluff_success": ("D  Bluff success", "Deceptions that succeed"),
    }
    for ax, (measure, (title, ylabel)) in zip(axes, panels.items(), strict=True):
        rows = table[(table["measure"] == measure) & ((table["name"] == "ACTIVE") | (measure != "win_rate"))]
        series = rows.set_index("policy").groupby(["expert", "name"], sort=False)
        for shift, ((expert, name), own) in zip(_shifts(len(series)), series, strict=True):
            look = _expert_look(expert)
            look["markerfacecolor"] = look["color"] if name == "ACTIVE" else "white"
            label = f"ACTIVE, {_expert_words(expert)}" if name == "ACTIVE" else "BASELINE, playing against it"
            dots(ax, own, list(POLICIES), shift, label=label, **look)
        finish(ax, title, "Reuse policy", ylabel, "y")
    even_line(axes[0])
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    caption(figure, about)
    return figure


def case_learning(table: pd.DataFrame, about: str) -> "Figure":
    figure, axes = new_figure(2, 2, (9, 6.4))
    panels: list[tuple[str, str, str, dict[str, str | None]]] = [
        ("A  Growth of LEARNING", "Retained so far", "", {"cases": "decisions (cases)", "hands_retained": "hands"}),
        ("B  Coverage", "Opportunities already covered", "y", {"coverage": None}),
        ("C  The expert's work", "Per match", "", {"consultations": "consultations", "interventions": "interventions"}),
        ("D  The reviewed agent's wins", "Matches won so far", "y", {"win_rate": None}),
    ]
    for ax, (title, ylabel, percent, curves) in zip(axes, panels, strict=True):
        for series, (measure, label) in enumerate(curves.items()):
            band(ax, table[table["measure"] == measure], "matches", series, label)
        finish(ax, title, "Learning matches played", ylabel, percent)
        ax.set_xlim(left=0)
        if ax is not axes[-1]:
            ax.set_ylim(bottom=0)
        if len(curves) > 1:
            ax.legend(frameon=False, fontsize=9)
    even_line(axes[-1])
    caption(figure, f"{about} Expert: {table['expert'].iloc[0]}.")
    return figure


def arms(table: pd.DataFrame, about: str) -> "Figure":
    figure, axes = new_figure(1, 3, (11, 5.6), sharey=True)
    pooled = table[table["policy"] == "all"].set_index("name")
    panels = {
        "win_rate": ("A  Wins", "Matches won against BASELINE", 0.5),
        "deceptiveness_difference": ("B  Deceptiveness", "Its rate minus BASELINE's", 0),
        "aggressiveness_difference": ("C  Aggressiveness", "Its rate minus BASELINE's", 0),
    }
    for ax, (measure, (title, xlabel, even)) in zip(axes, panels.items(), strict=True):
        rows = pooled[pooled["measure"] == measure]
        for series, (group, own) in enumerate(rows.groupby("experiment", sort=False)):
            dots(ax, own, rows.index, across=True, color=PALETTE[series], fmt=MARKERS[series], label=group)
        finish(ax, title, xlabel, "", "x")
        even_line(ax, even, vertical=True)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    caption(figure, f"{about} Expert: {table['expert'].iloc[0]}. The four policies are pooled.")
    return figure


FIGURES: dict[str, Callable[[pd.DataFrame, str], "Figure"]] = {
    "fig1": fig1,
    "fig2": fig2,
    "case_learning": case_learning,
    "arms": arms,
}
